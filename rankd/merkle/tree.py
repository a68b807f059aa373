"""The tree over a window's values, hashed where they are.

Each shard keeps the nodes that lie wholly within its range, from GROUP_HEIGHT up: 4 bytes a
particle. Lower nodes are hashed again when a proof needs them. The shards share the few largest
subtrees of their ranges, from which any of them can hash the rest.
"""

import struct
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain
from operator import or_

import numpy as np

from rankd.backend.constants import GROUP_HEIGHT
from rankd.backend.interface import Backend, level_rows
from rankd.base.arrays import Array
from rankd.cluster.collectives import Cluster
from rankd.merkle.host import GROUP
from rankd.merkle.proof import Step, Subtree, fold, parent, path, perfect_root, subtrees, value_leaf

Hashes = dict[tuple[int, int], bytes]  # by Subtree, or the plain pair that is quicker to send


class Tree:
    """Every shard makes one, over the values of the particles that it has `owned`."""

    def __init__(self, backend: Backend, cluster: Cluster, values: Array, owned: range) -> None:
        self._backend, self._cluster, self._values, self._owned = backend, cluster, values, owned
        self.groups = range(-(-owned.start >> GROUP_HEIGHT), owned.stop >> GROUP_HEIGHT)
        hashes = self._hash_groups()
        peaks = subtrees(owned.start, owned.stop)
        low = self._rehashing(peaks)  # here, so that the host hashes these beside a GPU
        self._hash_levels(hashes)
        self._shared = self._ask_shards(low(), peaks)
        self._leaves = max((start + (1 << height) for start, height in self._shared), default=0)

    def root(self) -> bytes:
        return fold([_hash(self._shared, *node) for node in subtrees(0, self._leaves)])

    def subtree_roots(self) -> bytes:
        """The form that a go-cyber node stores: hash and height of each, rightmost first."""
        return b"".join(
            _hash(self._shared, *node) + struct.pack("<Q", node.height)
            for node in reversed(subtrees(0, self._leaves))
        )

    def steps(self, number: int) -> tuple[Step, ...]:
        """A leaf's proof. Every shard must call this."""
        route = path(number, self._leaves)
        wanted = [node for _, nodes in route for node in nodes]
        own = [n for n in wanted if self._owned.start <= n.start and n.stop <= self._owned.stop]
        known = self._shared | self._ask_shards(self._rehashing(own)(), own)
        return tuple(Step(left, fold([_hash(known, *n) for n in nodes])) for left, nodes in route)

    def _hash_groups(self) -> Array:
        """With room for the levels above."""
        groups, skipped = self.groups, -self._owned.start % GROUP
        hashes = self._backend.xp.empty((2 * len(groups), 8), np.uint32)
        leaves = self._values[skipped : skipped + (len(groups) << GROUP_HEIGHT)]
        self._backend.hash_groups(leaves, hashes[: len(groups)])
        return hashes

    def _hash_levels(self, hashes: Array) -> None:
        self._backend.hash_levels(hashes, self.groups)
        placed = list(level_rows(self.groups))
        # By height above the groups: the row that the level's node 0 would have.
        self._origins = [rows.start - level.start for level, rows in placed]
        used = placed[-1][1].stop if placed else 0
        self.hashes = hashes[:used]  # the `levels` of this shard's whole groups, end to end

    def _ask_shards(self, low: Hashes, own: Sequence[Subtree]) -> Hashes:
        """The hashes of all shards' `own` nodes, of which each has the `low` ones already."""
        kept = [node for node in own if node not in low]
        rows = [self._origins[height - GROUP_HEIGHT] + (start >> height) for start, height in kept]
        data = self._backend.pick(self.hashes, rows).astype(">u4").tobytes()
        hashes = low | {node[:]: data[32 * i : 32 * i + 32] for i, node in enumerate(kept)}
        return reduce(or_, self._cluster.allgather(hashes))

    def _rehashing(self, own: Sequence[Subtree]) -> Callable[[], Hashes]:
        """Starts to fetch the few groups of values under the nodes too low to be kept."""
        low, first = [node for node in own if node.height < GROUP_HEIGHT], self._owned.start
        groups = {node.start // GROUP * GROUP for node in low}
        spans = [range(max(at, first), min(at + GROUP, self._owned.stop)) for at in groups]
        fetched = self._backend.download_later(
            *(self._values[span.start - first : span.stop - first] for span in spans)
        )

        def rehashed() -> Hashes:
            values = np.frombuffer(fetched(), np.uint64).tolist()
            leaves = dict(zip(chain(*spans), map(value_leaf, values), strict=True))
            return {n[:]: perfect_root([leaves[k] for k in range(n.start, n.stop)]) for n in low}

        return rehashed


def _hash(known: Hashes, start: int, height: int) -> bytes:
    if found := known.get((start, height)):
        return found
    below = height - 1
    return parent(_hash(known, start, below), _hash(known, start + (1 << below), below))
