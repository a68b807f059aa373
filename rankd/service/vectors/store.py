"""The daemon's vectors: a row for each in the store, and a copy on the shards."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

import numpy as np

from rankd.backend.nearest import Vectors
from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Texts
from rankd.service.errors import LimitError
from rankd.service.ingest.ledger import Ledger
from rankd.service.ingest.spool import received
from rankd.service.quota import Quota
from rankd.service.store import vector_rows
from rankd.service.store.database import Store
from rankd.service.vectors.incoming import IncomingVectors
from rankd.service.vectors.shard import VectorShard
from rankd.service.workers.shards import Shards
from rankd.similar.flat import GROWTH, Neighbours
from rankd.similar.space import Space
from rankd.v1 import rankd_pb2 as pb


class VectorStore:
    """Keeps the shards' vectors equal to the store's."""

    def __init__(self, store: Store, ledger: Ledger, shards: Shards) -> None:
        self._store, self._ledger, self._shards = store, ledger, shards
        self._call = shards.call_beside
        self.lock = threading.Lock()  # hold it to read, so that a write shows whole or not at all
        self.space: Space | None = None
        self.count = 0
        self.status: pb.VectorStatus | None = None  # the space and the count, to read with no lock
        self._reserved = 0  # vectors that the shards have room for
        self._load()

    @property
    def names(self) -> Names:
        """Those that the vectors' numbers stand for, while the lock is held."""
        return self._ledger.particles

    @contextmanager
    def renumbered(self) -> Iterator[None]:
        """For a block that may remove particles. The shards then take the store's vectors anew."""
        with self.lock:
            before = self.names
            yield
            if self.names is not before:
                with self._stopping_on_failure():
                    self._load()

    def write(self, messages: Iterable[bytes], queued: Quota) -> pb.VectorStatus:
        begin = partial(IncomingVectors, stored=self.space, find=lambda n: self.names.find(n))
        with received(messages, self._store, queued, begin) as incoming, self.lock:
            incoming.locate(self.find)
            self._refuse_repeats(incoming.numbers)
            return self._commit(incoming)

    def find(self, names: Texts) -> Array:
        """Numbers past the stored count belong to a batch that may yet be refused."""
        stored = self._store.state.particles
        numbers = self.names.find(names)
        numbers[numbers >= stored] = ABSENT
        return numbers

    def vector_of(self, number: int, space: Space) -> Array | None:
        body = vector_rows.one(self._store, number)
        return None if body is None else space.unpacked(body)

    def search(self, queries: Vectors, k: int) -> Neighbours:
        found: Neighbours = self._call(VectorShard.search, queries, min(k, self.count))
        return found

    def _load(self) -> None:
        if space := vector_rows.space(self._store):
            stored = (numbers for numbers, _ in vector_rows.pieces(self._store, space))
            numbers, self._reserved = np.concatenate([np.empty(0, np.uint32), *stored]), 0
            self._ledger.set_aside(_peak_bytes(space, len(numbers)), stored=True)
            with self._room(space, numbers, fresh=True):
                pass
            self._apply(space, self._stored_pieces(space))

    def _commit(self, incoming: IncomingVectors) -> pb.VectorStatus:
        space, fresh = incoming.space, incoming.replace or self.space is None
        assert space is not None
        if not fresh and space != self.space:
            raise InputError(f"another write has changed the vectors to {self.space} meanwhile")
        with self._room(space, incoming.numbers, fresh), self._store.transaction() as transaction:
            if fresh:
                vector_rows.start_anew(transaction, space)
            else:
                vector_rows.delete(
                    transaction, np.concatenate([incoming.removed, incoming.numbers])
                )
            for numbers, vectors in incoming.pieces():
                vector_rows.insert(transaction, numbers, vectors.values)
        with self._stopping_on_failure():
            self._call(VectorShard.remove_vectors, incoming.removed)
            return self._apply(space, incoming.pieces())

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # the shards now lag behind the store, until a restart
            self._shards.fail(error)
            raise

    @contextmanager
    def _room(self, space: Space, numbers: Array, fresh: bool) -> Iterator[None]:
        """Memory for these particles' vectors, which is given up again if the block fails."""
        most, before = len(numbers), _peak_bytes(self.space, self._reserved)
        if not fresh:
            most = max(self._reserved, self.count + self._call(VectorShard.new_vectors, numbers))
        try:
            self._ledger.set_aside(needed := max(before, _peak_bytes(space, most)))
        except LimitError:
            raise LimitError(
                f"{most:,} vectors would need about {needed / 2**30:.3g} GiB, more than the graph "
                "leaves: use a smaller --dtype, add shards or memory, or raise any --memory"
            ) from None
        used = False
        try:
            self._call(VectorShard.make_room, numbers, space if fresh else None)
            yield
            self.space, self._reserved, used = space, most, True
        finally:
            self._ledger.set_aside(_peak_bytes(self.space, self._reserved))
            self._call(VectorShard.settle_room, used)

    def _apply(self, space: Space, pieces: Iterable[tuple[Array, Vectors]]) -> pb.VectorStatus:
        for piece in pieces:
            self._call(VectorShard.put_vectors, *piece)
        self.count = self._call(VectorShard.count_vectors)
        self.status = pb.VectorStatus(count=self.count, **asdict(space))
        return self.status

    def _refuse_repeats(self, numbers: Array) -> None:
        order = np.argsort(numbers, kind="stable")
        if len(repeats := order[1:][np.diff(numbers[order]) == 0]):
            name = quote(self.names.name(numbers[repeats.min()]))
            raise InputError(f"row {repeats.min()} gives {name} a second vector")

    def _stored_pieces(self, space: Space) -> Iterator[tuple[Array, Vectors]]:
        for numbers, data in vector_rows.pieces(self._store, space):
            yield numbers, space.prepare(space.unpacked(data), "the stored vectors")


def _peak_bytes(space: Space | None, count: int) -> int:
    """While an index grows or is replaced, the old one is there too."""
    return int((1 + GROWTH) * count * space.vector_bytes) if space else 0
