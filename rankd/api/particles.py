"""The particles that a call names, as seeds or as a subset, turned into numbers."""

import os
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any, cast

import numpy as np

from rankd.base.arrays import Array, download
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.missing import skips
from rankd.base.spelling import spell
from rankd.formats.read import side
from rankd.formats.read.directory import Directory
from rankd.formats.read.frames import is_frame, names_table, path_or_frame
from rankd.graph import checks
from rankd.graph.checks import is_array
from rankd.graph.input import Seeds
from rankd.names.numbering import ABSENT, Names

AS_WEIGHTS = "a mapping, or floats if the particles are numbered"


class Subset:
    """Names for `among`, which are looked up once for each version of their graph."""

    def __init__(self, names: Any) -> None:
        whole = hasattr(names, "dtype") or _is_table(names)
        self._names = deepcopy(names) if whole else list(_several(names))
        self._found: tuple[object, Array] = None, None

    def numbers(self, directory: Directory) -> Array:
        version, numbers = self._found
        if version is not directory.version:
            numbers = particle_numbers(directory, self._names)
            self._found = directory.version, numbers
        return numbers


def particle_numbers(directory: Directory, names: Any) -> Array:
    """The ascending numbers of those names that are particles."""
    if _is_table(names):
        return side.read_particles(names_table(names, "the particles"), "utf-8", directory.in_rows)
    if is_array(names, "b") or (_is_series(names) and names.dtype.kind == "b"):
        raise InputError("pass the particles' names, not a mask of booleans")
    return side.known(directory.find(_several(names, directory)))


def among_numbers(directory: Directory, among: Any) -> Array | None:
    if isinstance(among, Subset):
        return among.numbers(directory)
    return None if among is None else particle_numbers(directory, among)


def personalization(
    directory: Directory, seeds: Any, encoding: str
) -> tuple[Seeds | None, list[str]]:
    """The seeds of a ranking, and notes on any that could have been meant otherwise."""
    if seeds is None:
        return None, []
    notes = []
    if isinstance(seeds, str):
        seeds = Path(seeds)
    elif _is_column(seeds) and seeds.dtype.kind in "iu":
        seeds = seeds.astype(float)
        notes = ["took the Series as weights by its index: for seeds, pass its .tolist()"]
    elif _has_one_each(directory, seeds, int):
        notes = [f"took personalize as a list of particles: for a weight each, pass {AS_WEIGHTS}"]
    return seed_numbers(directory, seeds, None, encoding), notes


def query_seeds(
    directory: Directory, queries: Any, missing: str, encoding: str
) -> dict[Any, Seeds | None]:
    """`seed_numbers` for each query of a table, or of a mapping or a list of seed sets."""
    if table := path_or_frame(queries, "queries"):
        rows = side.read_queries(table, encoding, directory.in_rows, missing)
        return {name: side.known_seeds(seeds) for name, seeds in rows.items()}
    found = {}
    for key, seeds in queries.items() if hasattr(queries, "items") else enumerate(queries):
        try:
            found[key] = seed_numbers(directory, seeds, missing, encoding)
        except InputError as error:
            raise InputError(f"the query {quote(key)}: {error}") from None
    return found


def seed_numbers(
    directory: Directory, seeds: Any, missing: str | None, encoding: str
) -> Seeds | None:
    """The numbers and weights of seeds in any form, or None if all were skipped.

    `missing` is None for a call that has no such keyword.
    """
    skip = skips(missing or "error")
    if isinstance(seeds, str | int) and (number := directory.number(seeds)) is not None:
        return [number], [1]  # the commonest query, which the rest would slow
    if _is_table(seeds) and (table := path_or_frame(seeds, "the seeds")):
        labels = directory.labels if isinstance(directory.labels, Names) else None
        found = side.read_seeds(table, encoding, directory.in_rows, labels, missing or "error")
        return side.known_seeds(found)
    if _is_dense(directory, seeds):
        numbers, amounts = np.arange(directory.particles), seeds
    else:
        names, amounts = _names_and_weights(directory, seeds)
        numbers = directory.find(names)
        if not skip and ABSENT in numbers:
            name = quote(names[int(numbers.argmax())])
            remedy = f": {spell('missing', 'ignore')} skips such seeds" if missing else ""
            raise InputError(f"the seed {name} is not in the graph{remedy}")
    weights = checks.weights(download(amounts), "the seeds' weights")
    if not weights.any() and (len(weights) or not skip):
        raise InputError("a personalisation needs a seed with a weight above 0")
    return side.known_seeds((numbers, weights))


def _is_dense(directory: Directory, seeds: Any) -> bool:
    """Whether `seeds` has a weight for each particle number. Refuses what only may have."""
    numbered = not isinstance(directory.labels, Names)
    if is_array(seeds, "fb") and not (numbered and seeds.shape == (directory.particles,)):
        raise InputError(
            "seeds as an array of weights need numbered particles, and one weight for each; "
            "pass a mapping from particles to weights"
        )
    integer_each = is_array(seeds, "iu") and seeds.shape == (directory.particles,)
    if integer_each and len(np.unique(seeds)) < len(seeds):
        raise InputError(
            "the seeds have an integer for each particle, which could be its weight or a "
            f"seed's id: for seeds pass a list, and for weights {AS_WEIGHTS}"
        )
    return numbered and _has_one_each(directory, seeds, float, np.float64, bool)


def _has_one_each(directory: Directory, seeds: Any, *types: type) -> bool:
    """Whether `seeds` is a list or an array with a value of these types for each particle."""
    if is_array(seeds, "biuf"):
        return seeds.shape == (directory.particles,) and type(seeds.dtype.type().item()) in types
    listed = isinstance(seeds, list | tuple) and len(seeds) == directory.particles > 0
    return listed and all(type(seed) in types for seed in seeds)


def _names_and_weights(directory: Directory, seeds: Any) -> tuple[Any, Array]:
    if _is_column(seeds) and seeds.dtype.kind in "iu":
        raise InputError(
            "a Series of integers could hold the seeds or their weights: "
            "pass its .tolist() for seeds, or its .to_dict() for weights"
        )
    if _is_column(seeds) and seeds.dtype.kind not in "bf":
        seeds = seeds.tolist()
    if hasattr(seeds, "items"):
        names = seeds.index if _is_series(seeds) else list(seeds.keys())
        try:
            return names, np.fromiter(seeds if _is_series(seeds) else seeds.values(), np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"the seeds' weights must be numbers: {error}") from None
    names = _several(seeds, directory)
    if len(names) and isinstance(names[0], tuple) and directory.number(names[0]) is None:
        raise InputError("seeds with weights go in a mapping: pass dict(seeds), not pairs")
    return names, np.ones(len(names))


def _several(names: Any, directory: Directory | None = None) -> Any:
    """As a list or an array. A tuple is one name if it is a particle, as a grid's nodes are."""
    lone = isinstance(names, tuple) and directory and directory.number(names) is not None
    if lone or isinstance(names, str | bytes) or not isinstance(names, Iterable):
        return [names]
    if getattr(names, "ndim", 1) != 1:
        return np.ravel(cast(Array, names))
    return names if hasattr(names, "dtype") else list(names)


def _is_table(given: Any) -> bool:
    """Here a string is a name, not a path."""
    return isinstance(given, os.PathLike) or is_frame(given)


def _is_series(given: Any) -> bool:
    return hasattr(given, "iloc") and given.ndim == 1


def _is_column(given: Any) -> bool:
    """Whether it is a pandas Series whose index may only count rows, and so name no particles."""
    return _is_series(given) and given.index.name is None and given.index.dtype.kind == "i"
