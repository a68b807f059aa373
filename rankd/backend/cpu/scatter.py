"""Writes at random places, on all cores, without their fighting over cache lines.

Threads fill tables of their own, as many as the items can pay for, which are then joined. If that
leaves most threads idle, all write to the one table with atomics. Each then gathers its amounts in
a small cache first, so that the places that all of them write to are written seldom.
"""

import numpy as np
from numpy import uint64 as u64

from rankd.backend.cpu.passes import span
from rankd.base.arrays import U64, Array, Flags
from rankd.native import threads
from rankd.native.jit import AHEAD, atomic, kernel, prefetch, prefetch_to_write, step

ONE = u64(1)
FLAGS = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(u64)  # by byte
ATOMIC_COST = 5  # times that of a plain write
CACHE = 2048  # places. This many items are taken at a time, too
CACHE_AHEAD = u64(24)

_atomic_add, _atomic_max = atomic("add"), atomic("umax")


def scatter(totals: U64, index: Array, amounts: Array, picks: Array, largest: bool) -> None:
    """As `Backend.scatter_add`, or with `largest` as `scatter_max`."""
    items, wanted = (index, amounts, picks, largest), threads.pieces(len(index), 1)
    parts = max(1, min(wanted, len(index) // (2 * len(totals) + 1)))
    if wanted > ATOMIC_COST * parts:
        spans = threads.spans(len(index), threads.pieces(len(index), 2))
        threads.over(_scatter_together, spans, totals, *items)
        return
    tables = np.empty((parts - 1, len(totals)), u64)
    threads.over(_scatter_apart, threads.spans(parts, parts), totals, tables, *items)
    if len(tables):
        spans = threads.spans(len(totals), threads.pieces(tables.size, 1))
        threads.over(_join, spans, totals, tables, largest)


def marked(index: Array, size: int) -> Flags:
    """As `Backend.marked`. Each thread sets bits of its own, which stay in its cache."""
    parts = threads.pieces(len(index), 1)
    bits, marks = np.empty((parts, size // 8 + 1), np.uint8), np.empty(size // 8 + 1, u64)
    threads.over(_set_bits, threads.spans(parts, parts), index, bits)
    threads.over(_widen_bits, threads.spans(len(marks), threads.pieces(size, 1)), bits, marks)
    return marks.view(bool)[:size]


@step
def _joined(total: u64, amount: u64, largest: bool) -> u64:
    return max(total, amount) if largest else total + amount


@step
def _amount(k: int, amounts: Array, picks: Array) -> u64:
    if amounts is None:
        return ONE
    return u64(amounts[k] if picks is None else amounts[picks[k]])


@kernel
def _scatter_apart(
    part: int,
    _: int,
    totals: U64,
    tables: U64,
    index: Array,
    amounts: Array,
    picks: Array,
    largest: bool,
) -> None:
    table = tables[part - 1] if part else totals
    if part:
        table[:] = 0
    start, stop = span(len(index), part, len(tables) + 1)
    for k in range(start, stop):
        prefetch(table, index[min(k + AHEAD, stop - ONE)])
        table[index[k]] = _joined(table[index[k]], _amount(k, amounts, picks), largest)


@kernel
def _scatter_together(
    start: int, stop: int, totals: U64, index: Array, amounts: Array, picks: Array, largest: bool
) -> None:
    cached, evicted = np.zeros((CACHE, 2), u64), np.zeros((CACHE, 2), u64)  # places and amounts
    for block in range(start, stop, CACHE):
        count = u64(0)
        for k in range(u64(block), u64(min(block + CACHE, stop))):  # with no branch
            place, line = u64(index[k]), u64(index[k]) % u64(CACHE)
            held, amount = cached[line, 0], cached[line, 1]
            evicted[count, 0], evicted[count, 1] = held, amount
            count += u64(held != place) & u64(amount != 0)
            kept = amount * u64(held == place)
            cached[line, 0] = place
            cached[line, 1] = _joined(kept, _amount(k, amounts, picks), largest)
        _write_back(totals, evicted, count, largest)
    _write_back(totals, cached, u64(CACHE), largest)


@step
def _write_back(totals: U64, entries: U64, count: u64, largest: bool) -> None:
    for i in range(count):
        prefetch_to_write(totals, entries[min(i + CACHE_AHEAD, count - ONE), 0])
        if entries[i, 1] and largest:
            _atomic_max(totals, entries[i, 0], entries[i, 1])
        elif entries[i, 1]:
            _atomic_add(totals, entries[i, 0], entries[i, 1])


@kernel
def _join(start: int, stop: int, totals: U64, tables: U64, largest: bool) -> None:
    for table in range(len(tables)):
        for k in range(u64(start), u64(stop)):
            totals[k] = _joined(totals[k], tables[table, k], largest)


@kernel
def _set_bits(part: int, _: int, index: Array, bits: Array) -> None:
    own, (start, stop) = bits[part], span(len(index), part, len(bits))
    own[:] = 0
    for k in range(start, stop):
        own[u64(index[k]) >> u64(3)] |= ONE << (u64(index[k]) & u64(7))


@kernel
def _widen_bits(start: int, stop: int, bits: Array, marks: U64) -> None:
    joined = np.zeros(stop - start, np.uint8)
    for part in range(len(bits)):
        for k in range(u64(len(joined))):
            joined[k] |= bits[part, u64(start) + k]
    for k in range(u64(len(joined))):
        marks[u64(start) + k] = FLAGS[joined[k]]
