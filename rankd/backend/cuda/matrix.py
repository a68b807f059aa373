"""Builds the SELL-32 matrix of matrix.cuh, and launches the SpMV steps on it."""

import math

import cupy
import numpy as np

from rankd.backend.constants import RUN
from rankd.backend.cuda.allocator import sort
from rankd.backend.cuda.braids import Braids, braided
from rankd.backend.cuda.cycle import CudaCycle
from rankd.backend.cuda.launch import attribute, blocks_for, launch, loop_blocks, record
from rankd.backend.cuda.reports import TOTALS, Reports
from rankd.backend.cuda.small import accumulate, pick, sorted_few
from rankd.backend.cuda.source import PAGERANK_THREADS, THREADS
from rankd.backend.cuda.transfer import download_later
from rankd.backend.cycle import Cycle, CycleState
from rankd.backend.interface import QUAD, BatchState, Matrix, PageRankState, RowBlock, Totals
from rankd.base.arrays import Array
from rankd.base.forks import cached_property

WARP = 32
LEAP_WORDS = 3
COLUMNS, WEIGHTS = 2, 3  # their places in the struct Matrix
SHORTEST_HUB = 1024
LINKS_PER_HUB_TERM = 16384  # a row summed term by term should end well before the others do
SLICES_PER_WARP = 4  # narrow slices are too little work for a warp each
SHORTEST_HALVED = 8  # of the rows that are summed in two halves, if the vector is large
THIN = 4  # lines, up to which a sweep takes several slices at once
SWEEPING_BLOCKS, TOTALLING_BLOCKS = 128, 8  # a processor, for a batch of queries
WAVES = 4  # of blocks beside a halo exchange, which keeps some processors from starting theirs


