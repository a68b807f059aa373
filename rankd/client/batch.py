"""Changes that the daemon is to store together."""

import struct
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, Self

from rankd.base.errors import InputError
from rankd.base.missing import skips
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb

Names = Iterable[str]


class Batch:
    """Changes that apply in order. They are stored all or none, and once however often sent."""

    def __init__(
        self, batch_id: str | None = None, algorithm: str | None = None, numbering: int = 0
    ) -> None:
        """If `extend` gets particles by number, `numbering` is that of the head they came from."""
        self.id = uuid.uuid4().hex if batch_id is None else batch_id
        self.algorithm, self.numbering = algorithm, numbering
        self._only_missing = False
        self._messages: list[bytes] = []

    def add_links(
        self,
        sources: Names,
        targets: Names,
        neurons: Names | None = None,
        weights: Iterable[float] | None = None,
    ) -> Self:
        names = {"sources": sources, "targets": targets, "neurons": neurons}
        return self.extend(
            pb.Change(add=pb.Links(**columns)) for columns in in_pieces(names, "weights", weights)
        )

    def remove_links(self, sources: Names, targets: Names, neurons: Names | None = None) -> Self:
        """Removes them with all their weight: those of every neuron, if none is given."""
        names = {"sources": sources, "targets": targets, "neurons": neurons}
        return self.extend(pb.Change(remove=pb.Links(**columns)) for columns in in_pieces(names))

    def remove_out_links(self, particles: Names) -> Self:
        pieces = in_pieces({"column": particles})
        return self.extend(pb.Change(remove_out_links=pb.Particles(**piece)) for piece in pieces)

    def replace_out_links(
        self,
        particle: str,
        targets: Sequence[str],
        neurons: Names | None = None,
        weights: Iterable[float] | None = None,
    ) -> Self:
        added = Batch().add_links([particle] * len(targets), targets, neurons, weights)
        self.remove_out_links([particle])._messages += added._messages
        return self

    def add_particles(self, particles: Names) -> Self:
        """Creates them, linked or not, before the batch's other changes."""
        pieces = in_pieces({"column": particles})
        return self.extend(pb.Change(list_particles=pb.Particles(**piece)) for piece in pieces)

    def remove_particles(self, particles: Names) -> Self:
        """Removes them for good, and renumbers the rest. Call it before any other change."""
        pieces = in_pieces({"column": particles})
        return self.extend(pb.Change(remove_particles=pb.Particles(**piece)) for piece in pieces)

    def add_to_set(self, name: str, particles: Names, missing: str = "error") -> Self:
        """Makes the set if there is none. `missing="ignore"` skips names that are no particles."""
        members = _members(name, particles, skip_missing=skips(missing))
        return self.extend(pb.Change(add_to_set=piece) for piece in members)

    def remove_from_set(self, name: str, particles: Names) -> Self:
        return self.extend(pb.Change(remove_from_set=piece) for piece in _members(name, particles))

    def replace_set(self, name: str, particles: Names, missing: str = "error") -> Self:
        added = Batch().add_to_set(name, particles, missing)
        self.drop_set(name)._messages += added._messages
        return self

    def drop_set(self, name: str) -> Self:
        return self.extend([pb.Change(drop_set=encoded([name])[0].decode())])

    def set_stakes(self, stakes: dict[str, int]) -> Self:
        pieces = in_pieces({"neurons": stakes}, "amounts", stakes.values())
        return self.extend(pb.Change(set_stakes=pb.Stakes(**columns)) for columns in pieces)

    def set_seeds(
        self, seeds: Names | Mapping[str, float], weights: Iterable[float] | None = None
    ) -> Self:
        """Makes windows restart at these particles, in place of any before; with none, evenly."""
        weights = seeds.values() if isinstance(seeds, Mapping) else weights
        pieces = [*in_pieces({"particles": seeds}, "weights", weights)] or [{}]
        return self.extend(pb.Change(set_seeds=pb.Seeds(**columns)) for columns in pieces)

    def extend(self, changes: Iterable[pb.Change]) -> Self:
        """Takes changes in the API's own form, each small enough for a message."""
        self._messages += [pb.WriteRequest(changes=[c]).SerializeToString() for c in changes]
        return self

    def digest(self) -> str:
        """An id under which equal batches count once."""
        digest = sha256()
        for message in self._messages:
            digest.update(message)
        return digest.hexdigest()

    def only_missing(self) -> "Batch":
        """A new batch, which adds those of these PageRank links that the graph lacks."""
        batch = Batch(algorithm=self.algorithm, numbering=self.numbering)
        batch._messages, batch._only_missing = [*self._messages], True
        return batch

    def messages(self) -> Iterator[bytes]:
        """Encoded messages join end to end into one, so small changes travel together."""
        commit = pb.WriteRequest(commit=pb.Commit(batch_id=self.id, algorithm=self.algorithm))
        commit.commit.only_missing, commit.commit.numbering = self._only_missing, self.numbering
        held: list[bytes] = []
        size = 0
        for message in [*self._messages, commit.SerializeToString()]:
            if held and size + len(message) > limits.PIECE_BYTES:
                yield b"".join(held)
                held, size = [], 0
            held.append(message)
            size += len(message)
        yield b"".join(held)


