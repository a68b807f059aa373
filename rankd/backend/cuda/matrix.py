"""Builds the sliced matrix of matrix.cuh, and launches the steps on it."""

from functools import cached_property
from typing import Any

import cupy
import numpy as np

from rankd.backend.base import RUN, Matrix, PageRankState, Rows, length_class
from rankd.backend.cuda.launch import blocks_for, launch, record
from rankd.backend.cuda.source import BUCKETS, PAGERANK_THREADS, THREADS
from rankd.graph.input import Array

WARP = 32
LEAP_WORDS = 3
SHORTEST_HUB = 1024
LINKS_PER_HUB_TERM = 16384  # a row summed term by term should end well before the others do
SLICES_PER_WARP = 4  # narrow slices are too little work for a warp each


class CudaMatrix(Matrix):
    def __init__(
        self, rows: Rows, columns: Array, weights: Array | None, spare: int, hub_stream: Any
    ) -> None:
        self._hub_stream, count = hub_stream, len(rows.order)
        hub_length = max(SHORTEST_HUB, len(columns) // LINKS_PER_HUB_TERM)
        self._hubs = hubs = int(rows.class_sizes[length_class(hub_length) :].sum())
        self._wide = blocks_for(int(rows.class_sizes[length_class(RUN) :].sum()) - hubs, WARP)
        slices = blocks_for(count - hubs, WARP)
        self._narrow = slices - self._wide
        lines = _line_starts(rows, hubs, hubs + slices)
        hub_lines, all_lines = lines[hubs :: max(slices, 1)].get()[[0, -1]].tolist()
        self._hub_slices = hub_lines // RUN
        self._arrays = (  # the record below holds only their addresses
            lines,
            cupy.empty(all_lines * WARP, np.uint32),
            None if weights is None else cupy.empty(all_lines * WARP, np.float64),
        )
        shape = count, hubs, self._hub_slices, self._wide, slices, rows.first_slot
        self._matrix = record(*self._arrays, *shape)
        self._totals = cupy.empty((BUCKETS, 4), np.uint64)
        self._slice_sums = cupy.empty(self._hub_slices, np.float64)
        blocks = self._wide + _warp_blocks(self._hub_slices + self._narrow)
        launch(
            "matrix",
            "arrange",
            blocks,
            self._matrix,
            rows.offsets,
            rows.order,
            columns,
            weights,
            spare,
        )

    def cyberrank_step(self, rank: Array, new: Array, damping: float, corrected: float) -> None:
        """The hubs' three launches depend on each other, so they run beside the other rows."""
        matrix, totals, step = self._matrix, self._cleared(), record(rank, new, damping, corrected)
        main, slice_blocks = cupy.cuda.get_current_stream(), _warp_blocks(self._hub_slices, 64)
        if self._hubs:
            scratch, _ = self._hub_scratch
            self._hub_stream.wait_event(main.record(_event()))
            with self._hub_stream:
                launch("matrix", "hub_terms", slice_blocks, matrix, step, scratch, threads=64)
        blocks = self._wide + _warp_blocks(blocks_for(self._narrow, SLICES_PER_WARP))
        launch("matrix", "cyberrank_rows", blocks, matrix, step, totals)
        if self._hubs:
            with self._hub_stream:
                launch("matrix", "hub_leaps", slice_blocks, matrix, scratch, threads=64)
                launch(
                    "matrix", "hub_rows", self._hubs, matrix, step, scratch, totals, threads=WARP
                )
            main.wait_event(self._hub_stream.record(_event()))

    def pagerank_step(self, flow: Array, new: Array, state: PageRankState, jump: float) -> None:
        step = record(flow, new, state.rank, state.out, state.teleport, state.damping, jump)
        arguments = self._matrix, step, self._slice_sums, self._cleared()
        warps = self._hub_slices + blocks_for(self._narrow, SLICES_PER_WARP)
        blocks = self._wide + _warp_blocks(warps, PAGERANK_THREADS)
        launch("matrix", "pagerank_rows", blocks, *arguments, threads=PAGERANK_THREADS)
        launch("matrix", "pagerank_hubs", _warp_blocks(self._hubs), *arguments)

    def totals(self) -> Array:
        return self._totals.get()

    def _cleared(self) -> Array:
        self._totals.data.memset_async(0, self._totals.nbytes)
        return self._totals

    @cached_property
    def _hub_scratch(self) -> tuple[Any, list[Array]]:
        """cyberrank.cu's HubScratch, and the arrays that it points to."""
        sizes = RUN * WARP, WARP, 1, WARP * LEAP_WORDS, LEAP_WORDS
        arrays = [cupy.empty(self._hub_slices * size, np.uint64) for size in sizes]
        return record(*arrays), arrays


def _line_starts(rows: Rows, hubs: int, units: int) -> Array:
    lines = cupy.zeros(units + 1, np.int64)
    launch("matrix", "count_lines", _warp_blocks(units), rows.offsets, rows.order, hubs, lines[1:])
    return lines.cumsum()


def _warp_blocks(warps: int, threads: int = THREADS) -> int:
    return blocks_for(warps, threads // WARP)


def _event() -> Any:
    return cupy.cuda.Event(disable_timing=True)
