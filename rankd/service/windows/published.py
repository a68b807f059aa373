"""A published window in the leader's memory. Nothing in it changes, so reads need no lock."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future

import numpy as np

from rankd.backend.cpu.backend import CpuBackend
from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.forks import cached_property
from rankd.merkle.host import HostTree
from rankd.names.numbering import Names
from rankd.rank import top_k
from rankd.service.changes import Change, Kind
from rankd.service.errors import NotFoundError
from rankd.service.sets import Sets
from rankd.service.windows.host_graph import HostGraph
from rankd.service.workers.shards import Shards
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb


class Published:
    """A window's record, values and proofs, and its links once they are asked for."""

    def __init__(
        self,
        record: pb.Window,
        names: Names,
        names_tree: HostTree,
        stakes: Array,
        degrees: Array | None,
        seeds: Change,
        sets: Sets,
    ) -> None:
        self.record, self.head = record, record.head
        self.number, self.particles = record.head.number, record.head.particles
        self.names, self._names_tree = names, names_tree
        self.stakes, self.degrees = stakes, degrees  # by neuron; no degrees means link counts
        self.seeds, self.sets = seeds, sets
        # The root goes out first. The values reach the host a moment later.
        self.arrival: Future[tuple[Array, HostTree]] = Future()
        self._best = np.empty(0, np.uint32)
        self._graph: HostGraph | None = None
        self._best_lock, self._graph_lock = threading.Lock(), threading.Lock()

    @property
    def values(self) -> Array:
        return self.arrival.result()[0]

    def find(self, name: str) -> int:
        if not 1 <= len(name.encode()) <= limits.NAME_BYTES:
            raise InputError(f"a particle's name takes 1 to {limits.NAME_BYTES} bytes")
        number = self.names.number(name)
        if number is None or number >= self.particles:
            raise NotFoundError(f"window {self.number} has no particle {quote(name)}")
        return number

    def members(self, name: str) -> Array:
        """A named set's particles, in ascending order."""
        if name not in self.sets:
            hint = "one that was stored since shows from the next window"
            raise NotFoundError(f"window {self.number} has no set {quote(name)}: {hint}")
        return self.sets[name]

    def entries(self, numbers: list[int], proofs: bool, total: int) -> pb.Entries:
        values, tree = self.arrival.result()
        reply = pb.Entries(window=self.head, total=total)
        for number in numbers:
            if number >= self.particles:
                raise NotFoundError(f"window {self.number} has no particle number {number}")
            name = self.names.name(number)
            entry = reply.entries.add(particle=name, number=number, value=values.item(number))
            if proofs:
                entry.proof.hashes, entry.proof.left = tree.prove(number)
                entry.name_proof.hashes, entry.name_proof.left = self._names_tree.prove(number)
        return reply

    def best(self, count: int) -> Array:
        """The numbers of the best particles. More are sorted than asked for, for the next page."""
        with self._best_lock:
            if len(self._best) < min(count, self.particles):
                self._best = top_k.best(CpuBackend(), self.values, max(4 * count, limits.PAGE))
            return self._best[:count]

    def top(self, count: int, among: str | None = None) -> tuple[Array, int]:
        """The best particles above 0, of a set or of all, and how many of those there are."""
        if among is None:
            return self.best(min(count, self._above_zero)), self._above_zero
        members = self.members(among)
        members = members[self.values[members] > 0]
        return self.by_rank(members, count), len(members)

    @cached_property
    def _above_zero(self) -> int:
        return int(np.count_nonzero(self.values))

    def by_rank(self, numbers: Array, count: int) -> Array:
        """The best `count` of ascending `numbers`."""
        return numbers[top_k.best(CpuBackend(), self.values[numbers], count)]

    def graph(self, shards: Shards) -> HostGraph | None:
        """The window's links, if they were first asked for while it was the newest."""
        self.arrival.result()
        with self._graph_lock:
            self._graph = self._graph or shards.graph(self.number)
            return self._graph

    def as_changes(self, graph: HostGraph, rows: int) -> Iterator[Change]:
        """The changes, of so many rows each, that make this window's graph from nothing."""
        neurons = np.arange(len(self.stakes), dtype=np.uint32)
        stakes = Change(Kind.SET_STAKES, neurons=neurons, stakes=self.stakes, degrees=self.degrees)
        yield from stakes.pieces(rows)
        for start in range(0, len(graph.sources), rows):
            yield graph.links(start, start + rows)
