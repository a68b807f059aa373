"""Cuts the fixed cost of a command, which on a small graph is nearly all of its time.

These are settings for the whole process, so the library never applies them.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rankd.base import cgroup, memory
from rankd.native import threads

MISSING: Any = None  # in `sys.modules`, it makes an import fail


def prepare(arguments: Sequence[str]) -> None:
    """A ranking imports until `quick_imports` ends, and needs no BLAS, whose new threads spin."""
    if arguments and arguments[0] in ("rank", "near"):
        gc.disable()
        memory.use_one_arena()
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def quick_imports() -> Iterator[None]:
    """Import the heavy libraries within this.

    Modules are never garbage, so the collector is kept from walking them, now and at exit.
    """
    _fit_pools_to_quota()
    gc.disable()
    hidden = [name for name in _unused() if sys.modules.setdefault(name, MISSING) is MISSING]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def skip_teardown() -> None:
    """For a job that is done. The system frees modules, LLVM and CUDA far sooner than they do."""

    def leave() -> None:
        sys.stdout.flush()
        os._exit(0)

    atexit.register(leave)


def _unused() -> list[str]:
    """What Numba imports if it can, only to check a version, report coverage or read settings."""
    return ["scipy", "coverage"] + ([] if Path(".numba_config.yaml").exists() else ["yaml"])


def _fit_pools_to_quota() -> None:
    """BLAS and Arrow size their pools as they load: by this variable, or else by the cores."""
    if cgroup.cpu_quotas():
        os.environ.setdefault("OMP_NUM_THREADS", str(cgroup.threads(len(threads.allotted()))))
