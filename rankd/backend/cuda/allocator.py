"""Lets CuPy's pool reuse memory for a graph that grows.

Each window's arrays are a little larger than the last one's, so none would fit a freed block. The
driver would be asked for each, which is slow, and the pool would swell until the GPU was full.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import cupy

from rankd.base.arrays import Array

SIZE_BITS = 6  # that a size keeps, so rounding up adds 3% at most


class RoundingAllocator:
    """Rounds sizes up for the allocator that the program has set."""

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self.allocate = allocate

    def __call__(self, size: int) -> Any:
        unit = 1 << size.bit_length() >> SIZE_BITS or 1
        return self.allocate(size + -size % unit)


def rounded_sizes() -> AbstractContextManager[Any]:
    """For this thread, within the block."""
    if isinstance(current := cupy.cuda.get_allocator(), RoundingAllocator):
        return nullcontext()
    return cupy.cuda.using_allocator(RoundingAllocator(current))  # type: ignore[no-any-return]


def sort(keys: Array) -> None:
    """In place, along the first axis. No other code may sort on a GPU, or call what does.

    Thrust takes any exception in an allocator for a full GPU, and Ctrl-C raises one in any that is
    written in Python. So it gets the program's own.
    """
    current = cupy.cuda.get_allocator()
    own = current.allocate if isinstance(current, RoundingAllocator) else current
    with cupy.cuda.using_allocator(own):
        keys.sort(axis=0)
