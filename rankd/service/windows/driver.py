"""What decides when a window is made: for `serve`, a timer and the clients' requests."""

import logging
import time
from typing import Protocol

from rankd.base.errors import ConvergenceError, InputError
from rankd.service.errors import DiskError, PreconditionError, StoppingError
from rankd.service.ingest.ledger import Ledger
from rankd.service.store.schema import State
from rankd.service.windows.published import Published
from rankd.service.windows.publisher import Publisher, Windows
from rankd.service.windows.ranker import has_parameters
from rankd.service.windows.schedule import Failure, Schedule
from rankd.service.workers.shards import Shards, Worker
from rankd.v1 import rankd_pb2 as pb

log = logging.getLogger("rankd")


class Driver(Protocol):
    """All that a call's answer needs to know of what feeds the daemon and closes its windows."""

    windows: Windows

    def trouble(self) -> str:
        """Why the ranks are not current, or nothing."""

    def at(self, at: pb.At) -> Published:
        """The window that a read asks for."""

    def close(self) -> Published:
        """A window with every write so far."""

    def check_writable(self, what: str) -> None:
        """Refuses a client's write, unless the graph is the clients'."""


class TimerDriver:
    """Makes windows of clients' writes when the schedule says so. `run` has its own thread."""

    def __init__(
        self, publisher: Publisher, ledger: Ledger, shards: Shards, schedule: Schedule
    ) -> None:
        self._ledger = ledger
        self._publisher, self._shards, self._schedule = publisher, shards, schedule
        self._store, self._ranker = publisher.store, publisher.ranker
        self.windows, self._changed = publisher.windows, publisher.windows.changed
        if state := publisher.resume(self._store.state.window):
            self._make(state)

    def run(self) -> None:
        """Returns once stopped. A failure that escapes leaves the shards in doubt, and is fatal."""
        while self._await_due():
            try:
                with self._shards.turns.exclusive():  # which keeps removals of particles out
                    self._ranker.use(self._ledger.particles)
                    self._make(self._store.state)
            except StoppingError:
                return

    def trouble(self) -> str:
        with self._changed:
            return self._schedule.trouble(time.monotonic())

    def at(self, at: pb.At) -> Published:
        def failed() -> bool:
            failure = self._schedule.failure
            return failure is not None and failure.sequence >= at.sequence

        windows = self.windows
        while at.sequence and not windows.await_write(at.sequence, failed):
            if cause := self.trouble():  # or else a later attempt has just succeeded
                raise PreconditionError(cause)
        if windows.outdated and not windows.newest:
            cause = self.trouble()
            raise PreconditionError(
                f"window {windows.outdated} cannot be computed again, and {cause}"
            )
        return windows.find(at.window)

    def close(self) -> Published:
        def failed() -> bool:
            return self._schedule.finished >= attempt and self._schedule.failure is not None

        state = self._store.state
        if not self._covers(state):
            with self._changed:
                attempt = self._schedule.request()
                self._changed.notify_all()
                self.windows.wait(lambda: self._covers(state) or failed())
                if not self._covers(state):
                    raise PreconditionError(self.trouble())
        return self.windows.find(0)

    def check_writable(self, what: str) -> None:
        """The graph is the clients'."""

    def _await_due(self) -> bool:
        with self._changed:
            while not self.windows.stopping:
                state, now = self._store.state, time.monotonic()
                changed = state.sequence > 0 and not self._covers(state)
                if self._schedule.begin(now, state.sequence, changed):
                    if not self._covers(state):
                        return True
                    self._schedule.end(None)
                self._changed.wait(min(self._schedule.pause(now), 3600))
        return False

    def _make(self, state: State) -> None:
        try:
            published = self._ranker.rank(state)
        except (ConvergenceError, InputError, DiskError) as error:
            log.error("window failed", extra={"sequence": state.sequence, "cause": str(error)})
            self._publisher.metrics.failed_windows.inc()
            failure = Failure(state.sequence, str(error), isinstance(error, DiskError))
            with self._changed:
                self._schedule.end(failure)
                self._changed.notify_all()
            return
        with self._changed:  # first, so that whoever gets the window finds the daemon ready
            self._schedule.end(None)
        self._publisher.publish(published)
        try:
            self._ranker.compact_if_due(published)
        except DiskError as error:
            log.warning("compaction failed", extra={"cause": str(error)})
        self._shards.call(Worker.free_memory)

    def _covers(self, state: State) -> bool:
        """Whether the newest window leaves nothing of this state to rank."""
        newest = self.windows.newest
        if newest is None or newest.head.sequence < state.sequence:
            return False
        return newest.head.sequence > state.sequence or has_parameters(newest.record, state)
