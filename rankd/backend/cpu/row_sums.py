"""The sums of a tile's rows, for cycle.py, in the order of terms that docs/algorithms.md fixes.

An addition waits for the one before, so four lanes are added side by side: four rows, which the
layout makes about equally long, or four runs of one very long row.
"""

from typing import Any

from numpy import float32 as f32
from numpy import uint64 as u64

from rankd.backend.constants import FAINTEST, RUN
from rankd.base.arrays import Array
from rankd.native.jit import AHEAD, pasted, prefetch, step

Lanes = tuple[u64, u64, u64, u64]  # a place among the terms for each

ZERO, ONE, TWO, THREE, FOUR, WHOLE_RUN = map(u64, (0, 1, 2, 3, 4, RUN))
EXACT_CLASSES = u64(32)  # shorter rows are sorted by their very length
ALONE = u64(1024)  # terms, from which a row fills all four lanes
CACHED = 1 << 22  # bytes. Reads of a smaller vector are quicker with no prefetch


@step
def most_runs(starts: Array) -> int:
    """The room that `sum_rows` needs. No row is twice as long as the first."""
    longest = starts[1] if len(starts) > 1 else ZERO
    return int((TWO * longest + FOUR * TWO * ALONE) // WHOLE_RUN)


@pasted
def sum_rows(
    starts: Array, columns: Array, weights: Array, vector: Array, sums: Array, runs: Array
) -> None:
    i, end = ZERO, u64(len(starts) - 1)
    while i < end:
        start, length, rows = starts[i], starts[i + ONE] - starts[i], end - i
        while length < EXACT_CLASSES and starts[i + rows] != start + rows * length:
            rows >>= ONE  # until all have this length
        if length <= TWO:
            _thin_rows(start, rows, length == TWO, columns, weights, vector, sums[i:])
        elif length < EXACT_CLASSES and rows >= FOUR:
            rows -= rows % FOUR
            for j in range(i, i + rows, FOUR):
                four = _four(
                    _spaced(start, length), length, start + AHEAD, columns, weights, vector
                )
                sums[j], sums[j + ONE], sums[j + TWO], sums[j + THREE] = four
                start += FOUR * length
        else:
            rows = ONE if length >= ALONE else min(end - i, FOUR)
            _by_runs(starts[i : i + rows + ONE], length >= ALONE, columns, weights, vector, runs)
            for j in range(rows):
                sums[i + j] = runs[j]
        i += rows


@step
def stored(value: float, vector: Array) -> Any:
    """As an item of that vector."""
    item = vector.dtype.type(value)
    return item if vector.itemsize == 8 or abs(item) >= f32(FAINTEST) else vector.dtype.type(0)


@step
def _term(k: Any, columns: Array, weights: Array, vector: Array) -> Any:
    value = vector[columns[k]]
    return value if weights is None else stored(value * weights[k], vector)


@step
def _thin_rows(
    start: u64, rows: u64, paired: bool, columns: Array, weights: Array, vector: Array, sums: Array
) -> None:
    """Of one term each, or if `paired` of two."""
    for i in range(rows):
        k = start + (i << u64(paired))
        if vector.nbytes > CACHED:
            prefetch(vector, columns[k + AHEAD])
            if paired:
                prefetch(vector, columns[k + AHEAD + ONE])
        total = vector.dtype.type(0) + _term(k, columns, weights, vector)
        sums[i] = total + _term(k + ONE, columns, weights, vector) if paired else total


@step
def _four(
    lanes: Lanes, length: u64, ahead: u64, columns: Array, weights: Array, vector: Array
) -> tuple[Any, ...]:
    """Sums this many terms in each lane, and prefetches as many in all from `ahead` on."""
    a = b = c = d = vector.dtype.type(0)
    for i in range(length):
        if vector.nbytes > CACHED:
            for lane in range(FOUR):
                prefetch(vector, columns[ahead + FOUR * i + lane])
        prefetch(columns, ahead + FOUR * i + THREE * AHEAD)  # four streams mislead the processor
        a += _term(lanes[0] + i, columns, weights, vector)
        b += _term(lanes[1] + i, columns, weights, vector)
        c += _term(lanes[2] + i, columns, weights, vector)
        d += _term(lanes[3] + i, columns, weights, vector)
    return a, b, c, d


@pasted
def _by_runs(
    starts: Array, alone: bool, columns: Array, weights: Array, vector: Array, runs: Array
) -> None:
    """Leaves the sums of up to four rows, or of one that is `alone`, at the start of `runs`."""
    first, stop, last = starts[0], starts[-1], len(starts) - 1
    if alone:
        lanes, stops = _spaced(first, WHOLE_RUN), _spaced(stop, ZERO)
        ahead, stride, rows = first + AHEAD, FOUR * WHOLE_RUN, ONE
    else:
        lanes = first, starts[1], starts[min(2, last)], starts[min(3, last)]
        stops = lanes[1], lanes[2], lanes[3], stop
        ahead, stride, rows = max(first + AHEAD, stop), WHOLE_RUN, FOUR
    ahead, count = min(ahead, u64(len(columns)) - (stop - first)), ZERO
    while lanes != stops:
        ends, common = _moved(lanes, WHOLE_RUN, stops), WHOLE_RUN
        for lane in range(4):
            common = min(common, ends[lane] - lanes[lane])
        four = _four(lanes, common, ahead + count * WHOLE_RUN, columns, weights, vector)
        for lane in range(4):
            total = four[lane]
            for k in range(lanes[lane] + common, ends[lane]):
                total += _term(k, columns, weights, vector)
            runs[count], count = total, count + ONE
        lanes = _moved(lanes, stride, stops)
    _join_pairwise(runs, count, rows)


@step
def _join_pairwise(runs: Array, count: u64, rows: u64) -> None:
    """The runs of this many rows lie in turn."""
    gap = rows
    while gap < count:
        for k in range(ZERO, count - gap, TWO * gap):
            for row in range(rows):
                runs[k + row] += runs[k + gap + row]
        gap *= TWO


@step
def _spaced(first: u64, gap: u64) -> Lanes:
    return first, first + gap, first + TWO * gap, first + THREE * gap


@step
def _moved(lanes: Lanes, by: u64, stops: Lanes) -> Lanes:
    (a, b, c, d), (e, f, g, h) = lanes, stops
    return min(a + by, e), min(b + by, f), min(c + by, g), min(d + by, h)
