"""The links of a NetworkX or an igraph graph."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.batches import mirrored
from rankd.formats.options import ReadOptions
from rankd.graph.input import Links


def is_graph(graph: Any) -> bool:
    return _is_networkx(graph) or hasattr(type(graph), "get_edgelist")


def nodes_and_links(graph: Any, options: ReadOptions) -> tuple[list[Any], Links]:
    """The links number the nodes in their order, and have an undirected edge both ways."""
    if options.weight is not None:
        _check_attribute(graph, options.weight)
    weight = None if options.unweighted else options.weight or "weight"
    if _is_networkx(graph):
        return list(graph), networkx_links(graph, weight)
    nodes = graph.vs["name"] if "name" in graph.vs.attributes() else list(range(graph.vcount()))
    ends, weights = _array(chain.from_iterable(graph.get_edgelist())), None
    if weight in graph.es.attributes():
        weights = _weights((1 if each is None else each for each in graph.es[weight]), weight)
    return nodes, mirrored(Links(ends[0::2], ends[1::2], weights=weights), not graph.is_directed())


def networkx_links(graph: Any, weight: Any) -> Links:
    """Nodes are numbered in the graph's order. A missing weight is 1.

    An undirected graph's adjacency already holds each edge both ways, and a self-loop once.
    """
    number = {node: index for index, node in enumerate(graph)}
    nodes, neighbours = zip(*graph.adjacency(), strict=True) if number else ((), ())
    sources = np.repeat(_array(map(number.__getitem__, nodes)), _array(map(len, neighbours)))
    targets = _array(map(number.__getitem__, chain.from_iterable(neighbours)))
    edges = chain.from_iterable(each.values() for each in neighbours)
    if graph.is_multigraph():
        parallel = list(edges)
        repeats = _array(map(len, parallel))
        sources, targets = np.repeat(sources, repeats), np.repeat(targets, repeats)
        edges = chain.from_iterable(each.values() for each in parallel)
    if weight is None:
        return Links(sources, targets)
    weights = _weights([edge.get(weight, 1) for edge in edges], weight)
    return Links(sources, targets, weights=weights)


def _check_attribute(graph: Any, weight: Any) -> None:
    """A name that no edge has is a slip, and would weigh them all 1."""
    if _is_networkx(graph):
        if any(weight in data for *_, data in graph.edges(data=True)):
            return
        held = list({key: None for *_, data in graph.edges(data=True) for key in data})
    else:
        held = graph.es.attributes()
    if weight not in held:
        raise InputError(
            f"no edge has the attribute {quote(weight)} that {spell('weight')} names; "
            f"they have {', '.join(map(quote, held[:10])) or 'none'}"
        )


def _is_networkx(graph: Any) -> bool:
    return hasattr(type(graph), "is_multigraph")


def _weights(values: Iterable[Any], name: Any) -> Array | None:
    try:
        weights = np.array(list(values), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the edge attribute {name!r} must hold numbers: {error}") from None
    return None if (weights == 1).all() else weights


def _array(numbers: Iterable[int]) -> Array:
    return np.fromiter(numbers, np.int64)
