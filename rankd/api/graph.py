"""A graph that stays loaded, with its names."""

import os
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Unpack

import numpy as np

from rankd.api.options import (
    SolverOptions,
    SourceOptions,
    check_keywords,
    read_options,
    settings_of,
)
from rankd.api.particles import (
    Subset,
    among_numbers,
    particle_numbers,
    personalization,
    query_seeds,
    seed_numbers,
)
from rankd.base import forks
from rankd.base.memory import give_back
from rankd.formats.options import ReadOptions
from rankd.formats.read.directory import Directory
from rankd.formats.read.frames import is_frame
from rankd.loaded import Loaded
from rankd.rank.queries.answers import queries_of
from rankd.rank.queries.query import Answer, Query, teleport
from rankd.rank.settings import Settings
from rankd.ranking import Ranking

# The first source's options that hold for all later ones; those that hold for a later one of the
# same sort, as a file after a file; and those that mean anything for an empty list of links.
FOR_ALL = "undirected", "directed", "unweighted"
FOR_SAME_SORT = "source", "target", "weight", "numbered", "header", "encoding", "delimiter", "where"
FOR_NO_LINKS = "vertices", "numbered", "order", "encoding"
# A later source's own option also overrides the first one's opposite.
OPPOSITES = {
    "directed": "undirected",
    "undirected": "directed",
    "weight": "unweighted",
    "unweighted": "weight",
}


class Nearby(list[tuple[Any, float]]):
    """The names and ranks of the best particles near some seeds, best first."""

    bound: float  # on the L1 distance of all ranks, listed or not, to the exact answer
    method: str
    iterations: int  # rounds of pushes, or if it came to those, sweeps
    swept: bool  # whether the query read every link

    @classmethod
    def of(cls, answer: Answer, directory: Directory) -> "Nearby":
        near = cls(zip(directory.listed(answer.numbers), answer.values.tolist(), strict=True))
        near.bound, near.method = answer.bound, answer.method
        near.iterations, near.swept = answer.iterations, answer.swept
        return near


