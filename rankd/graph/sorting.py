"""Sorting by several columns, out of the one thing both back ends do fastest: sorting u64 keys."""

from collections.abc import Sequence

import numpy as np

from rankd.backend.base import Backend
from rankd.graph.input import Array


def order_by(backend: Backend, columns: Sequence[Array]) -> Array:
    """The stable order of rows of u32 or u64 columns, of which the first matters most."""
    counting = backend.xp.arange(len(columns[0]), dtype=np.uint32)
    order = None
    for column in reversed(columns):
        for shift in range(0, 8 * column.itemsize, 32):
            digits = column if column.itemsize == 4 else backend.unpack(column, shift)
            if order is not None:
                digits = backend.take(digits, order)
            keys = backend.pack(digits, counting)
            backend.sort(keys)
            step = backend.unpack(keys, 0)
            order = step if order is None else backend.take(order, step)
    return order


def sort_links(
    backend: Backend, pairs: Array, tags: Array | None, particles: int, tag_limit: int
) -> None:
    """Sorts links in place by pair, then tag. If memory runs out, they are still the same links."""
    bits = _bits(particles), _bits(tag_limit)
    if tags is None:
        backend.sort(pairs)
    elif 2 * bits[0] + bits[1] > 64:
        _sort_wide_links(backend, pairs, tags)
    else:
        backend.each("fold_tags", len(pairs), pairs, tags, *bits)
        try:
            backend.sort(pairs)
        finally:
            backend.each("unfold_tags", len(pairs), pairs, tags, *bits)


def _bits(count: int) -> int:
    return max(count - 1, 1).bit_length()


def _sort_wide_links(backend: Backend, pairs: Array, tags: Array) -> None:
    """Few links share both ends, so only those are sorted by tag."""
    xp, order = backend.xp, order_by(backend, [pairs])
    pairs[:], tags[:] = backend.take(pairs, order), backend.take(tags, order)
    follows = xp.zeros(len(pairs) + 1, bool)
    follows[1:-1] = pairs[1:] == pairs[:-1]
    tied = xp.flatnonzero(follows[:-1] | follows[1:])
    if len(tied):
        runs, tied_tags = xp.cumsum(~follows[tied], dtype=np.uint32), tags[tied]
        tags[tied] = backend.take(tied_tags, order_by(backend, [runs, tied_tags]))
