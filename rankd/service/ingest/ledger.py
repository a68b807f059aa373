"""Writes: gives a batch its numbers, checks what it would make of the graph, and stores it."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.formats.labels import Counted
from rankd.graph.checks import MAX_U64
from rankd.names.numbering import Names
from rankd.service.changes import Change, Kind, missing, net, runs, with_stakes
from rankd.service.errors import ConflictError, LimitError
from rankd.service.ingest.capacity import Capacity
from rankd.service.ingest.incoming import IncomingBatch
from rankd.service.ingest.numbering import Numbering, numbered, numbered_seeds
from rankd.service.ingest.removal import Removal
from rankd.service.store.database import Store, StoredReceipt, Transaction
from rankd.service.store.schema import State
from rankd.v1 import rankd_pb2 as pb


class Ledger:
    """The one writer of the graph. It keeps the names of all particles and neurons in memory.

    Names past the counts in the store's state belong to a batch that may yet be refused.
    A removal of particles puts a new table in `particles`, and leaves the old one as it was.
    """

    def __init__(self, store: Store, capacity: Capacity) -> None:
        self._store, self._capacity, self._lock = store, capacity, threading.RLock()
        self.particles, self.neurons = self._load("particles"), self._load("neurons")
        self._stakes = np.zeros(0, np.uint64)
        self.renumbering = threading.Lock()  # held while `particles` may not be the store's
        _load_kernels()

    def resume(self, stakes: Array, sequence: int) -> None:
        """Learns the present stakes from those as of write `sequence`."""
        for change in self._store.changes(sequence, self._store.state.sequence):
            if change.kind == Kind.SET_STAKES:
                stakes = with_stakes(stakes, change)
        self._stakes = stakes

    def write(self, incoming: IncomingBatch) -> pb.WriteResponse:
        """While a batch removes particles, nothing else may use the store's numbers."""
        with self._lock:
            if receipt := self._store.receipt(incoming.commit.batch_id):
                if receipt.digest != incoming.digest:
                    raise ConflictError(f"write {receipt.sequence} had this id and other content")
                return pb.WriteResponse(
                    sequence=receipt.sequence,
                    links=receipt.links,
                    repeat=True,
                    removed_since=self._store.state.removed >= receipt.sequence,
                )
            with self.transaction() as transaction:
                reply, stakes = self._record(incoming, transaction)
            self._stakes = stakes
            return reply

    def set_aside(self, size: int, stored: bool = False) -> None:
        """Keeps so many bytes of the shards' memory for vectors, unless the graph needs them.

        Vectors that are `stored` already are never refused, or the daemon could not start.
        """
        state, before = self._store.state, self._capacity
        self._capacity = replace(before, vectors=size)
        try:
            if size > before.vectors and not stored:
                self.check_fit(state.algorithm, 0, state.particles, state.neurons)
        except LimitError:
            self._capacity = before
            raise

    def check_fit(self, algorithm: str | None, links: int, particles: int, neurons: int) -> None:
        """Refuses to add `links`, and to reach these counts, if memory would not hold that."""
        state, text_bytes = self._store.state, self.particles.text_bytes + self.neurons.text_bytes
        solver = state.solver if algorithm == Algorithm.PAGERANK else "power"
        links += state.links + state.members  # a member takes less than a link
        self._capacity.check(links, particles, neurons, text_bytes, solver)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Afterwards, whether it failed or not, the names in memory are those in the store."""
        with self._lock:
            names, numbering = self.particles, self._store.state.numbering
            try:
                with self._store.transaction() as transaction:
                    yield transaction
            finally:
                if self._store.state.numbering == numbering:
                    self.particles = names
                self.particles.truncate(self._store.state.particles)
                self.neurons.truncate(self._store.state.neurons)

    def _record(
        self, incoming: IncomingBatch, transaction: Transaction
    ) -> tuple[pb.WriteResponse, Array]:
        """Gives the reply, and the stakes that the batch leaves."""
        sequence = transaction.state.after(transaction.state.sequence)
        removed = self._remove_particles(incoming, transaction, sequence)
        state, stakes, links = transaction.state, self._stakes, 0
        algorithm, members = incoming.algorithm(state.algorithm), state.members + incoming.members
        transaction.update(algorithm=algorithm, members=members)
        particles, neurons = self._numberings(incoming, state)
        changes: Iterable[Change] = self._numbered_changes(incoming, state, particles, neurons)
        if incoming.commit.only_missing:
            changes = self._missing(changes)
        for change in changes:
            if change.kind == Kind.SET_STAKES:
                stakes = with_stakes(stakes, change)
            elif change.kind == Kind.ADD:
                links += len(change)
            transaction.add_change(sequence, change)
        if incoming.seeds is not None:
            transaction.add_change(sequence, numbered_seeds(incoming.seed_changes, particles))
        if unstaked := len(self.neurons) - len(stakes):  # the engine wants a stake for each
            last = np.array([len(self.neurons) - 1], np.uint32)
            change = Change(Kind.SET_STAKES, neurons=last, stakes=np.zeros(1, np.uint64))
            transaction.add_change(sequence, change)
            stakes = np.concatenate([stakes, np.zeros(unstaked, np.uint64)])
        if stakes is not self._stakes:
            _check_total(stakes)
        transaction.add_names("particles", self.particles)
        transaction.add_names("neurons", self.neurons)
        same = not links and len(self.particles) == state.particles and incoming.seeds is None
        if incoming.commit.only_missing and same:
            return pb.WriteResponse(sequence=state.sequence), stakes  # no write, so no new window
        receipt = StoredReceipt(sequence, incoming.commit.batch_id, incoming.digest, links)
        transaction.add_receipt(receipt)
        return pb.WriteResponse(sequence=sequence, links=links, particles_removed=removed), stakes

    def _remove_particles(
        self, incoming: IncomingBatch, transaction: Transaction, sequence: int
    ) -> int:
        """Gives their count. Names that are no particles are passed over."""
        if not incoming.unwanted:
            return 0
        particles = Numbering("particles", self.particles, 0, _stale(incoming, transaction.state))
        found = (particles.numbers(each.ids, create=False) for each in incoming.unwanted)
        if (removal := Removal(self.particles, found)).count:
            seeded = incoming.seeds is not None
            self.particles = removal.rewrite(self._store, transaction, sequence, seeded)
            transaction.add_names("particles", self.particles)
        return removal.count

    def _numbered_changes(
        self, incoming: IncomingBatch, state: State, particles: Numbering, neurons: Numbering
    ) -> Iterator[Change]:
        for change in incoming.changes:
            change = numbered(change, particles, neurons)
            self._check_room(incoming, state)
            yield change

    def _missing(self, changes: Iterable[Change]) -> list[Change]:
        state = self._store.state
        log = runs(self._store.changes(0, state.sequence), state.links)
        return [missing(added, log) for added in net([*changes])]  # there is at most one

    def _numberings(self, incoming: IncomingBatch, state: State) -> tuple[Numbering, Numbering]:
        """For the particles and the neurons, each with the names that the batch lists."""
        listed, stale = incoming.listed, _stale(incoming, state)
        self._check_room(incoming, state, **listed)  # a few bytes can list billions
        numberings = {
            "particles": Numbering("particles", self.particles, listed["particles"], stale),
            "neurons": Numbering("neurons", self.neurons, listed["neurons"]),
        }
        for listing in incoming.listings:
            numberings[listing.kind].extend(listing.ids)
            self._check_room(incoming, state)
        return numberings["particles"], numberings["neurons"]

    def _check_room(
        self, incoming: IncomingBatch, state: State, particles: int = 0, neurons: int = 0
    ) -> None:
        """A batch that adds nothing is always taken, so that a full graph can be cut down."""
        counts = max(len(self.particles), particles), max(len(self.neurons), neurons)
        # `state` is the transaction's, which has fewer links if the batch removed particles.
        added, freed = incoming.links + incoming.members, self._store.state.links - state.links
        if added or counts != (state.particles, state.neurons):
            self.check_fit(incoming.algorithm(state.algorithm), added - freed, *counts)

    def _load(self, kind: str) -> Names:
        names = Names(bulk=False)
        names.expect(getattr(self._store.state, kind))
        for piece in self._store.names(kind):
            names.intern(piece)
        return names


def _stale(incoming: IncomingBatch, state: State) -> str:
    """Why the batch may not give particles by the daemon's numbers, or nothing."""
    if incoming.commit.numbering == state.numbering:
        return ""
    return (
        f"the batch gives particles by their numbers in numbering {incoming.commit.numbering}, "
        f"and the daemon's is {state.numbering}: give names, or a newer window's numbers"
    )


def _load_kernels() -> None:
    """So that the first write and the first read do not wait for them."""
    names = Names(bulk=False)
    names.intern(Counted().take(np.array([0, 10**8])))
    names.number("0")


def _check_total(stakes: Array) -> None:
    """No sum that cyberrank makes can pass the total stake."""
    total = (int((stakes >> 32).sum()) << 32) + int((stakes & 0xFFFFFFFF).sum())
    if total > MAX_U64:
        raise InputError(f"the stakes would add up to {total}, past 2^64 - 1: scale them down")