def _members(name: str, particles: Names, skip_missing: bool = False) -> Iterator[pb.Members]:
    """At least one piece, since a set may be empty."""
    name = encoded([name])[0].decode()
    for piece in [*in_pieces({"column": particles})] or [{}]:
        yield pb.Members(set=name, particles=pb.Particles(**piece), skip_missing=skip_missing)


def in_pieces(
    names: Mapping[str, Names | None], field: str = "", numbers: Iterable[Any] | None = None
) -> Iterator[dict[str, Any]]:
    """Columns of names, and perhaps one of weights or amounts, cut to fit messages."""
    columns = {key: encoded(column) for key, column in names.items() if column is not None}
    packed = None if numbers is None else _packed(field, list(numbers))
    counts = {*map(len, columns.values()), *([] if packed is None else [len(packed) // 8])}
    if len(counts) > 1:
        raise InputError(f"the columns differ in length: {sorted(counts)}")
    for rows in parts([*columns.values()], 8):
        piece: dict[str, Any] = {key: _column(column[rows]) for key, column in columns.items()}
        yield piece if packed is None else piece | {field: packed[8 * rows.start : 8 * rows.stop]}


def _column(names: list[bytes]) -> pb.Column:
    return names_column(b"".join(names), struct.pack(f"<{len(names)}I", *map(len, names)))


def names_column(text: bytes, lengths: bytes) -> pb.Column:
    return pb.Column(names=pb.PackedNames(text=text, lengths=lengths))


def parts(columns: list[list[bytes]], row_bytes: int) -> list[slice]:
    """Cuts columns of names to fit messages, where each row has so many other bytes."""
    widest = sum(max(map(len, column), default=0) + 4 for column in columns) + row_bytes
    step = max(limits.PIECE_BYTES // widest, 1)
    return [slice(start, start + step) for start in range(0, len(columns[0]), step)]


def encoded(names: Names) -> list[bytes]:
    if isinstance(names, str):
        raise InputError(f"give a list of names, not the one name {names[:100]!r}")
    try:
        return list(map(str.encode, names))
    except TypeError:
        raise InputError("names must be text: for numbers, pass map(str, numbers)") from None
    except UnicodeEncodeError as error:
        raise InputError(f"names must be text that UTF-8 can hold: {error}") from None


def _packed(field: str, numbers: list[Any]) -> bytes:
    try:
        return struct.pack(f"<{len(numbers)}{'d' if field == 'weights' else 'Q'}", *numbers)
    except struct.error:
        raise InputError("weights must be numbers, and stakes whole, from 0 to 2^64 - 1") from None
