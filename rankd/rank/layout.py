"""Where each particle's value sits in a shard's vectors.

Particles are renumbered into slots, most linked-to first. Those tend to be the most read, so they
share cache lines. A row's terms keep the order of the original numbers, so no bit changes.

    | own rows | halo values that change | own constants | halo constants |
    0          rows                      live                             size

The constants are particles without in-links, if no row need be summed for them. They hold few
different values, so the vectors that a solver iterates have only a few slots from `live` on.
"""

import numpy as np

from rankd.backend.constants import DOT_BITS, LENGTH_CLASSES, LOW_BITS
from rankd.backend.interface import RowBlock
from rankd.base.arrays import Array
from rankd.graph.resident import ShardedGraph
from rankd.rank.halo import Halo

SPARSE = 12  # links a row, below which many particles have no out-link, as in a web crawl


class RowLayout:
    """One shard's numbering, its halo, and its rows in two blocks, each longest first.

    Boundary rows may read the halo, and interior rows read only this shard's values. Within a host
    the exchange is too short to be worth hiding, so there all rows count as boundary rows.
    """

    def __init__(self, graph: ShardedGraph, drop_empty_rows: bool, many_steps: bool) -> None:
        """With `drop_empty_rows`, the particles without in-links are constants."""
        self.backend, self.cluster = graph.backend, graph.cluster
        self.particles, self.owned, self._csr = graph.particles, graph.owned, graph.csr
        self.queues_steps = all(self.cluster.allgather(self.backend.queues_steps))
        sparse = graph.csr.links < SPARSE * graph.csr.rows
        order, slots, sizes = self._grouped(unread_last=many_steps and sparse)
        self.without_in_links = int(sizes[-1])  # on this shard
        if drop_empty_rows:
            sizes[-1] = 0
        self.rows = int(sizes.sum())
        self.halo = Halo(graph, order, slots, self.rows)
        self.slots = self.halo.own_slots  # by CSR row
        self.order = order  # the CSR row in each slot
        self.live, self.size = self.halo.live, self.halo.size
        offsets, split = graph.csr.offsets, int(sizes[:LENGTH_CLASSES].sum())
        boundary = RowBlock(offsets, order[:split], 0, sizes[:LENGTH_CLASSES][::-1])
        interior = RowBlock(
            offsets,
            order[split : self.rows],
            split,
            sizes[LENGTH_CLASSES:][::-1],
            beside_exchange=self.cluster.spans_hosts,
        )
        unsplit = self.cluster.shards > 1 and not self.cluster.spans_hosts
        self.blocks = (boundary, interior) if unsplit else (interior, boundary)

    def dots(self, rows: Array, vector: Array, limit: int) -> list[float]:
        """Each f32 row times an f64 vector. No order of terms, threads or shards changes a bit.

        The sizes of a product's terms must sum to about `limit` at most. Every term is rounded to
        fixed point, 81 bits below that, and those add exactly.
        """
        bits = DOT_BITS - (limit - 1).bit_length()
        limbs = self.cluster.allreduce(self.backend.dots(rows, vector, float(1 << bits)))
        return [((high << LOW_BITS) + low) / (1 << bits + LOW_BITS) for high, low in limbs.tolist()]

    def _grouped(self, unread_last: bool) -> tuple[Array, Array, Array]:
        """Rows sorted by kind. Within a kind, values that no row reads would dilute the caches."""
        backend, kinds = self.backend, self._row_kinds()
        if not unread_last:
            return backend.counting_sort(kinds, 2 * LENGTH_CLASSES)
        read = backend.marked(self._csr.sources, self.particles)
        backend.split_kinds(kinds, read[self.owned.start : self.owned.stop])
        order, slots, sizes = backend.counting_sort(kinds, 4 * LENGTH_CLASSES)
        return order, slots, sizes[::2] + sizes[1::2]

    def _row_kinds(self) -> Array:
        """The length class of each row. Interior rows come after boundary rows."""
        csr, xp = self._csr, self.backend.xp
        kinds = xp.empty(csr.rows, np.uint32)
        self.backend.classify_rows(csr.rows, csr.offsets, kinds)
        if not self.cluster.spans_hosts or not csr.links:
            return kinds
        starts, stops = csr.offsets[:-1], csr.offsets[1:]
        lowest, highest = csr.sources[xp.minimum(starts, csr.links - 1)], csr.sources[stops - 1]
        interior = (starts == stops) | ((lowest >= self.owned.start) & (highest < self.owned.stop))
        return xp.where(interior, kinds, kinds - np.uint32(LENGTH_CLASSES))
