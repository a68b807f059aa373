"""Names and their numbers."""

import os
import threading
from functools import partial

import numpy as np

from rankd.errors import InputError
from rankd.graph import name_index
from rankd.graph.decimals import Decimals
from rankd.graph.input import MAX_PARTICLES, Array
from rankd.graph.name_index import ABSENT, HASHED, SLOT
from rankd.graph.strings import Arrow, Strings, Texts

__all__ = ["ABSENT", "Names"]

PIECE = 1 << 17  # names probed at once
MANY = 1 << 12  # names that are worth a short cut
MAX_LOAD = 0.7


class Names:
    """A growing set of names, numbered from 0 in order of first appearance.

    The names lie end to end in one heap, with 8 bytes of offset and a 12-byte slot of a hash
    table for each. Any thread may call any method.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secret = np.frombuffer(os.urandom(48), np.uint64)
        self._count = 0
        self._heap = np.empty(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._slots = np.zeros(SLOT * 16, np.uint32)
        self._decimals = Decimals()

    def __len__(self) -> int:
        return self._count

    def intern(self, names: Texts) -> Array:
        """The numbers of `names`, as uint32, giving the next number to each new one."""
        return self._look_up(Strings.of(names), add=True)

    def find(self, names: Texts) -> Array:
        """The numbers of `names`, as uint32, with ABSENT for those not held."""
        return self._look_up(Strings.of(names), add=False)

    def number(self, name: str) -> int | None:
        data = np.frombuffer(name.encode(errors="surrogatepass"), np.uint8)
        with self._lock:
            number = name_index.find_one(data, self._secret, self._slots, self._heap, self._offsets)
        return None if number == ABSENT else number

    def name(self, number: int) -> str:
        return self._strings(np.array([number]))[0]

    def take(self, numbers: Array) -> Arrow:
        """The names of `numbers`, as an Arrow array of large strings."""
        return self._strings(numbers).to_arrow()

    def _strings(self, numbers: Array) -> Strings:
        numbers = np.asarray(numbers, np.int64)
        with self._lock:
            count, heap, offsets = self._count, self._heap, self._offsets
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
            raise IndexError(f"only the numbers below {count} have names")
        return Strings(heap, np.column_stack((offsets[numbers], offsets[numbers + 1])))

    def _look_up(self, names: Strings, add: bool) -> Array:
        numbers = np.empty(len(names), np.uint32)
        probe = partial(self._probe, names.data, add)
        for start in range(0, len(names), PIECE):
            spans = names.spans[start : start + PIECE]
            with self._lock:
                if len(spans) >= MANY and names[start].isdecimal():
                    found = self._decimals.look_up(names.data, spans, self._count, probe)
                else:
                    found = probe(spans)
            numbers[start : start + PIECE] = found
        return numbers

    def _probe(self, data: Array, add: bool, spans: Array) -> Array:
        """Most names have been met before, so a quick guess leaves few to search for."""
        keys, numbers = np.empty(len(spans), np.uint64), np.empty(len(spans), np.uint32)
        name_index.make_keys(data, spans, self._secret, keys)
        name_index.guess(keys, self._slots, numbers)
        if keys.max(initial=0) >= HASHED:
            name_index.confirm(data, spans, keys, self._heap, self._offsets, numbers)
        rows = np.flatnonzero(numbers == ABSENT)
        if add:
            self._reserve(len(rows), int(np.diff(spans.take(rows, axis=0)).sum()))
        store = self._slots, self._heap, self._offsets, self._count
        self._count = name_index.settle(data, spans, keys, rows, *store, add, numbers)
        return numbers

    def _reserve(self, names: int, size: int) -> None:
        """Make room for so many more names, of `size` bytes in all."""
        count, used = self._count + names, self._offsets[self._count]
        if count > MAX_PARTICLES:
            raise InputError(f"there are too many names: the limit is {MAX_PARTICLES:,}")
        self._heap = _with_room(self._heap, used, used + size)
        self._offsets = _with_room(self._offsets, self._count + 1, count + 1)
        if count > MAX_LOAD * (len(self._slots) // SLOT):
            slots = np.zeros(SLOT << int(count / MAX_LOAD).bit_length(), np.uint32)
            name_index.rehash(self._slots, slots)
            self._slots = slots


def _with_room(array: Array, used: int, needed: int) -> Array:
    """`array`, or a longer copy. Pages that are not yet written take no memory."""
    if needed <= len(array):
        return array
    longer = np.empty(2 * needed, array.dtype)
    longer[:used] = array[:used]
    return longer
