"""Hashes groups of values of which many are the same, in three quarters of the time.

Particles without in-links all have the least rank, and they are half of many graphs. Its leaf, and
the parent of two such, are hashed once. The other pairs of leaves are listed, to fill the lanes.
"""

from hashlib import sha256

import numpy as np
from numpy import uint64 as u64

from rankd.backend.constants import GROUP_HEIGHT
from rankd.backend.cpu.merkle import fold
from rankd.backend.cpu.sha256 import LANES, hash_leaf, hash_node
from rankd.base.arrays import U32, U64, Array
from rankd.native.jit import kernel, step

PAIRS = 1 << GROUP_HEIGHT - 1  # of leaves in a group
BATCH = 8 * LANES  # groups whose pairs are listed together
HALF = u64(32)
MANY = 1 << 20  # values that repay loading the kernel
SAMPLES, OFTEN = 256, 0.25


def common(values: U64) -> tuple[u64, U32] | None:
    """The least value, with the words of its leaf and of their parent, if it comes often enough."""
    sample = values[:: len(values) // SAMPLES | 1]
    if len(values) < MANY or np.mean(sample == (least := sample.min())) < OFTEN:
        return None
    leaf = sha256(int(least).to_bytes(8, "little")).digest()
    return least, np.frombuffer(leaf + sha256(2 * leaf).digest(), ">u4").astype(np.uint32)


@kernel
def hash_groups(start: int, stop: int, values: U64, least: u64, known: U32, hashes: Array) -> None:
    nodes = np.empty((BATCH // LANES * PAIRS + 2, 8, LANES), np.uint32)  # the last two to work in
    pairs = np.empty((2, BATCH * PAIRS), np.uint32)  # those with one other value, and with two
    for first in range(start, stop, BATCH):
        own, groups, ones, twos = values[2 * PAIRS * first :], min(BATCH, stop - first), 0, 0
        for pair in range(PAIRS * groups):
            left, right = own[2 * pair] != least, own[2 * pair + 1] != least
            pairs[0, u64(ones)] = pairs[1, u64(twos)] = pair
            ones, twos = ones + (left ^ right), twos + (left & right)
        for node in range(len(nodes)):
            for word in range(8):
                parent = known[8 + word]
                for lane in range(LANES):
                    nodes[node, word, lane] = parent
        for both, count in enumerate((ones, twos)):
            for done in range(0, count, LANES):
                _hash_pairs(own, pairs[both, done:count][:LANES], both, least, known, nodes)
        for done in range(0, groups, LANES):
            fold(nodes[done // LANES * PAIRS :], GROUP_HEIGHT - 1, hashes[first + done : stop])


@step
def _hash_pairs(values: U64, pairs: U32, both: int, least: u64, known: U32, nodes: Array) -> None:
    """Puts the parent of each pair among the `nodes`. Unless `both`, one leaf is the least's."""
    work, swapped = nodes[-2:], u64(0)
    for lane in range(len(pairs)):
        left, right = values[2 * pairs[lane]], values[2 * pairs[lane] + 1]
        swapped |= u64(left == least) << u64(lane)
        left = right if left == least else left
        work[0, 0, lane], work[0, 1, lane] = left, left >> HALF
        work[1, 0, lane], work[1, 1, lane] = right, right >> HALF
    for node in range(1 + both):
        hash_leaf(work[node], work[node])
    for word in range(0 if both else 8):
        other = known[word]
        for lane in range(LANES):
            one = work[0, word, lane]
            flip = (one ^ other) * np.uint32(swapped >> u64(lane) & u64(1))
            work[0, word, lane], work[1, word, lane] = one ^ flip, other ^ flip
    hash_node(work, work)
    for lane in range(len(pairs)):
        group, pair = pairs[lane] // PAIRS, pairs[lane] % PAIRS
        for word in range(8):
            nodes[group // LANES * PAIRS + pair, word, group % LANES] = work[0, word, lane]
