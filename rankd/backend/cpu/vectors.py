"""The solvers' loops over dense vectors, each over items `start` to `stop`."""

import numpy as np
from numpy import uint64 as u64

from rankd.backend.constants import (
    AT_EXCESS,
    AT_MIXED,
    AT_PLAIN,
    AT_SHARES,
    AT_SKETCH,
    AT_TOTALS,
    BUCKETS,
    FITTED,
    LOW_BITS,
    NO_MIXTURE,
    PLAN_JUMP,
    PLAN_SOURCES,
    RIDGE,
    SMALLEST_SINGLE,
)
from rankd.base.arrays import F32, F64, I64, Array
from rankd.native.jit import kernel

BLOCK = 2048  # items of the vector that stay in cache while every row passes over them
ROUNDER = 1.5 * 2.0**52  # adding this rounds to a whole number, which the low bits then hold
ROUNDER_BITS = np.float64(ROUNDER).view(np.int64)
LOW_SCALE = 2.0**LOW_BITS


@kernel
def round_to_single(
    start: int, stop: int, vector: F64, out: F32, single: F32, contrib: F32
) -> None:
    """Rounds `vector` to f32, in place and into `single`. contrib = that / out, or 0."""
    for k in range(u64(start), u64(stop)):
        vector[k] = single[k] = np.float32(vector[k] if abs(vector[k]) >= SMALLEST_SINGLE else 0.0)
        share = 0.0 if out[k] == 0 else vector[k] / out[k]
        contrib[k] = share if abs(share) >= SMALLEST_SINGLE else 0.0


@kernel
def add_multiples(start: int, stop: int, vector: F64, rows: F32, factors: F64) -> None:
    """vector += factors[i] * rows[i], for each factor in turn."""
    for block in range(start, stop, BLOCK):
        for row, factor in enumerate(factors):
            for k in range(u64(block), u64(min(block + BLOCK, stop))):
                vector[k] += factor * rows[row, k]


@kernel
def dots(start: int, stop: int, rows: Array, vector: Array, scale: float) -> Array:
    limbs = np.zeros((len(rows), 2), np.int64)
    for block in range(start, stop, BLOCK):
        for row in range(len(rows)):
            high = low = np.int64(0)
            for k in range(u64(block), u64(min(block + BLOCK, stop))):
                term = vector[k] * scale * rows[row, k]
                whole = term + ROUNDER
                rest = (term - (whole - ROUNDER)) * LOW_SCALE + ROUNDER
                high += np.float64(whole).view(np.int64) - ROUNDER_BITS
                low += np.float64(rest).view(np.int64) - ROUNDER_BITS
            limbs[row, 0] += high
            limbs[row, 1] += low
    return limbs


@kernel
def fit_mixture(
    start: int,
    stop: int,
    notes: F64,
    sums: I64,
    rows: int,
    worth: float,
    scale: float,
    jump: float,
    source_rank: float,
    dangling: float,
    least_jump: float,
    feedback: float,
    source_share: float,
    source_size: float,
) -> None:
    """One item: notes the plans for a history of `rows` rows.

    A mixture counts only if its sketch is under `worth` times that of the last row. The last step
    had this `jump` and `source_rank`, and its other ranks left `dangling` of 1. The next jump is
    `least_jump` plus `feedback` times what a plan leaves. `source_size` is the L2 size of the
    teleport vector on the sources.
    """
    # By row: its multiple on the sources, which is the jump that made it, and its live total.
    jumps, totals = np.empty(rows + 1), np.empty(rows)
    fitted, system = np.empty((rows, FITTED)), np.empty((rows, rows + 1))
    jumps[0], jumps[1] = jump - source_rank, least_jump + feedback * dangling - jump
    for row in range(rows):
        if row:
            totals[row] = sums[AT_TOTALS + row - 1] / scale + source_share * jumps[row]
            jumps[row + 1] = -feedback * totals[row]
        fitted[row, 0], fitted[row, 1] = jumps[row] * source_size, jumps[row + 1]
        for k in range(2, FITTED):
            pair = AT_SKETCH + row * BUCKETS + 2 * (k - 2)
            fitted[row, k] = (sums[pair] - sums[pair + 1]) / scale
    for k in range(len(sums)):
        sums[k] = 0
    promising = worth * worth > _least_mixture(fitted, system, notes[AT_SHARES:]) > 0
    factor = on_sources = fed_back = 0.0
    for row in range(rows - 1, -1, -1):
        share = notes[AT_SHARES + row]
        factor, on_sources = factor + share, on_sources + share * jumps[row]
        fed_back += share * jumps[row + 1]
        notes[AT_PLAIN + row], notes[AT_MIXED + row] = 1.0, factor
    plain = source_share * abs(jumps[rows - 1]) + abs(jumps[rows])
    excess = source_share * abs(on_sources) + abs(fed_back) - worth * plain
    notes[AT_EXCESS] = excess * scale if promising else NO_MIXTURE
    for plan in AT_PLAIN, AT_MIXED:
        sources, left = jump, dangling
        for row in range(1, rows):
            sources += notes[plan + row] * jumps[row]
            left -= notes[plan + row] * totals[row]
        notes[plan + PLAN_SOURCES] = min(max(sources, 0.0), 1.0)
        notes[plan + PLAN_JUMP] = least_jump + feedback * min(max(left, 0.0), 1.0)


@kernel
def _least_mixture(residuals: Array, system: Array, shares: Array) -> float:
    """Finds the shares, which sum to 1, by Gauss-Jordan elimination on the normal equations.

    Gives their mixture's square over that of the last residual. A residual of 0 makes it NaN.
    """
    size = len(residuals)
    for i in range(size):
        for j in range(i + 1):
            cell = 0.0
            for k in range(FITTED):
                cell += residuals[i, k] * residuals[j, k]
            system[i, j] = system[j, i] = cell
        system[i, i], system[i, size] = system[i, i] * (1 + RIDGE), 1.0
    last, whole = system[size - 1, size - 1], 0.0
    for pivot in range(size):
        for j in range(size, pivot, -1):
            ratio = system[pivot, j] / system[pivot, pivot]
            for i in range(size):
                system[i, j] = ratio if i == pivot else system[i, j] - system[i, pivot] * ratio
    for i in range(size):
        whole += system[i, size]
    for i in range(size):
        shares[i] = system[i, size] / whole
    return float(1 / (whole * last))
