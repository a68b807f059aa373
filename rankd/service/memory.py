"""Keeps the daemon's size near what it holds. These are settings for the whole process."""

import ctypes

import pyarrow as pa

M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_GLIBC = hasattr(_libc, "malloc_trim")  # other allocators give memory back unasked


def share_one_heap() -> None:
    """Or each thread that ever served a large call would keep that much for itself."""
    pa.set_memory_pool(pa.system_memory_pool())
    if _GLIBC:
        _libc.mallopt(M_ARENA_MAX, 1)


def give_back() -> None:
    """Returns freed pages to the system."""
    if _GLIBC:
        _libc.malloc_trim(0)
