"""The graph that stays on the devices between windows. Each shard owns a range of rows."""

from dataclasses import dataclass, replace

import numpy as np

from rankd.backend.base import Backend, download
from rankd.cluster.base import Cluster
from rankd.graph import balance
from rankd.graph.csr import Csr
from rankd.graph.input import Array
from rankd.graph.sorting import sort_links

CHUNK = 1 << 24  # links sorted at a time, over all shards, until the graph is several times that
LARGEST_CHUNK = 1 << 28
WEIGHT_OF_ONE = np.float64(1).view(np.uint64)


@dataclass(frozen=True)
class Batch:
    """Checked links: u32 particle numbers, and tags as the CSR keeps them."""

    targets: Array
    sources: Array
    tags: Array | None

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def columns(self) -> tuple[Array, Array, Array | None]:
        return self.targets, self.sources, self.tags

    def part(self, start: int, stop: int) -> "Batch":
        return Batch(*(None if column is None else column[start:stop] for column in self.columns))


class Graph:
    """Links wait in batches and are merged in a chunk at a time. All calls are collective."""

    def __init__(self, backend: Backend, cluster: Cluster, by_neuron: bool) -> None:
        self.backend, self.cluster = backend, cluster
        self.by_neuron = by_neuron  # links are tagged with neurons, and a repeat counts once
        self.neurons = 0  # above every neuron number seen
        self.bounds = np.zeros(cluster.shards + 1, np.int64)  # shard s owns bounds[s]:bounds[s+1]
        self.csr = Csr.empty(backend)
        self._waiting: list[Batch] = []
        if by_neuron:
            self.csr = replace(self.csr, tags=backend.xp.empty(0, np.uint32))

    @property
    def particles(self) -> int:
        return int(self.bounds[-1])

    @property
    def owned(self) -> range:
        return range(*self.bounds[self.cluster.shard : self.cluster.shard + 2].tolist())

    def grow(self, particles: int, neurons: int = 0) -> None:
        """New particles go to the last shard, until the next balancing."""
        if self.particles == 0:
            self.bounds = np.arange(len(self.bounds)) * particles // self.cluster.shards
        else:
            self.bounds = np.append(self.bounds[:-1], max(particles, self.particles))
        self.neurons = max(self.neurons, neurons)

    def add(self, batch: Batch) -> None:
        """Takes links whose particles exist, from any shard."""
        while max(self.cluster.share(len(batch))):
            size = self._chunk()
            part, batch = self._delivered(batch.part(0, size)), batch.part(size, len(batch))
            full = any(self.cluster.share(len(part) + sum(map(len, self._waiting)) >= size))
            self._waiting.append(self._uploaded(part, borrow=full))
            if full:
                self.settle()

    def remove(self, batch: Batch) -> None:
        self.settle()
        batch = self._uploaded(self._delivered(batch), borrow=True)
        self.csr = self.csr.without(self._rows(batch), batch.sources, batch.tags)

    def remove_out_links(self, sources: Array) -> None:
        self.settle()
        sources = self.backend.upload(sources[sources < self.particles])
        if len(positions := self.csr.from_sources(sources)):
            self.csr = self.csr.dropped(positions)

    def settle(self) -> None:
        """Merges the waiting links in, and evens out the shards."""
        if any(map(len, self._waiting)):
            self._merge_waiting()
        self._waiting = []
        self.csr = self.csr.grown(len(self.owned))
        if self.cluster.shards > 1:
            self._weigh_if(any(self.cluster.share(self.csr.tags is not None)))
            self.csr, self.bounds = balance.rebalanced(self.cluster, self.csr, self.bounds)

    def _chunk(self) -> int:
        """Chunks grow with the graph, or merging would take quadratic time."""
        return min(max(CHUNK // self.cluster.shards, self.csr.links // 4, 1), LARGEST_CHUNK)

    def _merge_waiting(self) -> None:
        self._weigh_if(any(batch.tags is not None for batch in self._waiting))
        batch = self._joined_waiting()
        self._waiting = [batch]  # frees the pieces, and loses nothing if memory runs out
        rows = len(self.owned)
        weight_bits = 0 if batch.tags is None else 64
        tag_bits = _bits(self.neurons) if self.by_neuron else weight_bits
        bits = _bits(rows), _bits(self.particles), tag_bits
        links = sort_links(self.backend, self._rows(batch), batch.sources, batch.tags, bits)
        self.csr = self.csr.merged(rows, *links, distinct=self.by_neuron)

    def _weigh_if(self, weighted: bool) -> None:
        """Once any link has a weight, those without weigh 1."""
        if weighted and self.csr.tags is None:
            self.csr = replace(self.csr, tags=self.backend.xp.full(self.csr.links, WEIGHT_OF_ONE))

    def _joined_waiting(self) -> Batch:
        xp, batches = self.backend.xp, self._waiting
        if self.csr.tags is not None:
            batches = [_weighted(xp, batch) for batch in batches]
        if len(batches) == 1:
            return batches[0]
        columns = zip(*(batch.columns for batch in batches), strict=True)
        return Batch(*(None if parts[0] is None else xp.concatenate(parts) for parts in columns))

    def _rows(self, batch: Batch) -> Array:
        first = self.owned.start
        return batch.targets - np.uint32(first) if first else batch.targets

    def _uploaded(self, batch: Batch, borrow: bool) -> Batch:
        """On the device. The caller may reuse its arrays, so links that will wait are copied."""

        def own(column: Array) -> Array:
            uploaded = self.backend.upload(column)
            return uploaded.copy() if uploaded is column and not borrow else uploaded

        return Batch(*(None if column is None else own(column) for column in batch.columns))

    def _delivered(self, batch: Batch) -> Batch:
        """The links, of every shard's batch, whose targets this shard owns."""
        if self.cluster.shards == 1:
            return batch
        batch = Batch(*(None if column is None else download(column) for column in batch.columns))
        if any(self.cluster.share(batch.tags is not None)):
            batch = _with_neurons(batch) if self.by_neuron else _weighted(np, batch)
        order, counts = balance.by_owner(self.bounds, batch.targets)
        return Batch(
            *(
                None if column is None else self.cluster.swap(column[order], counts)[0]
                for column in batch.columns
            )
        )


def _bits(count: int) -> int:
    return max(count - 1, 1).bit_length()


def _weighted(xp: Array, batch: Batch) -> Batch:
    if batch.tags is not None:
        return batch
    return replace(batch, tags=xp.full(len(batch), WEIGHT_OF_ONE))


def _with_neurons(batch: Batch) -> Batch:
    """An empty batch may come without the column."""
    return batch if len(batch) else replace(batch, tags=np.empty(0, np.uint32))
