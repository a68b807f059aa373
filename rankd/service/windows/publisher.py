"""The published windows, which readers find and wait for, and the way a window joins them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from rankd.base.errors import BackendError
from rankd.rank import methods
from rankd.rank.queries.out_links import OutLinks
from rankd.service.edge.stalls import CALLER, LOOK_SECONDS
from rankd.service.errors import NotFoundError, StoppingError
from rankd.service.metrics import Metrics
from rankd.service.quota import Quota
from rankd.service.store.database import Store
from rankd.service.store.schema import State
from rankd.service.windows.published import Published
from rankd.service.windows.ranker import Ranker
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb

log = logging.getLogger("rankd")

PREPARING_SECONDS = 10  # after the last personalised query


class Windows:
    """The last few windows. When the next one is made is a driver's business."""

    def __init__(self, store: Store, keep: int) -> None:
        self._store, self._keep = store, keep
        self._waiters = Quota(limits.WAITERS, "calls that wait for a window")
        self._recent: tuple[Published, ...] = ()
        self.changed = threading.Condition()  # by a window, a stop, or a driver's schedule
        self.stopping = False
        self.outdated = 0  # the window found at the start, if it cannot be computed again
        self._preparation: tuple[Callable[[Published], object], float] | None = None  # with its end
        # A window's number, and its links by source for queries. A newer window frees them.
        self.out_links: tuple[int, OutLinks | None] = 0, None

    def prepare_with(self, prepare: Callable[[Published], object]) -> None:
        """For a while, each new window goes through `prepare` before any reader can get it."""
        self._preparation = prepare, time.monotonic() + PREPARING_SECONDS

    @property
    def preparation(self) -> Callable[[Published], object] | None:
        prepare, end = self._preparation or (None, 0.0)
        return prepare if time.monotonic() < end else None

    def add(self, published: Published) -> None:
        with self.changed:
            self._recent = (*self._recent, published)[-self._keep :]
            if self.out_links[0] != published.number:
                self.out_links = 0, None
            self.changed.notify_all()

    def clear(self) -> None:
        with self.changed:
            self._recent = ()

    def stop(self) -> None:
        with self.changed:
            self.stopping = True
            self.changed.notify_all()

    def await_stop(self) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.stopping)

    @property
    def newest(self) -> Published | None:
        recent = self._recent
        return recent[-1] if recent else None

    def kept(self, number: int) -> Published | None:
        return next((window for window in self._recent if window.number == number), None)

    def find(self, number: int) -> Published:
        """That window, or the newest for 0."""
        recent = self._recent  # once, since a chain may clear it meanwhile
        for published in reversed(recent):
            if number in (0, published.number):
                return published
        if not number:
            step = "close one with `rankd window`"
            step = step if self._store.state.sequence else "first send links with `rankd push FILE`"
            raise NotFoundError(f"no window has been published yet: {step}")
        self.record(number)
        kept = f": those from {recent[0].number} are kept" if recent else ""
        raise NotFoundError(f"the values of window {number} are gone{kept}")

    def record(self, number: int) -> pb.Window:
        if published := self.kept(number):
            return published.record
        if number <= self._newest_number() and (record := self._store.window(number)):
            return record
        lost = ", or it was lost in a restore" if number <= self._store.state.floor else ""
        raise NotFoundError(f"there is no window {number}{lost}")

    def following(self, after: int | None) -> Iterator[pb.Window]:
        """Each subscriber reads the store at its own pace, so nothing queues up for a slow one."""
        if after:
            self.record(after)
        last = max(self._newest_number() - 1, 0) if after is None else after
        while True:
            with self.changed:
                while self._newest_number() <= last:
                    self._pause()
            for record in self._store.windows(last, self._newest_number()):
                yield record
                last = record.head.number

    def await_write(self, sequence: int, failed: Callable[[], bool]) -> bool:
        """Waits for a window that includes this write. False if the attempt at one has `failed`."""

        def included() -> bool:
            return (newest := self.newest) is not None and newest.head.sequence >= sequence

        if not self._store.has_write(sequence):
            raise NotFoundError(f"there is no write {sequence}, or it was lost in a restore")
        if not included():
            self.wait(lambda: included() or failed())
        return included()

    def wait(self, done: Callable[[], bool]) -> None:
        with self.changed, self._waiters.taken():
            while not done():
                self._pause()

    def _newest_number(self) -> int:
        return newest.number if (newest := self.newest) else self.outdated

    def _pause(self) -> None:
        if self.stopping:
            raise StoppingError
        if not CALLER.get().is_present():
            raise StoppingError("the caller has gone")
        self.changed.wait(LOOK_SECONDS)


class Publisher:
    """Shows the ranker's windows to readers, to Prometheus and in the log."""

    def __init__(self, store: Store, ranker: Ranker, windows: Windows, metrics: Metrics) -> None:
        self.store, self.ranker, self.windows, self.metrics = store, ranker, windows, metrics

    def publish(self, published: Published) -> None:
        self._show(published)
        record, head = published.record, published.head
        self.metrics.count(record)
        facts = {"window": head.number, "sequence": head.sequence, "root": head.root.hex()}
        facts |= {"commitment": record.commitment.hex(), "method": record.method}
        facts |= {"reason": record.reason} if record.reason else {}
        seconds = record.phases[-1].seconds
        log.info("window", extra=facts | {"links": record.links, "seconds": seconds})

    def resume(self, number: int) -> State | None:
        """Makes a stored window the newest; 0 is none.

        If its method or some of its particles are gone, it cannot be computed again, so this gives
        the input to rank anew.
        """
        if (record := self.store.window(number)) is None:
            return None
        if record.head.numbering != self.store.state.numbering:
            self.windows.outdated = number
            return self.store.state
        family, _, version = record.method.partition("/")
        if str(methods.VERSIONS.get(family)) != version:
            self.windows.outdated = number
            return self.ranker.supersede(record)
        self._show(self.ranker.resume(record))
        self.metrics.show(record)
        return None

    def _show(self, published: Published) -> None:
        """The root goes out before the values reach the host, unless queries need it prepared."""
        prepare = self.windows.preparation
        if not prepare:
            self.windows.add(published)
        self.ranker.fetch_values(published)
        if prepare:
            with suppress(MemoryError, BackendError):  # then queries will try, and fail alone
                prepare(published)
            self.windows.add(published)
