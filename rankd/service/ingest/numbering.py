"""Puts the daemon's numbers in the place of a batch's names and indexes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.formats.labels import Counted
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Strings
from rankd.native.pipeline import parallel_map
from rankd.service.changes import NO_SEEDS, Change, Kind
from rankd.service.errors import NotFoundError, PreconditionError
from rankd.service.ingest.decode import IdColumn

DECIMALS = 1 << 18  # names written out at a time


class Numbering:
    """The daemon's numbers for one batch's particles, or for its neurons."""

    def __init__(self, kind: str, names: Names, listed: int, stale: str = "") -> None:
        """`stale` says why the batch may not give the daemon's numbers, if it may not."""
        self._kind, self._names, self._stale = kind, names, stale
        self._list, self._listed = np.empty(listed, np.uint32), 0
        if listed > len(self._names):
            self._names.expect(listed - len(self._names))

    def extend(self, ids: IdColumn) -> None:
        if ids.form == "decimals":
            pieces = (ids.items[start : start + DECIMALS] for start in ids.items[::DECIMALS])
            for names in parallel_map(_spelled, pieces):
                self.extend(IdColumn("names", names))
        else:
            self._list[self._listed : self._listed + len(ids)] = self._names.intern(ids.items)
            self._listed += len(ids)

    def numbers(self, ids: IdColumn, create: bool) -> Array:
        if not len(ids):
            return np.empty(0, np.uint32)
        if ids.form == "names":
            found = (self._names.intern if create else self._names.find)(ids.items)
            if ids.required and found.max() == ABSENT:
                name = quote(ids.items[found.argmax()])
                raise NotFoundError(f"{name} is not a particle: link it or add it first")
            return found
        highest = int(ids.items.max())
        if ids.form == "indexes":
            if highest >= len(self._list):
                raise InputError(
                    f"index {highest} is past the batch's list of {len(self._list)} {self._kind}"
                )
            return self._list.take(ids.items)
        if self._stale:
            raise PreconditionError(self._stale)
        if highest >= len(self._names):
            raise NotFoundError(
                f"number {highest} is not among the {len(self._names)} {self._kind}"
            )
        return ids.items

    def ends(self, sources: IdColumn, targets: IdColumn, create: bool) -> tuple[Array, Array]:
        """New names are numbered link by link, the source first."""
        if sources.form == targets.form == "names":
            both = IdColumn("names", Strings.interleaved([sources.items, targets.items]))
            numbers = self.numbers(both, create)
            return numbers[0::2], numbers[1::2]
        return self.numbers(sources, create), self.numbers(targets, create)


def numbered(change: Change, particles: Numbering, neurons: Numbering) -> Change:
    """A removal creates no name, and passes over what it does not find."""
    create, columns = change.kind in (Kind.ADD, Kind.SET_STAKES), {}
    if change.sources is not None and change.targets is not None:
        ends = particles.ends(change.sources, change.targets, create)
        columns["sources"], columns["targets"] = ends
    elif change.sources is not None:
        columns["sources"] = particles.numbers(change.sources, create)
    if change.neurons is not None:
        columns["neurons"] = neurons.numbers(change.neurons, create)
    change = replace(change, **columns)
    return change if create else change[np.maximum.reduce([*columns.values()]) != ABSENT]


def numbered_seeds(pieces: Iterable[Change], particles: Numbering) -> Change:
    """As one change. A misspelt seed must not become a particle that holds all the trust."""
    numbers, weights = ([column] for column in NO_SEEDS.columns.values())
    for piece in pieces:
        ids = piece.columns["sources"]
        found = particles.numbers(ids, create=False)
        if found.max() == ABSENT:
            raise NotFoundError(f"the seed {quote(ids.items[found.argmax()])} is not in the graph")
        numbers.append(found)
        weights.append(piece.weights)
    seeds = Change(Kind.SET_SEEDS, np.concatenate(numbers), weights=np.concatenate(weights))
    if len(seeds) and not seeds.columns["weights"].any():
        raise InputError("the seeds need a weight above 0")
    return seeds


def _spelled(numbers: range) -> Strings:
    return Strings.of(Counted().take(np.arange(numbers.start, numbers.stop)))
