"""The resident engine: links and stakes go in, and windows come out.

One process is one shard. With several, each makes the same calls: the links may be dealt among
them in any way, while all other arguments must be the same on all. Calls that change the engine
must not overlap; windows may be read from any thread.

A call takes effect in one assignment, so after any exception an engine holds what it held before
the call, or what it would after it. Calls of many steps make them in a `_transaction`.
"""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from rankd.backend import gpu_was_chosen, open_backend
from rankd.base.algorithm import Algorithm
from rankd.base.arrays import MAX_PARTICLES, Array, download
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.cluster.collectives import Cluster
from rankd.graph import checks
from rankd.graph.csr import Csr
from rankd.graph.input import GraphInfo, Links, Reader
from rankd.graph.memory import MemoryCheck
from rankd.graph.resident import LinkBatch, ShardedGraph
from rankd.merkle.statement import Statement
from rankd.merkle.tree import Tree
from rankd.rank import methods, pagerank, queries
from rankd.rank.cyberrank import Cyberrank
from rankd.rank.settings import Progress, Settings, Solution, quiet
from rankd.rank.transition import TransitionMatrix
from rankd.window import ShardReport, Window

if TYPE_CHECKING:
    from rankd.merkle.naming import Naming

NOTHING = np.empty(0, np.uint32)
BRIEF = 0.002  # seconds. A shorter phase's last kernels may run on, and count towards the next
BRIEF_ON_SHARDS = 0.02  # where a wait costs more


