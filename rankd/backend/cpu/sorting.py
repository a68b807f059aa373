"""Sorting on all cores. Each thread counts the kinds in its span, and then deals its items out."""

import numpy as np
from numpy import uint64 as u64

from rankd.backend.cpu import passes
from rankd.base.arrays import U32, U64, Array
from rankd.native import threads
from rankd.native.jit import kernel

BLOCK = 512  # keys that are compared with each splitter in turn, in vector registers
FEWEST, MOST_BUCKETS = 8, 64
GOLDEN = 2654435761  # a prime stride, whose multiples fall evenly and in no pattern
SAMPLES = 512  # a bucket, which makes their sizes differ by about a twentieth


def sort(keys: U64) -> None:
    """In place. Two threads need no second array: one of them splits the keys first."""
    if (shares := threads.shares(len(keys))) > 2:
        passes.assign(keys, sample_sort(keys))
    elif shares == 2:
        keys.partition(len(keys) // 2)
        threads.run(np.ndarray.sort, np.split(keys, [len(keys) // 2]))
    else:
        keys.sort()


def sample_sort(keys: U64) -> U64:
    """A sorted copy. The keys are dealt into ranges of values, each for NumPy's vectorised sort."""
    if keys.ndim > 1 or (shares := threads.shares(len(keys))) == 1:
        return np.sort(keys, axis=0)
    buckets = min(max(shares, FEWEST), MOST_BUCKETS)
    drawn = np.arange(SAMPLES * buckets) * GOLDEN % len(keys)
    splitters = np.sort(keys[drawn])[SAMPLES::SAMPLES].copy()
    spans = threads.spans(len(keys), threads.pieces(len(keys), 2))
    cursors, _ = _cursors(threads.over(_count_keys, spans, keys, splitters))
    dealt = np.empty_like(keys)
    threads.over(_deal_keys, spans, _firsts(spans), cursors, keys, splitters, dealt)
    threads.run(np.ndarray.sort, np.split(dealt, cursors[0, 1:]))
    return dealt


def counting_sort(kinds: U32, count: int) -> tuple[U32, U32, Array]:
    """As `Backend.counting_sort`."""
    spans = threads.spans(len(kinds), threads.pieces(len(kinds), 1))
    cursors, sizes = _cursors(threads.over(_count_kinds, spans, kinds, count))
    order, inverse = np.empty_like(kinds), np.empty_like(kinds)
    threads.over(_deal_kinds, spans, _firsts(spans), cursors, kinds, order, inverse)
    return order, inverse, sizes


def _cursors(counts: list[Array]) -> tuple[Array, Array]:
    """From each span's counts by kind: where its first item of each kind goes, and the totals."""
    table = np.array(counts)
    sizes = table.sum(axis=0)
    return table.cumsum(axis=0) - table + (sizes.cumsum() - sizes), sizes


def _firsts(spans: list[tuple[int, int]]) -> Array:
    return np.array([start for start, _ in spans])


@kernel
def _own_cursors(start: int, firsts: Array, cursors: Array) -> Array:
    span = 0
    while span + 1 < len(firsts) and firsts[span + 1] <= start:
        span += 1
    return cursors[span].copy()


@kernel
def _count_keys(start: int, stop: int, keys: U64, splitters: U64) -> Array:
    counts = np.zeros(len(splitters) + 1, np.int64)
    counts[0] = stop - start
    for block in range(start, stop, BLOCK):
        for bucket, splitter in enumerate(splitters):
            above = 0
            for k in range(u64(block), u64(min(block + BLOCK, stop))):
                above += keys[k] >= splitter
            counts[bucket] -= above
            counts[bucket + 1] += above
    return counts


@kernel
def _deal_keys(
    start: int, stop: int, firsts: Array, cursors: Array, keys: U64, splitters: U64, dealt: U64
) -> None:
    places, buckets = _own_cursors(start, firsts, cursors), np.empty(BLOCK, u64)
    for block in range(start, stop, BLOCK):
        first, size = u64(block), u64(min(BLOCK, stop - block))
        buckets[:] = 0
        for splitter in splitters:
            for i in range(size):
                buckets[i] += u64(keys[first + i] >= splitter)
        for i in range(size):
            place = places[buckets[i]]
            places[buckets[i]] = place + 1
            dealt[u64(place)] = keys[first + i]


@kernel
def _count_kinds(start: int, stop: int, kinds: U32, count: int) -> Array:
    counts = np.zeros(count, np.int64)
    for k in range(u64(start), u64(stop)):
        counts[kinds[k]] += 1
    return counts


@kernel
def _deal_kinds(
    start: int, stop: int, firsts: Array, cursors: Array, kinds: U32, order: U32, inverse: U32
) -> None:
    places = _own_cursors(start, firsts, cursors)
    for k in range(u64(start), u64(stop)):
        place = places[kinds[k]]
        places[kinds[k]] = place + 1
        order[u64(place)], inverse[k] = k, place