class CudaMatrix(Matrix):
    """Rows in SELL-32, but for the longest (hubs), which are each spread over whole slices."""

    def __init__(self, rows: RowBlock, columns: Array, spare: int) -> None:
        count = len(rows.order)
        hub_length = max(SHORTEST_HUB, len(columns) // LINKS_PER_HUB_TERM)
        self._hubs = hubs = rows.at_least(hub_length)
        self._wide = blocks_for(rows.at_least(RUN) - hubs, WARP)
        self._halved = blocks_for(rows.at_least(SHORTEST_HALVED) - hubs, WARP) - self._wide
        slices = blocks_for(count - hubs, WARP)
        self._narrow, self._linked = slices - self._wide, rows.at_least(1)
        lines = _line_starts(rows, hubs, hubs + slices)
        self._reports, self._sign, self._spare = Reports(), 1.0, spare
        hub_lines, all_lines = pick(lines, [hubs, hubs + slices]).tolist()
        self._hub_slices, self._bands = hub_lines // RUN, all_lines // RUN + self._wide
        # The record holds only the addresses of these arrays.
        self._arrays: list[Array] = [lines, cupy.empty(self._bands, np.uint64), None, None]
        self._shape = count, hubs, self._hub_slices, self._wide, slices, rows.first_slot
        self._rows, self._cells, self._kind = rows, all_lines * WARP, "unweighted"
        self._arrange(COLUMNS, columns, most=spare, filler=spare)

    def weigh(self, weights: Array) -> None:
        self._arrange(WEIGHTS, weights, most=-1, filler=0)
        self._kind = "weighted"

    def _arrange(self, field: int, items: Array, most: int, filler: int) -> None:
        arranged = self._arrays[field] = cupy.empty(self._cells, items.dtype)
        self._matrix = record(*self._arrays, *self._shape)
        blocks = self._wide + _warp_blocks(self._hub_slices + self._narrow)
        csr = self._rows.offsets, self._rows.order, items
        launch("matrix", "arrange", blocks, self._matrix, *csr, most, filler, arranged)

    def cyberrank_step(self, rank: Array, new: Array, damping: float, corrected: float) -> Totals:
        step, hubs = record(rank, new, damping, corrected), record(*self._hub_scratch, -self._sign)
        narrow_blocks = _warp_blocks(blocks_for(self._narrow, SLICES_PER_WARP))
        blocks = self._hub_slices + self._wide + narrow_blocks
        halved = self._halved_for(rank)
        launch("matrix", "cyberrank_first_halves", _warp_blocks(halved), self._matrix, step, halved)
        arguments = self._matrix, step, hubs, halved, self._reports.totals
        launch("matrix", "cyberrank_step", blocks, *arguments)
        self._sign = -self._sign
        launch("matrix", "send_totals", 1, self._reports.coming, threads=TOTALS)
        return self._reports.sent()

    def pagerank_step(
        self, contrib: Array, new: Array, state: PageRankState, jump: float | None
    ) -> Totals:
        if self._braids:
            self._braids.sum(contrib, 8)
        launch(
            "pagerank",
            f"{self._kind}_step_f{8 * contrib.itemsize}",
            self._step_blocks,
            self._matrix,
            _pagerank_step(contrib, new, state),
            self._schedule_with(0 if self._braids else self._halved_for(contrib)),
            math.nan if jump is None else jump,
            self._reports.coming,
            threads=PAGERANK_THREADS,
        )
        return self._reports.sent() if state.measured else lambda: []

    def cycle(self, state: CycleState) -> Cycle:
        kernel, schedule = (self._kind, self._step_blocks), self._schedule_with(0)
        return CudaCycle(
            kernel, self._matrix, schedule, self._rows, self._thin, state, self._braids
        )

    def batch_step(self, contrib: Array, new: Array, state: BatchState) -> Totals:
        vectors = contrib, new, state.ranks, state.sent, state.out, state.seed_rows
        if (width := contrib.shape[1]) == 1:
            old = state.ranks if state.old is None else state.old
            step = record(*vectors, state.teleports, state.factors, old, state.teleport_sum)
            schedule = record(*self._schedule, 0, None, 0)  # 16-bit terms need no halves or braids
            lone = self._matrix, step, schedule, self._reports.coming
            name, blocks = f"{self._kind}_lone_rows", self._step_blocks
            launch("pagerank", name, blocks, *lone, threads=PAGERANK_THREADS)
            return self._reports.sent()
        step = record(*vectors, state.teleports, state.factors, width // QUAD, self._linked)
        totals = cupy.zeros(TOTALS * width, np.uint64)
        arguments = self._matrix, step, cupy.empty(self._hub_slices * width)
        warps = self._hub_slices + width // QUAD * (self._wide + self._narrow)
        blocks = loop_blocks(WARP * warps, SWEEPING_BLOCKS)
        launch("pagerank", f"{self._kind}_batch_rows", blocks, *arguments)
        launch("pagerank", "batch_hubs", blocks_for(self._hubs * width // QUAD), *arguments)
        blocks = loop_blocks(len(self._rows.order) * width // QUAD, TOTALLING_BLOCKS)
        launch("pagerank", "batch_totals", blocks, self._matrix, step, totals)
        read = download_later(totals)
        return lambda: list(np.frombuffer(read(), np.uint64).tolist())

    def _halved_for(self, vector: Array) -> int:
        """Each half of the L2 cache keeps its own copy. A halved sum needs an f64 to wait in."""
        large = vector.itemsize == 8 and vector.nbytes > attribute("L2CacheSize") // 2
        return self._halved if large else 0

    def _schedule_with(self, halved: int) -> bytes:
        braids = (self._braids.sums, self._braids.slices) if self._braids else (None, 0)
        return record(*self._schedule, halved, *braids)

    @cached_property
    def _thin(self) -> range:
        return range(
            *(blocks_for(self._rows.at_least(n) - self._hubs, WARP) for n in (THIN + 1, 1))
        )

    @cached_property
    def _braids(self) -> Braids | None:
        """Of the slices between the wide and the thin. Their blocks need every processor."""
        if self._kind == "weighted" or self._rows.beside_exchange:
            return None
        lines = self._arrays[0][self._hubs + self._wide : self._hubs + self._thin.start + 1]
        return braided(lines, self._arrays[COLUMNS], self._spare)

    @cached_property
    def _step_blocks(self) -> int:
        waves = WAVES if self._rows.beside_exchange else 1
        return min(waves * attribute("MultiProcessorCount"), self._bands + self._narrow)

    @cached_property
    def _hub_scratch(self) -> tuple[Array, ...]:
        """The arrays of cyberrank.cu's Hubs."""
        leaps = (cupy.empty(self._hub_slices * size * LEAP_WORDS, np.uint64) for size in (WARP, 1))
        return cupy.zeros(self._hubs + 1, np.uint32), cupy.zeros(self._hub_slices), *leaps

    @cached_property
    def _schedule(self) -> tuple[Array, ...]:
        """The arrays of pagerank.cu's Schedule."""
        order = cupy.empty(self._bands, np.uint64)
        launch("pagerank", "order_bands", blocks_for(len(order)), self._matrix, order)
        if few := sorted_few(order, None):
            order = few[0]
        else:
            sort(order)
        arrivals = cupy.zeros(1 + self._hubs + self._wide, np.uint32)
        return order, arrivals, cupy.empty(self._bands * WARP)


def _pagerank_step(contrib: Array, new: Array, state: PageRankState) -> bytes:
    """pagerank.cu's PageRankStep."""
    old, lookahead = state.rank if state.measured else None, record(None, 0.0, 0)
    if ahead := state.lookahead:
        old, lookahead = ahead.old, record(ahead.jump, ahead.scale, ahead.folded_dangling)
    kinds = 0 if state.folded_out is None else len(state.folded_out)
    folded = state.folded_out, kinds, len(new) - 1 - kinds
    vectors = contrib, new, state.rank, old, state.out, state.teleport
    return record(*vectors, state.damping, lookahead, *folded)


def _line_starts(rows: RowBlock, hubs: int, units: int) -> Array:
    lines = cupy.empty(units + 1, np.int64)
    launch("matrix", "count_lines", _warp_blocks(units), rows.offsets, rows.order, hubs, lines)
    accumulate(lines)
    return lines


def _warp_blocks(warps: int) -> int:
    return blocks_for(warps, THREADS // WARP)
