"""Running sums and reads of a few items, for which CuPy's own calls take the host too long."""

from collections.abc import Sequence

import cupy
import numpy as np

from rankd.backend.cuda.launch import empty_pinned, launch, loop_blocks, pinned
from rankd.base.arrays import Array

FEW_SUMMED = 1 << 16  # by one block


def accumulate(counts: Array) -> None:
    """As `Backend.accumulate`, for items of 4 or 8 bytes."""
    if len(counts) <= FEW_SUMMED:
        launch("loops", "accumulate", 1, counts, threads=1024)
    else:
        counts.cumsum(dtype=counts.dtype, out=counts)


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
