"""Makes windows: brings the shards up to a write, ranks, and records the result."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from itertools import chain

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.engine import Engine
from rankd.merkle.host import HostTree
from rankd.merkle.names import NamesTree
from rankd.merkle.naming import Naming, NeuronRoll
from rankd.names.numbering import Names
from rankd.rank import methods
from rankd.rank.settings import MAX_ITERATIONS, Settings
from rankd.service import sets
from rankd.service.changes import NO_SEEDS, ROW_COST, Change, Kind, runs, with_stakes
from rankd.service.errors import StoreError
from rankd.service.store.database import ROW_LINKS, Store, Transaction
from rankd.service.store.schema import REMEDY, State
from rankd.service.windows.published import Published
from rankd.service.workers.shards import Shards, Worker
from rankd.v1 import rankd_pb2 as pb
from rankd.window import Window

log = logging.getLogger("rankd")

STAKE_BYTES = 12
SLACK, SLACK_BYTES = 1.4, 64 << 10  # the log is compacted when this far above its least size

Note = Callable[[Transaction, pb.Window], None]  # stores more, together with a window's record


def settings_of(state: State) -> Settings:
    """Those for the store's next window."""
    tolerance = state.tolerance or methods.default_tolerance(state.algorithm)
    return Settings(state.damping, tolerance, solver=state.solver)


def recorded_settings(record: pb.Window, max_iterations: int | None = None) -> Settings:
    return Settings(record.damping, record.tolerance, None, max_iterations, record.asked_solver)


def has_parameters(record: pb.Window, state: State) -> bool:
    """Whether a window was ranked as the store's next one would be."""
    same_algorithm = record.head.algorithm == (state.algorithm or Algorithm.PAGERANK)
    return same_algorithm and recorded_settings(record) == settings_of(state)


