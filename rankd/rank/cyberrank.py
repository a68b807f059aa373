"""go-cyber's consensus rank, to the bit. docs/algorithms.md gives the definition."""

import math
from collections.abc import Callable

import numpy as np

from rankd.backend.interface import Totals
from rankd.base.arrays import Array, download
from rankd.base.errors import ConvergenceError, InputError
from rankd.base.spelling import spell
from rankd.graph.checks import MAX_U64
from rankd.graph.resident import ShardedGraph
from rankd.rank.layout import RowLayout
from rankd.rank.settings import FAR, Progress, Settings, Solution, quiet
from rankd.rank.spmv import Spmv

TOLERANCE = 1e-3
SCALE = 1e15
FEW_LINKS = 1 << 22  # a step over these takes a GPU no longer than a wait for the host


class Cyberrank:
    """A graph made ready for cyberrank: its links weighted by stake, for any number of solves."""

    def __init__(
        self, graph: ShardedGraph, stakes: Array, degrees: Array | None, richest: int = MAX_U64
    ) -> None:
        """No stake is above `richest`."""
        self._graph, self._backend = graph, graph.backend
        counted = self._count_links(len(stakes))
        self.shares = self._shares(stakes, counted if degrees is None else degrees)
        safe = degrees is None and richest * len(stakes) <= MAX_U64  # links share out the stakes
        safe = safe or (self.shares.astype(np.float64) * counted).sum() < 2.0**63
        self.layout = RowLayout(graph, drop_empty_rows=True, many_steps=False)
        own = self.layout.without_in_links, graph.csr.links
        counts = zip(*graph.cluster.allgather_integers(own), strict=True)
        self._without_in_links, links = map(sum, counts)
        self._cheap = links <= FEW_LINKS
        columns = self.layout.halo.columns()
        if not safe:
            self._refuse_overflow(columns, self.shares)
        self._spmv = Spmv(self.layout, columns)  # first, as it waits for a GPU's earlier work
        weights = self._weights(columns, self.shares)
        del columns
        self._spmv.weigh(weights)

    def solve(self, settings: Settings, progress: Progress) -> Solution:
        slots = self.layout.slots
        values = self._backend.xp.empty(len(slots), np.uint64)
        if self.layout.particles == 0:
            return Solution(values, iterations=0, products=0)
        ranks, steps = self._ranks(settings, progress)
        self._backend.whole_ranks(len(values), ranks, slots, SCALE, values)
        return Solution(values, iterations=steps, products=steps)

    def unrounded(self, steps: int, damping: float) -> Array:
        """The f64 ranks of this shard's particles, in their order, after exactly `steps`."""
        ranks, _ = self._ranks(Settings(damping, iterations=steps), quiet)
        return self._backend.take(ranks, self.layout.slots)

    def _ranks(self, settings: Settings, progress: Progress) -> tuple[Array, int]:
        """The ranks by slot, and the steps that they took. Steps write two vectors in turn."""
        spmv, n, d = self._spmv, self.layout.particles, settings.damping
        base = (1 - d) / n
        corrected = d * (base * (self._without_in_links / n)) + base
        both = self._backend.assign(self._backend.xp.empty(2 * (spmv.spare + 1)), base)
        vectors = both[: spmv.spare + 1], both[spmv.spare + 1 :]

        def start(step: int) -> Totals:
            rank, new = vectors[step % 2], vectors[1 - step % 2]
            stale = rank if step else None  # at first every slot holds the same
            return spmv.sweep(stale, lambda rows: rows.cyberrank_step(rank, new, d, corrected), max)

        steps = self._iterate(start, settings, progress)
        return vectors[steps % 2], steps

    def _iterate(
        self, start: Callable[[int], Totals], settings: Settings, progress: Progress
    ) -> int:
        """Steps until the change is within the tolerance, and gives the number of steps.

        GPUs get the next step before the last one's change is known, if it is cheap or likely to be
        needed. A step too many writes only to the vector not published.
        """
        fixed = settings.iterations is not None
        tolerance = -math.inf if fixed else settings.tolerance or TOLERANCE
        change, ahead = 0.0, None
        for step in range(settings.limit):
            totals = ahead or start(step)
            worth_it = (self._cheap or change > FAR * tolerance) and step + 1 < settings.limit
            ahead = start(step + 1) if worth_it and self.layout.queues_steps else None
            change = float(np.uint64(totals()[0]).view(np.float64))
            progress(step + 1, change)
            if change <= tolerance:
                return step + 1
        if fixed:
            return settings.limit
        raise ConvergenceError(
            f"ranks still change by {change:.3g} after {settings.limit} iterations, above the "
            f"tolerance of {tolerance:g}: raise {spell('max_iterations')} or {spell('tolerance')}"
        )

    def _count_links(self, neurons: int) -> Array:
        """Each neuron's links, over all shards."""
        backend, cluster, csr = self._backend, self._graph.cluster, self._graph.csr
        assert csr.tags is not None
        if self._graph.neurons > neurons:
            highest = max(cluster.allgather(int(csr.tags.max()) if csr.links else -1))
            if highest >= neurons:
                raise InputError(
                    f"neuron {highest} has links but no stake: {neurons} stakes were given"
                )
        counts = backend.xp.zeros(neurons, np.uint64)
        backend.scatter_add(counts, csr.tags)
        return cluster.allreduce_on_device(backend, counts)

    def _shares(self, stakes: Array, degrees: Array) -> Array:
        """Each neuron's share for a link."""
        if len(degrees) != len(stakes):
            raise InputError(f"there are {len(stakes)} stakes but {len(degrees)} degrees")
        shares = self._backend.xp.empty(len(stakes), np.uint64)
        self._backend.share_stakes(len(stakes), stakes, degrees, shares)
        return shares

    def _out(self, columns: Array, shares: Array) -> Array:
        """The shares on each particle's out-links, by slot."""
        out = self._backend.zeros(self.layout.size, np.uint64)
        self._backend.scatter_add(out, columns, shares, self._graph.csr.tags)
        self.layout.halo.combine(out, self._backend.scatter_add)
        return out

    def _refuse_overflow(self, columns: Array, shares: Array) -> None:
        """Adds the shares up again in halves, which cannot wrap round."""
        half = np.uint64(32)
        low = self._out(columns, shares & np.uint64(0xFFFFFFFF))
        high = self._out(columns, shares >> half) + (low >> half)
        rows = download(
            self._backend.xp.flatnonzero(self._backend.take(high, self.layout.slots) >> half)
        )
        with self._graph.cluster.agreed():
            if len(rows):
                raise InputError(
                    f"the stake on the links from particle number {self.layout.owned[rows[0]]} "
                    "adds up to more than 2^64 - 1: scale the stakes down"
                )

    def _weights(self, columns: Array, shares: Array) -> Array:
        xp, csr = self._backend.xp, self._graph.csr
        out = self._out(columns, shares)
        row_starts = self._backend.marked(csr.offsets, csr.links + 1)
        weights = xp.empty(csr.links, np.float64)
        arguments = row_starts, columns, csr.tags, shares, out, weights
        self._backend.pair_weights(csr.links, *arguments)
        return weights
