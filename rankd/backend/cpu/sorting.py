"""Sorting on all cores. Each thread counts the kinds in its span, and then deals its items out."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy import uint64 as u64

from rankd.backend.cpu import passes
from rankd.backend.cpu.passes import span
from rankd.base.arrays import U32, U64, Array
from rankd.native import threads
from rankd.native.jit import kernel, prefetch_to_write, step

Arrays = Sequence[Array]

BLOCK = u64(512)  # keys that are compared with each splitter in turn, in vector registers
FEWEST, MOST_BUCKETS = 8, 64
APART = 16  # spare columns, so that no two threads count in one cache line
NEXT_LINES = 32  # keys ahead of its end at which a bucket is fetched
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


def sample_sort(*pieces: U64) -> U64:
    """Their keys in order. They are dealt into ranges of values, for NumPy's vectorised sort."""
    size = sum(map(len, pieces))
    if pieces[0].ndim > 1 or (shares := threads.shares(size)) == 1:
        (keys := np.concatenate(pieces)).sort(axis=0)
        return keys
    buckets = min(max(shares, FEWEST), MOST_BUCKETS)
    drawn = np.sort(np.concatenate([keys[:: size // (SAMPLES * buckets) | 1] for keys in pieces]))
    splitters, dealt = drawn[np.arange(1, buckets) * len(drawn) // buckets], np.empty(size, u64)
    sizes = _deal(_count_keys, _deal_keys, pieces, buckets, [splitters], [dealt])
    threads.run(np.ndarray.sort, np.split(dealt, sizes.cumsum()[:-1]))
    return dealt


def counting_sort(kinds: U32, count: int) -> tuple[U32, U32, Array]:
    """As `Backend.counting_sort`."""
    order, inverse = np.empty_like(kinds), np.empty_like(kinds)
    return order, inverse, _deal(_count_kinds, _deal_kinds, [kinds], count, [], [order, inverse])


def _deal(count: Any, deal: Any, pieces: Arrays, kinds: int, given: Arrays, dealt: Arrays) -> Array:
    """Runs both kernels, with a row of counts for each part of a piece. Gives each kind's total."""
    parts = [threads.pieces(len(piece), 1) for piece in pieces]
    table = np.zeros((sum(parts), kinds + APART), np.int64)

    def each(kernel: Any, *rest: Array) -> None:
        for piece, rows, stop in zip(pieces, parts, accumulate(parts), strict=True):
            threads.over(kernel, threads.spans(rows, rows), table[stop - rows : stop], piece, *rest)

    each(count, *given)
    sizes = table.sum(axis=0)
    table[:] = table.cumsum(axis=0) - table + (sizes.cumsum() - sizes)  # where the first goes
    each(deal, *given, *dealt)
    return sizes[:kinds]


@kernel(allocates=False)
def find_buckets(start: int, stop: int, splitters: Array, keys: Array, buckets: U32) -> None:
    for first in range(u64(start), u64(stop), BLOCK):
        _compare(splitters, keys[first:], buckets[first:stop][:BLOCK])


@step
def _compare(splitters: Array, keys: Array, buckets: Array) -> None:
    for i in range(len(buckets)):
        buckets[i] = 0
    for splitter in splitters:
        for i in range(len(buckets)):
            buckets[i] += keys[i] >= splitter


@kernel(allocates=False)
def _count_keys(part: int, _: int, table: Array, keys: U64, splitters: U64) -> None:
    counts, (start, stop) = table[part], span(len(keys), part, len(table))
    counts[0] = stop - start
    for block in range(start, stop, BLOCK):
        for bucket in range(len(splitters)):
            above = 0
            for k in range(block, min(block + BLOCK, stop)):
                above += keys[k] >= splitters[bucket]
            counts[bucket] -= above
            counts[bucket + 1] += above


@kernel
def _deal_keys(part: int, _: int, cursors: Array, keys: U64, splitters: U64, dealt: U64) -> None:
    places, (start, stop) = cursors[part], span(len(keys), part, len(cursors))
    buckets = np.empty(BLOCK, u64)
    for first in range(start, stop, BLOCK):
        size = min(BLOCK, stop - first)
        _compare(splitters, keys[first:], buckets[:size])
        for i in range(size):
            place = places[buckets[i]]
            places[buckets[i]] = place + 1
            prefetch_to_write(dealt, place + NEXT_LINES)
            dealt[u64(place)] = keys[first + i]


@kernel(allocates=False)
def _count_kinds(part: int, _: int, table: Array, kinds: U32) -> None:
    counts, (start, stop) = table[part], span(len(kinds), part, len(table))
    for k in range(start, stop):
        counts[kinds[k]] += 1


@kernel(allocates=False)
def _deal_kinds(part: int, _: int, cursors: Array, kinds: U32, order: U32, inverse: U32) -> None:
    places, (start, stop) = cursors[part], span(len(kinds), part, len(cursors))
    for k in range(start, stop):
        place = places[kinds[k]]
        places[kinds[k]] = place + 1
        order[u64(place)], inverse[k] = k, place
