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
            digits = column if column.itemsize == 4 else backend.unpack(column, shift, 32)
            if order is not None:
                digits = backend.take(digits, order)
            keys = backend.pack(digits, counting, None, (32, 0))
            backend.sort(keys)
            step = backend.unpack(keys, 0, 32)
            order = step if order is None else backend.take(order, step)
    return order


def sort_links(
    backend: Backend, rows: Array, sources: Array, tags: Array | None, bits: tuple[int, int, int]
) -> tuple[Array, Array, Array | None]:
    """Sorts links by row, source and tag. `bits` bounds the width of each of the three."""
    row_bits, source_bits, tag_bits = bits
    if sum(bits) > 64:
        return _sort_wide_links(backend, rows, sources, tags)
    keys = backend.pack(rows, sources, tags, (source_bits, tag_bits))
    backend.sort(keys)
    return (
        backend.unpack(keys, source_bits + tag_bits, row_bits),
        backend.unpack(keys, tag_bits, source_bits),
        None if tags is None else backend.unpack(keys, 0, tag_bits),
    )


def _sort_wide_links(
    backend: Backend, rows: Array, sources: Array, tags: Array
) -> tuple[Array, Array, Array]:
    """Few links share both ends, so only those are sorted by tag."""
    order = order_by(backend, [rows, sources])
    rows, sources, tags = (backend.take(column, order) for column in (rows, sources, tags))
    follows = (rows[1:] == rows[:-1]) & (sources[1:] == sources[:-1])
    tied = backend.xp.zeros(len(rows), bool)
    tied[1:] = follows
    tied[:-1] |= follows
    places = backend.xp.flatnonzero(tied)
    if len(places):
        pairs = backend.xp.cumsum(~follows[places - 1] | (places == 0), dtype=np.uint32)
        tied_tags = tags[places]
        tags[places] = backend.take(tied_tags, order_by(backend, [pairs, tied_tags]))
    return rows, sources, tags
