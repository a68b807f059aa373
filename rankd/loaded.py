"""One version of a graph with its names. A change makes another, and leaves this one whole."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rankd.base.arrays import Array, download
from rankd.base.forks import cached_property, lock
from rankd.engine import Engine
from rankd.formats.labels import names_of
from rankd.formats.options import ReadOptions
from rankd.formats.placement import placed
from rankd.formats.read.directory import Directory
from rankd.formats.read.objects import open_object
from rankd.graph import checks
from rankd.graph.inflow import Inflow
from rankd.graph.input import GraphInfo, Links, Reader, Seeds
from rankd.merkle.naming import Naming
from rankd.merkle.statement import Statement
from rankd.names.numbering import ABSENT
from rankd.names.strings import Arrow
from rankd.rank.queries import answers
from rankd.rank.queries.out_links import OutLinks, targets_of
from rankd.rank.queries.query import Answer, Query
from rankd.rank.settings import Settings
from rankd.ranking import Ranking

MOST_WAITING = 64  # additions that are merged into the out-links; after more, they are made anew


@dataclass(eq=False)
class Loaded:
    """Any thread may call any method. Pushes run side by side, and the engine's work in turn."""

    engine: Engine
    directory: Directory
    info: GraphInfo = field(default_factory=GraphInfo)  # of the first reading, for all but names
    # The out-links of an earlier version, if any query made them, and the links added since.
    earlier: tuple[OutLinks, list[Links]] | None = None
    turn: Any = field(default_factory=lock)

    @classmethod
    def read(
        cls, source: Any, options: ReadOptions, backend: str, once: Settings | None = None
    ) -> "Loaded":
        """`once` has the settings, if the graph is read for one ranking alone."""
        reader = open_object(source, options)
        if once:
            reader, backend = placed(reader, backend, once)
        engine = Engine(reader.algorithm, backend)
        reader.offer(engine.backend)
        info = engine.load(reader)
        directory = Directory(info.labels, engine.particles)
        return cls(engine, directory, replace(info, labels=None))

    def with_links(self, source: Any, options: ReadOptions) -> "Loaded":
        batches, particles = self._named_links(source, options)
        if isinstance(particles, np.ndarray):
            directory, numbers = self.directory.grown(particles), particles
        else:
            directory, numbers = self.directory.joined(particles)
        added = [_renumbered(links, numbers.take) for links in batches]
        engine = self._draft()
        engine.load(
            Reader.of(engine.algorithm, added, GraphInfo(directory.particles), checked=True)
        )
        links, waiting = self.earlier or (None, [])
        earlier = (links, waiting + added) if links and len(waiting) < MOST_WAITING else None
        return Loaded(engine, directory, self.info, earlier)

    def without_links(self, source: Any, options: ReadOptions) -> "Loaded":
        batches, particles = self._named_links(source, options)
        find = self.directory.present if isinstance(particles, np.ndarray) else self.directory.find
        number, engine = find(particles).take, self._draft()
        for links in (_renumbered(batch, number) for batch in batches):
            known = (links.sources != ABSENT) & (links.targets != ABSENT)
            engine.remove_links(links.sources[known], links.targets[known])
        return Loaded(engine, self.directory, self.info)

    def without_particles(self, numbers: Array) -> "Loaded":
        """The others keep their order, in a new engine and with new names."""
        kept = np.ones(self.directory.particles, bool)
        kept[numbers] = False
        directory = self.directory.only(np.flatnonzero(kept))
        if seeds := self.info.seeds:
            left = np.isin(seeds[0], numbers, invert=True)
            seeds = kept.cumsum()[seeds[0][left]] - 1, seeds[1][left]
        info = replace(self.info, seeds=seeds)
        return self.unpacked(self._links_among(kept), directory, info, self.engine.backend.name)

    def packed(self) -> tuple[Links, Directory, GraphInfo]:
        """All that `unpacked` needs, on the host, for a pickle."""
        labels, particles = self.directory.labels, self.directory.particles
        with self.engine.backend.active():
            links = _renumbered(self._links_among(np.ones(particles, bool)), np.asarray)
        return links, Directory(labels, particles), self.info

    @classmethod
    def unpacked(
        cls, links: Links, directory: Directory, info: GraphInfo, backend: str
    ) -> "Loaded":
        engine = Engine("pagerank", backend)
        engine.grow(directory.particles)
        engine.add_links(links.sources, links.targets, weights=links.weights)
        engine.snapshot()
        return cls(engine, directory, info)

    def rank(self, settings: Settings, seeds: Seeds | None = None) -> Ranking:
        seeds = seeds or self.info.seeds  # an exported window brings its own
        with self.turn:
            window = self.engine.rank(settings, seeds, hash_now=False)
            csr, _ = self.engine.snapshot()
            state = self.engine.stating(window, settings, seeds)
        inflow = partial(Inflow.of, csr, self.engine.cluster, self.info.stakes, self.info.degrees)
        named, neurons = replace(self.info, labels=self.directory.labels), self.engine.neurons

        def statement() -> Statement:
            return state(Naming.of(named, window.particles, neurons))

        return Ranking(
            window, self.directory, self.info.notes, (inflow, settings.damping), statement
        )

    def answer(self, queries: list[Query]) -> list[Answer]:
        links = self._out_links if any(query.pushes for query in queries) else None
        return answers.solve(queries, links, self._finish)

    def _finish(self, left: answers.Unfinished) -> dict[int, Answer]:
        with self.turn:
            return answers.finish(self.engine.transition_matrix(), left)

    @cached_property
    def _out_links(self) -> OutLinks | None:
        with self.turn:
            if self.earlier is None:
                links = OutLinks.of(*self.engine.snapshot(), self.engine.cluster)
            else:
                links = self.earlier[0].grown(self.engine.particles, self.earlier[1])
            self.earlier = None if links is None else (links, [])
            return links

    def _links_among(self, kept: Array) -> Links:
        """Those between the particles that are `kept`, which are numbered afresh."""
        backend = self.engine.backend
        with self.turn, backend.active():
            csr, _ = self.engine.snapshot()
            renumbered = backend.upload(np.where(kept, kept.cumsum() - 1, ABSENT).astype(np.uint32))
            ends = csr.sources, targets_of(csr, 0, csr.links)
            sources, targets = (backend.take(renumbered, end) for end in ends)
            stay = (sources != ABSENT) & (targets != ABSENT)
            weights = None if csr.tags is None else csr.tags[stay].view(np.float64)
            return Links(sources[stay], targets[stay], weights=weights)

    def _draft(self) -> Engine:
        with self.turn:
            return self.engine.copy()

    def _named_links(self, source: Any, options: ReadOptions) -> tuple[list[Links], Arrow | Array]:
        """A source's links, as places in a list of its particles.

        Those are numbers if both the source and this graph are numbered, and else names.
        """
        batches: list[Links] = []
        info = open_object(source, options).read(batches.append)
        if info.labels is not None:
            return batches, names_of(np.arange(info.particles), info.labels)
        ends = [download(end) for links in batches for end in (links.sources, links.targets)]
        if self.directory.numbered and info.particles:  # a matrix may have unlinked ones
            ends.append(np.array([info.particles - 1], np.uint32))
        used = np.unique(np.concatenate([np.empty(0, np.uint32), *ends]))
        numbers, _ = checks.numbers(used, "the particles")
        particles = numbers if self.directory.numbered else names_of(numbers, None)
        return [_renumbered(links, used.searchsorted) for links in batches], particles


def _renumbered(links: Links, number: Callable[[Array], Array]) -> Links:
    sources, targets = (number(download(end)) for end in (links.sources, links.targets))
    weights = None if links.weights is None else checks.weights(download(links.weights), "weights")
    # A copy, since these links wait for the next query, and the caller's array may change.
    return Links(sources, targets, weights=None if weights is None else weights.copy())
