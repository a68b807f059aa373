"""A graph from Python objects: arrays, sparse matrices, data frames, lists and graph libraries.

Other libraries' objects are known by what they offer, so none of those libraries is imported.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.formats.batches import BATCH, mirrored, sliced
from rankd.formats.ids import Ids
from rankd.formats.options import ReadOptions
from rankd.formats.read import side
from rankd.formats.read.columns import ROLES, given
from rankd.formats.read.files import open_graph
from rankd.formats.read.finish import finish_named, finish_numbered
from rankd.formats.read.frames import adjacency_links, column_table, frame_table, is_frame, node_ids
from rankd.formats.read.networkx_graphs import (
    check_attribute,
    igraph_links,
    is_graph,
    is_networkx,
    networkx_links,
)
from rankd.formats.read.order import by_name
from rankd.formats.read.tables import open_tables
from rankd.graph import checks
from rankd.graph.checks import is_array
from rankd.graph.input import GraphInfo, Links, Reader
from rankd.graph.memory import check_particles


def open_object(graph: Any, options: ReadOptions) -> Reader:
    if options.order == "sorted":
        return by_name(open_object(graph, replace(options, order=None)))
    if paths := _paths(graph):
        return open_graph(paths, options)
    options.refuse("is for text files", "header", "delimiter")
    if is_graph(graph):
        return _from_graph(graph, options)
    if is_frame(graph):
        if not given(options) and not options.where and (matrix := adjacency_links(graph)):
            note = "took the frame as an adjacency matrix, whose rows link to its columns"
            return _from_nodes(*matrix, options, [note])
        return open_tables([frame_table(graph, "the table")], _by_position(graph, options))
    options.refuse("picks a column, and is for tables and files", *ROLES, "where")
    if hasattr(graph, "tocoo"):
        return _from_sparse(graph, options)
    columns = _columns(graph)[: 2 if options.unweighted else 3]
    if options.numbered is not False and all(is_array(column, "iu") for column in columns[:2]):
        return _from_arrays(columns, 0, options, tell=options.numbered is None)
    third = "neuron" if options.algorithm == Algorithm.CYBERRANK else "weight"
    titled = dict(zip(("source", "target", third), columns, strict=False))
    return open_tables([column_table("the links", titled)], options)


def _paths(graph: Any) -> list[Path]:
    several = isinstance(graph, list | tuple) and graph
    paths = graph if several else [graph]
    return list(map(Path, paths)) if all(isinstance(p, str | os.PathLike) for p in paths) else []


def _columns(graph: Any) -> list[Any]:
    """The two or three columns of an array of pairs, a tuple of columns, or any rows."""
    if hasattr(graph, "ndim"):
        if graph.ndim != 2 or graph.shape[1] != 2:
            raise InputError(
                f"an array of links has two columns, not the shape {graph.shape}: pass "
                "(sources, targets, weights) as a tuple, and an adjacency matrix as a sparse one"
            )
        return [graph[:, 0], graph[:, 1]]
    if isinstance(graph, dict) or not isinstance(graph, Iterable):
        raise InputError(f"cannot rank a {type(graph).__name__}: pass links, a table or a path")
    items = list(graph)
    of_arrays = all(hasattr(item, "dtype") or hasattr(item, "type") for item in items)
    of_lists = isinstance(graph, tuple) and not all(isinstance(item, tuple) for item in items)
    if len(items) in (2, 3) and (of_arrays or of_lists):
        checks.same_length(**dict(zip(("sources", "targets", "others"), items, strict=False)))
        return items
    are_rows = all(issubclass(kind, tuple | list | np.ndarray) for kind in set(map(type, items)))
    widths = set(map(len, items)) if are_rows else {0}
    if widths - {2} and widths - {3}:
        raise InputError(
            "each link must be (source, target), or each (source, target, weight); "
            "or pass columns, as (sources, targets)"
        )
    return [list(map(itemgetter(k), items)) for k in range(max(widths, default=2))]


def _by_position(frame: Any, options: ReadOptions) -> ReadOptions:
    """pandas may label columns with integers, and then an integer is a label, not a position."""
    labels = list(frame.columns) if hasattr(frame, "iloc") else []
    picked = {role: getattr(options, role) for role in ROLES}
    positions: dict[str, Any] = {
        role: labels.index(label) + 1
        for role, label in picked.items()
        if isinstance(label, int) and label in labels
    }
    return replace(options, **positions)


def _from_sparse(matrix: Any, options: ReadOptions) -> Reader:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a graph's matrix is square, not of shape {matrix.shape}")
    if options.algorithm == Algorithm.CYBERRANK:
        raise InputError("cyberrank needs each link's neuron, and a matrix has none")
    entries = matrix.tocoo()
    if options.unweighted:
        linked = entries.data != 0  # a stored zero is no link
        return _from_arrays([entries.row[linked], entries.col[linked]], matrix.shape[0], options)
    return _from_arrays([entries.row, entries.col, entries.data], matrix.shape[0], options)


def _from_arrays(
    columns: Sequence[Any], particles: int, options: ReadOptions, tell: bool = False
) -> Reader:
    """Numbered links, which stay where they are: on the host or on the device."""
    algorithm = options.choose_algorithm()
    ends = "integer arrays are particle numbers unless numbered=False"
    sources, source_count = checks.numbers(columns[0], f"{ends}, so the sources")
    targets, target_count = checks.numbers(columns[1], f"{ends}, so the targets")
    particles = max(particles, source_count, target_count)
    check_particles(particles, 1, ends)
    neurons = stakes = weights = None
    if algorithm == Algorithm.CYBERRANK:
        neurons, stakes = _neurons_and_stakes(columns, options)
    elif len(columns) > 2:
        weights = checks.weights(columns[2], "weights")
    batches = _batches(Links(sources, targets, neurons, weights), options.undirected)
    notes = _unlinked(sources, targets, particles) if tell else []
    graph = finish_numbered(GraphInfo(particles, stakes=stakes, notes=notes), options, 1)
    return Reader.of(algorithm, batches, graph, checked=True)


def _unlinked(sources: Array, targets: Array, particles: int) -> list[str]:
    """A note on the numbers that no link has. Among many links, counting them would take long."""
    count = "any"
    if (
        len(sources) <= BATCH
        and isinstance(sources, np.ndarray)
        and isinstance(targets, np.ndarray)
    ):
        linked = np.zeros(particles, bool)
        linked[sources] = linked[targets] = True
        if linked.all():
            return []
        count = f"{particles - np.count_nonzero(linked):,}"
    return [
        f"integer arrays are particle numbers, so all from 0 to {particles - 1:,} are ranked, "
        f"{count} of them with no link; numbered=False takes them as ids"
    ]


def _neurons_and_stakes(columns: Sequence[Any], options: ReadOptions) -> tuple[Array, Array]:
    if len(columns) < 3 or options.stakes is None:
        raise InputError("cyberrank needs (sources, targets, neurons), and stakes")
    neurons, count = checks.numbers(columns[2], "neurons")
    stakes, staked = side.read_numbered_stakes(options.stakes, options.encoding, count)
    if not staked.all():
        linking = np.unique(neurons)
        linking = linking.get() if hasattr(linking, "get") else linking
        if not staked[linking].all():
            raise InputError(f"neuron {linking[staked[linking].argmin()]} has links but no stake")
    return neurons, stakes


def _batches(links: Links, undirected: bool) -> Iterator[Links]:
    if not undirected:
        return iter([links])
    return (mirrored(sliced(links, at, at + BATCH)) for at in range(0, len(links), BATCH))


def _from_graph(graph: Any, options: ReadOptions) -> Reader:
    """A graph of NetworkX's or igraph's."""
    options.refuse("does not apply to a graph object", "source", "target", "where")
    if options.weight is not None:
        check_attribute(graph, options.weight)
    weight = None if options.unweighted else options.weight or "weight"
    options = replace(options, undirected=options.undirected and graph.is_directed())
    if is_networkx(graph):
        return _from_nodes(list(graph), networkx_links(graph, weight), options, [])
    nodes = graph.vs["name"] if "name" in graph.vs.attributes() else list(range(graph.vcount()))
    links = mirrored(igraph_links(graph, weight), not graph.is_directed())
    return _from_nodes(nodes, links, options, [])


def _from_nodes(nodes: list[Any], links: Links, options: ReadOptions, notes: list[str]) -> Reader:
    """`links` number the `nodes` in their order."""
    if options.choose_algorithm() == Algorithm.CYBERRANK:
        raise InputError("cyberrank needs each link's neuron: pass a table of the graph's edges")
    names = Ids()
    repeated = names.intern(node_ids(nodes)) != np.arange(len(nodes))
    if repeated.any():
        raise InputError(
            f"two nodes are both named {quote(nodes[int(repeated.argmax())])} as text; "
            "nx.pagerank(G, backend='rankd') takes any nodes"
        )
    batches = _batches(
        replace(links, weights=None) if options.unweighted else links, options.undirected
    )
    return Reader.of("pagerank", batches, finish_named(GraphInfo(notes=notes), options, names))
