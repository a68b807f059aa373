"""SHA-256 of many messages side by side, as intrinsics on arrays with a row of LANES for a word.

The rounds are written on LLVM vectors, which become AVX-512, AVX2 or NEON as the machine allows.
Each round waits for the last, so a vector is two of the widest registers. The rounds stay a loop:
unrolled, LLVM would finish one register's before it began the other's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rankd.backend.sha256 import INITIAL, ROUND_CONSTANTS
from rankd.base.arrays import Array
from rankd.native.jit import step

LANES = 32
UNROLLED = 4  # rounds in each turn of the loop
END_OF_MESSAGE = 0x80000000
I32 = ir.IntType(32)
VECTOR = ir.VectorType(I32, LANES)


def _operator(instruction: str) -> Callable[["Word", "Word | int"], "Word"]:
    def emit(word: "Word", other: "Word | int") -> "Word":
        value = other.value if isinstance(other, Word) else VECTOR([other] * LANES)
        return Word(word.builder, getattr(word.builder, instruction)(word.value, value))

    return emit


@dataclass(frozen=True)
class Word:
    """One 32-bit word of every lane. Its operators emit instructions."""

    builder: Any
    value: Any

    __add__, __and__, __or__, __xor__ = map(_operator, ("add", "and_", "or_", "xor"))
    __lshift__, __rshift__ = map(_operator, ("shl", "lshr"))


@dataclass(frozen=True)
class Words:
    """Words in memory, from `first` on."""

    builder: Any
    first: Any

    def place(self, index: int) -> Any:
        return self.builder.gep(self.first, [I32(index)])

    def __getitem__(self, index: int) -> Word:
        return Word(self.builder, self.builder.load(self.place(index), align=4))

    def __setitem__(self, index: int, word: Word) -> None:
        self.builder.store(word.value, self.place(index), align=4)

    def read(self, count: int) -> list[Word]:
        return [self[index] for index in range(count)]

    def write(self, words: list[Word]) -> None:
        for index, word in enumerate(words):
            self[index] = word


def _constants(builder: Any, *numbers: int) -> list[Word]:
    return [Word(builder, VECTOR([number] * LANES)) for number in numbers]


def _rotated(word: Any, bits: int) -> Any:
    return word >> bits | word << 32 - bits


def _byte_swapped(word: Word) -> Any:
    return _rotated(word, 8) & 0xFF00FF00 | _rotated(word & 0xFF00FF00, 24)


def _scheduled(w: Any, i: int) -> Any:
    """Word `i` of the message schedule, from those before it."""
    x, y = w[i - 15], w[i - 2]
    low, high = _rotated(x, 7) ^ _rotated(x, 18), _rotated(y, 17) ^ _rotated(y, 19)
    return w[i - 16] + (low ^ x >> 3) + w[i - 7] + (high ^ y >> 10)


def _round(state: list[Word], word: Word) -> list[Word]:
    a, b, c, d, e, f, g, h = state
    choice, majority = g ^ (e & (f ^ g)), b ^ ((a ^ b) & (b ^ c))
    first = word + h + choice + (_rotated(e, 6) ^ _rotated(e, 11) ^ _rotated(e, 25))
    second = (_rotated(a, 2) ^ _rotated(a, 13) ^ _rotated(a, 22)) + majority
    return [first + second, a, b, c, d + first, e, f, g]


def _compress(state: list[Word], block: list[Word]) -> list[Word]:
    """With no `block`, takes in the one that pads a message of 64 bytes."""
    builder, kind = state[0].builder, ir.ArrayType(I32, 64)
    numbers = kind(ROUND_CONSTANTS if block else _padding_constants())
    table = cgutils.global_constant(builder, builder.module.get_unique_name("rounds"), numbers)
    working, schedule = (Words(builder, cgutils.alloca_once(builder, VECTOR, n)) for n in (8, 64))
    working.write(state)
    schedule.write(block)
    for start, stop in ((0, 16), (16, 64)) if block else ((0, 64),):
        with cgutils.for_range_slice(builder, I32(start), I32(stop), I32(UNROLLED)) as (turn, _):
            w, words = Words(builder, builder.gep(schedule.first, [turn])), working.read(8)
            constants = Words(builder, builder.gep(table, [I32(0), turn]))
            for i in range(UNROLLED):
                if start:
                    w[i] = _scheduled(w, i)
                one = builder.insert_element(VECTOR(None), constants[i].value, I32(0))
                constant = Word(builder, builder.shuffle_vector(one, one, VECTOR(None)))
                words = _round(words, constant + w[i] if block else constant)
            working.write(words)
    return [old + new for old, new in zip(state, working.read(8), strict=True)]


def _padding_constants() -> list[int]:
    """The rounds' constants, plus the schedule of that block."""
    w = np.zeros((64, 1), np.uint32)
    w[0], w[15] = END_OF_MESSAGE, 512
    for i in range(16, 64):
        w[i] = _scheduled(w, i)
    return list(map(int, w[:, 0] + np.array(ROUND_CONSTANTS, np.uint32)))


def _hasher(digest: Callable[[Words], list[Word]]) -> Any:
    """An intrinsic that reads from the start of one array on, and writes 8 words to another."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            Words(builder, builder.bitcast(array.data, VECTOR.as_pointer()))
            for kind, value in zip(signature.args, arguments, strict=True)
            for array in [context.make_array(kind)(context, builder, value)]
        )
        target.write(digest(source))

    return intrinsic(lambda typing, source, target: (types.void(source, target), generate))


def _leaf(words: Words) -> list[Word]:
    """Of a little-endian u64."""
    padding = _constants(words.builder, END_OF_MESSAGE, *[0] * 12, 64)
    block = [*map(_byte_swapped, words.read(2)), *padding]
    return _compress(_constants(words.builder, *INITIAL), block)


def _node(words: Words) -> list[Word]:
    """Of two hashes."""
    return _compress(_compress(_constants(words.builder, *INITIAL), words.read(16)), [])


def _absorbed(words: Words) -> list[Word]:
    """A state of 8 words, moved on by the block of little-endian words after it."""
    loaded = words.read(24)
    return _compress(loaded[:8], [*map(_byte_swapped, loaded[8:])])


hash_leaf, hash_node, _absorb = map(_hasher, (_leaf, _node, _absorbed))


@step
def absorb(words: Array) -> None:
    _absorb(words, words)
