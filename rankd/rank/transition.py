"""A graph made ready for PageRank's steps, and the error bound of a step.

With an even teleport vector, all particles without in-links have the same rank. They are half of
many graphs. Unless links have weights, those of one out-degree contribute the same too. So they can
be folded: they get no rows, and share one slot for each out-degree.
"""

from dataclasses import dataclass

import numpy as np

from rankd.backend.constants import HIGH_BITS, LOW_BITS, RUN
from rankd.base.arrays import Array, download
from rankd.base.forks import cached_property
from rankd.graph.input import Seeds
from rankd.graph.resident import ShardedGraph
from rankd.rank import weights
from rankd.rank.layout import RowLayout
from rankd.rank.spmv import Spmv

ROUNDING = 2.0**-53
ROUNDINGS_OUTSIDE_SUM = 16
FIXED_ONE = 1 << (HIGH_BITS + LOW_BITS)
WORTH_FOLDING = 1 / 8  # of the particles: other solvers need the matrix laid out again


@dataclass(frozen=True)
class SourceShares:
    """What a teleport vector has on the particles without in-links."""

    first_slot: int
    contrib: Array  # for this shard's slots from that one on
    share: float  # its sum over all shards' sources with out-links
    isolated_share: float  # and over those with none


class TransitionMatrix:
    """The links as an SpMV, with each particle's out-weight. It never changes."""

    def __init__(self, graph: ShardedGraph, may_fold: bool) -> None:
        self.graph = graph.copy()
        self._step_error, self._sources = _survey(graph)
        weighted = graph.csr.tags is not None
        fold = may_fold and not weighted and self._sources > WORTH_FOLDING * graph.particles
        self.layout = RowLayout(graph, drop_empty_rows=fold, many_steps=True)
        self.linked = graph.csr.rows - self.layout.without_in_links  # slots with terms come first
        self.folded = self._sources if fold else 0  # particles with no row, on all shards
        self.folded_dangling = 0  # those of them with no out-link
        self.folded_out: Array | None = None  # the out-degree for each of their slots
        self.spmv, self.out = self._weighted() if weighted else self._unweighted()
        self.even = 1 / max(graph.particles, 1)
        dangling = self._count_zeros(self.out) + self.folded_dangling
        self.even_dangling = dangling * fixed(self.even) / FIXED_ONE

    def unfolded(self) -> "TransitionMatrix":
        """With a row for every particle, as personalisation and FGMRES need."""
        return self._twin if self.folded else self

    @cached_property
    def divisors(self) -> Array:
        """A rank over these is its contribution, which is 0 for a dangling particle."""
        return self.layout.backend.xp.where(self.out == 0, np.inf, self.out)

    def dangling(self, teleport: Seeds) -> float:
        """The part of a personalisation, as slots and shares, that is dangling."""
        backend, (slots, shares) = self.layout.backend, teleport
        out = download(backend.take(self.out, backend.upload(slots)))
        return self._total(shares[out == 0])

    @cached_property
    def even_sources(self) -> SourceShares:
        isolated = self._isolated
        shares = (self._sources - isolated) * self.even, isolated * self.even
        if self.folded_out is None:
            return self._unfolded_sources(self.even, *shares)
        return SourceShares(self.layout.live, self.even / self.folded_out, *shares)

    def seeded_sources(self, seeds: Seeds, teleport: Array) -> SourceShares:
        slots, shares = (array[seeds[0] >= self.linked] for array in seeds)
        isolated = self.dangling((slots, shares))
        share = self._total(shares) - isolated
        return self._unfolded_sources(teleport[self.linked :], share, isolated)

    def bound(self, change: int, damping: float, steps: int) -> float:
        """How far the result of a step with this change can be from the exact answer, in L1."""
        drift = 1 + 2 * (steps + 2) * self._step_error  # of the total rank, and of this formula
        return (damping * (change / FIXED_ONE) + self._step_error) / (1 - damping) * drift

    @cached_property
    def _twin(self) -> "TransitionMatrix":
        return TransitionMatrix(self.graph, may_fold=False)

    def _weighted(self) -> tuple[Spmv, Array]:
        """The product, and the out-weight of each row's particle."""
        columns = self.layout.halo.columns()
        scaled = weights.scaled_weights(self.layout, columns, self.graph.csr.tags)
        out = weights.out_weights(self.layout, columns, scaled)
        spmv = Spmv(self.layout, columns)
        del columns
        spmv.weigh(scaled)
        return spmv, out

    def _unweighted(self) -> tuple[Spmv, Array]:
        layout, columns = self.layout, self.layout.halo.columns()
        degrees = weights.out_degrees(layout, columns)
        constants = self._fold(columns, degrees[layout.live :]) if self.folded else 0
        spmv, out = Spmv(layout, columns, constants), layout.backend.xp.empty(layout.rows)
        return spmv, layout.backend.assign(out, degrees[: layout.rows])

    def _fold(self, columns: Array, degrees: Array) -> int:
        """Points the columns of folded particles at a slot for each out-degree, and counts those.

        `degrees` are those of the constants: this shard's, then its halo's.
        """
        backend, xp = self.layout.backend, self.layout.backend.xp
        largest = degrees.max() if len(degrees) else -1  # read after the count, with one wait
        self.folded_dangling = self._count_zeros(degrees[: self.layout.without_in_links])
        seen = backend.marked(degrees, int(largest) + 1)
        distinct = xp.flatnonzero(seen)
        places = xp.cumsum(seen, dtype=np.uint32)
        if len(degrees):
            backend.fold_columns(len(columns), columns, self.layout.live, degrees, places)
        self.folded_out = xp.where(distinct == 0, np.inf, distinct)
        return len(distinct)

    @property
    def _isolated(self) -> int:
        if self.folded or not self._sources:
            return self.folded_dangling
        return self._count_zeros(self.out[self.linked :])

    def _unfolded_sources(self, teleport: Array, share: float, isolated: float) -> SourceShares:
        out = self.out[self.linked :]
        divisors = self.layout.backend.xp.where(out == 0, np.inf, out) if len(out) else out
        return SourceShares(self.linked, teleport / divisors, share, isolated)

    def _total(self, shares: Array) -> float:
        """Of all shards' host arrays, in fixed point."""
        low, high = np.modf(shares * 2.0**HIGH_BITS)  # the limbs of `fixed`
        high, low = (int(limb.astype(np.uint64).sum()) for limb in (high, low * 2.0**LOW_BITS))
        return sum(self.layout.cluster.allgather((high << LOW_BITS) + low)) / FIXED_ONE

    def _count_zeros(self, array: Array) -> int:
        return sum(self.layout.cluster.allgather(self.layout.backend.count_zeros(array)))


def fixed(value: float) -> int:
    """A term of the sums across particles."""
    return int(value * FIXED_ONE)


def joined(limbs: list[int]) -> tuple[int, int]:
    """The L1 change and the dangling rank, in fixed point, from a step's totals."""
    return (limbs[0] << LOW_BITS) + limbs[1], (limbs[2] << LOW_BITS) + limbs[3]


def _survey(graph: ShardedGraph) -> tuple[float, int]:
    """The most that rounding can move a step's result, in L1, and how many rows are empty."""
    own = graph.backend.longest_and_empty(graph.csr.offsets)
    longest, empty = zip(*graph.cluster.allgather_integers(list(map(int, own))), strict=True)
    terms = max(1, *longest)
    additions = min(terms, RUN) - 1 + ((terms - 1) // RUN).bit_length()
    return (additions + ROUNDINGS_OUTSIDE_SUM) * ROUNDING, sum(empty)
