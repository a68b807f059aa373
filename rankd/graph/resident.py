"""The graph that stays on the devices between windows. Each shard owns a range of rows."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.cluster.collectives import Cluster
from rankd.graph import partition
from rankd.graph.csr import Csr
from rankd.graph.sorting import sorted_links

CHUNK = 1 << 24  # links sorted at a time, over all shards, until the graph is several times that
LARGEST_CHUNK = 1 << 28
WEIGHT_OF_ONE = np.float64(1).view(np.uint64)


@dataclass(frozen=True)
class LinkBatch:
    """Checked links: u32 particle numbers, and tags as the CSR keeps them."""

    targets: Array
    sources: Array
    tags: Array | None = None

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def given(self) -> list[Array]:
        return [self.targets, self.sources] + ([] if self.tags is None else [self.tags])

    def mapped(self, change: Callable[[Array], Array]) -> "LinkBatch":
        return LinkBatch(*map(change, self.given))

    def part(self, start: int, stop: int) -> "LinkBatch":
        return self.mapped(lambda column: column[start:stop])


class ShardedGraph:
    """Links wait in batches and are merged in a chunk at a time. All calls are collective.

    No array that a graph holds is ever written to: each step builds new ones, and takes them on in
    one assignment. So an exception finds it whole, and a shallow copy is a snapshot. Only `add`
    changes its links in more than one step.
    """

    def __init__(self, backend: Backend, cluster: Cluster, by_neuron: bool) -> None:
        self.backend, self.cluster = backend, cluster
        self.by_neuron = by_neuron  # links are tagged with neurons, and a repeat counts once
        self.neurons = 0  # above every neuron number seen
        self.bounds = np.zeros(cluster.shards + 1, np.int64)  # shard s owns bounds[s]:bounds[s+1]
        self.csr = Csr.empty(backend)
        self._waiting: tuple[tuple[Array, Array | None], ...] = ()  # pairs and tags
        self.due = False  # whether the waiting links make a whole chunk, to be merged next
        if by_neuron:
            self.csr = replace(self.csr, tags=backend.xp.empty(0, np.uint32))

    @property
    def particles(self) -> int:
        return int(self.bounds[-1])

    @property
    def owned(self) -> range:
        return range(*self.bounds[self.cluster.shard : self.cluster.shard + 2].tolist())

    def copy(self) -> "ShardedGraph":
        """Changes to either leave the other alone."""
        return copy.copy(self)

    def grow(self, particles: int, neurons: int = 0) -> None:
        """New particles go to the last shard, until the next balancing."""
        if self.particles == 0:
            self.bounds = np.arange(len(self.bounds)) * particles // self.cluster.shards
        elif particles > self.particles:
            self.bounds = np.array([*self.bounds[:-1], particles])
        self.neurons = max(self.neurons, neurons)

    def add(self, batch: LinkBatch) -> None:
        """Takes links whose particles exist, from any shard."""
        on_hosts = self.cluster.shards > 1 and not self.due
        if on_hosts and (own := partition.dealt_by_hosts(self.cluster, self.owned, batch.given)):
            targets, sources, *tags = map(self.backend.upload, own)
            self._wait(self.backend.pack(targets, sources), *tags)
            return
        while max(self.cluster.allgather(len(batch))):
            size = self._chunk()
            part, batch = batch.part(0, size), batch.part(size, len(batch))
            with self.backend.uploading(part.given) as columns:
                if self.due:
                    self.settle()  # before the dealing, as it moves the bounds
            self._wait(*self._delivered(part, columns))
            del columns

    def remove(self, batch: LinkBatch) -> None:
        self.settle()
        links = self._delivered(batch, list(map(self.backend.upload, batch.given)))
        self.csr = self.csr.without(self.owned, *links)

    def remove_out_links(self, sources: Array) -> None:
        self.settle()
        sources = self.backend.upload(sources[sources < self.particles])
        if len(positions := self.csr.from_sources(sources)):
            self.csr = self.csr.dropped(positions)

    def settle(self) -> None:
        """Merges the waiting links in, and evens out the shards."""
        if self._waiting:
            self._merge_waiting()
        self.csr, self.due = self.csr.grown(self.owned), False
        if self.cluster.shards > 1:
            own = self.csr.tags is not None, self.csr.links + self.csr.rows
            tagged, work = np.array(self.cluster.allgather_integers(own)).T
            self._weigh_if(tagged.any())
            csr, bounds = partition.rebalanced(self.cluster, self.csr, self.bounds, work)
            vars(self).update(csr=csr, bounds=bounds)

    def _wait(self, pairs: Array, tags: Array | None = None) -> None:
        """Keeps this shard's new links for the next merge."""
        if len(pairs):
            self._waiting += ((pairs, tags),)
        waiting = sum(len(pairs) for pairs, _ in self._waiting)
        self.due = any(self.cluster.allgather(waiting >= self._chunk()))

    def _chunk(self) -> int:
        """Chunks grow with the graph, or merging would take quadratic time."""
        return min(max(CHUNK // self.cluster.shards, self.csr.links // 4, 1), LARGEST_CHUNK)

    def _merge_waiting(self) -> None:
        """Each form of the links is let go as soon as the next is whole."""
        self._weigh_if(any(tags is not None for _, tags in self._waiting))
        limits = self.particles, self.neurons if self.by_neuron else 2**64
        if self.csr.tags is None and self._waiting[1:]:
            self._waiting = ((self.backend.sorted_copy(*(p for p, _ in self._waiting)), None),)
        else:
            self._waiting = (self._joined_waiting(),)
            self._waiting = (sorted_links(self.backend, *self._waiting[0], *limits),)
        csr = self.csr.merged(self.owned, *self._waiting[0], distinct=self.by_neuron)
        vars(self).update(csr=csr, _waiting=())

    def _weigh_if(self, weighted: bool) -> None:
        """Once any link has a weight, those without weigh 1."""
        if weighted and self.csr.tags is None:
            self.csr = replace(self.csr, tags=self.backend.xp.full(self.csr.links, WEIGHT_OF_ONE))

    def _joined_waiting(self) -> tuple[Array, Array | None]:
        xp, stop, (pairs, tags) = self.backend.xp, 0, self._waiting[0]
        if len(self._waiting) == 1 and (tags is None) == (self.csr.tags is None):
            return pairs, tags
        all_pairs = xp.empty(sum(len(pairs) for pairs, _ in self._waiting), np.uint64)
        all_tags = None if self.csr.tags is None else xp.empty(len(all_pairs), self.csr.tags.dtype)
        for pairs, tags in self._waiting:
            place, stop = slice(stop, stop + len(pairs)), stop + len(pairs)
            self.backend.assign(all_pairs[place], pairs)
            if all_tags is not None:
                self.backend.assign(all_tags[place], WEIGHT_OF_ONE if tags is None else tags)
        return all_pairs, all_tags

    def _delivered(self, batch: LinkBatch, uploaded: list[Array]) -> tuple[Array, Array | None]:
        """The pairs and tags, of every shard's batch, whose targets this shard owns.

        They share no memory with the caller's.
        """
        backend, (targets, sources, *tags) = self.backend, uploaded
        pairs = backend.pack(targets, sources)
        if self.cluster.shards > 1:
            columns = pairs, *self._tags_of_all(batch, tags)
            order, counts = partition.by_owner(backend, self.bounds, targets)
            grouped = ((backend.take(column, order), counts) for column in columns)
            pairs, *tags = self.cluster.deal(backend, *grouped)
        elif isinstance(batch.tags, backend.xp.ndarray):
            tags = [tags[0].copy()]
        return pairs, tags[0] if tags else None

    def _tags_of_all(self, batch: LinkBatch, tags: list[Array]) -> list[Array]:
        """A column of tags if any shard has one, and else none."""
        tagged, sizes = zip(*self.cluster.allgather_integers([len(tags), len(batch)]), strict=True)
        if not any(tagged):
            return []
        if self.by_neuron and any(
            size and not has for has, size in zip(tagged, sizes, strict=True)
        ):
            raise InputError("give neurons on all shards, or on none")
        filler = np.uint32(0) if self.by_neuron else WEIGHT_OF_ONE
        return tags or [self.backend.xp.full(len(batch), filler)]
