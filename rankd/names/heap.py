"""The bytes of a growing list of names, compressed with FSST once there are many.

New names are written plain past the end, and encoded where they lie before readers are shown
them. What a reader has been shown never changes, so reading takes no lock.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import partial
from itertools import pairwise

import numpy as np

from rankd.base.arrays import Array
from rankd.base.memory import usable_memory
from rankd.names.fsst.decode import OVERRUN, Column, checked_numbers
from rankd.names.fsst.drift import Chooser
from rankd.names.fsst.encode import Encoder
from rankd.names.fsst.tables import BLOCK, PLAIN, SLACK, SymbolTable, Tables
from rankd.names.strings import Strings
from rankd.native import threads

PLAIN_BYTES = 128 << 20  # a heap below this saves too little to pay for compression
HOT_BYTES = 24 << 20  # stay plain, since the names met first tend to be those met most often
AMPLE = 16  # a large heap reserves addresses for this fraction of all memory
STRETCH = 1 << 17  # names encoded at once
SHARE = 1 << 11  # names that are worth waking a thread to encode


class NameHeap:
    """One thread at a time may change it. `codes` and `offsets` have the room for that."""

    def __init__(self, parallel: bool) -> None:
        self._parallel = parallel
        self.codes, self.offsets = np.empty(SLACK, np.uint8), np.zeros(1, np.int64)
        self.column = Column(self.codes, self.offsets, Tables.plain())
        self.scratch = np.empty(0, np.uint8)  # in which any one name can be decoded
        self._chooser: Chooser | None = None
        self._last: tuple[SymbolTable, Encoder] | None = None

    @property
    def tables(self) -> Tables | None:
        """None while all names are plain, for which kernels are compiled with no decoder."""
        return self.column.tables if self.column.compressed else None

    def take(self, numbers: Array) -> tuple[Array, Array]:
        """The text of these names, and their offsets in it."""
        column = self.column
        if column.compressed:
            return column.decode(numbers)
        numbers = checked_numbers(numbers, column.strings).astype(np.int64)
        spans = np.column_stack((column.offsets[numbers], column.offsets[numbers + 1]))
        return Strings(column.codes, spans).packed()

    def shares(self, names: int, least: int) -> list[tuple[int, int]]:
        """Cuts `names` names into a span for each thread, but into none shorter than `least`."""
        parts = min(names // least, threads.count()) if self._parallel else 1
        return threads.spans(names, max(parts, 1))

    def reserve(self, names: int, size: int) -> None:
        """Make room for so many more names, of `size` bytes in all."""
        count = self.column.strings
        used = self.offsets[count]
        self.codes = self._with_room(self.codes, used, used + size + SLACK)
        self.offsets = _with_room(self.offsets, count + 1, count + names + 1)

    def publish(self, count: int) -> None:
        """Takes on the names up to `count`, which were written plain after the others.

        If this fails, the heap is as it was.
        """
        first, tables, chooser = self.column.strings, self.column.tables, copy(self._chooser)
        if chooser is None and self.offsets[count] >= PLAIN_BYTES:
            first = int(np.searchsorted(self.offsets[1:count], HOT_BYTES)) // BLOCK * BLOCK
            tables, chooser = tables.covering(first), Chooser()
        if chooser:
            tables = chooser.observe(self.codes, self.offsets[first : count + 1], first, tables)
            tables = tables.covering(count, chooser.table)
            if tables.of_block[first // BLOCK :].any():
                self._compress(first, count, tables)
        self.column, self._chooser = Column(self.codes, self.offsets[: count + 1], tables), chooser

    def truncate(self, count: int) -> None:
        tables = self.column.tables.covering(count)
        self.column = Column(self.codes, self.offsets[: count + 1], tables)

    def _with_room(self, heap: Array, used: int, needed: int) -> Array:
        return heap if needed <= len(heap) else _copied(heap, used, self._length_for(needed))

    def _length_for(self, needed: int) -> int:
        """While a heap is copied it takes twice its size, so a large one gets room to last."""
        ample = self._parallel and needed > HOT_BYTES
        return max(2 * needed, usable_memory() // AMPLE if ample else 0)

    def _compress(self, first: int, count: int, tables: Tables) -> None:
        heap, ends, used = self.codes, self.offsets, self.offsets[first]
        if first < self.column.strings:  # readers may hold the plain names. Codes at most double
            heap = _copied(heap, used, self._length_for(2 * int(ends[count]) + SLACK))
            ends = _copied(ends, first + 1, 2 * len(ends))
            parts: Iterable[tuple[Array, Array]] = self._parts(first, count, tables)
        else:  # the codes will overwrite the text, so they are all made first
            parts = list(self._parts(first, count, tables))
            heap = self._with_room(heap, used, used + sum(len(codes) for codes, _ in parts) + SLACK)
        for codes, offsets in parts:
            heap[used : used + len(codes)] = codes
            np.add(offsets, used, out=ends[first : first + len(offsets)])
            first, used = first + len(offsets) - 1, used + len(codes)
        self.codes, self.offsets = heap, ends

    def _parts(self, first: int, count: int, tables: Tables) -> Iterator[tuple[Array, Array]]:
        """A block that was begun keeps its table, and all that follow share one."""
        changed = tables.of_block[first // BLOCK] != tables.of_block[-1]
        middle = first + -first % BLOCK if changed else first
        for start, stop in pairwise([first, *range(middle, count, STRETCH), count]):
            yield from self._encoded(start, stop, tables)

    def _encoded(self, start: int, stop: int, tables: Tables) -> list[tuple[Array, Array]]:
        """The codes and offsets of names that share a table, in parts."""
        if start == stop:
            return []
        offsets, table = self.offsets[start : stop + 1], int(tables.of_block[start // BLOCK])
        if table == PLAIN:
            return [(self.codes[offsets[0] : offsets[-1]].copy(), offsets - offsets[0])]
        self.scratch = _with_room(self.scratch, 0, np.diff(offsets).max() + OVERRUN)
        encode = partial(self._encoder(tables.table(table)).encode, self.codes)
        shares = self.shares(stop - start, SHARE)
        return threads.run(encode, [offsets[low : high + 1] for low, high in shares])

    def _encoder(self, table: SymbolTable) -> Encoder:
        """The last one is kept, since making one takes longer than encoding a small batch."""
        if self._last is None or not all(map(np.array_equal, self._last[0], table)):
            self._last = table, Encoder.of(table)
        return self._last[1]


def _with_room(array: Array, used: int, needed: int) -> Array:
    """`array`, or a longer copy."""
    return array if needed <= len(array) else _copied(array, used, 2 * needed)


def _copied(array: Array, used: int, length: int) -> Array:
    """Pages that are not yet written take no memory."""
    fresh = np.empty(length, array.dtype)
    fresh[:used] = array[:used]
    return fresh
