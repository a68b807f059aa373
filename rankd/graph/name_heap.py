"""The bytes of a growing list of names, compressed with FSST once there are many.

New names are written plain past the end, and encoded where they lie before readers are shown
them. What a reader has been shown never changes, so reading takes no lock.
"""

from copy import copy
from functools import partial

import numpy as np

from rankd.backend.cpu import threads
from rankd.fsst.decode import OVERRUN, Column, checked_numbers
from rankd.fsst.drift import Chooser
from rankd.fsst.encode import Encoder
from rankd.fsst.tables import BLOCK, PLAIN, SLACK, Table, Tables
from rankd.graph.input import Array
from rankd.graph.strings import Strings

PLAIN_BYTES = 64 << 20  # a heap below this saves too little to pay for compression
NAME_WORK = 8  # what coding a name costs, in the units of threads.GRAIN


class NameHeap:
    """One thread at a time may change it. `codes` and `offsets` have the room for that."""

    def __init__(self, parallel: bool) -> None:
        self._parallel = parallel
        self.codes, self.offsets = np.empty(SLACK, np.uint8), np.zeros(1, np.int64)
        self.column = Column(self.codes, self.offsets, Tables.plain())
        self.scratch = np.empty(0, np.uint8)  # in which any one name can be decoded
        self._chooser: Chooser | None = None
        self._last: tuple[Table, Encoder] | None = None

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

    def shares(self, names: int) -> list[tuple[int, int]]:
        """How to cut the encoding or decoding of so many names among threads."""
        return threads.spans(names, threads.pieces(NAME_WORK * names, 1) if self._parallel else 1)

    def reserve(self, names: int, size: int) -> None:
        """Make room for so many more names, of `size` bytes in all."""
        count = self.column.strings
        used = self.offsets[count]
        self.codes = _with_room(self.codes, used, used + size + SLACK)
        self.offsets = _with_room(self.offsets, count + 1, count + names + 1)

    def publish(self, count: int) -> None:
        """Takes on the names up to `count`, which were written plain after the others.

        If this fails, the heap is as it was.
        """
        first, tables, chooser = self.column.strings, self.column.tables, copy(self._chooser)
        if chooser is None and self.offsets[count] >= PLAIN_BYTES:
            first, tables, chooser = 0, Tables.plain(), Chooser()
        if chooser:
            tables = chooser.observe(self.codes, self.offsets[first : count + 1], first, tables)
            tables = tables.covering(count, chooser.table)
            if tables.of_block[first // BLOCK :].any():
                self._compress(first, count, tables)
        self.column, self._chooser = Column(self.codes, self.offsets[: count + 1], tables), chooser

    def truncate(self, count: int) -> None:
        tables = self.column.tables.covering(count)
        self.column = Column(self.codes, self.offsets[: count + 1], tables)

    def _compress(self, first: int, count: int, tables: Tables) -> None:
        longest = np.diff(self.offsets[first : count + 1]).max()
        self.scratch = _with_room(self.scratch, 0, longest + OVERRUN)
        middle = min(first + -first % BLOCK, count)  # a block that was begun keeps its table
        parts = self._encoded(first, middle, tables) + self._encoded(middle, count, tables)
        heap, ends, used = self.codes, self.offsets, self.offsets[first]
        if first < self.column.strings:  # readers may hold the plain names
            heap, ends = np.empty_like(heap), np.empty_like(ends)
        heap = _with_room(heap, used, used + sum(len(codes) for codes, _ in parts) + SLACK)
        for codes, offsets in parts:
            heap[used : used + len(codes)] = codes
            np.add(offsets, used, out=ends[first : first + len(offsets)])
            first, used = first + len(offsets) - 1, used + len(codes)
        self.codes, self.offsets = heap, ends

    def _encoded(self, start: int, stop: int, tables: Tables) -> list[tuple[Array, Array]]:
        """The codes and offsets of names that share a table, in parts."""
        if start == stop:
            return []
        offsets, table = self.offsets[start : stop + 1], int(tables.of_block[start // BLOCK])
        if table == PLAIN:
            return [(self.codes[offsets[0] : offsets[-1]].copy(), offsets - offsets[0])]
        cuts = self.shares(stop - start)
        encode = partial(self._encoder(tables.table(table)).encode, self.codes)
        return threads.run(encode, [offsets[low : high + 1] for low, high in cuts])

    def _encoder(self, table: Table) -> Encoder:
        """The last one is kept, since making one takes longer than encoding a small batch."""
        if self._last is None or not all(map(np.array_equal, self._last[0], table)):
            self._last = table, Encoder.of(table)
        return self._last[1]


def _with_room(array: Array, used: int, needed: int) -> Array:
    """`array`, or a longer copy. Pages that are not yet written take no memory."""
    if needed <= len(array):
        return array
    longer = np.empty(2 * needed, array.dtype)
    longer[:used] = array[:used]
    return longer
