"""The operations of backend/cycle.py on CPU cores.

Rows are cut into tiles of about equal work, and each kernel takes a span of the tiles. A tile
that holds only dangling rows is left out.
"""

from itertools import pairwise
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy import uint64 as u64

from rankd.backend.constants import (
    AT_EXCESS,
    AT_MEASURED,
    AT_MIXED,
    AT_PLAIN,
    AT_SHARES,
    AT_SKETCH,
    AT_TOTALS,
    BUCKETS,
    FULL_SCALE,
    HEAVIEST,
    HIGH_BITS,
    LOW_BITS,
    NO_MIXTURE,
    PLAN_JUMP,
    PLAN_SOURCES,
    ROWS,
    STEP_LIMBS,
)
from rankd.backend.cpu.row_sums import most_runs, stored, sum_rows
from rankd.backend.cycle import Cycle, CycleState, taken_plan
from rankd.backend.interface import RowBlock
from rankd.base.arrays import Array
from rankd.native import threads
from rankd.native.jit import kernel, step

ONE, FOUR = u64(1), u64(4)
TILE = 1 << 14  # work, in terms. Every row costs several, so no tile has this many rows
PIECE = u64(512)  # rows of a tile whose terms for the sketch stay in the nearest cache
HIGH_SCALE, LOW_SCALE = 2.0**HIGH_BITS, 2.0**LOW_BITS


class CpuCycle(Cycle):
    """`cuts` bound the tiles of the rows with terms, and `matrix` is starts, columns, weights."""

    def __init__(
        self, matrix: tuple[Array, Array, Array], rows: RowBlock, cuts: Array, state: CycleState
    ) -> None:
        self._matrix, self._order, self._state = matrix, rows.order, state
        self._first = first = u64(rows.first_slot)
        self._out, self._ranks = state.out[first:], state.ranks[first:]
        teleport = None if state.teleport is None else state.teleport[first:]
        self._rows = first, self._out, teleport, state.even, state.damping
        tiles = np.stack([cuts[:-1], cuts[1:]], axis=1).astype(np.uint64)
        live = tiles[_any_live(tiles, self._out)]
        self._all, self._live = _Tiles(tiles, state), _Tiles(live, state)
        self._dense = _Tiles(live, state, by_rows=True)  # for the passes that read no terms

    def step(self) -> None:
        state = self._state
        plan = state.notes[taken_plan(state.notes, state.sums) :]
        jump, sources = plan.item(PLAN_JUMP), plan.item(PLAN_SOURCES)
        vectors = state.contrib, state.history[0], self._ranks
        parts = self._all.over(_step, jump - sources, *self._matrix, *vectors, *self._rows, jump)
        state.sums[:STEP_LIMBS] += list(map(sum, zip(*parts, strict=True)))

    def sweep(self, rows: range, jump: float | None, feedback: float, scale: float) -> None:
        state = self._state
        total = state.sums.item(AT_TOTALS + rows[0] - 1)
        for row in rows:
            if jump is None or row > rows[0]:
                jump = -feedback * (total / scale + state.source_share * self._last_jump)
            vectors = state.history[row], state.history[row + 1]
            total = sum(self._live.over(_sweep, jump, *self._matrix, *vectors, *self._rows, scale))
            state.sums[AT_TOTALS + row] += total
            self._last_jump: float = jump

    def sketch(self, rows: int, first_number: int, scale: float) -> None:
        vectors = self._state.history[:rows], self._first, self._out, self._order
        tiles, sums = self._dense, self._state.sums[AT_SKETCH:].reshape(ROWS, BUCKETS)[:rows]
        for part in threads.over(_sketch, tiles.spans, tiles.bounds, *vectors, first_number, scale):
            sums += part.reshape(BUCKETS, ROWS).T[:rows]

    def mix(self, rows: int, worth: float, scale: float) -> None:
        if self._state.notes[AT_EXCESS] < NO_MIXTURE:
            parts = self._carry_out(AT_MIXED, rows, worth, scale)
            self._state.sums[AT_MEASURED:AT_TOTALS] += np.array(parts).sum()  # which may wrap

    def add(self, rows: int) -> None:
        if taken_plan(self._state.notes, self._state.sums) == AT_PLAIN:
            self._carry_out(AT_PLAIN, rows, 0.0, 0.0)

    def _carry_out(self, plan: int, rows: int, worth: float, scale: float) -> list[int]:
        state, notes = self._state, self._state.notes
        vectors = state.history[:rows], self._first, self._out, self._ranks, state.contrib
        numbers = notes[plan:], notes[AT_SHARES:], worth, scale
        return self._dense.over(_mix, notes.item(plan + PLAN_SOURCES), *vectors, *numbers)


