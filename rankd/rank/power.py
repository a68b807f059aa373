"""PageRank's linear map, power iteration on it, and the error bound of a step.

docs/algorithms.md defines the bits and proves the bound. The vector that is multiplied is `flow`,
each particle's rank over its out-weight, so a graph without weights needs no array of them.
"""

from functools import cached_property

import numpy as np

from rankd.backend.base import HIGH_BITS, LOW_BITS, RUN, PageRankState, Totals
from rankd.graph.input import Array
from rankd.graph.plan import Plan
from rankd.graph.resident import Graph
from rankd.rank import weights
from rankd.rank.dots import dots

ROUNDING = 2.0**-53
ROUNDINGS_OUTSIDE_SUM = 16
FIXED_ONE = 1 << (HIGH_BITS + LOW_BITS)


class Walk:
    """A graph made ready for PageRank. It never changes, so solvers may share it."""

    def __init__(self, graph: Graph) -> None:
        self.plan = plan = Plan(graph, lonely_are_constant=False)
        columns, scaled = plan.boundary.columns(), None
        if graph.csr.tags is None:
            self.out = weights.out_degrees(plan, columns)
        else:
            scaled = weights.scaled_weights(plan, columns, graph.csr.tags)
            self.out = weights.out_weights(plan, columns, scaled)
        plan.lay_out(columns)
        del columns
        if scaled is not None:
            plan.weigh(scaled)
        self.even = 1 / max(plan.particles, 1)
        dangling = sum(plan.cluster.share(int((self.out == 0).sum())))
        self.even_dangling = dangling * int(self.even * FIXED_ONE) / FIXED_ONE
        self._step_error = _step_error(graph)

    @cached_property
    def divisors(self) -> Array:
        """Rank over these is flow, which is 0 where there is no way out."""
        return self.plan.backend.xp.where(self.out == 0, np.inf, self.out)

    def bound(self, totals: list[int], damping: float, steps: int) -> float:
        """How far the result of a step with these totals can be from the exact answer, in L1."""
        drift = 1 + 2 * (steps + 2) * self._step_error  # of the total rank, and of this formula
        return (damping * from_limbs(*totals[:2]) + self._step_error) / (1 - damping) * drift


class Product:
    """The flow that the next product multiplies, and room for the one after it."""

    def __init__(self, walk: Walk, dtype: type[np.floating]) -> None:
        self._walk, self.count = walk, 0
        self._flow, self._new = walk.plan.backend.xp.zeros((2, walk.plan.live + 1), dtype)

    @property
    def flow(self) -> Array:
        """The shard's own part."""
        return self._flow[: self._walk.plan.moving]

    def load(self, vector: Array) -> None:
        self._walk.plan.backend.xp.divide(vector, self._walk.divisors, out=self.flow)

    def multiply(self, state: PageRankState, jump: float) -> Totals:
        """state.rank = damping * P * (the loaded vector) + jump * teleport. That is then loaded."""
        flow, new = self._flow, self._new
        self._flow, self._new, self.count = new, flow, self.count + 1
        return self._walk.plan.sweep(
            flow, lambda rows: rows.pagerank_step(flow, new, state, jump), sum
        )


class Power:
    """A rank vector on its way to the answer, by slot."""

    def __init__(self, walk: Walk, damping: float, teleport: Array | None) -> None:
        self.walk, self.damping, plan = walk, damping, walk.plan
        self.rank = plan.backend.xp.full(plan.moving, walk.even)
        self.product = Product(walk, np.float64)
        self._state = PageRankState(self.rank, walk.out, teleport, damping)
        self._dangling = walk.even_dangling
        self.product.load(self.rank)

    def step(self) -> float:
        """Makes one step, and gives the bound on its result."""
        jump = teleported(self.damping, self._dangling)
        even = self._state.teleport is None
        totals = self.product.multiply(self._state, jump * self.walk.even if even else jump)()
        self._dangling = from_limbs(*totals[2:])
        return self.walk.bound(totals, self.damping, self.product.count)

    def restart(self, guess: Array) -> None:
        """Goes on from `guess`, without its negative part and scaled to a total of 1."""
        plan, xp = self.walk.plan, self.walk.plan.backend.xp
        masks = xp.stack(
            [xp.ones(plan.moving, np.float32), (self.walk.out == 0).astype(np.float32)]
        )
        self.rank[:] = xp.where(guess > 0, xp.minimum(guess, 1.0), 0.0)
        (total,) = dots(plan, masks[:1], self.rank, limit=plan.particles)
        self.rank[:] = self.rank / total if total else self.walk.even
        (self._dangling,) = dots(plan, masks[1:], self.rank, limit=1)
        self.product.load(self.rank)


def teleported(damping: float, dangling: float) -> float:
    """The rank that a step spreads by the teleport vector."""
    return damping * dangling + (1 - damping)


def from_limbs(high: int, low: int) -> float:
    return ((high << LOW_BITS) + low) / FIXED_ONE


def _step_error(graph: Graph) -> float:
    """The most that rounding can move one step's result, in L1."""
    csr = graph.csr
    longest = int((csr.offsets[1:] - csr.offsets[:-1]).max()) if csr.rows else 0
    longest = max(1, *graph.cluster.share(longest))
    additions = min(longest, RUN) - 1 + ((longest - 1) // RUN).bit_length()
    return (additions + ROUNDINGS_OUTSIDE_SUM) * ROUNDING
