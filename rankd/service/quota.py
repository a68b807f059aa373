"""Fair use of what the daemon has only so much of: threads, memory and disk."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rankd.service.edge.stalls import BEHIND_SECONDS, CALLER, Caller
from rankd.service.errors import LimitError


class Quota:
    """An amount that callers borrow. When it runs out, stalled ones lose it, or else new ones."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what, self._changed = limit, what, threading.Condition()
        self._loans: Counter[Caller] = Counter()
        self.used = 0

    @contextmanager
    def taken(self, amount: int = 1) -> Iterator[None]:
        caller = CALLER.get()
        caller.has_quota = True
        with self._changed:
            while self.used + amount > self._limit:
                if amount > self._limit or not self._reclaim():
                    raise LimitError(f"the limit of {self._limit:,} {self._what} is reached")
            self._lend(caller, amount)
        try:
            yield
        finally:
            with self._changed:
                self._lend(caller, -amount)
                self._changed.notify_all()

    def _lend(self, caller: Caller, amount: int) -> None:
        self.used += amount
        self._loans[caller] += amount
        if not self._loans[caller]:
            del self._loans[caller]

    def _reclaim(self) -> bool:
        """Cuts off the borrower who is furthest behind, if far enough, and waits for its loan."""
        caller = max(self._loans, key=Caller.behind, default=None)
        if caller is None or caller.behind() < BEHIND_SECONDS:
            return False
        caller.cut(f"another client needs its share of the {self._limit:,} {self._what}")
        return self._changed.wait_for(lambda: caller not in self._loans, BEHIND_SECONDS)
