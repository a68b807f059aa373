"""Whose turn it is on the shards. Long queries get only the time that nothing else claims."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self) -> None:
        self._lock, self._news = threading.Lock(), threading.Condition()
        self._claims = 0

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """No spare turn starts or goes on until the block ends."""
        with self._news:
            self._claims += 1
        try:
            yield
        finally:
            with self._news:
                self._claims -= 1
                self._news.notify_all()

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self.claimed(), self._lock:
            yield

    @contextmanager
    def spare(self) -> Iterator[None]:
        """For one thread at a time, which must call `give_way` often."""
        self._take_when_idle()
        try:
            yield
        finally:
            self._lock.release()

    def give_way(self) -> None:
        if self._claims:
            self._lock.release()
            self._take_when_idle()

    def _take_when_idle(self) -> None:
        with self._news:
            self._news.wait_for(lambda: not self._claims)
            self._lock.acquire()  # it is free, since all others who hold it also have a claim
