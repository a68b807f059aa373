"""The halo: the other shards' particles that this shard's rows read, and how their values come.

It is planned on the devices. Each reader marks the particles that it reads in a bitmap, and sends
each owner its range of that. The owner lists the marked ones in the order of its slots, so that the
much-read stay together in the reader's halo too, and tells the reader which they are.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from rankd.backend.interface import Backend
from rankd.backend.links import Parts
from rankd.base.arrays import Array
from rankd.graph.resident import ShardedGraph

WORD = 32  # slots whose flags make a u32


@dataclass(frozen=True)
class Route:
    """One halo exchange: own slots that others read, grouped by reader, and those they fill."""

    first_sent: int  # among the slots that all routes send
    sent_counts: list[int]
    first_slot: int
    received_counts: list[int]

    def by_reader(self, packed: Array) -> Parts:
        """Of an array with an item for each slot that is sent."""
        return Parts.counted(packed, self.sent_counts, self.first_sent)

    def by_owner(self, vector: Array) -> Parts:
        return Parts.counted(vector, self.received_counts, self.first_slot)


class ReadSlots:
    """Which of a shard's own slots each other shard reads, in each of some sections of them."""

    def __init__(self, backend: Backend, marks: Array, first: int, sections: list[Array]) -> None:
        """`marks` has each reader's words for the particles from `first` on.

        A section has the CSR row in each of its slots.
        """
        self._backend, self._sections, (readers, stride) = backend, sections, marks.shape
        self._first, bits = first, (marks.reshape(-1), stride, first % WORD)
        widths = [-(-len(order) // WORD) for order in sections for _ in range(readers)]
        edges = list(accumulate(widths, initial=0))
        self._spans = list(pairwise(edges[::readers]))  # of each section's words
        self._words = backend.xp.empty(edges[-1], np.uint32)
        starts = self._starts = backend.xp.zeros(edges[-1] + 1, np.uint64)
        for order, (low, high) in zip(sections, self._spans, strict=True):
            results = self._words[low:], starts[low + 1 :]
            backend.flag_slots(high - low, *bits, order, *results)
        backend.accumulate(starts)
        cuts = backend.pick(starts, edges)
        self.counts: list[int] = np.diff(cuts).tolist()  # by section, then by reader

    def listed(self, first_slots: list[int]) -> Array:
        """Two rows, in the order of `counts`: the slots, and their particles."""
        lists = self._backend.xp.empty((2, sum(self.counts)), np.uint32)
        for order, (low, high), first in zip(self._sections, self._spans, first_slots, strict=True):
            flags = high - low, self._words[low:], self._starts[low:]
            self._backend.list_slots(*flags, order, first, self._first, lists[0], lists[1])
        return lists


class Halo:
    """Extends a shard's numbering of its own rows with slots for what it reads of others."""

    def __init__(self, graph: ShardedGraph, order: Array, own_slots: Array, rows: int) -> None:
        """`order` has the row in each own slot. Slots from `rows` on hold constants."""
        self._backend, self._cluster = graph.backend, graph.cluster
        self._sources = graph.csr.sources
        self.own_slots = self._slot_of = own_slots
        self.live, self.size = rows, len(own_slots)
        self.values = self.bytes_sent = 0  # received and sent in each iteration
        self._routes: list[Route] = []  # that of the values that change, then that of the constants
        if graph.cluster.shards > 1:
            self._find_routes(graph, order, rows)

    def columns(self) -> Array:
        """The slot of each link's source, in CSR order."""
        return self._backend.take(self._slot_of, self._sources)

    @contextmanager
    def exchange(self, vector: Array, sums: Array | None = None) -> Iterator[None]:
        """Once the block ends, the halo slots of `vector` hold their owners' values.

        `sums`, a few integers, travel in the same turn, and then hold the shards' totals.
        """
        cluster, (outgoing, incoming) = self._cluster, self._sides(vector, self._routes[:1])
        if sums is not None:
            terms = self._backend.xp.empty((cluster.shards, len(sums)), sums.dtype)
            terms[cluster.shard] = sums
            outgoing.append(Parts(sums, [(0, len(sums))] * cluster.shards))
            incoming.append(Parts.counted(terms, [1] * cluster.shards))
        with cluster.exchanging(outgoing, incoming):
            yield
        if sums is not None:
            terms.sum(axis=0, out=sums)

    def combine(self, totals: Array, join: Callable[[Array, Array, Array], None]) -> None:
        """Joins each shard's u64 totals for a particle, and gives every reader the result."""
        if not (routes := self._routes):
            return
        partial = self._backend.xp.empty(len(self._sent), np.uint64)
        self._cluster.exchange(
            [route.by_owner(totals) for route in routes],
            [route.by_reader(partial) for route in routes],
        )
        join(totals, self._sent, partial)
        self._cluster.exchange(*self._sides(totals, routes))

    def _sides(self, vector: Array, routes: list[Route]) -> tuple[list[Parts], list[Parts]]:
        """What goes out and what comes in, to fill the halo slots of the first routes."""
        packed = self._packed(vector, self._sent[: sum(sum(each.sent_counts) for each in routes)])
        return [each.by_reader(packed) for each in routes], [
            each.by_owner(vector) for each in routes
        ]

    def _packed(self, vector: Array, slots: Array) -> Array:
        """A batch of queries has a row of values in each slot."""
        return self._backend.take(vector, slots) if vector.ndim == 1 else vector.take(slots, axis=0)

    def _find_routes(self, graph: ShardedGraph, order: Array, rows: int) -> None:
        cluster, shards = self._cluster, self._cluster.shards
        marks, sections = self._marks_by_reader(graph), [order[:rows], order[rows:]]
        read = ReadSlots(self._backend, marks, graph.owned.start, sections)
        sent, theirs = read.counts, cluster.allgather_integers(read.counts)
        received = [[each[first + cluster.shard] for each in theirs] for first in (0, shards)]
        self.values, changing = sum(received[0]), sum(sent[:shards])
        self.live, first_constant = rows + self.values, self.size + self.values
        self.size, self.bytes_sent = first_constant + sum(received[1]), 8 * changing
        self._routes = [
            Route(0, sent[:shards], rows, received[0]),
            Route(changing, sent[shards:], first_constant, received[1]),
        ]
        firsts = [0, self.live]  # own constants make way for the halo values that change
        lists = read.listed(firsts)
        self._sent, self._slot_of = lists[0], self._halo_slots(graph.particles, lists[1])
        self.own_slots = self._slot_of[graph.owned.start : graph.owned.stop]
        for section, first in zip(sections, firsts, strict=True):
            self._backend.number_items(len(section), section, first, self.own_slots)

    def _marks_by_reader(self, graph: ShardedGraph) -> Array:
        """A row for each other shard: the words of its bitmap that cover this one's particles."""
        cluster, read = self._cluster, self._backend.bitmap(self._sources, graph.particles)
        spans = [(low // WORD, -(-high // WORD)) for low, high in pairwise(graph.bounds.tolist())]
        by_owner, (start, stop) = Parts(read, spans), spans[cluster.shard]
        marks = self._backend.xp.zeros((cluster.shards, stop - start), np.uint32)
        with cluster.exchanging([by_owner], [Parts.counted(marks, [1] * cluster.shards)]):
            return marks

    def _halo_slots(self, particles: int, numbers: Array) -> Array:
        """By particle, set for the halo alone. `numbers` are those of the slots that are sent."""
        xp, routes = self._backend.xp, self._routes
        counts = [route.received_counts for route in routes]
        halo = [xp.empty(sum(each), np.uint32) for each in counts]
        self._cluster.exchange(
            [route.by_reader(numbers) for route in routes], [*map(Parts.counted, halo, counts)]
        )
        slot_of = xp.empty(particles, np.uint32)
        for route, read in zip(routes, halo, strict=True):
            self._backend.number_items(len(read), read, route.first_slot, slot_of)
        return slot_of
