"""Shares work out: kernels to the crew of crew.py, and Python that releases the GIL to a pool."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

from rankd.base import cgroup
from rankd.base.errors import InputError

Part = TypeVar("Part")
Result = TypeVar("Result")

GRAIN = 1 << 17  # less work than this is not worth waking a thread for
FINE = 8  # threads that are awake share work in parts this much smaller
PATIENCE = 8  # parts that the pool does, before a kernel is worth the code that the crew must load

_limit: int | None = None
_pooled: Counter[Any] = Counter()


def allotted() -> set[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def limit(threads: int | None) -> None:
    """Sets the default number of threads, for a process that shares its cores."""
    global _limit
    _limit = threads


def count() -> int:
    """RANKD_THREADS if set, or else this process's share of the cores, within its CPU quota."""
    asked = os.environ.get("RANKD_THREADS")
    if not asked:
        return _limit or cgroup.threads(len(allotted()))
    if not re.fullmatch(r"\d*\.?\d+", asked) or not float(asked):
        raise InputError(f"RANKD_THREADS must be a number above 0, not {asked!r}")
    return math.ceil(float(asked))  # it may be a container's share of the cores, such as 0.5


def run(task: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`task` of each part, in order. The caller works too, so it seldom has to be woken."""
    if len(parts) < 2 or (threads := count()) == 1:
        return [task(part) for part in parts]
    outcomes: list[Future[Result]] = [Future() for _ in parts]
    left = iter(list(zip(parts, outcomes, strict=True)))

    def work() -> None:
        for part, outcome in left:
            try:
                result = task(part)
            except BaseException as error:
                list(left)  # no later part need begin
                outcome.set_exception(error)
            else:
                outcome.set_result(result)

    for _ in range(min(threads, len(parts)) - 1):
        _pool(threads).submit(work)
    work()
    return [outcome.result() for outcome in outcomes]


def start(task: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Runs `task` in the background."""
    return _pool(count()).submit(task, *arguments)


def shares(work: int) -> int:
    """How many parts to cut work into for `run`: at most one a thread."""
    return max(1, min(count(), work // GRAIN))


def pieces(work: int, most_a_thread: int = 4) -> int:
    """The same for `over`: a few a thread, so that uneven ones even out."""
    if work < 2 * GRAIN or (threads := count()) == 1:
        return 1
    return min(threads * most_a_thread, FINE * work // GRAIN)


def spans(items: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(items * part // parts for part in range(parts + 1)))


def over(
    kernel: Callable[..., Result], cuts: Sequence[tuple[int, int]], *rest: Any
) -> list[Result]:
    """`kernel(start, stop, *rest)` for each span."""
    if len(cuts) > 1 and hasattr(kernel, "overloads") and (threads := count()) > 1:
        if _pooled[kernel] >= PATIENCE:
            return _crew(threads)(kernel, cuts, rest)
        _pooled[kernel] += len(cuts) if threads > 2 else 1  # two seldom wait for the GIL
    return run(lambda span: kernel(*span, *rest), cuts)


@cache
def _crew(threads: int) -> Callable[..., list[Any]]:
    from rankd.native import crew, spread  # these load Numba, which a GPU's ranking can do without

    # Threads that spin would use up a quota of fewer cores than there are threads.
    rationed = any(quota < threads for quota in cgroup.cpu_quotas().values())
    return partial(spread.spread, crew.assemble(threads, 0 if rationed else crew.SPINS))


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="rankd")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads
    os.register_at_fork(after_in_child=_crew.cache_clear)
