"""What the daemon says, as plain values that can be checked."""

import struct
from dataclasses import asdict, dataclass, fields
from hashlib import sha256
from typing import Any, Self

from rankd.base.algorithm import Algorithm
from rankd.base.errors import RankdError
from rankd.merkle.proof import Proof, unpacked, verify, verify_leaf
from rankd.merkle.statement import NamedProof, Statement, in_hex, value_of
from rankd.v1 import rankd_pb2 as pb


class VerificationError(RankdError):
    """An answer that its proofs do not support."""


class _Mirror:
    """A dataclass whose fields are named as those of a message."""

    @classmethod
    def of(cls, message: Any, **rest: Any) -> Self:
        names = [field.name for field in fields(cls) if field.name not in rest]  # type: ignore[arg-type]
        return cls(**{name: getattr(message, name) for name in names}, **rest)


@dataclass(frozen=True)
class Receipt(_Mirror):
    """The daemon's word that a batch is on disk."""

    sequence: int
    links: int
    repeat: bool  # the batch had been stored before
    removed_since: bool = False  # and some of its links may be gone
    particles_removed: int = 0  # by this call, so none with `repeat`


@dataclass(frozen=True)
class Head(_Mirror):
    """All that a window's proofs are checked against."""

    number: int
    sequence: int  # of the last write included
    algorithm: str
    particles: int
    root: bytes
    names_root: bytes
    store: str
    numbering: int = 0  # the last write that removed particles, and so renumbered the rest


@dataclass(frozen=True)
class Window(_Mirror):
    """The record of one ranking: its roots, its parameters, and how it was computed."""

    head: Head
    subtree_roots: bytes
    links: int
    neurons: int
    damping: float
    tolerance: float
    solver: str  # the one that ran: anderson, power or fgmres
    asked_solver: str
    iterations: int
    products: int
    error_bound: float | None
    backend: str
    shards: list[dict[str, Any]]
    seconds: dict[str, float]
    frozen_at: float
    method: str  # with its version, as in "auto/1"
    reason: str  # why the root may differ with no write; or empty
    statement: Statement | None = None  # rankd 0.1.0 made none

    @classmethod
    def read(cls, record: pb.Window) -> Self:
        names = [field.name for field in pb.Shard.DESCRIPTOR.fields]
        return cls.of(
            record,
            head=Head.of(record.head),
            statement=_statement(record) if record.commitment else None,
            error_bound=record.error_bound if record.HasField("error_bound") else None,
            shards=[{name: getattr(shard, name) for name in names} for shard in record.shards],
            seconds={phase.name: phase.seconds for phase in record.phases},
        )

    def document(self) -> dict[str, Any]:
        """What `rankd root --json` prints."""
        rest = asdict(self)
        head, shards, _ = rest.pop("head"), rest.pop("shards"), rest.pop("statement")
        document = {"window": head.pop("number"), **head, **rest}
        document |= {"shards": len(shards), "by_shard": shards, "commitment": None}
        return in_hex(document) | (self.statement.document() if self.statement else {})


@dataclass(frozen=True)
class VectorStatus(_Mirror):
    """How many vectors the daemon holds, and of what kind."""

    count: int
    dimension: int
    metric: str
    dtype: str


@dataclass(frozen=True)
class Status(_Mirror):
    """How far the daemon has got with writes and windows, and whether it is ready."""

    algorithm: str  # empty until a flag or the first write fixes it
    sequence: int
    particles: int
    window: Head | None
    trouble: str  # empty when the daemon is ready
    vectors: VectorStatus | None
    sets: dict[str, int]  # the sizes of the newest window's, or of 1,000 of them

    @classmethod
    def read(cls, reply: pb.Status) -> Self:
        window = Head.of(reply.window) if reply.HasField("window") else None
        vectors = VectorStatus.of(reply.vectors) if reply.HasField("vectors") else None
        return cls.of(reply, window=window, vectors=vectors, sets=dict(sorted(reply.sets.items())))


@dataclass(frozen=True)
class Entry(NamedProof):
    """One particle's value in a window, with its proofs if they were asked for."""

    @classmethod
    def read(cls, entry: pb.Entry, algorithm: str) -> Self:
        proofs = (unpacked(proof.hashes, proof.left) for proof in (entry.proof, entry.name_proof))
        return cls(entry.particle, entry.number, value_of(entry.value, algorithm), *proofs)

    def row(self) -> dict[str, Any]:
        """As a list in JSON has it. `document` has the proofs too."""
        return {"particle": self.particle, "number": self.number, "value": self.value}

    def verify(self, trusted: Head) -> None:
        """Raises unless the trusted window gives this name this number and this value."""
        value, where = self.value, f"window {trusted.number}" if trusted.number else "the statement"
        if type(value) is not (float if trusted.algorithm == Algorithm.PAGERANK else int):
            raise VerificationError(f"{value!r} is not a {trusted.algorithm} value")
        if isinstance(value, float):
            value = int.from_bytes(struct.pack("<d", value), "little")
        if not verify(trusted.root, trusted.particles, Proof(self.number, value, self.proof)):
            raise VerificationError(f"the value's proof does not lead to the root of {where}")
        leaf = sha256(self.particle.encode(errors="surrogatepass")).digest()
        place = trusted.particles, self.number
        if not verify_leaf(trusted.names_root, *place, leaf, self.name_proof):
            raise VerificationError(f"the name's proof does not lead to the names root of {where}")


@dataclass(frozen=True)
class Page:
    """Some entries of a longer list, all from one window."""

    window: Head
    entries: list[Entry]
    total: int  # over all pages

    @classmethod
    def read(cls, reply: pb.Entries) -> Self:
        head = Head.of(reply.window)
        entries = [Entry.read(entry, head.algorithm) for entry in reply.entries]
        return cls(head, entries, reply.total)


@dataclass(frozen=True)
class Near(_Mirror):
    """The best particles under a personalisation. No root covers these values."""

    window: Head
    entries: list[Entry]
    iterations: int
    error_bound: float
    batch: int  # how many requests were answered together
    method: str
    swept: bool  # it did not stay local, and read every link
    skipped: int  # seeds that the window lacks

    @classmethod
    def read(cls, reply: pb.Near) -> Self:
        entries = [Entry.read(entry, Algorithm.PAGERANK) for entry in reply.entries]
        return cls.of(reply, window=Head.of(reply.window), entries=entries)


@dataclass(frozen=True)
class Match(_Mirror):
    """A particle whose vector lies near the query's."""

    particle: str
    number: int
    score: float  # the squared distance for l2
    relative_rank: float | None  # these two only if a rank was used
    blended: float | None


@dataclass(frozen=True)
class Similar:
    """The answer to a search by vector, best match first."""

    matches: list[Match]
    window: Head | None  # whose rank was used
    batch: int  # how many requests were answered together

    @classmethod
    def read(cls, reply: pb.Similar) -> Self:
        window = Head.of(reply.window) if reply.HasField("window") else None
        unranked = {} if window else {"relative_rank": None, "blended": None}
        return cls([Match.of(match, **unranked) for match in reply.matches], window, reply.batch)


def _statement(record: pb.Window) -> Statement:
    head, hashes = record.head, (record.links_hash, record.stakes_hash, record.seeds_hash)
    how = head.algorithm, record.method, record.damping, record.tolerance, 0
    return Statement(*how, head.particles, record.links, *hashes, head.names_root, head.root)