class _Tiles:
    """Tiles, dealt out to the threads. There is at least one, so that the sources get written."""

    def __init__(self, bounds: Array, state: CycleState, by_rows: bool = False) -> None:
        self.bounds = bounds if len(bounds) else np.zeros((1, 2), np.uint64)
        count, work = len(self.bounds), TILE * len(bounds) + len(state.sources)
        parts = min(threads.pieces(work, 2 if by_rows else 16), count)
        self.spans = threads.spans(count, parts)
        if by_rows and parts > 1:
            rows = np.cumsum(self.bounds[:, 1] - self.bounds[:, 0])
            cuts = np.searchsorted(rows, np.arange(1, parts) * (rows[-1] / parts)).tolist()
            self.spans = list(pairwise([0, *cuts, count]))
        self._sources = state.sources, u64(state.first_source)

    def over(self, function: Any, multiple: float, *rest: Any) -> list[Any]:
        return threads.over(function, self.spans, self.bounds, *self._sources, multiple, *rest)


@kernel
def _any_live(tiles: Array, out: Array) -> Array:
    live = np.empty(len(tiles), np.bool_)
    for tile in range(len(tiles)):
        row, end = tiles[tile, 0], tiles[tile, 1]
        while row < end and out[row] == 0:
            row += ONE
        live[tile] = row < end or tiles[tile, 0] == end  # empty ones stand for a long row's work
    return live


