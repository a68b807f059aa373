"""A graph from .npz files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.formats.batches import batch_size, mirrored
from rankd.formats.binary.npz import Archive
from rankd.formats.documents.matrices import is_sparse_matrix, load_sparse_matrix
from rankd.formats.options import FOR_TABLES, ReadOptions
from rankd.formats.read.arrays import open_sparse
from rankd.formats.read.finish import finish
from rankd.formats.read.side import read_numbered_stakes
from rankd.graph import checks
from rankd.graph.input import GraphInfo, Links, Reader, Reading, Seeds
from rankd.graph.memory import check_particles

KEYS = ("from", "to", "neuron", "weight")  # in the order of the fields of Links


def open_archives(paths: Sequence[Path], options: ReadOptions, part: int, parts: int) -> Reader:
    """Each part streams its own stretch of every archive."""
    options.refuse("does not apply to an .npz file, whose arrays have fixed names", *FOR_TABLES)
    if is_sparse_matrix(paths[0]) and len(paths) == 1:
        if part:  # SciPy loads it whole, so part 0 alone does
            return Reader.of(options.choose_algorithm(), (), GraphInfo())
        return open_sparse(load_sparse_matrix(paths[0]), str(paths[0]), options)
    archives = [Archive(path) for path in paths]
    algorithm = options.choose_algorithm(_any_has(archives, "stakes"))
    keys = _choose_keys(archives, algorithm, options)
    known = _read_stakes(archives, options) if "neuron" in keys else GraphInfo()
    seeds = None if options.personalize else _read_seeds(archives, algorithm)
    known = replace(known, seeds=seeds, notes=_ignored(archives, keys))
    return Reader(
        algorithm,
        _ArchiveLinks(keys, known, options, part, parts).read(archives),
        stated_links=sum(archive.links for archive in archives),
        stated_weights="weight" in keys,
    )


def _any_has(archives: list[Archive], key: str) -> bool:
    return any(key in archive for archive in archives)


def _choose_keys(archives: list[Archive], algorithm: str, options: ReadOptions) -> list[str]:
    keys = ["from", "to"]
    if algorithm == Algorithm.CYBERRANK:
        keys.append("neuron")
    elif _any_has(archives, "weight") and not options.unweighted:
        keys.append("weight")
    for archive in archives:
        if keys[-1] not in archive:
            raise InputError(f"{archive.path} has no array '{keys[-1]}' for {algorithm}")
    return keys


def _ignored(archives: list[Archive], keys: list[str]) -> list[str]:
    notes = []
    if others := archives[0].others:
        notes.append(f"{archives[0].path}: ignored {', '.join(map(quote, others[:5]))}")
    if "neuron" in keys and _any_has(archives, "weight"):
        notes.append("ignored 'weight': cyberrank weighs links by stake")
    return notes


def _shared(archives: list[Archive], key: str) -> Array | None:
    """The array `key`, on which all archives that have it must agree."""
    found = [archive.whole(key) for archive in archives if key in archive]
    if any(not np.array_equal(found[0], other) for other in found[1:]):
        raise InputError(f"the .npz files differ in their '{key}'")
    return found[0] if found else None


def _read_seeds(archives: list[Archive], algorithm: str) -> Seeds | None:
    """As `rankd export` writes them. The engine checks that they are particles."""
    numbers, weights = _shared(archives, "seeds"), _shared(archives, "seed_weights")
    if numbers is None and weights is None:
        return None
    if numbers is None or algorithm == Algorithm.CYBERRANK:
        raise InputError(f"{archives[0].path}: seeds are for pagerank, and need the array 'seeds'")
    weights = np.ones(len(numbers)) if weights is None else weights
    checks.same_length(seeds=numbers, seed_weights=weights)
    return checks.numbers(numbers, "'seeds'")[0], checks.weights(weights, "'seed_weights'")


def _read_stakes(archives: list[Archive], options: ReadOptions) -> GraphInfo:
    degrees = _shared(archives, "degrees")
    if options.stakes is not None:
        least = 0 if degrees is None else len(degrees)
        stakes, staked = read_numbered_stakes(options.stakes, options.encoding, least)
        return GraphInfo(stakes=stakes, staked=staked, degrees=degrees)
    if not _any_has(archives, "stakes"):
        options.require_stakes(Algorithm.CYBERRANK, "or an array 'stakes'")
    return GraphInfo(stakes=_shared(archives, "stakes"), degrees=degrees)


@dataclass(frozen=True)
class _ArchiveLinks:
    """The arrays `keys` as batches of links, checked against what is `known` beforehand."""

    keys: list[str]
    known: GraphInfo
    options: ReadOptions
    part: int
    parts: int

    def read(self, archives: list[Archive]) -> Reading:
        particles = 0
        for archive in archives:
            stated = archive.particles()
            particles = self._grown(particles, stated or 0, archive)
            for links in self._stretch(archive, stated):
                if stated is None:
                    highest = int(max(links.sources.max(), links.targets.max()))
                    particles = self._grown(particles, highest + 1, archive)
                yield mirrored(links, self.options.undirected)
        graph = replace(self.known, particles=particles)
        return graph if self.part else finish(graph, self.options, self.parts)

    def _grown(self, particles: int, implied: int, archive: Archive) -> int:
        check_particles(implied, self.parts, str(archive.path))
        return max(particles, implied)

    def _stretch(self, archive: Archive, stated: int | None) -> Iterator[Links]:
        start, stop = (archive.links * k // self.parts for k in (self.part, self.part + 1))
        size = batch_size(self.parts)
        # Each array's checksum is verified by one part.
        streams = [
            archive.pieces(key, start, stop, size, verify=index % self.parts == self.part)
            for index, key in enumerate(self.keys)
        ]
        for pieces in zip(*streams, strict=True):
            checked = {
                key: self._checked(archive, key, start, values, stated)
                for key, values in zip(self.keys, pieces, strict=True)
            }
            yield Links(*map(checked.get, KEYS))
            start += size

    def _checked(
        self, archive: Archive, key: str, start: int, values: Array, stated: int | None
    ) -> Array:
        if key == "weight":
            good = np.isfinite(values) & (values >= 0)
            archive.require(key, start, values, good, "is not a finite number, 0 or more")
            return values.astype(np.float64, copy=False)
        must_be_staked = key == "neuron" and not self.options.partial_stakes
        if must_be_staked:
            assert self.known.stakes is not None
            limit, complaint = len(self.known.stakes), "is a neuron with no stake given"
        else:
            limit = MAX_PARTICLES if stated is None or key == "neuron" else stated
            complaint = f"is out of range for {limit:,} particles"
        if (values.dtype.kind == "i" and values.min() < 0) or int(values.max()) >= limit:
            archive.require(key, start, values, (values >= 0) & (values < limit), complaint)
        if must_be_staked and self.known.staked is not None:
            archive.require(key, start, values, self.known.staked[values], complaint)
        return values.astype(np.uint32, copy=False)
