"""The tree over the particles' names, which only ever grows.

Names are hashed many side by side, as the values are: ten times as fast as hashlib, and
without holding up the threads that serve reads.
"""

from collections.abc import Callable
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pyarrow as pa

from rankd.backend.constants import GROUP_HEIGHT
from rankd.backend.cpu.backend import CpuBackend
from rankd.backend.cpu.merkle import START, byte_swapped, hash_subtrees
from rankd.backend.cpu.sha256 import LANES, absorb
from rankd.base.arrays import Array
from rankd.merkle.host import GROUP, HostTree
from rankd.names.strings import Arrow
from rankd.native import threads
from rankd.native.bytewise import load_word
from rankd.native.jit import kernel, step

SHORTEST, LONGEST = 1 << 13, 1 << 16  # pieces of names that a thread hashes at a time


class Levels:
    """The nodes above a growing row of groups. A node never changes once it is written."""

    def __init__(self) -> None:
        self.groups = 0
        self.hashes: list[Array] = []  # by height above the groups

    def extend(self, words: Array) -> None:
        """Appends groups, given as the back ends hash them: rows of eight native words."""
        before, self.groups = self.groups, self.groups + len(words)
        for height in range(self.groups.bit_length()):
            first, count = before >> height, self.groups >> height
            if first == count:
                break
            level = self._with_room(height, first, count)
            level[first:count] = words
            children = level[first & ~1 : count & ~1]
            words = np.empty((len(children) // 2, 8), np.uint32)
            CpuBackend().hash_pairs(children, words)

    def _with_room(self, height: int, used: int, needed: int) -> Array:
        if height == len(self.hashes):
            self.hashes.append(np.empty((needed, 8), np.uint32))
        if needed > len(self.hashes[height]):
            longer = np.empty((needed + needed // 4, 8), np.uint32)
            longer[:used] = self.hashes[height][:used]
            self.hashes[height] = longer
        return self.hashes[height]


class NamesTree:
    """Keeps the nodes over the names so far, from which any earlier tree can be had."""

    def __init__(self, packed: Callable[[int, int], tuple[Array, Array]]) -> None:
        """`packed` gives the text of a range of names, and their offsets in it."""
        self._packed, self._levels = packed, Levels()

    def over(self, count: int) -> HostTree:
        """The tree over the first `count` names. Only the new ones are hashed."""
        start, stop = self._levels.groups * GROUP, count // GROUP * GROUP
        size = min(
            max((stop - start) // threads.count() // GROUP * GROUP + GROUP, SHORTEST), LONGEST
        )
        pieces = [(first, min(first + size, stop)) for first in range(start, stop, size)]
        if pieces:
            self._levels.extend(np.concatenate(threads.over(self._groups, pieces)))
        return HostTree(self._levels.hashes, self._leaves, count)

    def _groups(self, start: int, stop: int) -> Array:
        leaves = name_leaves(*self._packed(start, stop))
        groups = np.empty((len(leaves) // GROUP, 8), np.uint32)
        hash_subtrees(0, len(groups), leaves, GROUP_HEIGHT, groups)
        return groups

    def _leaves(self, start: int, stop: int) -> list[bytes]:
        text, offsets = self._packed(start, stop)
        data = text.tobytes()
        return [sha256(data[a:b]).digest() for a, b in pairwise(offsets.tolist())]


def packed_text(names: Arrow) -> tuple[Array, Array]:
    """What `NamesTree` takes, of an Arrow array of strings or of integers."""
    _, offsets, text = (names := names.cast(pa.large_string())).buffers()
    offsets = np.frombuffer(offsets, np.int64, len(names) + 1, 8 * names.offset)
    return np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def name_leaves(text: Array, offsets: Array) -> Array:
    """The SHA-256 of each name, as a row of eight words."""
    leaves = np.empty((len(offsets) - 1, 8), np.uint32)
    _hash_names(text, offsets, leaves)
    return leaves


@kernel
def _hash_names(text: Array, offsets: Array, leaves: Array) -> None:
    """A lane's hash is taken after its own last block."""
    words = np.empty((24, LANES), np.uint32)
    for first in range(0, len(leaves), LANES):
        longest, lanes = 0, min(LANES, len(leaves) - first)
        for lane in range(lanes):
            longest = max(longest, offsets[first + lane + 1] - offsets[first + lane])
        for word in range(8):
            words[word] = START[word]
        for done in range(0, longest + 9, 64):
            words[8:] = 0
            for lane in range(lanes):
                start = offsets[first + lane]
                _fill(words, lane, text, start, offsets[first + lane + 1] - start, done)
            absorb(words)
            for lane in range(lanes):
                if done < offsets[first + lane + 1] - offsets[first + lane] + 9:
                    for word in range(8):
                        leaves[first + lane, word] = words[word, lane]


@step
def _fill(words: Array, lane: int, text: Array, start: int, length: int, done: int) -> None:
    """Into a lane's block of zeros, the 64 bytes from `done` on of a name with its padding."""
    rest, at = length - done, start + done
    for pair in range(min(rest // 8, 8)):
        both = load_word(text, at + 8 * pair)
        words[8 + 2 * pair, lane], words[9 + 2 * pair, lane] = both, both >> np.uint64(32)
    if 0 <= rest < 64:
        both, pair = np.uint64(0x80), rest // 8
        for i in range(rest - 1, 8 * pair - 1, -1):
            both = both << np.uint64(8) | np.uint64(text[np.uint64(at + i)])
        words[8 + 2 * pair, lane], words[9 + 2 * pair, lane] = both, both >> np.uint64(32)
    if rest < 56:
        words[23, lane] = byte_swapped(8 * length)
