"""Refuses a size that could never be ranked, before anything of that size is allocated."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from rankd.errors import InputError
from rankd.graph.input import MAX_PARTICLES

PARTICLE_BYTES = 48  # under what one takes with no link: its offset, ranks, and place in the plan


def check_particles(count: int, parts: int, where: str) -> None:
    """`count` was stated or implied by `where`, rather than counted."""
    if count > MAX_PARTICLES:
        raise InputError(f"{where}: {count:,} particles are past the limit of {MAX_PARTICLES:,}")
    check_memory(count * PARTICLE_BYTES // parts, f"{where}: {count:,} particles")


def check_memory(size: int, what: str) -> None:
    if size > 1 << 26 and size > (memory := usable_memory()):
        raise InputError(
            f"{what} need at least {size / 2**30:,.1f} GiB, and this process may use "
            f"{memory / 2**30:,.1f} GiB"
        )


def usable_memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)
