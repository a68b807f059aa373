"""One shard's part of the daemon's vectors. Particles are dealt to the shards in turn."""

import numpy as np

from rankd.backend.interface import Backend
from rankd.backend.nearest import Vectors
from rankd.base.arrays import Array
from rankd.base.errors import BackendError
from rankd.cluster.collectives import Cluster
from rankd.service.errors import LimitError
from rankd.similar.flat import FlatIndex, Neighbours
from rankd.similar.space import Space


class VectorShard:
    """A shard's index. A write makes room in it, which may fail, and fills it once stored."""

    def __init__(self, cluster: Cluster, device: Backend) -> None:
        self._cluster, self._device = cluster, device
        self._index: FlatIndex  # from the first write on
        self._next_index: FlatIndex | None = None  # the same, unless the write replaces all vectors

    def new_vectors(self, numbers: Array) -> int:
        """How many of these particles have no vector yet."""
        return sum(self._cluster.allgather(self._index.missing(numbers[self._own(numbers)])))

    def make_room(self, numbers: Array, fresh: Space | None) -> None:
        own, self._next_index = numbers[self._own(numbers)], None
        with self._cluster.agreed():
            try:
                index = FlatIndex(fresh, self._device, self._cluster) if fresh else self._index
                index.reserve(index.missing(own))
            except BackendError as error:
                raise LimitError(str(error)) from None
        self._next_index = index

    def settle_room(self, used: bool) -> None:
        """Takes on the index in which room was made if the write was stored, or else drops it."""
        if used:
            assert self._next_index is not None
            self._index = self._next_index
        self._next_index = None

    def put_vectors(self, numbers: Array, vectors: Vectors) -> None:
        own = np.flatnonzero(self._own(numbers))
        self._index.put(numbers[own], vectors[own])

    def remove_vectors(self, numbers: Array) -> None:
        self._index.remove(numbers)

    def count_vectors(self) -> int:
        return sum(self._cluster.allgather(self._index.count))

    def search(self, queries: Vectors, k: int) -> Neighbours:
        return self._index.search(queries, k)

    def _own(self, numbers: Array) -> Array:
        return numbers % self._cluster.shards == self._cluster.shard
