"""The process's host memory: how much it may use, and keeping its size near what it holds."""

import ctypes
import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rankd.base import cgroup

M_ARENA_MAX = -8  # from glibc's malloc.h
UNLIMITED = 1 << 60

# Windows has neither. It also promises no more memory than it has, so an allocation fails cleanly.
resource: Any = None
_libc: Any = None
with suppress(ImportError):
    import resource
with suppress(TypeError):
    _libc = ctypes.CDLL(None)
_GLIBC = hasattr(_libc, "malloc_trim")  # other allocators give memory back unasked


def shared_limits() -> dict[Hashable, int]:
    """The bytes that this process shares with others: the host's, and its control groups'."""
    known = hasattr(os, "sysconf")
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else UNLIMITED
    return dict([("host", physical), *cgroup.memory_limits().items()])


def usable_memory() -> int:
    """The most that this process could have, were it alone."""
    kinds = (resource.RLIMIT_AS, resource.RLIMIT_DATA) if resource else ()
    own = [resource.getrlimit(kind)[0] for kind in kinds]
    return min(limit for limit in (*own, *shared_limits().values()) if limit > 0)


def peak() -> int:
    """The most bytes that this process has held, or 0 where the system does not say."""
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if resource else 0
    return most if sys.platform == "darwin" else 1024 * most


def in_use() -> int:
    """The part of the usable memory that is gone. Each kind of limit counts different pages."""
    if not resource:
        return 0
    usable = spare = usable_memory()
    with suppress(FileNotFoundError):
        pages = Path("/proc/self/statm").read_text().split()
        mapped, resident, _, _, _, data, _ = (int(n) * resource.getpagesize() for n in pages)
        spare -= resident
        for kind, used in (resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data):
            if (limit := resource.getrlimit(kind)[0]) > 0:
                spare = min(spare, limit - used)
    return usable - spare


def use_one_arena() -> None:
    """Makes all threads allocate from one heap.

    By default glibc gives each thread an arena, and an arena keeps what is freed in it. Each thread
    that ever served a large call would then hold that much memory for good, and the others
    would need fresh pages.
    """
    if _GLIBC:
        _libc.mallopt(M_ARENA_MAX, 1)


def share_one_heap() -> None:
    """The same for Arrow too, in a process that lasts."""
    import pyarrow as pa  # here, since the engine needs this module and no Arrow

    pa.set_memory_pool(pa.system_memory_pool())
    use_one_arena()


def give_back() -> None:
    """Returns freed pages to the system."""
    if _GLIBC:
        _libc.malloc_trim(0)
