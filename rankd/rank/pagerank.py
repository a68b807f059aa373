"""Textbook PageRank by power iteration. docs/algorithms.md defines its bits and proves the bound.

The vector that is multiplied is `flow`, each particle's rank over its out-weight, so a graph
without weights needs no array of them.
"""

import math

import numpy as np

from rankd.backend.base import HIGH_BITS, LOW_BITS, RUN, PageRankState
from rankd.errors import ConvergenceError
from rankd.graph.input import Array
from rankd.graph.plan import Plan
from rankd.graph.resident import Graph
from rankd.rank import weights
from rankd.rank.settings import Progress, Settings, Solution

TOLERANCE = 1e-9
ROUNDING = 2.0**-53
ROUNDINGS_OUTSIDE_SUM = 12
FIXED_ONE = 1 << (HIGH_BITS + LOW_BITS)


class PageRank:
    def __init__(self, graph: Graph) -> None:
        self.plan = plan = Plan(graph, lonely_are_constant=False)
        columns, scaled = plan.boundary.columns(), None
        if graph.csr.tags is None:
            self._out = weights.out_degrees(plan, columns)
        else:
            scaled = weights.scaled_weights(plan, columns, graph.csr.tags)
            self._out = weights.out_weights(plan, columns, scaled)
        plan.lay_out(columns, scaled)
        self._dangling = sum(plan.cluster.share(int((self._out == 0).sum())))
        self._step_error = _step_error(graph)

    def solve(
        self, settings: Settings, progress: Progress, seeds: tuple[Array, Array] | None = None
    ) -> Solution:
        plan, xp, d = self.plan, self.plan.backend.xp, settings.damping
        teleport = None if seeds is None else weights.teleport_vector(plan, seeds)
        if plan.particles == 0:
            return Solution(xp.empty(0, np.uint64), iterations=0, products=0, bound=0.0)
        even = 1 / plan.particles
        state = PageRankState(xp.full(plan.moving, even), self._out, teleport, d)
        flow, new = xp.zeros((2, plan.live + 1))
        flow[: plan.moving] = even / xp.where(self._out == 0, np.inf, self._out)
        dangling = self._dangling * int(even * FIXED_ONE) / FIXED_ONE
        watch = Watch(settings)
        while not watch.done():
            jump = d * dangling + (1 - d)
            change, dangling = self._step(flow, new, state, jump * even if seeds is None else jump)
            flow, new = new, flow
            watch.record(self._bound(change, d, watch.steps + 1))
            progress(watch.steps, watch.bound)
        values = plan.backend.take(state.rank, plan.slots).view(np.uint64)
        return Solution(values, watch.steps, products=watch.steps, bound=watch.bound)

    def _step(
        self, flow: Array, new: Array, state: PageRankState, jump: float
    ) -> tuple[float, float]:
        """One product: the L1 change, and the rank now held by particles with no out-weight."""
        totals = self.plan.sweep(
            flow, lambda rows: rows.pagerank_step(flow, new, state, jump), sum
        )()
        return _from_limbs(*totals[:2]), _from_limbs(*totals[2:])

    def _bound(self, change: float, damping: float, steps: int) -> float:
        drift = 1 + 2 * (steps + 1) * self._step_error  # of the total rank, and of this formula
        return (damping * change + self._step_error) / (1 - damping) * drift


class Watch:
    """Decides when to stop, from the bounds reached."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._tolerance = settings, settings.tolerance or TOLERANCE
        self.steps = self._best_step = 0
        self.bound, self._best = 2 + 4 * ROUNDING, math.inf
        # Without rounding every step improves, and this many shrink the change e times.
        self._patience = 10 + 1 / (1 - settings.damping)

    def record(self, bound: float) -> None:
        self.steps, self.bound = self.steps + 1, bound
        if bound < self._best:
            self._best, self._best_step = bound, self.steps

    def done(self) -> bool:
        if self._settings.iterations is not None:
            return self.steps == self._settings.iterations
        if self.bound <= self._tolerance:
            return True
        wanted = f"above the tolerance of {self._tolerance:g}"
        if self.steps - self._best_step > self._patience:
            raise ConvergenceError(
                f"rounding holds the error bound at {self._best:.3g}, {wanted}: raise --tolerance"
            )
        if self.steps == self._settings.limit:
            raise ConvergenceError(
                f"the error bound is {self.bound:.3g} after {self.steps} iterations, {wanted}: "
                "raise --max-iterations"
            )
        return False


def _step_error(graph: Graph) -> float:
    """The most that rounding can move one step's result, in L1."""
    csr = graph.csr
    longest = int((csr.offsets[1:] - csr.offsets[:-1]).max()) if csr.rows else 0
    longest = max(1, *graph.cluster.share(longest))
    additions = min(longest, RUN) - 1 + ((longest - 1) // RUN).bit_length()
    return (additions + ROUNDINGS_OUTSIDE_SUM) * ROUNDING


def _from_limbs(high: int, low: int) -> float:
    return ((high << LOW_BITS) + low) / FIXED_ONE
