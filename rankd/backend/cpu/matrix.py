"""The product on CPU cores.

Rows are copied out longest first. Neighbours then have the same length, so the row loop's branch
is predicted, and a thread streams through one contiguous piece.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy import uint64 as u64

from rankd.backend.cpu import batch, passes, steps
from rankd.backend.cpu.cycle import TILE, CpuCycle
from rankd.backend.cycle import Cycle, CycleState
from rankd.backend.interface import BatchState, Matrix, PageRankState, RowBlock, Totals
from rankd.base.arrays import Array
from rankd.native import threads
from rankd.native.jit import AHEAD, kernel, prefetch

ONE = u64(1)
DENSE = 4  # links a value, from which widening an f32 vector beats widening each term
ROW_COST = 4  # finishing a row takes about as long as this many terms
ROWS_AHEAD = u64(32)  # rows of one length lie too far apart for the CPU to fetch them unasked


class CpuMatrix(Matrix):
    """Rows in CSR, longest first, cut into spans for the threads."""

    def __init__(self, rows: RowBlock, columns: Array, spare: int) -> None:
        count = len(rows.order)
        self._slots = slice(rows.first_slot, rows.first_slot + count)
        self._starts = np.empty(count + 1, np.uint64)
        self._starts[0], spans = 0, threads.spans(count, threads.pieces(count))
        threads.over(_measure_rows, spans, rows.offsets, rows.order, self._starts[1:])
        passes.accumulate(self._starts)
        # Cyberrank's rows cost less than ROW_COST and its totals nothing, so it is cut finer.
        self._rows, self._spans, self._fine_spans = rows, self._cut(4), self._cut(16)
        self._columns, self._weights = self._arrange(columns, np.uint32(spare)), None

    def weigh(self, weights: Array) -> None:
        self._weights = self._arrange(weights, np.inf)

    def cyberrank_step(self, rank: Array, new: Array, damping: float, corrected: float) -> Totals:
        matrix = self._starts, self._columns, self._weights
        own = rank[self._slots], new[self._slots]
        changes = threads.over(
            steps.cyberrank, self._fine_spans, *matrix, rank, *own, damping, corrected
        )
        return lambda: [int(np.float64(max(changes)).view(np.uint64)), 0, 0, 0]

    def pagerank_step(
        self, contrib: Array, new: Array, state: PageRankState, jump: float | None
    ) -> Totals:
        assert jump is not None, "only a back end that queues its steps has a lookahead"
        if state.folded_out is not None:
            np.divide(jump, state.folded_out, out=new[-1 - len(state.folded_out) : -1])
        matrix = self._starts, self._columns, self._weights
        own = [
            None if vector is None else vector[self._slots]
            for vector in (new, state.rank, state.out, state.teleport)
        ]
        if len(self._columns) > DENSE * len(contrib):
            contrib = contrib.astype(np.float64, copy=False)
        scalars = state.damping, jump, state.measured
        return _added(threads.over(steps.pagerank, self._spans, *matrix, contrib, *own, *scalars))

    def cycle(self, state: CycleState) -> Cycle:
        starts = self._starts[: self._rows.at_least(1) + 1]
        cuts = _even_cuts(starts, (int(starts[-1]) + ROW_COST * len(starts)) // TILE + 1)
        return CpuCycle((starts, self._columns, self._weights), self._rows, cuts, state)

    def batch_step(self, contrib: Array, new: Array, state: BatchState) -> Totals:
        matrix = self._starts, self._columns, self._weights
        vectors = new, state.ranks, state.sent, state.out, state.seed_rows
        rest = *(vector[self._slots] for vector in vectors), state.teleports, state.factors
        sweep = batch.lone_sweep if contrib.shape[1] == 1 else batch.sweep
        parts = threads.over(sweep, self._spans, *matrix, contrib, *rest)
        return _added([part.ravel().tolist() for part in parts])

    def _cut(self, most_a_thread: int) -> list[tuple[int, int]]:
        work = int(self._starts[-1]) + ROW_COST * (len(self._starts) - 1)
        cuts = _even_cuts(self._starts, threads.pieces(work, most_a_thread))
        return list(pairwise(cuts.tolist()))

    def _arrange(self, items: Array, most: object) -> Array:
        arranged = np.empty(self._starts[-1] + AHEAD, items.dtype)
        arranged[self._starts[-1] :] = 0  # the end is only prefetched
        layout = self._rows.offsets, self._rows.order, self._starts
        threads.over(_copy_rows, self._spans, *layout, items, most, arranged)
        return arranged


def _added(parts: Sequence[Sequence[Array]]) -> Totals:
    return lambda: list(map(sum, zip(*parts, strict=True)) if parts[1:] else parts[0])


@kernel
def _measure_rows(start: int, stop: int, offsets: Array, order: Array, lengths: Array) -> None:
    for i in range(u64(start), u64(stop)):
        prefetch(offsets, order[min(i + ROWS_AHEAD + ROWS_AHEAD, u64(stop - 1))])
        lengths[i] = offsets[u64(order[i]) + ONE] - offsets[order[i]]


@kernel
def _even_cuts(starts: Array, parts: int) -> Array:
    """Row numbers that cut the work into equal parts."""
    rows = len(starts) - 1
    work = np.int64(starts[rows]) + ROW_COST * rows
    cuts = np.empty(parts + 1, np.int64)
    for part in range(parts + 1):
        low, high = 0, rows
        while low < high:
            middle = (low + high) >> 1
            early = np.int64(starts[middle]) + ROW_COST * middle < work * part // parts
            low, high = (middle + 1, high) if early else (low, middle)
        cuts[part] = low
    return cuts


@kernel
def _copy_rows(
    start: int,
    stop: int,
    offsets: Array,
    order: Array,
    starts: Array,
    items: Array,
    most: Array,
    arranged: Array,
) -> None:
    for i in range(u64(start), u64(stop)):
        prefetch(offsets, order[min(i + ROWS_AHEAD + ROWS_AHEAD, u64(stop - 1))])
        prefetch(items, offsets[order[min(i + ROWS_AHEAD, u64(stop - 1))]])
        source, target = u64(offsets[order[i]]), starts[i]
        for k in range(starts[i + ONE] - target):
            arranged[target + k] = min(items[source + k], most)