class Graph:
    """A graph for PageRank that stays loaded, with its names, to be changed and asked many times.

    `links` is anything that `pagerank` reads, with the same options. Any thread may call any
    method. A change is made whole or not at all, and other calls see the graph before or after it.
    """

    _loaded: Loaded
    _options: dict[str, Any]  # those of the first source
    _sort: str | None  # of that source, or None until there is one

    def __init__(
        self, links: Any = (), /, *, backend: str = "auto", **options: Unpack[SourceOptions]
    ) -> None:
        self._backend, self._changing = backend, forks.lock()
        check_keywords(options, SourceOptions, "Graph")
        self._start(links, dict(options), is_change=False)

    def __len__(self) -> int:
        return self._loaded.directory.particles

    def __contains__(self, name: Any) -> bool:
        return self._loaded.directory.number(name) is not None

    def __iter__(self) -> Iterator[Any]:
        directory = self._loaded.directory
        return iter(directory.listed(np.arange(directory.particles)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": self._loaded.packed(), "_changing": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _changing=forks.lock())
        links, directory, info = state["_loaded"]
        self._loaded = Loaded.unpacked(links, directory, info, self._backend)

    def __copy__(self) -> "Graph":
        """Two graphs cannot both add to the same names."""
        return deepcopy(self)

    def __repr__(self) -> str:
        return f"<rankd.Graph of {len(self):,} particles on {self._loaded.engine.backend.name}>"

    def add_links(self, links: Any, /, **options: Unpack[SourceOptions]) -> None:
        """Adds links, and any particles that they name. A repeated link adds its weight."""
        with self._changing:
            if not len(self):
                order = {"order": self._options.get("order")}
                self._start(links, order | self._inherited(links, options), is_change=True)
            else:
                self._loaded = self._loaded.with_links(links, self._reading(links, options))
                self._sort = self._sort or _sort_of(links)

    def remove_links(self, links: Any, /, **options: Unpack[SourceOptions]) -> None:
        """Removes those links that the graph has, with all their repeats. Particles stay."""
        with self._changing:
            reading = self._reading(links, {**options, "weight": None, "unweighted": True})
            self._loaded = self._loaded.without_links(links, reading)

    def remove_particles(self, names: Any) -> int:
        """Removes those particles that the graph has, with their links, and gives their count."""
        with self._changing:
            numbers = particle_numbers(self._loaded.directory, names)
            if len(numbers):
                self._loaded = self._loaded.without_particles(numbers)
                give_back()
            return len(numbers)

    def pagerank(self, *, personalize: Any = None, **options: Unpack[SolverOptions]) -> Ranking:
        """Every particle's rank, as `rankd.pagerank` gives it."""
        return ranked(self._loaded, settings_of(options, "pagerank"), personalize, self._encoding)

    def near(
        self,
        seeds: Any,
        top: int = 10,
        among: Any = None,
        missing: str = "error",
        *,
        epsilon: float | None = None,
        **options: Unpack[SolverOptions],
    ) -> Nearby:
        """The `top` particles by PageRank personalised to `seeds`, at a cost of what that touches.

        `seeds` is a particle, a list of them, or a mapping to weights; `missing="ignore"` skips
        those that are not in the graph. `among` limits the result to some names, or to a `subset`.
        `epsilon`, in place of a tolerance, pushes only residuals above that much for each out-link.
        """
        loaded, settings = self._loaded, settings_of(options, "near")
        directory = loaded.directory
        found = seed_numbers(directory, seeds, missing, self._encoding)
        shares = teleport(found, directory.particles)
        query = Query(*shares, top, settings, epsilon, among_numbers(directory, among))
        return Nearby.of(loaded.answer([query])[0], directory)

    def personalized(
        self,
        queries: Any,
        top: int = 10,
        among: Any = None,
        missing: str = "error",
        *,
        epsilon: float | None = None,
        **options: Unpack[SolverOptions],
    ) -> dict[Any, Nearby]:
        """`near` for many sets of seeds, by query. They share the cores, and sweeps of the links.

        `queries` is a mapping or a list of seed sets, or a table or path of query,particle,weight.
        """
        loaded, settings = self._loaded, settings_of(options, "personalized")
        directory = loaded.directory
        found = query_seeds(directory, queries, missing, self._encoding)
        asked = top, settings, epsilon, among_numbers(directory, among)
        answers = loaded.answer(queries_of(found.values(), directory.particles, *asked))
        return {key: Nearby.of(each, directory) for key, each in zip(found, answers, strict=True)}

    def subset(self, names: Any) -> Subset:
        """These names as an `among` that costs a query nothing, however many they are."""
        return Subset(names)

    @property
    def _encoding(self) -> str:
        return str(self._options.get("encoding", "utf-8"))

    def _start(self, links: Any, options: dict[str, Any], is_change: bool) -> None:
        """Reads the first source."""
        reading = read_options(links, _usable(links, options), is_change=is_change)
        self._loaded, self._sort = Loaded.read(links, reading, self._backend), _sort_of(links)
        self._options = {key: value for key, value in options.items() if key != "vertices"}

    def _inherited(self, links: Any, given: Any) -> dict[str, Any]:
        """The options that were `given`, over those that `links` take from the first source."""
        check_keywords(given, SourceOptions, "Graph")
        keys = set(FOR_ALL)
        if self._sort in (None, _sort_of(links)):
            keys.update(FOR_SAME_SORT)
        keys -= {opposite for key, opposite in OPPOSITES.items() if given.get(key)}
        return {key: self._options[key] for key in keys & self._options.keys()} | dict(given)

    def _reading(self, links: Any, given: Any) -> ReadOptions:
        """How to read a later source. Once particles have names, integers are names too."""
        options = _usable(links, self._inherited(links, given))
        if not self._loaded.directory.numbered and _sort_of(links) != "file":
            options = {"numbered": False} | options
        return read_options(links, options, is_change=True)


def ranked(loaded: Loaded, settings: Settings, personalize: Any, encoding: str) -> Ranking:
    seeds, notes = personalization(loaded.directory, personalize, encoding)
    ranking = loaded.rank(settings, seeds)
    ranking.notes += notes
    return ranking


def _usable(links: Any, options: dict[str, Any]) -> dict[str, Any]:
    """An empty list has no columns to pick, so such options are only checked."""
    if _sort_of(links) is not None:
        return options
    read_options(links, options | {"vertices": None})
    return {key: options[key] for key in FOR_NO_LINKS if key in options}


def _sort_of(links: Any) -> str | None:
    """Sources of one sort take the same options. None for an empty list."""
    listed = isinstance(links, list | tuple)
    if listed and not links:
        return None
    if isinstance(links[0] if listed else links, str | os.PathLike):
        return "file"
    return "table" if is_frame(links) else type(links).__name__
