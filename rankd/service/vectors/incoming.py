"""A write of vectors on its way in. It is checked as it comes, and waits outside the store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import IO

import numpy as np

from rankd.backend.nearest import Vectors
from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.names.numbering import ABSENT
from rankd.names.strings import Strings
from rankd.service.errors import NotFoundError
from rankd.service.ingest.decode import parsed
from rankd.service.ingest.spool import Spool
from rankd.similar.space import Space
from rankd.v1 import rankd_pb2 as pb

DEFAULTS = {"dimension": 0, "metric": "dot", "dtype": "f32"}
Find = Callable[[Strings], Array]


class IncomingVectors:
    """Vectors to put and particles to remove, and the space that they are in.

    Particles stay names until the commit, since a removal may renumber them meanwhile.
    """

    ending = "commit"

    def __init__(self, file: IO[bytes], stored: Space | None, find: Find) -> None:
        self._spool, self._stored, self._find = Spool[Vectors](file), stored, find
        self._names: list[tuple[int, Strings]] = []  # of each piece in the spool, from which row
        self._numbers: list[Array] = []  # the same, once located
        self._to_remove: list[Strings] = []
        self.numbers = self.removed = np.empty(0, np.uint32)  # of all pieces, once located
        self._rows = 0
        self.space: Space | None = None
        self.replace = self.committed = False

    def take(self, message: bytes) -> None:
        request = parsed(pb.WriteVectorsRequest, message)
        if self.space is None:
            self.space, self.replace = _space(request, self._stored), request.replace
        if request.particles or request.values:
            self._keep(request.particles, request.values, self.space)
        if request.remove:
            self._to_remove.append(Strings.of(list(request.remove)))
        self.committed = request.commit

    def locate(self, find: Find) -> None:
        """Numbers the particles, once nothing can renumber them."""
        self._numbers = [_known(names, row, find) for row, names in self._names]
        self.numbers = np.concatenate([self.numbers, *self._numbers])
        removed = np.concatenate([self.removed, *map(find, self._to_remove)])
        self.removed = removed[removed != ABSENT]

    def pieces(self) -> Iterator[tuple[Array, Vectors]]:
        return zip(self._numbers, self._spool, strict=True)

    def _keep(self, names: Sequence[str], values: bytes, space: Space) -> None:
        if len(values) != 4 * space.dimension * len(names):
            raise InputError(
                f"from row {self._rows}, {len(names):,} vectors of {space.dimension} f32 values "
                f"were due, and {len(values):,} bytes came"
            )
        packed = Strings.of(list(names))
        _known(packed, self._rows, self._find)  # so that a long stream fails early
        rows = np.frombuffer(values, "<f4").reshape(len(names), -1)
        self._spool.append(space.prepare(rows, "the vectors", self._rows))
        self._names.append((self._rows, packed))
        self._rows += len(names)


def _known(names: Strings, row: int, find: Find) -> Array:
    numbers = find(names)
    if len(unknown := np.flatnonzero(numbers == ABSENT).tolist()):
        raise NotFoundError(
            f"row {row + unknown[0]} is for {quote(names[unknown[0]])}, which is not a "
            "particle: link it or add it first"
        )
    return numbers


def _space(first: pb.WriteVectorsRequest, stored: Space | None) -> Space:
    given = {name: getattr(first, name) for name in DEFAULTS if getattr(first, name)}
    if stored is None and not given:
        raise NotFoundError("the daemon has no vectors yet, and the write gives no dimension")
    space = Space(**(asdict(stored) if stored else DEFAULTS) | given)
    if stored not in (None, space) and not first.replace:
        raise InputError(
            f"from row 0 on, the vectors have {space}, and those stored have {stored}: "
            "keep to that, or replace them all (--replace)"
        )
    return space
