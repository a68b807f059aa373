"""The leader's hold on the shards: it names a call, and every shard makes it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rankd.base import memory
from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.errors import ConvergenceError, InputError
from rankd.cluster.collectives import Cluster
from rankd.engine import NOTHING, Engine
from rankd.graph.csr import Csr
from rankd.graph.inflow import gathered
from rankd.graph.input import Seeds
from rankd.graph.memory import spare_memory
from rankd.merkle.host import HostTree
from rankd.merkle.naming import Naming
from rankd.rank.queries import answers
from rankd.rank.queries.out_links import OutLinks
from rankd.rank.queries.query import Answer
from rankd.rank.settings import Progress, Settings
from rankd.rank.transition import TransitionMatrix
from rankd.service.changes import Change, Kind
from rankd.service.errors import LimitError, StoppingError
from rankd.service.vectors.shard import VectorShard
from rankd.service.windows.host_graph import HostGraph
from rankd.service.workers.priority_lock import PriorityLock
from rankd.window import Window

STOP_CHECK = 32  # iterations between looks at whether the daemon is stopping
COMMON_ERRORS = InputError, ConvergenceError, LimitError, StoppingError  # raised on all shards


class Worker:
    """One shard's engine and vectors. All shards' workers make the same calls in the same order.

    Only the leader passes links, and the engine deals them out. The others pass none.
    """

    def __init__(self, cluster: Cluster, backend: str) -> None:
        self._backend, self._engine = backend, Engine(Algorithm.PAGERANK, backend, cluster)
        self._cluster, self._vectors = cluster, VectorShard(cluster, self._engine.backend)
        self.device = self._engine.backend
        self._ranked: Window | None = None
        self._kept: tuple[int, Csr, range] | None = None  # the newest published window's links
        self._matrix: TransitionMatrix | None = None  # the same, ready for personalised queries
        self.stopping = False

    def follow(self) -> None:
        """Makes the leader's calls until it has no more."""
        while command := self._cluster.broadcast(()):
            with suppress(*COMMON_ERRORS):
                self.run(*command)

    def run(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """A method of this class, or of the Engine or the VectorShard that it holds."""
        for part in self._engine, self._vectors:
            if method in vars(type(part)).values():
                return method(part, *arguments)
        return method(self, *arguments)

    def spare_memory(self) -> tuple[int, bool]:
        return spare_memory(self._cluster, self._engine.backend)

    def prepare(self, algorithm: str, particles: int) -> None:
        """The algorithm can change only while the graph is empty."""
        if algorithm != self._engine.algorithm:
            self._engine = Engine(algorithm, self._backend, self._cluster)
        self._engine.grow(particles)

    def add(self, sources: Array = NOTHING, targets: Array = NOTHING, *tags: Array) -> None:
        self._engine.add_links(sources, targets, *tags)

    def remove(self, sources: Array = NOTHING, targets: Array = NOTHING, *tags: Array) -> None:
        self._engine.remove_links(sources, targets, *tags)

    def clear(self) -> None:
        """Forgets the graph, but for the links of the window that was kept."""
        self._engine = Engine(self._engine.algorithm, self._backend, self._cluster)

    def rank(
        self, settings: Settings, seeds: Seeds | None = None, naming: Naming | bool = False
    ) -> Window:
        self._ranked = self._engine.rank(settings, seeds, self._stop_if_asked, statement=naming)
        return self._ranked

    def keep(self, number: int) -> tuple[Array, HostTree] | None:
        """Makes the window just ranked the published one, and hands its values to the leader."""
        assert self._ranked is not None
        ranked, self._ranked = self._ranked, None
        self._kept = number, *self._engine.snapshot()
        self._matrix = (
            self._engine.transition_matrix() if ranked.algorithm == Algorithm.PAGERANK else None
        )
        return ranked.on_host()

    def out_links(self, number: int) -> tuple[int, OutLinks | None]:
        """The number of the published window and, if that is `number`, its links for pushes."""
        assert self._kept is not None
        kept, csr, owned = self._kept
        return kept, OutLinks.of(csr, owned, self._cluster) if kept == number else None

    def near(
        self,
        left: dict[int, answers.Pending],
        gone: Callable[[], list[int]] = lambda: [],
        give_way: Callable[[], None] | None = None,
    ) -> dict[int, Answer]:
        """Sweeps for queries on the published window. Only the leader has the two callbacks."""
        dropped: set[int] = set()
        matrix, progress = self._matrix, self._between_steps(gone, give_way or self.follow, dropped)
        assert matrix is not None
        return answers.finish(matrix, left.items(), progress, dropped)

    def free_memory(self) -> None:
        memory.give_back()

    def graph(self, number: int) -> HostGraph | None:
        """The links of window `number`, whole on the leader, unless a newer one has come."""
        assert self._kept is not None
        kept, csr, _ = self._kept
        return HostGraph(*gathered(csr, self._cluster)) if kept == number else None

    def _stop_if_asked(self, iteration: int, distance: float) -> None:
        if iteration % STOP_CHECK == 0 and self._cluster.broadcast(self.stopping):
            raise StoppingError

    def _between_steps(
        self, gone: Callable[[], list[int]], give_way: Callable[[], None], dropped: set[int]
    ) -> Progress:
        """After each step, the shards make the leader's other calls, and learn who has gone."""
        last = 0

        def progress(iteration: int, distance: float) -> None:
            nonlocal last
            if iteration != last:  # each query of the batch reports the step
                last = iteration
                give_way()
                stopping, places = self._cluster.broadcast((self.stopping, gone()))
                if stopping:
                    raise StoppingError
                dropped.update(places)

        return progress


class Shards:
    """Through this, any of the leader's threads has all workers make a call."""

    def __init__(self, cluster: Cluster, own: Worker) -> None:
        self._cluster, self._own, self.turns = cluster, own, PriorityLock()
        self.backend = own.device  # the leader's, for work that it does alone
        self._dismissed = False
        self._failure: BaseException | None = None  # that left the shards in doubt

    def call(self, method: Callable[..., Any], *arguments: Any, own: tuple[Any, ...] = ()) -> Any:
        """Has every shard run what `Worker.run` takes. The leader also passes `own`."""
        with self.turns.turn:
            return self.call_in_turn(method, *arguments, own=own)

    def call_beside(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """For methods that leave the engine alone, so that a lone shard need not wait its turn."""
        if self._cluster.shards == 1:
            return self._own.run(method, *arguments)
        return self.call(method, *arguments)

    def call_in_turn(
        self, method: Callable[..., Any], *arguments: Any, own: tuple[Any, ...] = ()
    ) -> Any:
        """The same as `call`, for a thread that has the turn already."""
        self._send((method, *arguments))
        try:
            return self._own.run(method, *arguments, *own)
        except BaseException as error:
            if self._cluster.shards > 1 and not isinstance(error, COMMON_ERRORS):
                self.fail(error)
            raise

    def give_way(self) -> None:
        """Within a sweep. The other shards follow meanwhile, until the empty command ends that."""
        self.turns.give_way()
        self._send(())

    def apply(self, change: Change) -> None:
        ends = change.sources, change.targets
        match change.kind:
            case Kind.ADD:
                self.call(Worker.add, own=(*ends, change.neurons, change.weights))
            case Kind.REMOVE:
                self.call(Worker.remove, own=(*ends, change.neurons))
            case Kind.REMOVE_OUT_LINKS:
                self.call(Engine.remove_out_links, change.sources)
            case Kind.SET_STAKES:
                self.call(Engine.set_stakes, change.stakes, change.neurons)

    def graph(self, number: int) -> HostGraph | None:
        graph: HostGraph | None = self.call_beside(Worker.graph, number)
        return graph

    @property
    def interrupted(self) -> bool:
        return self._own.stopping

    def interrupt(self) -> None:
        """Ends any long ranking with a StoppingError. Safe in a signal handler."""
        self._own.stopping = True

    def fail(self, error: BaseException) -> None:
        """Stops the daemon with this error, and allows no more calls."""
        self._failure = error
        self.interrupt()

    def dismiss(self) -> None:
        with self.turns.turn:
            if self._failure:
                raise self._failure
            self._send(())
            self._dismissed = True

    def _send(self, command: tuple[Any, ...]) -> None:
        if self._dismissed or self._failure:
            raise StoppingError
        self._cluster.broadcast(command)
