"""Compressed strings, and their decoder for the CPU.

The name index inlines `expand`, and Numba's cache does not notice that: after an edit here,
delete the __pycache__ folders.
"""

from typing import NamedTuple

import numpy as np

from rankd.fsst.tables import BLOCK_BITS, CODES, MASKS, PLAIN, SLACK, DamagedError, Tables
from rankd.graph.bytewise import (
    brief_kernel,
    copy_bytes,
    kernel,
    load_word,
    lowest_bit,
    prefetch,
    step,
    store_word,
)
from rankd.graph.input import Array

U64 = np.uint64

ONES = U64(0x0101010101010101)
OVERRUN = 72  # bytes that `expand` may write past a string's end
FULL, DAMAGED = -1, -2
AHEAD = 16  # strings: how early a load is started
USUAL_GROWTH = 3


class Column(NamedTuple):
    """String i has the codes `codes[offsets[i] : offsets[i + 1]]`. SLACK bytes follow the last."""

    codes: Array
    offsets: Array  # i64
    tables: Tables

    @property
    def strings(self) -> int:
        return len(self.offsets) - 1

    @property
    def compressed(self) -> bool:
        return len(self.tables.lengths) > CODES

    def decode(self, numbers: Array) -> tuple[Array, Array]:
        """The text of these strings, end to end, and their offsets in it."""
        self.tables.check(self.strings)
        numbers = checked_numbers(numbers, self.strings).astype(np.int64)
        spans, offsets = np.empty((len(numbers), 2), np.int64), np.zeros(len(numbers) + 1, np.int64)
        size = _locate(numbers, self.offsets, len(self.codes) - SLACK, spans)
        if size == DAMAGED:
            raise DamagedError("offsets")
        text, row = np.empty(USUAL_GROWTH * size + OVERRUN, np.uint8), 0
        while (row := _decode(self.codes, spans, numbers, self.tables, row, text, offsets)) >= 0:
            if row == len(numbers):
                text.resize(offsets[-1], refcheck=False)
                return text, offsets
            text.resize(2 * len(text), refcheck=False)
        raise DamagedError("codes")

    def decode_one(self, number: int) -> bytes:
        """Quicker for one string, as it takes the tables to be those that `train` gave."""
        if not 0 <= number < len(self.offsets) - 1:
            checked_numbers([number], self.strings)
        start, stop = self.offsets[number : number + 2].tolist()
        if not 0 <= start <= stop <= len(self.codes) - SLACK:
            raise DamagedError("offsets")
        if not self.compressed:
            return bytes(self.codes.data[start:stop])
        text = bytearray(8 * (stop - start) + OVERRUN)
        size = _decode_one(self.codes, start, stop, *self.tables, number, np.frombuffer(text, "B"))
        if size < 0:
            raise DamagedError("codes")
        return bytes(text[:size])


def checked_numbers(numbers: Array, strings: int) -> Array:
    numbers = np.asarray(numbers)
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < strings:
        raise IndexError(f"only the numbers below {strings} have names")
    return numbers


@step
def table_of(tables: Tables, number: int) -> int:
    return tables.of_block[U64(number) >> U64(BLOCK_BITS)]  # type: ignore[no-any-return]


@step
def _turn(
    codes: Array, at: np.uint64, stop: int, tables: Tables, table: int, text: Array, out: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """Decodes up to eight codes, as far as the next escape, and gives the new `at` and `out`.

    The rest of their word is filled with escapes, whose length is 0, so no code needs a branch.
    """
    word, count = load_word(codes, at), min(U64(stop) - at, U64(8))
    escapes = (~word - ONES) & word & (ONES << U64(7)) & MASKS[count]  # exact up to the first
    if escapes:
        count = U64(lowest_bit(np.int64(escapes)) >> 3)
    word |= ~MASKS[count]
    for k in range(8):
        code = U64(table) * U64(CODES) + (word >> U64(8 * k) & U64(0xFF))
        store_word(text, out, tables.symbols[code])
        out += U64(tables.lengths[code])
    if escapes:
        text[out] = codes[at + count + U64(1)]
        return at + count + U64(2), out + U64(1)
    return at + count, out


@step
def expand(
    codes: Array, start: int, stop: int, tables: Tables, table: int, text: Array, place: int
) -> int:
    """Decodes one string to `text[place:]`, and gives its end there, or FULL, or DAMAGED."""
    if table == PLAIN:
        if place + stop - start > len(text):
            return FULL
        copy_bytes(codes, start, stop - start, text, place)
        return place + stop - start
    at, out = U64(start), U64(place)
    while at < U64(stop):
        if out + U64(OVERRUN) > U64(len(text)):
            return FULL
        at, out = _turn(codes, at, stop, tables, table, text, out)
    return np.int64(out) if at == U64(stop) else DAMAGED  # type: ignore[return-value]


@kernel
def _locate(numbers: Array, offsets: Array, limit: int, spans: Array) -> int:
    """Finds each string's codes, and gives their total size, or DAMAGED."""
    size = 0
    for row in range(len(numbers)):
        prefetch(offsets, numbers[min(row + 4 * AHEAD, len(numbers) - 1)])
        start, stop = offsets[U64(numbers[row])], offsets[U64(numbers[row] + 1)]
        if not 0 <= start <= stop <= limit:
            return DAMAGED
        spans[row, 0], spans[row, 1] = start, stop
        size += stop - start
    return size


@kernel
def _decode(
    codes: Array,
    spans: Array,
    numbers: Array,
    tables: Tables,
    first: int,
    text: Array,
    offsets: Array,
) -> int:
    """Decodes from row `first` on, and gives the row for which there is no room, or DAMAGED."""
    out = offsets[first]
    for row in range(first, len(numbers)):
        coming = U64(min(row + AHEAD, len(numbers) - 1))
        prefetch(codes, spans[coming, 0])
        prefetch(codes, spans[coming, 1] + 7)
        table = table_of(tables, numbers[U64(row)])
        out = expand(codes, spans[U64(row), 0], spans[U64(row), 1], tables, table, text, out)
        if out < 0:
            return row if out == FULL else DAMAGED
        offsets[U64(row + 1)] = out
    return len(numbers)


@brief_kernel
def _decode_one(
    codes: Array,
    start: int,
    stop: int,
    symbols: Array,
    lengths: Array,
    of_block: Array,
    number: int,
    text: Array,
) -> int:
    tables = Tables(symbols, lengths, of_block)
    if number >> BLOCK_BITS >= len(of_block):
        return DAMAGED
    table = table_of(tables, number)
    if CODES * (table + 1) > min(len(symbols), len(lengths)):
        return DAMAGED
    return expand(codes, start, stop, tables, table, text, 0)
