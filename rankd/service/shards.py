"""The leader's hold on the shards: it names a call, and every shard makes it."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankd.backend.base import download
from rankd.cluster.base import Cluster
from rankd.engine import NOTHING, Engine
from rankd.errors import ConvergenceError, InputError
from rankd.formats.limits import usable_memory
from rankd.graph.csr import Csr
from rankd.graph.input import Array
from rankd.merkle.host import HostTree
from rankd.rank.settings import Settings
from rankd.service import memory
from rankd.service.changes import Change, Kind
from rankd.service.errors import StoppingError
from rankd.window import Window

STOP_CHECK = 32  # iterations between looks at whether the daemon is stopping


@dataclass(frozen=True)
class HostGraph:
    """All links, by target."""

    offsets: Array
    sources: Array
    tags: Array | None  # as in a Csr

    def links(self, start: int, stop: int) -> Change:
        """The change that adds the links at these positions."""
        sources, tags = (
            self.sources[start:stop],
            None if self.tags is None else self.tags[start:stop],
        )
        first, last = np.searchsorted(self.offsets, [start, start + len(sources)], "right")
        counts = np.diff(np.clip(self.offsets[first - 1 : last + 1], start, start + len(sources)))
        targets = np.arange(first - 1, first - 1 + len(counts), dtype=np.uint32).repeat(counts)
        if tags is not None and tags.dtype == np.uint64:
            return Change(Kind.ADD, sources, targets, weights=tags.view(np.float64))
        return Change(Kind.ADD, sources, targets, tags)

    def neighbours(self, number: int, backlinks: bool) -> Array:
        """In ascending order, each once."""
        if backlinks:
            found = self.sources[self.offsets[number] : self.offsets[number + 1]]
        else:
            places = np.flatnonzero(self.sources == number)
            found = np.searchsorted(self.offsets, places, "right") - 1
        return found[np.diff(found.astype(np.int64), prepend=-1) > 0]


class Shard:
    """One process's part. Links are the leader's to give, so the others leave them out."""

    def __init__(self, cluster: Cluster, backend: str) -> None:
        self._cluster, self._backend = cluster, backend
        self._engine = Engine("pagerank", backend, cluster)
        self._ranked: Window | None = None
        self._kept: tuple[int, Csr] | None = None  # the newest published window's links
        self.stopping = False

    def follow(self) -> None:
        """Makes the leader's calls until it has no more."""
        while command := self._cluster.from_leader(()):
            with suppress(InputError, ConvergenceError, StoppingError):  # the leader has it too
                getattr(self, command[0])(*command[1:])

    def memory(self) -> tuple[int, bool]:
        """The bytes that the shards have in all, if even, and whether any are a host's."""
        backend = self._engine.backend
        with backend.active():
            size = backend.xp.cuda.Device().mem_info[0] if backend.gpu else usable_memory()
        places = self._cluster.share((socket.gethostname(), backend.gpu))
        shares = self._cluster.share(size // places.count(places[self._cluster.shard]))
        return min(shares) * len(shares), not all(gpu for _, gpu in places)

    def prepare(self, algorithm: str, particles: int) -> None:
        """The algorithm can change only while the graph is empty."""
        if algorithm != self._engine.algorithm:
            self._engine = Engine(algorithm, self._backend, self._cluster)
        self._engine.grow(particles)

    def add(self, sources: Array = NOTHING, targets: Array = NOTHING, *tags: Array) -> None:
        self._engine.add_links(sources, targets, *tags)

    def remove(self, sources: Array = NOTHING, targets: Array = NOTHING, *tags: Array) -> None:
        self._engine.remove_links(sources, targets, *tags)

    def remove_out_links(self, sources: Array) -> None:
        self._engine.remove_out_links(sources)

    def set_stakes(self, stakes: Array, neurons: Array) -> None:
        self._engine.set_stakes(stakes, neurons)

    def rank(self, settings: Settings) -> Window:
        self._ranked = self._engine.rank(settings, progress=self._stop_if_asked)
        return self._ranked

    def keep(self, number: int) -> tuple[Array, HostTree] | None:
        """Makes the window just ranked the published one, and hands its values to the leader."""
        assert self._ranked is not None
        ranked, self._ranked = self._ranked, None
        self._kept = number, self._engine.snapshot()[0]
        return ranked.on_host()

    def rest(self) -> None:
        memory.give_back()

    def graph(self, number: int) -> HostGraph | None:
        """The links of window `number`, whole on the leader, unless a newer one has come."""
        assert self._kept is not None
        (kept, csr), collect = self._kept, self._cluster.collect
        if kept != number:
            return None
        with csr.backend.active():
            offsets, sources = download(csr.offsets), collect(download(csr.sources))
            tags = None if csr.tags is None else collect(download(csr.tags))
        if self._cluster.shards > 1:
            offsets = np.concatenate([[0], collect(np.diff(offsets)).cumsum()])
        return HostGraph(offsets, sources, tags)

    def _stop_if_asked(self, iteration: int, distance: float) -> None:
        if iteration % STOP_CHECK == 0 and self._cluster.from_leader(self.stopping):
            raise StoppingError


class Shards:
    """The leader's side. Any thread may call."""

    def __init__(self, cluster: Cluster, own: Shard) -> None:
        self._cluster, self._own, self._lock = cluster, own, threading.Lock()
        self._dismissed = False

    def call(self, method: Callable[..., Any], *arguments: Any, own: tuple[Any, ...] = ()) -> Any:
        """Has every shard run a method of Shard. The leader's also gets the arguments `own`."""
        with self._lock:
            if self._dismissed:
                raise StoppingError
            self._cluster.from_leader((method.__name__, *arguments))
            return method(self._own, *arguments, *own)

    def apply(self, change: Change) -> None:
        ends = change.sources, change.targets
        match change.kind:
            case Kind.ADD:
                self.call(Shard.add, own=(*ends, change.neurons, change.weights))
            case Kind.REMOVE:
                self.call(Shard.remove, own=(*ends, change.neurons))
            case Kind.REMOVE_OUT_LINKS:
                self.call(Shard.remove_out_links, change.sources)
            case Kind.SET_STAKES:
                self.call(Shard.set_stakes, change.stakes, change.neurons)

    def graph(self, number: int) -> HostGraph | None:
        """A lone shard need not wait for a running window to give it."""
        if self._cluster.shards == 1:
            return self._own.graph(number)
        graph: HostGraph | None = self.call(Shard.graph, number)
        return graph

    @property
    def interrupted(self) -> bool:
        return self._own.stopping

    def interrupt(self) -> None:
        """Ends any long ranking with a StoppingError. Safe in a signal handler."""
        self._own.stopping = True

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            self._cluster.from_leader(())
