"""Sorting by several columns, out of the one thing both back ends do fastest: sorting u64 keys."""

from collections.abc import Sequence

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import Array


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


def sorted_links(
    backend: Backend, pairs: Array, tags: Array | None, particles: int, tag_limit: int
) -> tuple[Array, Array | None]:
    """By pair, then tag, as new arrays."""
    if few := backend.sorted_few(pairs, tags):
        return few
    if tags is None:
        return backend.sorted_copy(pairs), None
    bits = _bits(particles), _bits(tag_limit)
    if 2 * bits[0] + bits[1] > 64:
        return _sorted_wide_links(backend, pairs, tags)
    keys = backend.xp.empty_like(pairs)
    backend.fold_tags(len(keys), pairs, tags, *bits, keys)
    backend.sort(keys)
    tags = backend.xp.empty_like(tags)
    backend.unfold_tags(len(keys), keys, tags, *bits)
    return keys, tags


def _sorted_wide_links(backend: Backend, pairs: Array, tags: Array) -> tuple[Array, Array]:
    """Links that do not fit in a u64. Only the few with equal ends are sorted by tag."""
    xp, order = backend.xp, order_by(backend, [pairs])
    pairs, tags = backend.take(pairs, order), backend.take(tags, order)
    follows = xp.zeros(len(pairs) + 1, bool)
    follows[1:-1] = pairs[1:] == pairs[:-1]
    tied = xp.flatnonzero(follows[:-1] | follows[1:])
    if len(tied):
        runs, tied_tags = xp.cumsum(~follows[tied], dtype=np.uint32), tags[tied]
        tags[tied] = backend.take(tied_tags, order_by(backend, [runs, tied_tags]))
    return pairs, tags


def _bits(count: int) -> int:
    return max(count - 1, 1).bit_length()
