"""Builds the sliced matrix of matrix.cuh, and launches the steps on it."""

from functools import cached_property
from itertools import cycle

import cupy
import cupyx
import numpy as np

from rankd.backend.base import RUN, BatchState, Matrix, PageRankState, Rows, Totals, length_class
from rankd.backend.cuda.launch import blocks_for, launch, loop_blocks, record
from rankd.backend.cuda.source import PAGERANK_THREADS, THREADS
from rankd.graph.input import Array

WARP = 32
LEAP_WORDS = 3
COLUMNS, WEIGHTS = 2, 3  # their places in the struct Matrix
SHORTEST_HUB = 1024
LINKS_PER_HUB_TERM = 16384  # a row summed term by term should end well before the others do
SLICES_PER_WARP = 4  # narrow slices are too little work for a warp each


class CudaMatrix(Matrix):
    def __init__(self, rows: Rows, columns: Array, spare: int) -> None:
        count = len(rows.order)
        hub_length = max(SHORTEST_HUB, len(columns) // LINKS_PER_HUB_TERM)
        self._hubs = hubs = int(rows.class_sizes[length_class(hub_length) :].sum())
        self._wide = blocks_for(int(rows.class_sizes[length_class(RUN) :].sum()) - hubs, WARP)
        slices = blocks_for(count - hubs, WARP)
        self._narrow, self._linked = slices - self._wide, count - int(rows.class_sizes[0])
        lines = _line_starts(rows, hubs, hubs + slices)
        hub_lines, all_lines = lines[hubs :: max(slices, 1)].get()[[0, -1]].tolist()
        self._hub_slices = hub_lines // RUN
        # The record holds only the addresses of these arrays.
        self._arrays = [lines, cupy.empty(self._hub_slices, np.uint32), None, None]
        self._shape = count, hubs, self._hub_slices, self._wide, slices, rows.first_slot
        self._rows, self._cells, self._rows_kernel = rows, all_lines * WARP, "unweighted_rows"
        self._arrange(COLUMNS, columns, most=spare, filler=spare)
        self._totals = cupy.zeros(4, np.uint64)
        events = cupy.cuda.Event(disable_timing=True), cupy.cuda.Event(disable_timing=True)
        self._mailboxes = cycle(
            list(zip(cupyx.empty_pinned((2, 4), np.uint64), events, strict=True))
        )
        self._slice_sums, self._sign = cupy.zeros(self._hub_slices, np.float64), 1.0

    def weigh(self, weights: Array) -> None:
        self._arrange(WEIGHTS, weights, most=-1, filler=0)
        self._rows_kernel = "weighted_rows"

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
        launch("matrix", "cyberrank_step", blocks, self._matrix, step, hubs, self._totals)
        self._sign = -self._sign
        return self._sent_totals()

    def pagerank_step(self, flow: Array, new: Array, state: PageRankState, jump: float) -> Totals:
        step = record(
            flow, new, state.rank, state.out, state.teleport, state.damping, jump, state.measured
        )
        arguments = self._matrix, step, self._slice_sums, self._totals
        warps = self._hub_slices + blocks_for(self._narrow, SLICES_PER_WARP)
        kind = f"f{8 * flow.itemsize}"
        for kernel, blocks in (
            (self._rows_kernel, self._wide + _warp_blocks(warps, PAGERANK_THREADS)),
            ("hubs", _warp_blocks(self._hubs, PAGERANK_THREADS)),
        ):
            launch("matrix", f"{kernel}_{kind}", blocks, *arguments, threads=PAGERANK_THREADS)
        return self._sent_totals() if state.measured else list

    def batch_step(self, flow: Array, new: Array, state: BatchState) -> Totals:
        vectors = flow, new, state.rank, state.out, state.seed_rows, state.teleports, state.jumps
        width = len(state.jumps)
        step = record(*vectors, width, state.damping, state.running, state.settled, self._linked)
        totals = cupy.zeros(4 * width, np.uint64)
        arguments = self._matrix, step, cupy.empty(self._hub_slices * WARP), totals
        warps = self._hub_slices + WARP * (self._wide + self._narrow)
        launch("matrix", "batch_rows", loop_blocks(WARP * warps), *arguments)
        launch("matrix", "batch_hubs", _warp_blocks(self._hubs), *arguments)
        return lambda: list(totals.get().tolist())

    def _sent_totals(self) -> Totals:
        """Queues their copy to the host, and their clearing, behind the step."""
        totals, (mailbox, arrived) = self._totals, next(self._mailboxes)
        totals.data.copy_to_host_async(mailbox.ctypes.data, totals.nbytes)
        arrived.record()
        totals.data.memset_async(0, totals.nbytes)

        def read() -> list[int]:
            arrived.synchronize()
            return list(mailbox.tolist())

        return read

    @cached_property
    def _hub_scratch(self) -> tuple[Array, ...]:
        """The arrays of cyberrank.cu's Hubs."""
        leaps = (cupy.empty(self._hub_slices * size * LEAP_WORDS, np.uint64) for size in (WARP, 1))
        return cupy.zeros(self._hubs + 1, np.uint32), self._slice_sums, *leaps


def _line_starts(rows: Rows, hubs: int, units: int) -> Array:
    lines = cupy.zeros(units + 1, np.int64)
    launch("matrix", "count_lines", _warp_blocks(units), rows.offsets, rows.order, hubs, lines[1:])
    return lines.cumsum()


def _warp_blocks(warps: int, threads: int = THREADS) -> int:
    return blocks_for(warps, threads // WARP)
