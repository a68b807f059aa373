"""64-bit ids and their numbers: open addressing, with loads started well ahead.

A slot is three 32-bit words: an id, then its number plus 1, or 0 if the slot is free. Where an id
goes depends on a secret, so that input cannot be prepared to collide; its number does not.

Small ids, as in most published edge lists, are also kept in an array indexed by the id. That is
several times smaller than the table, and so stays in the processor's cache.
"""

import os
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from rankd.base import forks
from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.errors import InputError
from rankd.names.hash_index import ABSENT, AHEAD, SLOT
from rankd.native import threads
from rankd.native.bytewise import folded_product, load_word, store_word
from rankd.native.jit import kernel, prefetch, step

U64 = np.uint64

Pairs: TypeAlias = Sequence[Array]  # two columns of equal length, read row by row

MAX_LOAD = 0.7
SPREAD = 2  # ids are small up to this many times the count of slots
PIECE = 1 << 17  # ids of a long column that are looked up at once


class Integers:
    """A growing set of ids, as u64 bits, numbered from 0 in order of first appearance."""

    def __init__(self, ids: Array | None = None) -> None:
        """`ids` are distinct. They are indexed only once something is looked up."""
        self._room = self.ids = np.empty(0, np.uint64) if ids is None else ids
        self._lock = forks.lock()
        self._secret = np.frombuffer(os.urandom(16), np.uint64)
        self._slots = self._small = np.zeros(0, np.uint32)

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: Array) -> Array:
        """The numbers of `ids`, as uint32, with ABSENT for those not held."""
        with self._lock:
            self._reserve(0)
            return self._found(ids)

    def intern(self, ids: Array) -> Array:
        """The numbers of `ids`, giving the next number to each new one."""
        pieces = np.array_split(ids, len(ids) // PIECE + 1)
        return np.concatenate([self.intern_pairs([(piece, piece)])[0][0] for piece in pieces])

    def intern_pairs(self, batches: Sequence[Pairs]) -> list[Pairs]:
        """The same for each batch in turn. Threads find the known ids, and one adds the rest."""
        with self._lock:
            self._reserve(0)
            found = threads.run(self._known, batches)
            for ids, (numbers, rows) in zip(batches, found, strict=True):
                self._reserve(2 * len(rows))
                left, right = map(_frozen, ids)
                held = *self._index, self._room, len(self)
                count = _add(left, right, rows, *held, numbers[0], numbers[1])
                self.ids = self._room[:count]
        if len(self) > MAX_PARTICLES:
            raise InputError(f"there are too many ids: the limit is {MAX_PARTICLES:,}")
        return [numbers for numbers, _ in found]

    @property
    def _index(self) -> tuple[Array, Array, Array]:
        return self._secret, self._slots, self._small

    def _found(self, ids: Array) -> Array:
        numbers = np.empty(len(ids), np.uint32)
        _find(_frozen(ids), *self._index, numbers)
        return numbers

    def _known(self, ids: Pairs) -> tuple[Pairs, Array]:
        """The numbers so far, and the rows that lack one."""
        numbers = [self._found(column) for column in ids]
        return numbers, np.flatnonzero((numbers[0] == ABSENT) | (numbers[1] == ABSENT))

    def _reserve(self, more: int) -> None:
        count = len(self) + more
        if count > len(self._room):
            room = np.empty(2 * count, np.uint64)  # pages that are not yet written take no memory
            room[: len(self)] = self.ids
            self._room, self.ids = room, room[: len(self)]
        if count >= MAX_LOAD * (len(self._slots) // SLOT):
            size = 1 << int(count / MAX_LOAD + 1).bit_length()
            slots, small = np.zeros(SLOT * size, np.uint32), np.zeros(SPREAD * size, np.uint32)
            _index_all(self.ids, self._secret, slots, small)
            self._slots, self._small = slots, small


def _frozen(ids: Array) -> Array:
    """Numba compiles a kernel again for each kind of array, so keep to one kind."""
    ids = np.ascontiguousarray(ids).view()
    ids.flags.writeable = False
    return ids


@step
def _home(value: np.uint64, secret: Array, slots: Array) -> np.uint64:
    """Where the search for an id starts."""
    mixed = folded_product(value ^ secret[0], secret[1]) * U64(0x9E3779B97F4A7C15)
    return U64(SLOT) * U64((mixed ^ (mixed >> U64(32))) & U64(len(slots) // SLOT - 1))


@step
def _slot(value: np.uint64, secret: Array, slots: Array) -> np.uint64:
    """The slot that holds an id, or else the free one that it would take."""
    at = _home(value, secret, slots)
    while load_word(slots, at) != value and slots[at + U64(2)] != 0:
        at = at + U64(SLOT) if at + U64(SLOT) < U64(len(slots)) else U64(0)
    return at


@step
def _fetch(value: np.uint64, secret: Array, slots: Array) -> None:
    at = _home(value, secret, slots)
    prefetch(slots, at)
    prefetch(slots, at + U64(2 * SLOT - 1))


@step
def _put(value: np.uint64, number: int, at: np.uint64, slots: Array, small: Array) -> None:
    store_word(slots, at, value)
    slots[at + U64(2)] = number + 1
    if value < U64(len(small)):
        small[value] = number + 1


@kernel(allocates=False)
def _find(ids: Array, secret: Array, slots: Array, small: Array, numbers: Array) -> None:
    for i in range(len(ids)):
        value, coming = ids[i], ids[U64(min(i + 2 * AHEAD, len(ids) - 1))]
        if value < U64(len(small)):
            prefetch(small, coming)
            numbers[i] = small[value] - 1  # 0 wraps round to ABSENT
        else:
            _fetch(coming, secret, slots)
            numbers[i] = slots[_slot(value, secret, slots) + U64(2)] - 1


@kernel(allocates=False)
def _add(
    left: Array,
    right: Array,
    rows: Array,
    secret: Array,
    slots: Array,
    small: Array,
    ids: Array,
    count: int,
    left_numbers: Array,
    right_numbers: Array,
) -> int:
    """Fills in the numbers that `rows` lack, and returns the new count. There must be room."""
    for turn, row in enumerate(rows):
        coming = rows[min(turn + AHEAD, len(rows) - 1)]
        for column, numbers in (left, left_numbers), (right, right_numbers):
            if numbers[coming] == ABSENT:
                _fetch(column[coming], secret, slots)
                prefetch(small, column[coming])
            if numbers[row] == ABSENT:
                at = _slot(column[row], secret, slots)
                if slots[at + U64(2)] == 0:
                    _put(column[row], count, at, slots, small)
                    ids[count] = column[row]
                    count += 1
                numbers[row] = slots[at + U64(2)] - 1
    return count


@kernel(allocates=False)
def _index_all(ids: Array, secret: Array, slots: Array, small: Array) -> None:
    """In order, so that the ids met first, which tend to be met most, get their own slots."""
    for number, value in enumerate(ids):
        coming = ids[min(number + AHEAD, len(ids) - 1)]
        _fetch(coming, secret, slots)
        prefetch(small, coming)
        _put(value, number, _slot(value, secret, slots), slots, small)
