"""A graph from tables: gives each row's particles and neuron their numbers."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.memory import give_back
from rankd.base.spelling import spell
from rankd.formats.batches import batch_size, gathered, mirrored
from rankd.formats.device_ids import DeviceIds
from rankd.formats.ids import Ids
from rankd.formats.labels import Counted
from rankd.formats.options import ReadOptions
from rankd.formats.read import side
from rankd.formats.read.finish import finish
from rankd.formats.read.link_rows import LinkRows
from rankd.formats.read.side import TablePath
from rankd.formats.table import RowBatch
from rankd.graph.input import GraphInfo, Links, Reader, Reading
from rankd.graph.memory import check_particles
from rankd.names.integers import Integers, Pairs
from rankd.names.numbering import ABSENT
from rankd.native import threads
from rankd.native.pipeline import READERS, ahead, in_groups

WORTH_A_GPU = 1 << 17  # links. The cores number fewer before its kernels have loaded
GROUPS_AHEAD = 16  # are read while a GPU numbers a chunk


def open_tables(
    inputs: Sequence[TablePath], options: ReadOptions, part: int = 0, parts: int = 1
) -> Reader:
    """Numbered links are split among the parts, and named ones are all part 0's."""
    algorithm = options.choose_algorithm()
    options.require_stakes(algorithm, "a table of neuron,stake")
    if part and not options.numbered:
        return Reader.of(algorithm, (), GraphInfo())
    links = TableLinks(LinkRows(inputs, options, algorithm, part, parts))
    return Reader(algorithm, links.read(), offer=links.offer)


class TableLinks:
    """Three stages run side by side: splitting rows, numbering them, and the caller's own work."""

    def __init__(self, rows: LinkRows) -> None:
        self.rows, self.options = rows, rows.options
        self.names, self.neurons = Ids(), Ids()
        self.particles = 0  # that the numbered links so far imply
        self._stakes: Array | None = None
        self._gpu: Backend | None = None

    def offer(self, backend: Backend) -> None:
        self._gpu = backend if backend.gpu else None

    def read(self) -> Reading:
        yield from ahead(gathered(self.pieces(), batch_size(self.rows.parts)), depth=1)
        if self.names.integers is None and self.names.column.compressed:
            give_back()  # the input was large, and left many buffers free
        return self.finish()

    def pieces(self) -> Iterator[Links]:
        """The numbered links: a piece for each batch of rows, or a GPU's larger ones."""
        options, links = self.options, 0
        if options.stakes is not None:
            self._stakes = side.read_stakes(options.stakes, options.encoding, self.neurons)
        size = min(threads.count(), READERS)  # a batch is too little work to share out
        groups = in_groups(ahead(self.rows, max(size, 4)), size)
        for group in groups:
            links += sum(map(len, group))
            if self._gpu and self._named and links >= WORTH_A_GPU:
                group = yield from self._on_gpu(self._gpu, chain([group], groups))
            yield from map(self._links, group, self._ends(group))

    def finish(self) -> GraphInfo:
        """What follows the links."""
        for listed in self.rows.vertices:
            self.names.intern(listed)
        graph, options = self.info(self._doubts()), self.options
        if self.rows.part:
            return graph
        if matrix := self.rows.matrix:
            return finish(replace(graph, particles=matrix.particles, labels=Counted(1)), options)
        if options.numbered:
            return finish(graph, options, self.rows.parts)
        return finish(replace(graph, labels=self.names), options)

    def info(self, doubts: Sequence[str] = ()) -> GraphInfo:
        notes = [*self.rows.notes(), *doubts]
        return GraphInfo(self.particles, neurons=self.neurons, stakes=self._stakes, notes=notes)

    @property
    def _named(self) -> bool:
        return not (self.rows.matrix or self.options.numbered)

    def _on_gpu(
        self, gpu: Backend, groups: Iterator[list[RowBatch]]
    ) -> Generator[Links, None, list[RowBatch]]:
        """Numbers links for as long as their ids are integers, and returns the group after that."""
        ids, known, left = None, None, list[RowBatch]()

        def unnumbered() -> Iterator[list[Links]]:
            nonlocal known
            for group in groups:
                if (bits := self.names.link_bits(group)) is None:
                    left.extend(group)
                    return
                known = self.names.begun_with(bits[0][0][:1])
                yield list(map(self._links, group, bits))

        for batches in ahead(unnumbered(), GROUPS_AHEAD):
            ids = ids or DeviceIds(gpu, known)
            yield from ids.add(batches)
        if ids:
            yield from ids.flush()
            self.names.integers = Integers(ids.ids())
        return left

    def _links(self, rows: RowBatch, ends: Pairs) -> Links:
        weights = rows.weights("weight") if "weight" in rows.columns else None
        neurons = None
        if "neuron" in rows.columns:
            neurons = self.neurons.find_column(rows, "neuron")
            if self.options.partial_stakes and ABSENT in neurons:
                neurons = self.neurons.intern(rows.names("neuron"))
            complaint = f"has no stake in {spell('stakes')}; list it, with 0 if so"
            rows.require(neurons != ABSENT, "neuron", complaint)
        sources, targets = ends
        links = Links(sources, targets, neurons, weights)
        return mirrored(links, rows.both_ways)

    def _ends(self, group: list[RowBatch]) -> Iterator[Pairs]:
        """The sources and targets of each batch."""
        if not self._named:
            numbers = self.rows.matrix.numbers if self.rows.matrix else self._numbers
            yield from ((numbers(rows, "source"), numbers(rows, "target")) for rows in group)
        elif group:
            yield from self.names.intern_links(group)

    def _numbers(self, rows: RowBatch, role: str) -> Array:
        numbers = rows.integers(role, MAX_PARTICLES - 1).astype(np.uint32)
        if (count := int(numbers.max()) + 1) > self.particles:
            where = f"the ids taken as particle numbers by {spell('numbered', True)}"
            check_particles(count, self.rows.parts, where)
            self.particles = count
        return numbers

    def _doubts(self) -> list[str]:
        """Notes on named links that may not be what the user meant."""
        if not self._named:
            return []
        if not self.names:
            return ["the input has no links"]
        return self.rows.check_names(self.names) if self.names.integers is None else []
