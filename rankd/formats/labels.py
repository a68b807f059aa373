"""Names for particles that came as numbers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rankd.errors import InputError
from rankd.formats.limits import check_particles
from rankd.formats.lists import TablePath, numbered_vertex_rows
from rankd.formats.sources import is_pipe
from rankd.graph.input import MAX_PARTICLES, Array, Labels
from rankd.graph.strings import Arrow, Strings, numbers_to_arrow

FEW = 1000  # names that are picked out of the file, rather than loaded with all the others


def names_of(numbers: Array, labels: Labels | None) -> Arrow:
    """The names of particles, as an Arrow array of large strings."""
    return (Counted() if labels is None else labels).take(numbers)


def name_type(labels: Labels | None, kind: Any, particles: int) -> Any:
    """`kind`, the Arrow type that the links had, unless vertices brought names not of it."""
    if labels is None or kind == pa.large_string():
        return kind
    names = labels.take(np.arange(particles))
    with suppress(pa.ArrowInvalid):
        if names.cast(kind).cast(names.type).equals(names):
            return kind
    return names.type


@dataclass(frozen=True)
class Counted:
    """Particles named by their numbers, counted from `first`."""

    first: int = 0

    def take(self, numbers: Array) -> Arrow:
        return numbers_to_arrow(np.asarray(numbers, np.int64) + self.first).cast(pa.large_string())


class VertexFile:
    """An `id,name` table. It is checked at once, but its names stay on disk until asked for.

    A particle that it does not list is named by its number.
    """

    def __init__(self, path: TablePath, encoding: str, parts: int) -> None:
        if is_pipe(path):
            raise InputError("with numbered links --vertices is read twice, so it cannot be a pipe")
        self._path, self._encoding = path, encoding
        self._loaded: tuple[Array, Arrow] | None = None
        self.particles = self._count(parts)

    def _count(self, parts: int) -> int:
        particles, seen = 0, np.zeros(0, bool)
        for rows in numbered_vertex_rows(self._path, self._encoding):
            ids = rows.integers("id", MAX_PARTICLES - 1)
            particles = max(particles, int(ids.max()) + 1)
            check_particles(particles, parts, "--vertices")
            if particles > len(seen):
                seen = np.concatenate([seen, np.zeros(particles, bool)])
            first = np.zeros(len(ids), bool)
            first[np.unique(ids, return_index=True)[1]] = True
            rows.require(first & ~seen[ids], "id", "is listed twice")
            seen[ids] = True
        return particles

    def take(self, numbers: Array) -> Arrow:
        numbers = np.asarray(numbers, np.int64)
        if self._loaded is None and len(numbers) > FEW:
            self._loaded = self._load(None)
        ids, names = self._loaded or self._load(numbers)
        found = np.minimum(np.searchsorted(ids, numbers), len(ids) - 1)
        unlisted = ids[found] != numbers if len(ids) else np.ones(len(numbers), bool)
        if not unlisted.any():
            return names.take(numbers_to_arrow(found))
        listed = names.take(numbers_to_arrow(found[~unlisted]))
        both = pa.concat_arrays([listed, Counted().take(numbers[unlisted])])
        return both.take(numbers_to_arrow(np.argsort(np.argsort(unlisted, kind="stable"))))

    def _load(self, wanted: Array | None) -> tuple[Array, Arrow]:
        """The ids in ascending order and their names: all, or just those `wanted`."""
        ids, names = [np.empty(0, np.int64)], [Counted().take(np.empty(0))]
        for rows in numbered_vertex_rows(self._path, self._encoding):
            if "name" in rows.columns:
                batch, texts = rows.integers("id").astype(np.int64), rows.names("name")
                keep = slice(None) if wanted is None else np.isin(batch, wanted)
                ids.append(batch[keep])
                names.append(Strings(texts.data, texts.spans[keep]).to_arrow())
        numbers, joined = np.concatenate(ids), pa.concat_arrays(names)
        del ids, names
        if (numbers[1:] > numbers[:-1]).all():
            return numbers, joined
        order = np.argsort(numbers)
        return numbers[order], joined.take(numbers_to_arrow(order))
