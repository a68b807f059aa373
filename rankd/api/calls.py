"""Ranking in one call."""

from dataclasses import asdict
from typing import Any, Unpack, cast

from rankd.api.graph import Graph, Nearby, ranked
from rankd.api.options import Options, read_options, take_settings
from rankd.formats.read.frames import stakes_table
from rankd.loaded import Loaded
from rankd.ranking import Ranking


def pagerank(graph: Any, *, personalize: Any = None, **options: Unpack[Options]) -> Ranking:
    """The textbook PageRank of `graph`, within `tolerance` (1e-9) of exact in L1.

    `graph` is a path or a list of paths; a pandas, Polars or Arrow table; a tuple of columns
    `(sources, targets[, weights])`; an array or a list of links; a SciPy or CuPy sparse matrix;
    or a NetworkX or igraph graph, whose weights `weight=None` ignores. `personalize` maps particles
    to weights, or lists particles.
    """
    settings, backend = take_settings(options, "pagerank"), options.pop("backend", "auto")
    reading = read_options(graph, options)
    loaded = Loaded.read(graph, reading, backend, once=settings)
    return ranked(loaded, settings, personalize, reading.encoding)


def cyberrank(
    graph: Any, stakes: Any = None, *, neuron: str | int | None = None, **options: Unpack[Options]
) -> Ranking:
    """go-cyber's consensus rank of `graph`, to the bit.

    `graph` is a path, a table with a neuron column, or `(sources, targets, neurons)`. `stakes`
    maps neurons to stakes, or is a path, a table or an array by neuron number. An .npz file may
    hold its own.
    """
    settings, backend = take_settings(options, "cyberrank"), options.pop("backend", "auto")
    table = None if stakes is None else stakes_table(stakes)
    reading = read_options(graph, options, algorithm="cyberrank", neuron=neuron, stakes=table)
    return Loaded.read(graph, reading, backend, once=settings).rank(settings)


def personalized(
    graph: Any,
    queries: Any,
    top: int = 10,
    *,
    among: Any = None,
    missing: str = "error",
    epsilon: float | None = None,
    **options: Unpack[Options],
) -> dict[Any, Nearby]:
    """`Graph.personalized`, for a `graph` that is read as for `pagerank` and asked once."""
    solving = asdict(take_settings(options, "personalized"))
    loaded = Graph(graph, **cast(Any, options))
    return loaded.personalized(queries, top, among, missing, epsilon=epsilon, **solving)