class Ranker:
    """Plays the store's log to the shards, and ranks. One thread uses it at a time."""

    def __init__(
        self, store: Store, shards: Shards, names: Names, neurons: Names, max_iterations: int | None
    ) -> None:
        self._store, self._shards, self._names, self._neuron_names = store, shards, names, neurons
        self._limit = max_iterations or MAX_ITERATIONS
        self._outdated: pb.Window | None = None  # the last window, if its method is gone
        self._start()

    def _start(self) -> None:
        self._names_tree = NamesTree(self._names.packed)
        self._neurons = NeuronRoll(self._shards.backend, self._neuron_names)
        self.sequence = 0  # of the last write that the shards have
        self.stakes = np.zeros(0, np.uint64)  # as of that write
        self.degrees: Array | None = None  # the same, if a chain gives them
        self._seeds = NO_SEEDS
        self._sets: sets.Sets = {}
        self._log_cost = 0  # of the stored changes up to it
        self._link_bytes = 0  # that a stored link takes, with its neuron or weight

    def clear(self) -> None:
        """Goes back to before the first write."""
        self._shards.call(Worker.clear)
        self._start()

    def use(self, names: Names) -> None:
        """Other names than before mean a new numbering, in which the log is played afresh."""
        if names is not self._names:
            self._names = names
            self.clear()

    def resume(self, record: pb.Window) -> Published:
        """A published window, computed again. Its roots prove the store and the replay."""
        head, settings = record.head, recorded_settings(record, record.max_iterations)
        self._catch_up(head.algorithm, head.particles, head.sequence)
        window, names_tree = self._ranked(settings, head.particles)
        again = _stated(window)
        same = (window.root, names_tree.root) == (head.root, head.names_root)
        if not same or record.commitment not in (b"", again.commitment):
            raise self._damaged(record)
        record.MergeFrom(again)  # 0.1.0 made no statements. Its stored record stays as it is
        return self._published(record, names_tree)

    def supersede(self, record: pb.Window) -> State:
        """The input of the last window, whose method is gone. The next one will say so."""
        self._outdated, state, head = record, self._store.state, record.head
        return replace(
            state,
            sequence=head.sequence,
            particles=head.particles,
            neurons=record.neurons,
            added=record.links + state.gone,
        )

    def rank(self, state: State, note: Note | None = None) -> Published:
        """The window over all that `state` includes, durable but not yet announced."""
        frozen_at, start = time.time(), time.perf_counter()
        settings = replace(settings_of(state), max_iterations=self._limit)
        self._catch_up(state.algorithm or Algorithm.PAGERANK, state.particles, state.sequence)
        window, names_tree = self._ranked(settings, state.particles)
        record = _record(window, state, settings, {"total": time.perf_counter() - start})
        record.MergeFrom(_stated(window))
        record.head.names_root, record.frozen_at = names_tree.root, frozen_at
        if self._outdated:
            self._succeed(self._outdated, record)
        with self._store.transaction() as transaction:
            transaction.add_window(record)
            since = transaction.state.members - state.members
            members = sets.cost(sets.as_changes(self._sets)) + since
            transaction.update(gone=state.added - window.links, members=members)
            if note:
                note(transaction, record)
        self._outdated = None
        return self._published(record, names_tree)

    def fetch_values(self, published: Published) -> None:
        try:
            published.arrival.set_result(self._shards.call(Worker.keep, published.number))
        except BaseException as error:
            published.arrival.set_exception(error)
            raise

    def compact_if_due(self, newest: Published) -> None:
        """Replaces the changes that led to the window just made by its graph."""
        links, beside = newest.record.links, sets.as_changes(newest.sets)
        beside += [newest.seeds] if len(newest.seeds) else []
        least = self._link_bytes * links + STAKE_BYTES * len(self.stakes)
        least += sum(change.nbytes + ROW_COST for change in beside)
        if self._log_cost <= SLACK * least + SLACK_BYTES:
            return
        graph, before, start = self._shards.graph(newest.number), self._log_cost, time.monotonic()
        assert graph is not None
        self._log_cost = 0
        try:
            with self._store.transaction() as transaction:
                changes = self._costed(chain(beside, newest.as_changes(graph, ROW_LINKS)))
                transaction.replace_changes(self.sequence, changes)
        except BaseException:
            self._log_cost = before
            raise
        log.info("compacted", extra={"links": links, "seconds": time.monotonic() - start})

    def _ranked(self, settings: Settings, particles: int) -> tuple[Window, HostTree]:
        """The shards' graph, with its statement, and the tree of its names."""
        start, names_tree = time.perf_counter(), self._names_tree.over(particles)
        naming = Naming(names_tree.root, self._neurons.order(len(self.stakes)))
        seconds = time.perf_counter() - start
        seeds = (self._seeds.sources, self._seeds.weights) if len(self._seeds) else None
        window: Window = self._shards.call(Worker.rank, settings, seeds, naming)
        window.seconds["names"] = seconds
        return window, names_tree

    def _published(self, record: pb.Window, names_tree: HostTree) -> Published:
        beside = self.stakes, self.degrees, self._seeds, self._sets
        return Published(record, self._names, names_tree, *beside)

    def _succeed(self, old: pb.Window, new: pb.Window) -> None:
        """The old root cannot be computed again, but its names and its links can."""
        same_graph = (old.head.names_root, old.links) == (new.head.names_root, new.links)
        same_graph &= old.links_hash in (b"", new.links_hash)
        if old.head.sequence == new.head.sequence and not same_graph:
            raise self._damaged(old)
        new.reason = (
            f"window {old.head.number} was ranked by {old.method}, "
            f"and this version of rankd ranks by {new.method}"
        )

    def _damaged(self, record: pb.Window) -> StoreError:
        return StoreError(
            f"{self._store.path} is damaged (its links no longer give the roots of window "
            f"{record.head.number}): {REMEDY}"
        )

    def _catch_up(self, algorithm: str, particles: int, sequence: int) -> None:
        self._shards.call(Worker.prepare, algorithm, particles)
        changes = self._for_shards(self._costed(self._store.changes(self.sequence, sequence)))
        for change in runs(changes, self._store.state.links):
            self._shards.apply(change)
            if change.kind == Kind.SET_STAKES:
                self.stakes = with_stakes(self.stakes, change)
            if change.degrees is not None:
                before = np.zeros(0, np.uint64) if self.degrees is None else self.degrees
                self.degrees = with_stakes(before, change, "degrees")
                self._shards.call(Engine.set_degrees, self.degrees)
        self.sequence = sequence

    def _for_shards(self, changes: Iterable[Change]) -> Iterator[Change]:
        """Seeds and sets stay here, and go to the shards with each ranking or query."""
        of_sets = []
        for change in changes:
            if change.kind == Kind.SET_SEEDS:
                self._seeds = change
            elif change.name:
                of_sets.append(change)
            else:
                yield change
        self._sets = sets.changed(self._sets, of_sets)

    def _costed(self, changes: Iterable[Change]) -> Iterator[Change]:
        for change in changes:
            self._log_cost += change.nbytes + ROW_COST
            if change.kind == Kind.ADD:
                self._link_bytes = max(self._link_bytes, change.nbytes // len(change))
            yield change


def _stated(window: Window) -> pb.Window:
    """The fields that a record has for its statement alone."""
    keys = "commitment", "links_hash", "stakes_hash", "seeds_hash"
    return pb.Window(**{key: getattr(window.statement, key) for key in keys})


def _record(
    window: Window, state: State, settings: Settings, seconds: dict[str, float]
) -> pb.Window:
    head = pb.Head(
        number=state.after(state.window),
        sequence=state.sequence,
        algorithm=window.algorithm,
        particles=window.particles,
        root=window.root,
        store=state.store,
        numbering=state.numbering,
    )
    return pb.Window(
        head=head,
        subtree_roots=window.subtree_roots,
        links=window.links,
        neurons=state.neurons,
        damping=settings.damping,
        tolerance=settings.tolerance,
        max_iterations=settings.max_iterations,
        method=window.method,
        solver=window.solver,
        asked_solver=settings.solver,
        iterations=window.iterations,
        products=window.products,
        error_bound=window.bound,
        backend=window.backend,
        shards=[pb.Shard(**asdict(shard)) for shard in window.shards],
        phases=[pb.Phase(name=n, seconds=s) for n, s in (window.seconds | seconds).items()],
    )
