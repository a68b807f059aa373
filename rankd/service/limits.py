"""What the daemon takes on. Standard library only, since the client keeps to the same limits."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rankd.service.errors import LimitError

MESSAGE_BYTES = 4 << 20
PIECE_BYTES = 1 << 20  # of bulk data that rankd itself puts in a message
NAME_BYTES = 2048
BATCH_ID_BYTES = 128
PAGE = 1000  # entries with the longest names and their proofs still fit a message
SEEDS = 10_000  # of one personalised query

# Calls that hold a thread for long. Each kind has its own, so none can starve the plain reads.
WRITES = 32
SUBSCRIBERS = 64
WAITERS = 64
DOWNLOADS = 8
QUERIES = 128
READERS = 16


class Quota:
    """An amount that callers borrow from. One who would have to wait is refused."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what, self._lock = limit, what, threading.Lock()
        self.used = 0

    @contextmanager
    def taken(self, amount: int = 1) -> Iterator[None]:
        with self._lock:
            if self.used + amount > self._limit:
                raise LimitError(f"the limit of {self._limit:,} {self._what} is reached")
            self.used += amount
        try:
            yield
        finally:
            with self._lock:
                self.used -= amount
