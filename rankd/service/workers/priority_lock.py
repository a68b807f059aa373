"""Whose turn it is on the shards. Windows and long queries that both want them get half each."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

LINGER_SECONDS = 0.01  # for the next batch of queries to come, before a window takes their time


class FairLock:
    """Goes to the thread that has waited longest. A plain lock favours its last holder."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[int] = deque()  # the holder first

    @property
    def wanted(self) -> bool:
        return len(self._queue) > 1

    def __enter__(self) -> None:
        with self._changed:
            self._queue.append(me := threading.get_ident())
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue[0] == me)

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._queue.popleft()
            self._changed.notify_all()

    @contextmanager
    def released(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def leave_to_others(self, end: float) -> None:
        """Waits until that time, unless nobody uses the lock."""
        with self._changed:
            while self._queue and end > monotonic():
                self._changed.wait_for(lambda: not self._queue, end - monotonic())
                self._changed.wait_for(lambda: self._queue, min(LINGER_SECONDS, end - monotonic()))


class PriorityLock:
    """Shares the shards between windows, single calls, and sweeps, which give way to both.

    A window is many calls, and no sweep may go on between them. So there are two locks.
    """

    def __init__(self) -> None:
        self.turn = FairLock()  # held for one call, or one step of a sweep
        self._job = FairLock()  # held for a whole window, or while sweeps run

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """No sweep starts or goes on in the block. At its end, sweeps get as long as it took."""
        with self._job:
            start = monotonic()
            yield
            end = monotonic()
        self._job.leave_to_others(end + (end - start))

    @contextmanager
    def preemptible(self) -> Iterator[None]:
        """For a thread that calls `give_way` often."""
        with self._job, self.turn:
            yield

    def give_way(self) -> None:
        """Lets any thread that waits go first."""
        if self._job.wanted:
            with self.turn.released(), self._job.released():
                pass
        elif self.turn.wanted:
            with self.turn.released():
                pass
