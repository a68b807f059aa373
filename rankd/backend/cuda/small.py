"""The kernels of small.cu, for jobs on which CuPy's own calls take the host too long."""

from collections.abc import Sequence

import cupy
import numpy as np

from rankd.backend.cuda.launch import blocks_for, empty_pinned, launch, loop_blocks, pinned
from rankd.base.arrays import Array

FEW_SUMMED = 1 << 16  # by one block
FEW_SORTED = 1 << 14  # by comparing each with all
SURVEYING_BLOCKS = 8  # a processor: each warp ends with two atomics


def accumulate(counts: Array) -> None:
    """As `Backend.accumulate`, for items of 4 or 8 bytes."""
    if len(counts) <= FEW_SUMMED:
        launch("loops", "accumulate", 1, counts, threads=1024)
    else:
        counts.cumsum(dtype=counts.dtype, out=counts)


def sorted_few(pairs: Array, tags: Array | None) -> tuple[Array, Array | None] | None:
    """As `Backend.sorted_few`."""
    if len(pairs) > FEW_SORTED:
        return None
    results = like(pairs), None if tags is None else like(tags)
    launch("loops", "sort_few", blocks_for(len(pairs), 32), pairs, tags, *results, threads=1024)
    return results


def survey(items: Array, less: Array | None = None) -> tuple[int, int]:
    """The largest of the items' bits, each `less` its match, and how many of those are 0."""
    totals = cupy.zeros(2, np.uint64)
    launch("loops", "survey", loop_blocks(len(items), SURVEYING_BLOCKS), items, less, totals)
    largest, zeros = totals.get().tolist()
    return largest, zeros


def like(column: Array) -> Array:
    """`cupy.empty_like` takes three times as long."""
    return cupy.empty(len(column), column.dtype)


def pick(table: Array, rows: Sequence[int]) -> Array:
    """As `Backend.pick`. A kernel reads and writes pinned host memory quicker than two copies."""
    if not rows:
        return table[:0].get()
    index = empty_pinned(len(rows), np.int64)
    picked = empty_pinned((len(rows), *table.shape[1:]), table.dtype)
    index[:] = rows
    words, arguments = picked.nbytes // 8, (pinned(index), picked.strides[0] // 8, pinned(picked))
    launch("loops", "pick", loop_blocks(words), words, table, *arguments)
    cupy.cuda.get_current_stream().synchronize()
    return picked
