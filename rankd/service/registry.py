"""The daemon's names: those of a batch that is refused must be forgotten again."""

import numpy as np

from rankd.graph import name_index
from rankd.graph.input import Array
from rankd.graph.name_index import SLOT
from rankd.graph.names import Names
from rankd.graph.strings import Strings

TURN = 1 << 15  # names


class Registry(Names):
    @property
    def text_bytes(self) -> int:
        return int(self._offsets[self._count])

    def packed(self, start: int, stop: int) -> tuple[Array, Array]:
        """The text of a range of names, without a copy, and their offsets in it.

        This takes no lock: growth replaces each array only by one that begins the same.
        """
        offsets = self._offsets[start : stop + 1]
        return self._heap[offsets[0] : offsets[-1]], offsets - offsets[0]

    def text(self, number: int) -> str:
        start, stop = self._offsets[number : number + 2].tolist()
        return str(self._heap.data[start:stop], "utf-8")

    def expect(self, names: int) -> None:
        """Makes room for so many more at once, rather than by repeated doubling."""
        with self._lock:
            self._reserve(names, 0)

    def truncate(self, count: int) -> None:
        """Forgets all but the first `count` names."""
        if count == self._count:
            return
        kept, slots = self._slots.reshape(-1, SLOT).copy(), np.zeros_like(self._slots)
        kept[kept[:, -1] >= count] = 0
        name_index.rehash(kept.reshape(-1), slots)
        with self._lock:
            self._count, self._slots = count, slots

    def _look_up(self, names: Strings, add: bool) -> Array:
        """In short turns, so that reads get theirs, and with no table of decimals to keep."""
        numbers = np.empty(len(names), np.uint32)
        for start in range(0, len(names), TURN):
            with self._lock:
                spans = names.spans[start : start + TURN]
                numbers[start : start + TURN] = self._probe(names.data, add, spans)
        return numbers


def unpacked(text: bytes | bytearray, lengths: Array) -> Strings:
    """The names that lie end to end in `text`."""
    spans = np.empty((len(lengths), 2), np.int64)
    np.cumsum(lengths, out=spans[:, 1])
    np.subtract(spans[:, 1], lengths, out=spans[:, 0])
    return Strings(np.frombuffer(text, np.uint8), spans)
