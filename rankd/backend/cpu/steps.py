"""The steps of base.Matrix, on one thread's span of the rows that matrix.py lays out."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from rankd.backend.constants import BRIEF_SHIFT, HIGH_BITS, LOW_BITS, RUN, SMALLEST_SINGLE
from rankd.base.arrays import Array
from rankd.native.jit import AHEAD, kernel, prefetch, step

ONE, SHIFT = u64(1), u64(BRIEF_SHIFT)
HIGH_SCALE, LOW_SCALE = 2.0**HIGH_BITS, 2.0**LOW_BITS
BLOCK = 512  # rows summed before they are finished together, in vector registers


@step
def widened(brief: Any) -> float:
    """The f64 whose top 16 bits these are."""
    return u64(u64(brief) << SHIFT).view(np.float64)


@step
def _sum_in_order(start: u64, stop: u64, columns: Array, weights: Array, vector: Array) -> float:
    total = 0.0
    for k in range(start, stop):
        prefetch(vector, columns[k + AHEAD])
        item = vector[columns[k]]
        term = widened(item) if isinstance(item, np.uint16) else item
        total += term if weights is None else term * weights[k]
    return total


@kernel
def cyberrank(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    weights: Array,
    rank: Array,
    old: Array,
    new: Array,
    damping: float,
    corrected: float,
) -> float:
    change = 0.0
    for i in range(u64(start), u64(stop)):
        total = _sum_in_order(starts[i], starts[i + ONE], columns, weights, rank)
        new[i] = total * damping + corrected
        change = max(change, abs(new[i] - old[i]))
    return change


@kernel
def _sum_of_runs(
    start: u64, stop: u64, columns: Array, weights: Array, vector: Array, waiting: Array
) -> float:
    """Joins runs pairwise, like a binary counter: `waiting` holds subtrees with no sibling yet."""
    depth = runs = 0
    while start < stop:
        end = min(start + u64(RUN), stop)
        total = _sum_in_order(start, end, columns, weights, vector)
        carry = runs
        while carry & 1:
            depth -= 1
            total += waiting[depth]
            carry >>= 1
        waiting[depth] = total
        depth, runs, start = depth + 1, runs + 1, end
    total = 0.0
    for level in range(depth - 1, -1, -1):
        total += waiting[level]
    return total


@step
def row_sum(
    start: u64, stop: u64, columns: Array, weights: Array, vector: Array, waiting: Array
) -> float:
    """In PageRank's order. `waiting` is room for 64 values."""
    if stop - start <= RUN:
        return _sum_in_order(start, stop, columns, weights, vector)
    return _sum_of_runs(start, stop, columns, weights, vector, waiting)


@kernel
def limbs(value: float) -> tuple[u64, u64]:
    scaled = value * HIGH_SCALE
    high = np.int64(scaled)
    return u64(high), u64(np.int64((scaled - high) * LOW_SCALE))


@kernel
def _stored(value: float, vector: Array) -> float:
    return value if vector.itemsize == 8 or abs(value) >= SMALLEST_SINGLE else 0.0


@kernel
def pagerank(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    weights: Array,
    contrib: Array,
    new: Array,
    rank: Array,
    out: Array,
    teleport: Array,
    damping: float,
    jump: float,
    measured: bool,
) -> tuple[u64, u64, u64, u64]:
    sums, waiting = np.empty(BLOCK), np.empty(64)
    change_high = change_low = dangling_high = dangling_low = u64(0)
    for block in range(start, stop, BLOCK):
        first, size = u64(block), u64(min(BLOCK, stop - block))
        for i in range(size):
            begin, end = starts[first + i], starts[first + i + ONE]
            sums[i] = row_sum(begin, end, columns, weights, contrib, waiting)
        for i in range(size):
            row = first + i
            value = sums[i] * damping + (jump if teleport is None else teleport[row] * jump)
            if measured:
                high, low = limbs(abs(value - rank[row]))
                change_high, change_low = change_high + high, change_low + low
                high, low = limbs(value if out[row] == 0 else 0.0)
                dangling_high, dangling_low = dangling_high + high, dangling_low + low
            rank[row] = _stored(value, rank)
            new[row] = _stored(0.0 if out[row] == 0 else value / out[row], new)
    return change_high, change_low, dangling_high, dangling_low
