"""Particles by name, whether they came with names, with ids or as numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rankd.base.arrays import Array, download
from rankd.base.errors import InputError
from rankd.base.forks import cached_property
from rankd.formats.id_types import INT64, TEXT, name_of
from rankd.formats.ids import Ids
from rankd.formats.labels import ids_of, names_of
from rankd.formats.read.vertices import VertexFile
from rankd.formats.table import RowBatch
from rankd.graph.checks import is_array
from rankd.graph.input import Labels
from rankd.graph.memory import check_particles
from rankd.names import decimals
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Arrow, Strings

FEW = 8  # names that are quicker to look up one by one
LONG = 256  # characters, on average, from which a name that a list repeats is copied only once


class Directory:
    """The names of a graph's particles. Later versions of the graph may add to the same labels."""

    def __init__(self, labels: Labels | None, particles: int) -> None:
        self.labels, self.particles = labels, particles
        self.version = object()  # lets a cache tell directories apart, and keep none alive

    @property
    def numbered(self) -> bool:
        """Whether links came as numbers, which a list of vertices may have named."""
        return self.labels is None or isinstance(self.labels, VertexFile)

    def ids(self, numbers: Array) -> Arrow:
        """The names of `numbers`, in the type that they came in."""
        return ids_of(numbers, self.labels)

    def listed(self, numbers: Array) -> list[Any]:
        """`ids`, as a list of Python's objects."""
        return list(numbers.tolist() if self.labels is None else self.ids(numbers).to_pylist())

    def name_of(self, given: Any) -> str:
        """The name that one of Python's objects has in this graph, if it is a particle."""
        if type(given) is str:
            return given
        if isinstance(self.labels, Ids):
            return name_of(given, self.labels.kind)
        return name_of(given, INT64 if self.labels is None else TEXT)

    def number(self, name: Any) -> int | None:
        text, number = self.name_of(name), None
        if isinstance(self.labels, Names):
            number = self.labels.number(name if isinstance(self.labels, Ids) else text)
        elif self.labels is not None:
            number = int(self.find(Strings.of([text]))[0])
        elif text.isascii() and text.isdecimal() and len(text) < 20 and text == str(int(text)):
            number = int(text)
        return number if number is not None and number < self.particles else None

    def find(self, names: Any) -> Array:
        """The numbers of a collection of names, with ABSENT for those that are no particle's."""
        if hasattr(names, "categories"):  # pandas would spell out every row
            return np.append(self.find(names.categories), np.uint32(ABSENT))[names.codes]
        names = _column(names)
        if isinstance(names, list) and len(names) <= FEW:
            found = map(self.number, names)
            return np.array([ABSENT if each is None else each for each in found], np.uint32)
        if self.labels is None and is_array(names, "iu"):
            numbers = np.where(names < 0, ABSENT, names.astype(np.uint64))
        elif self.labels is None:
            numbers = _parsed(self._texts(names))
        elif isinstance(self.labels, Ids) and not isinstance(names, list):
            numbers = self.labels.find(names)
        else:
            index, owners = self._index
            numbers = index.find(self._texts(names))
            numbers = numbers if owners is None else owners[np.minimum(numbers, len(index))]
        return self.present(numbers)

    def present(self, numbers: Array) -> Array:
        """`numbers`, with ABSENT in place of any that is too high to be a particle's."""
        return np.where(numbers < self.particles, numbers, ABSENT).astype(np.uint32)

    def in_rows(self, rows: RowBatch, role: str) -> Array:
        """`find` for a table's column. Where links came as numbers, so may its particles."""
        if not isinstance(self.labels, Names):
            first = np.uint64(getattr(self.labels, "first", 0))
            with suppress(InputError):
                return self.present(rows.integers(role) - first)
        return self.find(rows.names(role))

    def grown(self, numbers: Array) -> "Directory":
        """A `numbered` graph's directory, once it has particles up to the largest of these."""
        particles = max(self.particles, int(numbers.max()) + 1 if len(numbers) else 0)
        check_particles(particles, 1, "the ids taken as particle numbers")
        return Directory(self.labels, particles)

    def joined(self, names: Arrow) -> tuple["Directory", Array]:
        """A directory that also has `names`, and their numbers in it."""
        texts = Strings.of(names)
        if self.labels is None and (numbers := _parsed(texts)).max(initial=0) < ABSENT:
            return self.grown(numbers), numbers.astype(np.uint32)
        # Earlier rankings share the labels, so those may only grow, and must keep their type.
        labels = self.labels
        if isinstance(labels, Ids) and len(labels) == self.particles and labels.holds(texts):
            numbers = labels.extend(texts)
        else:
            labels = self._copied(np.arange(self.particles))
            numbers = labels.intern(texts)
        return Directory(labels, len(labels)), numbers

    def only(self, kept: Array) -> "Directory":
        """A directory of the `kept` alone, numbered afresh. It shares no memory with this one."""
        return Directory(self._copied(kept), len(kept))

    def _copied(self, numbers: Array) -> Ids:
        labels = Ids()
        labels.intern(ids := self.ids(numbers))
        # The ids may have become text for the sake of a name that is now left out.
        labels.kinds = set(self.labels.kinds if isinstance(self.labels, Ids) else [ids.type])
        if len(labels) < len(numbers):
            raise InputError("two particles have the same name, so the graph cannot change by name")
        return labels

    def _texts(self, names: Strings | Sequence[Any]) -> Strings:
        if isinstance(names, Strings):
            return names
        texts = list(map(self.name_of, names))
        if sum(map(len, texts)) <= LONG * len(texts):
            return Strings.of(texts)
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        distinct = Strings.of(places)
        return Strings(distinct.data, distinct.spans[list(map(places.get, texts))], shared=True)

    @cached_property
    def _index(self) -> tuple[Names, Array | None]:
        """The names, and unless they are numbered as the particles are, the particle of each."""
        if isinstance(self.labels, Names):
            return self.labels, None
        index, numbers = Names(), np.arange(self.particles, dtype=np.uint32)
        places = index.intern(names_of(numbers, self.labels))
        owners = np.full(len(index) + 1, ABSENT, np.uint32)
        owners[places] = numbers
        return index, owners


def _column(names: Any) -> Any:
    """Any collection of names as Strings or an array of integers if that is cheap, else a list."""
    if hasattr(names, "__cuda_array_interface__"):
        names = download(names)
    if isinstance(names, Strings) or is_array(names, "iu"):
        return names
    if hasattr(names, "to_pylist"):
        return Strings.of(names) if names.type == TEXT else names.to_pylist()
    listed = names.tolist() if hasattr(names, "tolist") else list(names)
    if len(listed) > FEW and set(map(type, listed)) == {int}:
        with suppress(OverflowError):
            return np.array(listed, np.int64)
    return listed


def _parsed(names: Strings) -> Array:
    numbers, valid = decimals.parse(names, signed=False)
    return np.where(valid, numbers, ABSENT)
