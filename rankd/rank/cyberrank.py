"""go-cyber's consensus rank, to the bit. docs/algorithms.md gives the definition."""

import numpy as np

from rankd.backend.base import download
from rankd.errors import ConvergenceError, InputError
from rankd.graph.input import Array
from rankd.graph.plan import Plan
from rankd.graph.resident import Graph
from rankd.rank.settings import Progress, Settings, Solution

TOLERANCE = 1e-3
SCALE = 1e15


class Cyberrank:
    def __init__(self, graph: Graph, stakes: Array, degrees: Array | None) -> None:
        self._graph, self._backend = graph, graph.backend
        counted = self._count_links(len(stakes))
        shares = self._shares(stakes, counted if degrees is None else degrees)
        self.plan = Plan(graph, lonely_are_constant=True)
        self._lonely = sum(graph.cluster.share(self.plan.lonely))
        columns = self.plan.boundary.columns()
        if float((shares.astype(np.float64) * counted).sum()) >= 2.0**63:
            self._refuse_overflow(columns, shares)
        self.plan.lay_out(columns, self._weights(columns, shares))

    def solve(self, settings: Settings, progress: Progress) -> Solution:
        plan, n, d = self.plan, self.plan.particles, settings.damping
        if n == 0:
            return Solution(self._backend.xp.empty(0, np.uint64), iterations=0, products=0)
        tolerance = settings.tolerance or TOLERANCE
        base = (1 - d) / n
        corrected = d * (base * (self._lonely / n)) + base
        rank, new = self._backend.xp.full((2, plan.live + 1), base)
        steps = 0
        for steps in range(1, settings.limit + 1):
            change = self._step(rank, new, d, corrected)
            rank, new = new, rank
            progress(steps, change)
            if settings.iterations is None and change <= tolerance:
                break
        else:
            if settings.iterations is None:
                raise ConvergenceError(
                    f"ranks still change by {change:.3g} after {steps} iterations, above the "
                    f"tolerance of {tolerance:g}: raise --max-iterations or --tolerance"
                )
        values = self._backend.take((rank * SCALE).astype(np.uint64), plan.slots)
        return Solution(values, iterations=steps, products=steps)

    def _step(self, rank: Array, new: Array, damping: float, corrected: float) -> float:
        totals = self.plan.sweep(
            rank, lambda rows: rows.cyberrank_step(rank, new, damping, corrected), np.maximum
        )
        return float(totals.view(np.float64)[0])

    def _count_links(self, neurons: int) -> Array:
        """Each neuron's links, over all shards."""
        backend, cluster, csr = self._backend, self._graph.cluster, self._graph.csr
        assert csr.tags is not None
        if self._graph.neurons > neurons:
            highest = max(cluster.share(int(csr.tags.max()) if csr.links else -1))
            if highest >= neurons:
                raise InputError(
                    f"neuron {highest} has links but no stake: {neurons} stakes were given"
                )
        counts = backend.xp.zeros(neurons, np.uint64)
        backend.tally(counts, csr.tags)
        return counts if cluster.shards == 1 else backend.upload(cluster.total(download(counts)))

    def _shares(self, stakes: Array, degrees: Array) -> Array:
        if len(degrees) != len(stakes):
            raise InputError(f"there are {len(stakes)} stakes but {len(degrees)} degrees")
        return stakes // self._backend.xp.maximum(degrees, np.uint64(1)) * (degrees > 0)

    def _out(self, columns: Array, shares: Array) -> Array:
        """The shares on each particle's out-links, by slot."""
        out = self._backend.xp.zeros(self.plan.size, np.uint64)
        self._backend.tally(out, columns, shares, self._graph.csr.tags)
        self.plan.boundary.combine(out, self._backend.tally)
        return out

    def _refuse_overflow(self, columns: Array, shares: Array) -> None:
        """Adds the shares up again in halves, which cannot wrap round."""
        half = np.uint64(32)
        low = self._out(columns, shares & np.uint64(0xFFFFFFFF))
        high = self._out(columns, shares >> half) + (low >> half)
        rows = download(
            self._backend.xp.flatnonzero(self._backend.take(high, self.plan.slots) >> half)
        )
        with self._graph.cluster.agreed():
            if len(rows):
                raise InputError(
                    f"the stake on the links from particle number {self.plan.owned[rows[0]]} "
                    "adds up to more than 2^64 - 1: scale the stakes down"
                )

    def _weights(self, columns: Array, shares: Array) -> Array:
        xp, csr = self._backend.xp, self._graph.csr
        out = self._out(columns, shares)
        row_starts = xp.zeros(csr.links + 1, bool)
        self._backend.each("mark", len(csr.offsets), csr.offsets, row_starts)
        weights = xp.empty(csr.links, np.float64)
        arguments = row_starts, columns, csr.tags, shares, out, weights
        self._backend.each("pair_weights", csr.links, *arguments)
        return weights
