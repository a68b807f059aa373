"""Who owns which rows: contiguous ranges of equal work, where work is links plus rows.

Ranges keep a web graph's locality, can be cut at any row, and move without sorting.
"""

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import Array, download
from rankd.cluster.collectives import Cluster
from rankd.graph.csr import Csr

SLACK = 1.03  # rows move once the busiest shard has this much of the mean work
FEW_LINKS = 1 << 15  # in a batch that hosts deal out quicker than a GPU could be waited for


def by_owner(backend: Backend, bounds: Array, particles: Array) -> tuple[Array, list[int]]:
    """The order that groups `particles` by their shard, and how many each shard gets."""
    if not len(particles):
        return particles, [0] * (len(bounds) - 1)
    starts = backend.upload(bounds[1:-1].astype(np.uint32))
    order, _, counts = backend.counting_sort(backend.buckets(starts, particles), len(bounds) - 1)
    return order, counts.tolist()


def dealt_by_hosts(cluster: Cluster, owned: range, columns: list[Array]) -> list[Array] | None:
    """The links whose targets, the first column, are `owned`, if all shards have a few alike."""
    few = len(columns[0]) <= FEW_LINKS and all(isinstance(each, np.ndarray) for each in columns)
    offers = cluster.allgather_integers([few, len(columns) if len(columns[0]) else 0])
    widths = {width for _, width in offers if width}
    if len(widths) != 1 or not all(few for few, _ in offers):
        return None
    batches = [batch for batch in cluster.allgather(columns) if len(batch[0])]
    joined = list(map(np.concatenate, zip(*batches, strict=True)))
    own = np.flatnonzero((joined[0] >= owned.start) & (joined[0] < owned.stop))
    return [column[own] for column in joined]


def rebalanced(cluster: Cluster, csr: Csr, bounds: Array, work: Array) -> tuple[Csr, Array]:
    """`work` is each shard's links and rows."""
    if work.max() <= SLACK * work.mean():
        return csr, bounds
    even = _even_bounds(cluster, csr, work)
    if (even == bounds).all():
        return csr, bounds
    xp = csr.backend.xp
    row_cuts = (even - bounds[cluster.shard]).clip(0, csr.rows)
    link_cuts = download(csr.offsets[xp.asarray(row_cuts)])
    rows, links = np.diff(row_cuts).tolist(), np.diff(link_cuts).tolist()
    columns = [(column, links) for column in (csr.sources, csr.tags) if column is not None]
    lengths = csr.offsets[1:] - csr.offsets[:-1]
    lengths, sources, *tags = cluster.deal(csr.backend, (lengths, rows), *columns)
    offsets = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(lengths)])
    return Csr(csr.backend, offsets, sources, tags[0] if tags else None), even


def _even_bounds(cluster: Cluster, csr: Csr, work: Array) -> Array:
    """A row goes to the shard in whose share of the total work its midpoint lies."""
    xp = csr.backend.xp
    twice_midpoints = csr.offsets[:-1] + csr.offsets[1:] + 2 * xp.arange(csr.rows) + 1
    twice_goals = np.arange(cluster.shards + 1) * 2 * work.sum() // cluster.shards
    local_goals = xp.asarray(twice_goals - 2 * work[: cluster.shard].sum())
    return cluster.allreduce(download(xp.searchsorted(twice_midpoints, local_goals)))