class Engine:
    """A graph that stays on the device, or on the shards' devices, and is ranked as it changes.

    `algorithm` is "cyberrank" or "pagerank", and `backend` is "auto", "cpu" or "cuda". Particles
    and neurons are numbers here. The first `rank` after a change lays the links out for the SpMV,
    and later ones reuse that.

    With `comm`, an mpi4py communicator, each of its processes is a shard, and gives its own part
    of the links.
    """

    def __init__(
        self,
        algorithm: str,
        backend: str = "auto",
        cluster: Cluster | None = None,
        *,
        comm: Any = None,
    ) -> None:
        if algorithm not in list(Algorithm):
            raise InputError(f"the algorithm must be cyberrank or pagerank, not {algorithm!r}")
        if comm is not None:
            from rankd.cluster.mpi import cluster_of

            cluster = cluster_of(comm)
        self.algorithm, self.cluster = str(algorithm), cluster or Cluster()
        by_neuron = algorithm == Algorithm.CYBERRANK
        place = None if self.cluster.shards == 1 else self.cluster.place
        if comm is not None and any(self.cluster.allgather(backend != "cpu" and gpu_was_chosen())):
            place = None  # the program has dealt out the GPUs itself
        with self.cluster.agreed():
            self.backend = open_backend(backend, place)
        with self.backend.active():
            self.cluster.attach(self.backend)
            self._graph = ShardedGraph(self.backend, self.cluster, by_neuron)
            self._stakes = self.backend.xp.zeros(0, np.uint64)
        self._memory = MemoryCheck(self.backend, self.cluster, algorithm)
        self._degrees: Array | None = None
        self._richest = 0  # no stake is above it
        self._solver: Cyberrank | TransitionMatrix | None = None  # kept until anything changes
        self._seconds: dict[str, float] = defaultdict(float)  # since the last window

    @property
    def particles(self) -> int:
        return self._graph.particles

    @property
    def neurons(self) -> int:
        """How many have a stake, if only of 0."""
        return len(self._stakes)

    def copy(self) -> "Engine":
        """Shares this engine's arrays. Changes to either leave the other alone."""
        twin = copy.copy(self)
        twin._graph, twin._seconds = self._graph.copy(), self._seconds.copy()
        return twin

    def grow(self, particles: int) -> None:
        """Makes sure of this many particles, linked or not."""
        if not 0 <= particles <= MAX_PARTICLES:
            raise InputError(
                f"the particle count must be from 0 to {MAX_PARTICLES}, not {particles}"
            )
        if particles > self.particles:
            self._solver = None
            self._graph.grow(int(particles))

    def add_links(
        self, sources: Any, targets: Any, neurons: Any = None, weights: Any = None
    ) -> None:
        """Adds numbered links, and the particles they need. A refused batch changes nothing."""
        with self._transaction() as draft:
            draft._add(Links(sources, targets, neurons, weights), ends_checked=False)

    def remove_links(self, sources: Any, targets: Any, neurons: Any = None) -> None:
        """Removes links with all their repeats: those of every neuron, if none is given."""
        with self._change():
            with self.cluster.agreed():
                batch, _, _ = self._checked(Links(sources, targets, neurons), ends_checked=False)
            self._graph.remove(batch)

    def remove_out_links(self, sources: Any) -> None:
        """Removes every link that leaves one of these particles."""
        sources, _ = checks.numbers(sources, "source particles")
        with self._change():
            self._graph.remove_out_links(sources)

    def snapshot(self) -> tuple[Csr, range]:
        """This shard's links, and the targets that its rows stand for. Changes leave them alone."""
        if self._solver is None:
            with self._change():
                self._graph.settle()
        return self._graph.csr, self._graph.owned

    def set_stakes(self, stakes: Any, neurons: Any = None) -> None:
        """Replaces all stakes, by neuron number, or those of `neurons`. Gaps then hold 0."""
        self._require(Algorithm.CYBERRANK, "stakes")
        stakes = checks.amounts(stakes, "stakes")
        with self._change():
            self._richest = max(self._richest, int(stakes.max()) if len(stakes) else 0)
            if neurons is None:
                self._stakes = self.backend.xp.array(self.backend.upload(stakes))
            else:
                self._change_stakes(stakes, *checks.numbers(neurons, "neurons"))

    def set_degrees(self, degrees: Any) -> None:
        """Divides the stakes by these, not by the neurons' link counts. None undoes that."""
        self._require(Algorithm.CYBERRANK, "degrees")
        with self._change():
            if degrees is not None:
                degrees = self.backend.xp.array(
                    self.backend.upload(checks.amounts(degrees, "degrees"))
                )
            self._degrees = degrees

    def load(self, reader: Reader) -> GraphInfo:
        """Adds all that a reader gives, or nothing. Stakes and degrees are the leader's."""
        with self.backend.active(), self._transaction() as draft:
            draft.grow(max(self.cluster.allgather(reader.stated_particles)))
            self._memory.check(reader.stated_links, draft.particles, reader.stated_weights)
            graph = draft._add_all(reader)
            draft.grow(max(self.cluster.allgather(graph.particles)))
            stakes, degrees = self.cluster.broadcast((graph.stakes, graph.degrees))
            if stakes is not None:
                draft.set_stakes(stakes)
            if degrees is not None:
                draft.set_degrees(degrees)
            return graph

    def rank(
        self,
        settings: Settings | None = None,
        seeds: tuple[Any, Any] | None = None,
        progress: Progress = quiet,
        hash_now: bool = True,
        statement: "Naming | bool" = False,
    ) -> Window:
        """Ranks the graph as it stands. `seeds` personalises: particle numbers, and weights.

        Without `hash_now`, the tree waits until a root or a proof is asked for. `statement` gives
        the window one, with these names, or for True with the numbers as names.
        """
        if seeds is not None:
            self._require(Algorithm.PAGERANK, "a personalisation")
        settings = settings or Settings()
        if settings.solver == "fgmres":
            self._require(Algorithm.PAGERANK, spell("solver", "fgmres"))
        with self.backend.active():
            solver = self._prepared(may_fold=seeds is None and settings.solver != "fgmres")
            with self._phase("iterate"):
                if isinstance(solver, TransitionMatrix):
                    solution = pagerank.solve(solver, settings, progress, seeds)
                else:
                    self._solver = None  # a step cut short would spoil a GPU's scratch arrays
                    solution = solver.solve(settings, progress)
                    self._solver = solver
            tree = None
            if hash_now or statement:
                with self._phase("merkle"):
                    tree = Tree(self.backend, self.cluster, solution.values, self._graph.owned)
            self.backend.synchronize()
        method = methods.name(self.algorithm, settings, personalized=seeds is not None)
        window = self._publish(method, solution, tree)
        if not statement:
            return window
        start, stated = time.perf_counter(), self.stating(window, settings, seeds)(statement)
        window.seconds["statement"] = time.perf_counter() - start
        return replace(window, statement=stated)

    def stating(
        self, window: Window, settings: Settings, seeds: Any
    ) -> Callable[["Naming | bool"], Statement]:
        """For the window just ranked: makes its statement, even after the links have changed."""
        return partial(
            window.state, self._graph.csr, (self._stakes, self._degrees), settings, seeds
        )

    def personalized(
        self, seed_sets: Sequence[tuple[Any, Any]], top: int = 10, settings: Settings | None = None
    ) -> list[queries.Answer]:
        """The best particles under each personalisation, many at a time. No tree is hashed."""
        return queries.answer(self.transition_matrix(), seed_sets, top, settings or Settings())

    def transition_matrix(self) -> TransitionMatrix:
        """The graph as it stands, for `queries.answer`. Later changes leave it alone."""
        self._require(Algorithm.PAGERANK, "personalised queries")
        with self.backend.active():
            return cast(TransitionMatrix, self._prepared(may_fold=False))

    def _add_all(self, reader: Reader) -> GraphInfo:
        """Adding is collective, so a shard that is done adds no links until all are done."""
        step: Links | GraphInfo | None = None
        while True:
            with self._phase("read"), self.cluster.agreed():
                step = step if isinstance(step, GraphInfo) else reader.advance()
            if all(self.cluster.allgather(isinstance(step, GraphInfo))):
                return cast(GraphInfo, step)
            links = step if isinstance(step, Links) else None
            self._add(links or Links(NOTHING, NOTHING), reader.checked)

    def _add(self, links: Links, ends_checked: bool) -> None:
        lent = any(hasattr(column, "__cuda_array_interface__") for column in vars(links).values())
        with self._change(wait=lent):
            with self.cluster.agreed():
                batch, *counts = self._checked(links, ends_checked)
                if self._graph.by_neuron and batch.tags is None:
                    if len(batch):
                        raise InputError("cyberrank needs the neuron of each link")
                    batch = LinkBatch(NOTHING, NOTHING, NOTHING)
            self._grow_for(batch, *counts)
            self._graph.add(batch)

    def _grow_for(self, batch: LinkBatch, particles: int, neurons: int) -> None:
        """Grows the graph to what any shard's batch implies, unless that cannot fit."""
        csr = self._graph.csr
        tagged = batch.tags is not None or csr.tags is not None
        facts = self.cluster.allgather((len(batch), csr.links, particles, neurons, tagged))
        new, held, *others = zip(*facts, strict=True)
        particles, neurons, tagged = map(max, others)
        self._memory.check(max(sum(new), sum(held)), max(particles, self.particles), tagged)
        self._graph.grow(particles, neurons)

    def _prepared(self, may_fold: bool) -> Cyberrank | TransitionMatrix:
        if self._solver is None:
            with self._phase("build"):
                self._graph.settle()
            with self._phase("weights"):
                if self._graph.by_neuron:
                    self._solver = Cyberrank(
                        self._graph, self._stakes, self._degrees, self._richest
                    )
                else:
                    self._solver = TransitionMatrix(self._graph, may_fold)
        return self._solver

    def _publish(self, method: str, solution: Solution, tree: Tree | None) -> Window:
        assert self._solver is not None
        csr, halo = self._graph.csr, self._solver.layout.halo
        report = ShardReport(self.backend.name, csr.rows, csr.links, halo.values, halo.bytes_sent)
        seconds, self._seconds = dict(self._seconds), defaultdict(float)
        return Window(
            self.algorithm,
            method,
            self.particles,
            solution.iterations,
            solution.products,
            solution.solver,
            solution.bound,
            tuple(self.cluster.allgather(report)),
            seconds,
            self.backend,
            self.cluster,
            self._graph.owned,
            solution.values,
            tree,
        )

    def _checked(self, links: Links, ends_checked: bool) -> tuple[LinkBatch, int, int]:
        """The batch, and how many particles and neurons its numbers imply."""
        sources, targets = links.sources, links.targets
        neurons, weights = links.neurons, links.weights
        source_count = target_count = 0
        if not ends_checked:
            sources, source_count = checks.numbers(sources, "source particles")
            targets, target_count = checks.numbers(targets, "target particles")
        tags, neuron_count = None, 0
        if neurons is not None:
            self._require(Algorithm.CYBERRANK, "neurons")
            tags, neuron_count = neurons, _ = checks.numbers(neurons, "neurons")
        if weights is not None:
            self._require(Algorithm.PAGERANK, "weights")
            tags = weights = checks.weights(weights, "weights").view(np.uint64)
        checks.same_length(sources=sources, targets=targets, neurons=neurons, weights=weights)
        return LinkBatch(targets, sources, tags), max(source_count, target_count), neuron_count

    def _change_stakes(self, stakes: Array, neurons: Array, count: int) -> None:
        checks.same_length(stakes=stakes, neurons=neurons)
        ascending = np.sort(download(neurons))
        if len(repeats := ascending[1:][ascending[1:] == ascending[:-1]]):
            raise InputError(f"neuron {repeats[0]} is given two stakes")
        held = self.backend.xp.zeros(max(count, self.neurons), np.uint64)
        held[: self.neurons] = self._stakes
        held[self.backend.upload(neurons)] = self.backend.upload(stakes)
        self._stakes = held

    def _require(self, algorithm: Algorithm, what: str) -> None:
        if self.algorithm != algorithm:
            raise InputError(f"{self.algorithm} would ignore {what}: that is for {algorithm}")

    @contextmanager
    def _transaction(self) -> Iterator["Engine"]:
        """A draft that shares this engine's arrays, and takes its place if the block succeeds."""
        self._solver = None
        if self._graph.due:  # now, or this engine would keep what the merge frees
            self.snapshot()
        draft = self.copy()
        yield draft
        vars(self).update(vars(draft))

    @contextmanager
    def _change(self, wait: bool = True) -> Iterator[None]:
        """Drops the solver first, so that none outlives the graph that it was built from.

        `wait` for the device if it may be reading the caller's arrays.
        """
        self._solver = None
        with self.backend.active(), self._phase("build"):
            yield
            if wait:
                self.backend.synchronize()
            else:
                self.backend.hand_over()

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        """Times the block for the next window's `seconds`."""
        start = time.perf_counter()
        yield
        if time.perf_counter() - start > (BRIEF if self.cluster.shards == 1 else BRIEF_ON_SHARDS):
            self.backend.synchronize()
        self._seconds[name] += time.perf_counter() - start
