"""The links as of the last write: the newest window's graph, and the changes made since."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from rankd.cyber.ends import Ends
from rankd.engine import NOTHING
from rankd.graph.input import Array
from rankd.service.changes import Change, Kind, net
from rankd.service.published import Published
from rankd.service.shards import HostGraph, Shards
from rankd.service.store import Store
from rankd.service.windows import Windows


@dataclass(frozen=True)
class Links:
    ends: Ends
    sequence: int  # of the last write in `changes`
    changes: tuple[Change, ...] = ()  # their net effect

    def neighbours(self, number: int, backlinks: bool) -> Array:
        """In ascending order, each once."""
        if backlinks:
            found = self._updated(self.ends.into(number), targets=number).columns["sources"]
        else:
            found = self._updated(self.ends.out_of(number), sources=number).columns["targets"]
        found = np.sort(found)
        return found[np.diff(found.astype(np.int64), prepend=-1) > 0]

    def neurons(self, source: int, target: int) -> Array:
        """Those that link the two."""
        links = self._updated(self.ends.into(target), targets=target).columns
        return links["neurons"][links["sources"] == source]

    def _updated(self, links: Change, **end: int) -> Change:
        """The window's `links` at one end, after the changes."""
        ((column, number),) = end.items()
        nearby = (
            change[change.columns[column] == number] if column in change.columns else change
            for change in self.changes
        )
        result = net([links, *filter(len, nearby)])
        return next((change for change in result if change.kind == Kind.ADD), links[:0])


NO_LINKS = Links(Ends(HostGraph(np.zeros(1, np.int64), NOTHING, NOTHING)), 0)


class LiveLinks:
    """Reads the store only when asked, so a daemon that gets no such queries pays nothing."""

    def __init__(self, store: Store, windows: Windows, shards: Shards) -> None:
        self._store, self._windows, self._shards = store, windows, shards
        self._lock, self._links = threading.Lock(), NO_LINKS
        self._origin: tuple[Published | None, int] = None, 0

    def now(self) -> Links:
        with self._lock:
            while True:
                origin = self._present_origin()
                start = self._links if origin == self._origin else self._of(origin[0])
                links = start and self._extended(start)
                if links and origin == self._present_origin():
                    self._links, self._origin = links, origin
                    return links

    def _present_origin(self) -> tuple[Published | None, int]:
        """Stored changes can be rewritten after a new window, or by a chain's rollback."""
        return self._windows.newest, self._store.state.rewinds

    def _of(self, window: Published | None) -> Links | None:
        if window is None:
            return NO_LINKS
        graph = window.graph(self._shards)
        return Links(Ends(graph), window.head.sequence) if graph else None

    def _extended(self, links: Links) -> Links:
        last = self._store.state.sequence
        if last == links.sequence:
            return links
        stored = self._store.changes(links.sequence, last)
        new = (change for change in stored if change.kind != Kind.SET_STAKES)
        return replace(links, sequence=last, changes=tuple(net([*links.changes, *new])))
