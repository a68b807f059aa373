"""The result of one ranking. It never changes, and may be read while the next is computed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from rankd.backend import open_backend
from rankd.backend.interface import Backend
from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array, download
from rankd.base.errors import InputError
from rankd.base.forks import cached_property
from rankd.cluster.collectives import Cluster
from rankd.graph.csr import Csr
from rankd.graph.input import GraphInfo
from rankd.merkle.host import HostTree, value_tree
from rankd.merkle.proof import Proof
from rankd.merkle.statement import Statement
from rankd.merkle.tree import Tree
from rankd.rank import methods, top_k
from rankd.rank.settings import Settings, check_top

if TYPE_CHECKING:
    from rankd.merkle.naming import Naming

PIECE = 1 << 20  # values that travel to the host, or to the leader, at a time


@dataclass(frozen=True)
class ShardReport:
    """One shard's part of the graph, and the traffic of its halo exchange."""

    backend: str
    particles: int
    links: int
    boundary_values: int  # received in each iteration
    bytes_sent: int  # in each iteration


@dataclass(frozen=True, eq=False)
class Window:
    """The ranks at one moment, with their Merkle tree. The values stay on the shards' devices.

    With several shards, all must make each call, and bulk values reach the leader alone.
    """

    algorithm: str
    method: str  # with its version, as in "auto/1"
    particles: int
    iterations: int
    products: int
    solver: str  # the one that ran: anderson, power or fgmres
    bound: float | None
    shards: tuple[ShardReport, ...]
    seconds: dict[str, float]
    _backend: Backend = field(repr=False)
    _cluster: Cluster = field(repr=False)
    _owned: range = field(repr=False)
    _values: Array = field(repr=False)
    _hashed: Tree | None = field(repr=False)  # None until first asked for
    statement: Statement | None = field(default=None, repr=False)  # if one was asked for

    @cached_property
    def _tree(self) -> Tree:
        if self._hashed:
            return self._hashed
        with self._backend.active():
            return Tree(self._backend, self._cluster, self._values, self._owned)

    @property
    def backend(self) -> str:
        return "+".join(sorted({shard.backend for shard in self.shards}))

    @property
    def device(self) -> Backend:
        """This shard's back end."""
        return self._backend

    @property
    def links(self) -> int:
        return sum(shard.links for shard in self.shards)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(np.uint64 if self.algorithm == Algorithm.CYBERRANK else np.float64)

    @cached_property
    def root(self) -> bytes:
        return self._tree.root()

    @cached_property
    def subtree_roots(self) -> bytes:
        return self._tree.subtree_roots()

    def prove(self, number: int) -> Proof:
        if not 0 <= number < self.particles:
            raise InputError(f"there is no particle number {number} among {self.particles}")
        number = int(number)
        with self._backend.active():
            value = int(self._values[number - self._owned.start]) if number in self._owned else 0
            steps = self._tree.steps(number)
        return Proof(number, max(self._cluster.allgather(value)), steps)

    def state(
        self,
        csr: Csr,
        stakes: tuple[Array, Array | None],
        settings: Settings,
        seeds: Any,
        naming: "Naming | bool",
    ) -> Statement:
        """The statement, given all that this window was made from. See `Engine.stating`."""
        from rankd.merkle import inputs  # these load Numba, which a GPU's ranking can do without
        from rankd.merkle.naming import Naming

        if not isinstance(naming, Naming):
            naming = Naming.of(GraphInfo(), self.particles, len(stakes[0]))
        with self._backend.active():
            hashes = inputs.hashes(self._cluster, csr, naming.neurons, stakes, seeds)
        how = self.algorithm, self.method, *methods.parameters(self.algorithm, settings)
        return Statement(*how, self.particles, self.links, *hashes, naming.names_root, self.root)

    def values(self) -> Array:
        """Every value, in particle order, as a new host array."""
        if len(self.shards) > 1:
            return np.concatenate([np.empty(0, self.dtype), *self.chunks()])
        with self._backend.active():
            values = self._backend.to_host(self._values)
        return (values.copy() if values is self._values else values).view(self.dtype)

    def on_host(self) -> tuple[Array, HostTree] | None:
        """For the leader, the published u64 values and their tree, to read without the shards."""
        tree = self._tree
        with self._backend.active():
            values, words = self._gathered(self._values), self._gathered(tree.hashes.reshape(-1))
        spans = self._cluster.allgather(tree.groups)
        if not self._cluster.leads:
            return None
        return values, value_tree(values, words.reshape(-1, 8), spans)

    def chunks(self) -> Iterator[Array]:
        """The values in particle order, in pieces."""
        for shard, report in enumerate(self.shards):
            for start in range(0, report.particles, PIECE):
                size = PIECE if shard == self._cluster.shard else 0
                with self._backend.active():
                    piece = np.array(download(self._values[start : start + size]))
                yield self._cluster.gather(piece).view(self.dtype)

    def top(self, count: int, zeros: bool = False) -> tuple[Array, Array]:
        """The numbers and values of the best particles: those above 0, unless `zeros` count too."""
        check_top(count)
        with self._backend.active():
            numbers, values = top_k.top(
                self._backend, self._cluster, self._values, self._owned.start, count
            )
        values = values.view(self.dtype)
        return (numbers, values) if zeros else top_k.above_zero(numbers, values)

    def ranked(self) -> Iterator[tuple[Array, Array]]:
        """The numbers and values of all particles, best first, in pieces."""
        with self._backend.active():
            rows = top_k.best_first(self._backend, self._values)
        size = max(PIECE // len(self.shards), 1)
        while any(self._cluster.allgather(len(rows))):
            with self._backend.active():
                numbers = rows[:size] + np.uint32(self._owned.start)
                values = self._backend.take(self._values, rows[:size])
                safe = self._safe_count(numbers, values, more=len(rows) > size)
                numbers, values = top_k.merged_on_device(
                    self._backend, self._cluster, numbers[:safe], values[:safe]
                )
            yield numbers, values.view(self.dtype)
            rows = rows[safe:]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the values on the host, and so loads where there is no GPU."""
        if len(self.shards) > 1:
            raise InputError("a window of several shards cannot be pickled: pickle its values()")
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        host = {"_backend": open_backend("cpu"), "_cluster": Cluster(), "_hashed": None}
        return state | host | {"_values": self.values().view(np.uint64)}

    def _gathered(self, array: Array) -> Array:
        """On the leader's host. Only within one host is the leader's GPU sure to have room."""
        if self._cluster.transport == "ipc":
            return self._backend.to_host(*self._cluster.gather_on_device(self._backend, array))
        return self._cluster.gather(self._backend.to_host(array))

    def _safe_count(self, numbers: Array, values: Array, more: bool) -> int:
        """How many of these entries come before all that any shard has yet to offer."""
        last = (-int(values[-1]), int(numbers[-1])) if more else (1, 0)
        negated, number = min(self._cluster.allgather(last))
        if negated > 0:
            return len(values)
        return int(((values > -negated) | ((values == -negated) & (numbers <= number))).sum())
