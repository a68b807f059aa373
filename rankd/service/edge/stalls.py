"""Waits on clients. Each has a deadline, and one that keeps others out ends much sooner.

So a slow client is left alone while there is room.
"""

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic

log = logging.getLogger("rankd")

DEADLINE_SECONDS = 300.0  # for one message to come or go
# A client falls behind by each second that it is waited for, and makes one up with PACE bytes.
PACE = 100_000
BEHIND_SECONDS = 10.0  # one this far behind loses its share of a quota that another needs
CROWD, CROWD_SECONDS = 128, 1.0  # a port puts up with so many clients that are this far behind
ROOM = 4 * CROWD  # threads for waits on clients, so that a crowd is thinned before it fills them
TICK_SECONDS = 0.1
LOOK_SECONDS = 0.25  # how soon a waiting call notices that its caller has gone


class Caller:
    """A gRPC call or an HTTP connection. In a `with` block, its thread waits on the client."""

    def __init__(
        self,
        hang_up: Callable[[], object],
        facts: Callable[[], dict[str, str]],  # for the log
        is_present: Callable[[], bool] = lambda: True,  # whether it still waits for an answer
    ) -> None:
        self._hang_up, self._facts, self.is_present = hang_up, facts, is_present
        self.deadline = DEADLINE_SECONDS
        self.has_quota = False
        self.has_thread, self.was_cut = True, False
        self._since: float | None = None
        self._behind = 0.0  # after the waits that are over

    def __enter__(self) -> None:
        self.wait(DEADLINE_SECONDS)

    def __exit__(self, *_: object) -> None:
        self.resume()

    def wait(self, deadline: float) -> None:
        self.deadline, self._since = deadline, monotonic()

    def resume(self) -> None:
        self._behind, self._since = self.behind(), None

    def moved(self, size: int) -> None:
        """Bytes make up for waiting, so a drip of small messages still falls behind."""
        self._behind = max(self._behind - size / PACE, 0)

    def waited(self) -> float:
        since = self._since
        return 0 if since is None else monotonic() - since

    def behind(self) -> float:
        """In seconds. It is 0 while the daemon is the one at work."""
        return 0 if self._since is None else self._behind + self.waited()

    def cut(self, cause: str) -> None:
        if not self.was_cut:
            self.was_cut = True
            facts = self._facts() | {"cause": cause, "seconds": round(self.behind(), 1)}
            log.warning("stalled client cut off", extra=facts)
            self._hang_up()


# Whom this thread works for. Outside a gRPC call, that is one who never stalls or leaves.
NOBODY = Caller(hang_up=lambda: None, facts=dict)
CALLER = ContextVar("caller", default=NOBODY)


class StallWatch:
    """Cuts off those of one port's callers that stall."""

    def __init__(self) -> None:
        self.callers: set[Caller] = set()
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="rankd-stalls", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(TICK_SECONDS):
            self._review()

    def _review(self) -> None:
        crowd = []
        for caller in self.callers.copy():
            if caller.waited() > caller.deadline:
                caller.cut(f"it kept the daemon waiting for {caller.deadline:g} s")
            elif caller.behind() > CROWD_SECONDS and caller.has_thread and not caller.was_cut:
                crowd.append(caller)
        crowd.sort(key=lambda caller: (not caller.has_quota, caller.behind()))
        for caller in crowd[CROWD:]:
            caller.cut(f"more than {CROWD} clients keep the daemon waiting")
