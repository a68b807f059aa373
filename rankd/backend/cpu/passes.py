"""Plain passes over large arrays, which NumPy would leave to one core, page faults and all."""

import numpy as np
from numpy import uint64 as u64

from rankd.base.arrays import I64, Array
from rankd.native import threads
from rankd.native.jit import kernel, step

ONE = u64(1)


def assign(target: Array, values: Array) -> None:
    """As `Backend.assign`."""
    if len(spans := _spans(target)) == 1:
        target[:] = values
    elif np.ndim(values):
        threads.over(_copy, spans, target, values)
    else:
        threads.over(_fill, spans, target, target.dtype.type(values))


def accumulate(counts: Array) -> None:
    """As `Backend.accumulate`. Each span's first item takes on the total of the spans before."""
    if len(spans := _spans(counts)) > 1:
        totals = np.cumsum(threads.over(_total, spans[:-1], counts), dtype=counts.dtype)
        counts[[start for start, _ in spans[1:]]] += totals
    threads.over(_accumulate, spans, counts)


def longest_and_empty(offsets: I64) -> tuple[int, int]:
    """As `Backend.longest_and_empty`."""
    longest, empty = zip(*threads.over(_survey, _spans(offsets[1:]), offsets), strict=True)
    return max(longest), sum(empty)


def count_zeros(vector: Array) -> int:
    """As `Backend.count_zeros`."""
    if len(spans := _spans(vector)) == 1:
        return len(vector) - int(np.count_nonzero(vector))
    return sum(threads.over(_count_zeros, spans, vector))


def split_kinds(kinds: Array, early: Array) -> None:
    """As `Backend.split_kinds`."""
    threads.over(_split_kinds, _spans(kinds), kinds, early)


def _spans(array: Array) -> list[tuple[int, int]]:
    return threads.spans(len(array), threads.pieces(len(array), 2))


@step
def span(items: int, part: int, parts: int) -> tuple[u64, u64]:
    """One of `threads.spans`, for a kernel whose parts each have a table of their own."""
    return u64(items * part // parts), u64(items * (part + 1) // parts)


@kernel
def _copy(start: int, stop: int, target: Array, values: Array) -> None:
    for k in range(u64(start), u64(stop)):
        target[k] = values[k]


@kernel
def _fill(start: int, stop: int, target: Array, value: float) -> None:
    for k in range(u64(start), u64(stop)):
        target[k] = value


@kernel
def _total(start: int, stop: int, counts: Array) -> u64:
    total = u64(0)
    for k in range(u64(start), u64(stop)):
        total += u64(counts[k])
    return total


@kernel
def _accumulate(start: int, stop: int, counts: Array) -> None:
    total = u64(0)
    for k in range(u64(start), u64(stop)):
        total += u64(counts[k])
        counts[k] = total


@kernel
def _count_zeros(start: int, stop: int, vector: Array) -> int:
    zeros = 0
    for k in range(u64(start), u64(stop)):
        zeros += vector[k] == 0
    return zeros


@kernel
def _split_kinds(start: int, stop: int, kinds: Array, early: Array) -> None:
    for k in range(u64(start), u64(stop)):
        kinds[k] += kinds[k] + (not early[k])


@kernel
def _survey(start: int, stop: int, offsets: I64) -> tuple[int, int]:
    longest = empty = 0
    for row in range(u64(start), u64(stop)):
        length = offsets[row + ONE] - offsets[row]
        longest, empty = max(longest, length), empty + (length == 0)
    return longest, empty
