"""A sweep of personalised queries, on one thread's span of rows. The sums are those of steps.py."""

import numpy as np
from numpy import uint64 as u64

from rankd.backend.constants import BRIEF_SHIFT, RUN
from rankd.backend.cpu.steps import BLOCK, ONE, SHIFT, limbs, row_sum, widened
from rankd.base.arrays import Array
from rankd.native.jit import kernel, prefetch, step

HALF = u64(1 << BRIEF_SHIFT - 1)
BATCH_AHEAD = u64(32)  # links: a batch does more with each


@step
def _passed_on(residual: float, out: float) -> tuple[u64, float]:
    """A residual's contribution in 16 bits, and the rank that this sends."""
    brief = (np.float64(residual * (1 / out if out else 0.0)).view(u64) + HALF) >> SHIFT
    return brief, widened(brief) * out


@step
def _any(values: Array, first: u64, last: u64) -> bool:
    count = 0
    for row in range(first, last):
        count += values[row] != 0
    return count > 0


@step
def _row_sums(
    start: u64, stop: u64, columns: Array, weights: Array, contrib: Array, waiting: Array
) -> None:
    """`row_sum` of every query at once, in vector registers, into waiting[0]."""
    depth, runs, width = 0, 0, u64(contrib.shape[1])
    while start < stop or not runs:
        end = min(start + u64(RUN), stop)
        for query in range(width):
            waiting[depth, query] = 0.0
        for k in range(start, end):
            prefetch(contrib, columns[k + BATCH_AHEAD] * width)
            column, weight = columns[k], 1.0 if weights is None else weights[k]
            for query in range(width):
                waiting[depth, query] += widened(contrib[column, query]) * weight
        carry = runs if end < stop else (1 << depth) - 1  # the last run joins all that waits
        while carry & 1:
            depth, carry = depth - 1, carry >> 1
            for query in range(width):
                waiting[depth, query] += waiting[depth + 1, query]
        depth, runs, start = depth + 1, runs + 1, end


@kernel
def sweep(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    weights: Array,
    contrib: Array,
    new: Array,
    ranks: Array,
    sent: Array,
    out: Array,
    seed_rows: Array,
    teleports: Array,
    factors: Array,
) -> Array:
    """Rows are summed a block at a time, whose cells are then finished in vector registers."""
    width = u64(contrib.shape[1])
    totals, waiting = np.zeros((len(factors[0]), 4), u64), np.empty((64, contrib.shape[1]))
    height = max(BLOCK // contrib.shape[1], 1)
    gained, outs = np.empty((2, height * contrib.shape[1]))
    sums = np.zeros((4, len(outs)), u64)
    new, ranks, sent = new.reshape(-1), ranks.reshape(-1), sent.reshape(-1)
    for block in range(start, stop, height):
        first, last = u64(block), u64(min(block + height, stop))
        if starts[first] == starts[last] and not _any(seed_rows, first, last):
            continue  # no rank ever reaches these
        for row in range(first, last):
            _row_sums(starts[row], starts[row + ONE], columns, weights, contrib, waiting)
            seeds = seed_rows[row]
            for query in range(width):
                cell, jump = (row - first) * width + query, factors[1, query]
                gained[cell] = (
                    waiting[0, query] * factors[0, query] + teleports[seeds, query] * jump
                )
                outs[cell] = out[row]
        for cell in range((last - first) * width):  # type: ignore[assignment]
            at = first * width + cell
            ranks[at] += gained[cell]
            new[at], passed = _passed_on(ranks[at] - sent[at], outs[cell])
            sent[at] += passed
            high, low = limbs(abs(passed))
            sums[0, cell] += high
            sums[1, cell] += low
            sums[2, cell] += high if passed < 0 else u64(0)
            sums[3, cell] += low if passed < 0 else u64(0)
    for place in range(len(outs)):
        for limb in range(4):
            totals[place % len(totals), limb] += sums[limb, place]
    return totals


@kernel
def lone_sweep(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    weights: Array,
    contrib: Array,
    new: Array,
    ranks: Array,
    sent: Array,
    out: Array,
    seed_rows: Array,
    teleports: Array,
    factors: Array,
) -> Array:
    """`sweep` for one query, whose rows are too short for loops over the queries to pay."""
    waiting, damping, jump = np.empty(64), factors[0, 0], factors[1, 0]
    terms, shares = contrib.reshape(-1), teleports.reshape(-1)
    new, ranks, sent = new.reshape(-1), ranks.reshape(-1), sent.reshape(-1)
    size_high = size_low = negative_high = negative_low = u64(0)
    for block in range(start, stop, BLOCK):
        first, last = u64(block), u64(min(block + BLOCK, stop))
        begin, links = starts[first], starts[last] - starts[first]
        if not links and not _any(seed_rows, first, last):
            continue
        if links == last - first and starts[first + ONE] == begin + ONE:  # a link each
            for row in range(first, last):
                link = begin + row - first
                total = row_sum(link, link + ONE, columns, weights, terms, waiting)
                ranks[row] += total * damping + shares[seed_rows[row]] * jump
        else:
            for row in range(first, last):
                total = row_sum(starts[row], starts[row + ONE], columns, weights, terms, waiting)
                ranks[row] += total * damping + shares[seed_rows[row]] * jump
        for row in range(first, last if _any(out, first, last) else first):
            new[row], passed = _passed_on(ranks[row] - sent[row], out[row])
            sent[row] += passed
            high, low = limbs(abs(passed))
            size_high, size_low = size_high + high, size_low + low
            negative_high += high if passed < 0 else u64(0)
            negative_low += low if passed < 0 else u64(0)
    return np.array([size_high, size_low, negative_high, negative_low])
