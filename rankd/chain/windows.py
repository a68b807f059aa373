"""Windows that a chain closes, not a timer or a client."""

from collections.abc import Callable, Iterable

from rankd.service.errors import NotFoundError, PreconditionError
from rankd.service.store.schema import State
from rankd.service.windows.published import Published
from rankd.service.windows.publisher import Publisher, Windows
from rankd.service.windows.ranker import Note
from rankd.service.workers.shards import Shards, Worker
from rankd.v1 import rankd_pb2 as pb

LEAST_KEPT = 3  # the window in effect, the next, and the one being made


class ChainWindows:
    """Makes a chain's windows, and takes them back, on the thread that writes its history."""

    def __init__(self, publisher: Publisher, shards: Shards) -> None:
        self._publisher, self._ranker, self._shards = publisher, publisher.ranker, shards
        self.kept = publisher.windows.kept

    def make(self, state: State, note: Note | None = None) -> None:
        self._publisher.publish(self._ranker.rank(state, note))
        self._hold_links()
        self._shards.call(Worker.free_memory)

    def start_from(self, numbers: Iterable[int]) -> None:
        """Computes these windows again, oldest first."""
        for number in sorted(set(numbers)):
            if state := self._publisher.resume(number):
                self.make(state)
            self._hold_links()

    def forget(self) -> None:
        self._publisher.windows.clear()
        self._ranker.clear()

    def _hold_links(self) -> None:
        """A window takes effect only once it is no longer the newest, and is read then."""
        if newest := self._publisher.windows.newest:
            newest.graph(self._shards)


class ChainDriver:
    """The Driver that clients meet when a chain feeds the daemon: they can only read."""

    def __init__(self, windows: Windows, trouble: Callable[[], str]) -> None:
        self.windows, self.trouble = windows, trouble

    def at(self, at: pb.At) -> Published:
        """Only a window that is asked for by number may be out of date."""
        if not at.window:
            if cause := self.trouble():
                raise PreconditionError(f"the ranks are not current: {cause}")
            if not self.windows.newest:
                raise NotFoundError("the chain has no window yet")
        if at.sequence:
            self.windows.await_write(at.sequence, failed=lambda: False)
        return self.windows.find(at.window)

    def close(self) -> Published:
        return self.at(pb.At())

    def check_writable(self, what: str) -> None:
        raise PreconditionError(f"this daemon keeps a chain's graph, and takes no {what}")
