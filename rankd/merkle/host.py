"""Trees in one host's memory, whose proofs need no device and no other shard.

Nodes are kept from GROUP_HEIGHT up, 4 bytes a leaf. A proof hashes its own group again.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from rankd.backend.base import GROUP_HEIGHT
from rankd.backend.cpu.backend import CpuBackend
from rankd.graph.input import Array
from rankd.merkle.proof import Node, fold, parent, subtrees

GROUP = 1 << GROUP_HEIGHT

Leaves: TypeAlias = Callable[[int, int], list[bytes]]  # the hashes of a range of leaves


class Levels:
    """The nodes above a growing row of groups. A node never changes once it is written."""

    def __init__(self) -> None:
        self.groups = 0
        self.hashes: list[Array] = []  # by height above the groups, as bytes in rows of 32

    def extend(self, words: Array) -> None:
        """Appends groups, given as the back ends hash them: rows of eight native words."""
        before, self.groups = self.groups, self.groups + len(words)
        for height in range(self.groups.bit_length()):
            first, count = before >> height, self.groups >> height
            if first == count:
                break
            level = self._with_room(height, first, count).view(">u4")
            level[first:count] = words
            children = level[first & ~1 : count & ~1].astype(np.uint32)
            words = np.empty((len(children) // 2, 8), np.uint32)
            CpuBackend().hash_pairs(children, words)

    def _with_room(self, height: int, used: int, needed: int) -> Array:
        if height == len(self.hashes):
            self.hashes.append(np.empty((needed, 32), np.uint8))
        if needed > len(self.hashes[height]):
            longer = np.empty((needed + needed // 4, 32), np.uint8)
            longer[:used] = self.hashes[height][:used]
            self.hashes[height] = longer
        return self.hashes[height]


class HostTree:
    """The tree over the first `count` leaves. It stays valid as `levels` grows."""

    def __init__(self, levels: Levels, leaves: Leaves, count: int) -> None:
        self._levels = [level.reshape(-1).data for level in levels.hashes]
        self._leaves = leaves
        self._peaks = subtrees(0, count)
        hashes = [self._hash(peak) for peak in self._peaks]
        self.root = fold(hashes)
        folds = list(accumulate(reversed(hashes), parent))[::-1]
        # The steps above each peak: all that lies to its right, folded, then the peaks to its left.
        self._tails = [
            b"".join(folds[i + 1 : i + 2] + hashes[:i][::-1]) for i in range(len(hashes))
        ]

    def prove(self, number: int) -> tuple[bytes, int]:
        """The hashes of a leaf's proof, end to end, and a mask of the steps that are `left`."""
        own = 0
        while number >= self._peaks[own].stop:
            own += 1
        height = self._peaks[own].height
        steps: list[bytes | memoryview] = [*self._low_steps(number, min(height, GROUP_HEIGHT))]
        node = number >> GROUP_HEIGHT
        for level in self._levels[: max(height - GROUP_HEIGHT, 0)]:
            at = (node ^ 1) << 5
            steps.append(level[at : at + 32])
            node >>= 1
        steps.append(self._tails[own])
        left = number & ((1 << height) - 1) | (own + 1 < len(self._peaks)) << height
        return b"".join(steps), left

    def _low_steps(self, number: int, height: int) -> list[bytes]:
        start = number >> height << height
        level, place, steps = self._leaves(start, start + (1 << height)), number - start, []
        for _ in range(height - 1):
            steps.append(level[place ^ 1])
            level, place = _parents(level), place >> 1
        return [*steps, level[place ^ 1]] if height else []

    def _hash(self, node: Node) -> bytes:
        if node.height < GROUP_HEIGHT:
            return _top(self._leaves(node.start, node.stop))
        at = node.start >> node.height << 5
        return bytes(self._levels[node.height - GROUP_HEIGHT][at : at + 32])


def value_tree(values: Array, hashed: Array, spans: Sequence[range]) -> HostTree:
    """The tree over u64 `values`, given the hashes of the groups in `spans`, end to end."""
    raw = values.view(np.uint8).data

    def leaves(start: int, stop: int) -> list[bytes]:
        data = bytes(raw[8 * start : 8 * stop])
        return [sha256(data[at : at + 8]).digest() for at in range(0, len(data), 8)]

    levels, used, groups = Levels(), 0, len(values) // GROUP
    for span in [*filter(None, spans), range(groups, groups)]:
        for group in range(levels.groups, span.start):  # one that no single shard held whole
            top = _top(leaves(group * GROUP, (group + 1) * GROUP))
            levels.extend(np.frombuffer(top, ">u4").reshape(1, 8))
        levels.extend(hashed[used : used + len(span)])
        used += len(span)
    return HostTree(levels, leaves, len(values))


def _parents(level: list[bytes]) -> list[bytes]:
    return [sha256(level[i] + level[i + 1]).digest() for i in range(0, len(level), 2)]


def _top(level: list[bytes]) -> bytes:
    while len(level) > 1:
        level = _parents(level)
    return level[0]