@step
def _write_sources(
    start: int, stop: int, tiles: Array, sources: Array, first: u64, multiple: float, vector: Array
) -> None:
    """This span's part of them."""
    for k in range(u64(len(sources) * start // len(tiles)), u64(len(sources) * stop // len(tiles))):
        vector[first + k] = stored(sources[k] * multiple, vector)


@step
def _limbs(value: float) -> tuple[Any, ...]:
    scaled = min(value, HEAVIEST) * HIGH_SCALE
    whole = np.int64(scaled)
    low = np.int64((scaled - whole) * LOW_SCALE)
    return whole >> LOW_BITS, whole & (1 << LOW_BITS) - 1, low


@step
def _plus(sums: tuple[int, ...], limbs: tuple[int, ...], wanted: bool) -> tuple[int, ...]:
    return sums[0] + limbs[0] * wanted, sums[1] + limbs[1] * wanted, sums[2] + limbs[2] * wanted


@kernel
def _step(
    start: int,
    stop: int,
    tiles: Array,
    sources: Array,
    first_source: u64,
    multiple: float,
    starts: Array,
    columns: Array,
    weights: Array,
    contrib: Array,
    residual: Array,
    ranks: Array,
    first: u64,
    out: Array,
    teleport: Array,
    even: float,
    damping: float,
    jump: float,
) -> tuple[int, ...]:
    _write_sources(start, stop, tiles, sources, first_source, multiple, residual)
    sums, runs = np.empty(TILE), np.empty(most_runs(starts))
    change = live = dangling = _limbs(0.0)
    for tile in range(start, stop):
        low, high, any_live = tiles[tile, 0], tiles[tile, 1], False
        sum_rows(starts[low : high + ONE], columns, weights, contrib, sums, runs)
        for row in range(low, high):
            rank = sums[row - low] * damping + (even if teleport is None else teleport[row]) * jump
            is_live, limbs = out[row] != 0, _limbs(rank)
            live, dangling = _plus(live, limbs, is_live), _plus(dangling, limbs, not is_live)
            ranks[row], any_live = rank, any_live | is_live
        for row in range(low, high if any_live else low):
            moved = ranks[row] - contrib[first + row] * out[row] if out[row] else 0.0
            residual[first + row] = stored(moved / (out[row] or 1.0), residual)
            change = _plus(change, _limbs(abs(moved)), True)
    return change + live + dangling


@kernel
def _sweep(
    start: int,
    stop: int,
    tiles: Array,
    sources: Array,
    first_source: u64,
    jump: float,
    starts: Array,
    columns: Array,
    weights: Array,
    vector: Array,
    new: Array,
    first: u64,
    out: Array,
    teleport: Array,
    even: float,
    damping: float,
    scale: float,
) -> np.int64:
    _write_sources(start, stop, tiles, sources, first_source, jump, new)
    sums, runs, total = np.empty(TILE), np.empty(most_runs(starts)), np.int64(0)
    for tile in range(start, stop):
        low, high = tiles[tile, 0], tiles[tile, 1]
        sum_rows(starts[low : high + ONE], columns, weights, vector, sums, runs)
        for i in range(high - low):
            row, weight = low + i, out[low + i]
            value = sums[i] * damping + (even if teleport is None else teleport[row]) * jump
            value = value if weight else 0.0
            new[first + row] = stored(value / (weight or 1.0), new)
            total += np.int64(value * scale)
    return total


@step
def _bucket(number: int) -> np.uint32:
    bits = np.uint32(np.uint32(number) * np.uint32(0x9E3779B1))
    return np.uint32(np.uint32(bits ^ bits >> 15) * np.uint32(0x85EBCA6B)) // (2**32 // BUCKETS)


@kernel
def _sketch(
    start: int,
    stop: int,
    tiles: Array,
    history: Array,
    first: u64,
    out: Array,
    order: Array,
    first_number: int,
    scale: float,
) -> Array:
    """By bucket and then row, so that one vector addition serves four rows."""
    cells, last = np.empty(BUCKETS * ROWS, np.int64), len(history) - 1
    buckets, terms = np.empty(np.int64(PIECE), np.int64), np.empty(np.int64(FOUR * PIECE), np.int64)
    for k in range(len(cells)):
        cells[k] = 0
    for tile in range(start, stop):
        for low in range(tiles[tile, 0], tiles[tile, 1], PIECE):
            size = min(tiles[tile, 1] - low, PIECE)
            for i in range(size):
                buckets[i] = _bucket(first_number + order[low + i]) * ROWS
            for row in range(0, len(history), 4):
                for i in range(size):
                    weight = out[low + i] * scale
                    for lane in range(4):
                        value = history[min(row + lane, last), first + low + i]
                        terms[FOUR * i + u64(lane)] = np.int64(value * weight)
                for i in range(size):
                    _add_four(cells, u64(buckets[i] + row), terms, FOUR * i)
    return cells


@intrinsic  # type: ignore[untyped-decorator]
def _add_four(typing: Any, sums: Any, place: Any, terms: Any, k: Any) -> Any:
    """sums[place : place + 4] += terms[k : k + 4], in one instruction, which Numba misses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lanes(array: Any, index: Any) -> Any:
            item = builder.gep(context.make_array(sums)(context, builder, array).data, [index])
            return builder.bitcast(item, ir.VectorType(ir.IntType(64), 4).as_pointer())

        both = lanes(*arguments[:2]), lanes(*arguments[2:])
        builder.store(builder.add(*(builder.load(each, align=8) for each in both)), both[0], 8)

    return numba.void(sums, numba.uint64, sums, numba.uint64), generate


@step
def _combine(
    history: Array, factors: Array, least: np.int64, first: u64, size: u64, sums: Array
) -> None:
    """From row `least` on, four at a time, which memory serves sooner. The last fills up, by 0."""
    last = len(history) - 1
    for i in range(size):
        sums[i] = 0.0
    for row in range(least, last + 1, 4):
        for i in range(size):
            total = sums[i]
            for lane in range(4):
                factor = factors[min(row + lane, last)] * (row + lane <= last)
                total += factor * history[min(row + lane, last), first + i]
            sums[i] = total


@kernel
def _mix(
    start: int,
    stop: int,
    tiles: Array,
    sources: Array,
    first_source: u64,
    multiple: float,
    history: Array,
    first: u64,
    out: Array,
    ranks: Array,
    contrib: Array,
    factors: Array,
    shares: Array,
    worth: float,
    scale: float,
) -> np.int64:
    """Gives the excess, unless `scale` is 0."""
    _write_sources(start, stop, tiles, sources, first_source, multiple, contrib)
    sums, total = np.empty(TILE), np.int64(0)
    for tile in range(start, stop):
        low, size = tiles[tile, 0], tiles[tile, 1] - tiles[tile, 0]
        _combine(history, factors, np.int64(1), first + low, size, sums)
        for i in range(size):
            weight = out[low + i]
            rank = ranks[low + i] + sums[i] * weight
            contrib[first + low + i] = min(rank, 1.0) / weight if rank > 0 and weight else 0.0
        if scale:
            _combine(history, shares, np.int64(0), first + low, size, sums)
            for i in range(size):
                excess = abs(sums[i]) - worth * abs(history[-1, first + low + i])
                total += np.int64(min(excess * (out[low + i] * scale), FULL_SCALE))
    return total
