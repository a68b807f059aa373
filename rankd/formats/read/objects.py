"""A graph from Python objects: arrays, sparse matrices, data frames, lists and graph libraries.

Other libraries' objects are known by what they offer, so none of those libraries is imported.
"""

import os
from collections.abc import Iterable, Sized
from dataclasses import replace
from numbers import Number
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.formats import headers
from rankd.formats.ids import Ids
from rankd.formats.options import ReadOptions
from rankd.formats.read.arrays import in_batches, open_arrays, open_sparse
from rankd.formats.read.columns import ROLES, given
from rankd.formats.read.files import open_graph
from rankd.formats.read.finish import finish
from rankd.formats.read.frames import adjacency_links, column_table, frame_table, is_frame, node_ids
from rankd.formats.read.graph_objects import is_graph, nodes_and_links
from rankd.formats.read.order import by_name
from rankd.formats.read.tables import open_tables
from rankd.formats.table import ENDS
from rankd.graph import checks
from rankd.graph.checks import is_array
from rankd.graph.input import GraphInfo, Links, Reader


def open_object(graph: Any, options: ReadOptions) -> Reader:
    if options.order == "sorted":
        return by_name(open_object(graph, replace(options, order=None)))
    if paths := _paths(graph):
        return open_graph(paths, options)
    options.refuse("is for text files", "header", "delimiter")
    if is_graph(graph):
        options.refuse("does not apply to a graph object", "source", "target", "where")
        options = replace(options, undirected=options.undirected and graph.is_directed())
        return _from_nodes(*nodes_and_links(graph, options), options, [])
    if hasattr(graph, "iloc"):
        return _from_pandas(graph.to_frame() if graph.ndim == 1 else graph, options)
    if is_frame(graph):
        return open_tables([frame_table(graph, "the table")], options)
    options.refuse("picks a column, and is for tables and files", *ROLES, "where")
    if hasattr(graph, "tocoo"):
        return open_sparse(graph, "the matrix", options)
    columns = _columns(graph)[: 2 if options.unweighted else 3]
    if options.numbered is not False and all(is_array(column, "iu") for column in columns[:2]):
        return open_arrays(columns, options)
    third = "neuron" if options.algorithm == Algorithm.CYBERRANK else "weight"
    titled = dict(zip((*ENDS, third), columns, strict=False))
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
    # A multigraph's `edges` has keys where weights would be, and `edges()` has none.
    items = list(graph() if callable(graph) else graph)
    if len(items) in (2, 3) and _are_columns(items, isinstance(graph, tuple)):
        checks.same_length(**dict(zip(("sources", "targets", "others"), items, strict=False)))
        return items
    are_rows = all(issubclass(kind, tuple | list | np.ndarray) for kind in set(map(type, items)))
    widths = set(map(len, items)) if are_rows else {0}
    if widths not in (set(), {2}, {3}) or (items and _hides_ends(items[0])):
        raise InputError(
            "each link must be (source, target), or each (source, target, weight); "
            "or pass columns, as (sources, targets), or a data frame"
        )
    return [list(map(itemgetter(k), items)) for k in range(max(widths, default=2))]


def _are_columns(items: list[Any], in_tuple: bool) -> bool:
    """Two or three links look much like columns."""
    if not all(isinstance(item, Sized) for item in items):
        return False
    if in_tuple:
        return not all(isinstance(item, tuple) for item in items)
    arrays = all(hasattr(item, "dtype") or hasattr(item, "type") for item in items)
    if arrays and len(items[0]) == 2:
        raise InputError("these arrays could be links or columns: pass one array, or a tuple")
    return arrays


def _hides_ends(row: Any) -> bool:
    """Whether a row does not start with its ends: ((a, b), count), or one of `itertuples`."""
    fields = getattr(row, "_fields", ())
    elsewhere = fields[:1] == ("Index",) or headers.end_pairs(fields) not in ([], [(0, 1)])
    return elsewhere or (isinstance(row[0], tuple) and isinstance(row[1], Number))


def _from_pandas(frame: Any, options: ReadOptions) -> Reader:
    asked = given(options)
    if not asked and not options.where and (matrix := adjacency_links(frame)):
        note = "took the frame as an adjacency matrix, whose rows link to its columns"
        return _from_nodes(*matrix, options, [note])
    labels, levels = list(frame.columns), list(map(str, frame.index.names))
    # An end may be in the index, where `groupby` leaves it.
    wanted = {*asked.values(), *(levels[k] for role in ENDS for k in headers.named(levels, role))}
    if (wanted & set(levels)) - set(labels) and not headers.end_pairs(list(map(str, labels))):
        frame = frame.reset_index(allow_duplicates=True)
    # pandas may label columns with integers, and then an integer is a label, not a position.
    positions: dict[str, Any] = {
        role: list(frame.columns).index(label) + 1
        for role in asked
        if isinstance(label := getattr(options, role), int) and label in labels
    }
    return open_tables([frame_table(frame, "the table")], replace(options, **positions))


def _from_nodes(nodes: list[Any], links: Links, options: ReadOptions, notes: list[str]) -> Reader:
    """`links` number the `nodes` in their order."""
    options.require_pagerank("a graph object or a matrix")
    names = Ids()
    repeated = names.intern(node_ids(nodes)) != np.arange(len(nodes))
    if repeated.any():
        raise InputError(
            f"two nodes are both named {quote(nodes[int(repeated.argmax())])} as text; "
            "nx.pagerank(G, backend='rankd') takes any nodes"
        )
    links = replace(links, weights=None) if options.unweighted else links
    batches = in_batches(links, options.undirected)
    return Reader.of("pagerank", batches, finish(GraphInfo(labels=names, notes=notes), options))
