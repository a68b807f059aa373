"""Graph documents, which NetworkX parses. Here is only what it would drop or merge in silence."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import networkx as nx

from rankd.base.display import quote
from rankd.graph.memory import check_memory

Edge = tuple[Any, Any, bool, dict[str, Any]]  # the ends, whether it runs both ways, and attributes

BOTH, ONE = "both ", "one "  # an XML edge's id carries its direction through NetworkX
GEXF_TYPES = "integer", "long", "float", "double", "boolean"


@dataclass
class GraphDocument:
    """The vertices by id, each with its label or None, and the edges."""

    labels: dict[Any, Any]
    edges: list[Edge]


def _labels(graph: Any, *keys: str) -> dict[Any, Any]:
    """Each node's value for the first of these attributes that any node has."""
    key = next((key for key in keys if nx.get_node_attributes(graph, key)), None)
    return {node: data.get(key) for node, data in graph.nodes(data=True)}


def _document(graph: Any, *label_keys: str) -> GraphDocument:
    both = not graph.is_directed()
    edges = [(source, target, both, data) for source, target, data in graph.edges(data=True)]
    return GraphDocument(_labels(graph, *label_keys), edges)


def graphml(data: bytes) -> GraphDocument:
    tree, count = _directed(data, "edgedefault", "directed")
    graph = nx.parse_graphml(tree, force_multigraph=True)
    by_position = all(re.fullmatch(r"n\d+", node) for node in graph)  # as igraph and yEd write them
    labels = _labels(graph, "name", "label") if by_position else dict.fromkeys(graph)
    return GraphDocument(labels, _marked_edges(graph, count))


def gexf(data: bytes) -> GraphDocument:
    tree, count = _directed(data, "defaultedgetype", "type")
    graph = nx.MultiDiGraph(nx.read_gexf(io.BytesIO(tree)))
    return GraphDocument(_labels(graph, "label"), _marked_edges(graph, count))


def _directed(data: bytes, default: str, own: str) -> tuple[bytes, int]:
    """The XML with all edges directed, since NetworkX takes no mix; and the count of those.

    `default` is the graph's attribute for the direction, and `own` an edge's.
    """
    _refuse_entities(data)
    root = ElementTree.fromstring(data)
    space = root.tag[: root.tag.find("}") + 1]
    if root.tag == "graphml":
        root.set("xmlns", nx.readwrite.graphml.GraphML.NS_GRAPHML)
    elif root.tag.endswith("}gexf"):  # Gephi spells the namespace in more ways than NetworkX knows
        for element in root.iter():
            element.tag = element.tag.removeprefix(space)
        space = ""
    if root.tag == "gexf":
        root.set("xmlns", "http://www.gexf.net/1.2draft")
        for attribute in root.iter("attribute"):  # Gephi has more types than NetworkX knows
            if attribute.get("type") not in GEXF_TYPES:
                attribute.set("type", "string")
    if len(graphs := root.findall(f"{space}graph")) != 1:
        raise ValueError(f"it must hold one graph, and holds {len(graphs)}")
    usual, edges = graphs[0].get(default, "undirected"), list(root.iter(f"{space}edge"))
    graphs[0].set(default, "directed")
    for number, edge in enumerate(edges):
        one_way = edge.attrib.pop(own, usual) in ("directed", "true", "1")
        edge.set("id", f"{ONE if one_way else BOTH}{number}")
    return ElementTree.tostring(root), len(edges)


def _refuse_entities(data: bytes) -> None:
    """An entity could swell without bound, or name a file or a URL. Expat itself fetches none."""

    def refuse(name: str, *_: object) -> None:
        raise ValueError(f"it declares the XML entity {quote(name)}, and rankd expands none")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.Parse(data, True)


def _marked_edges(graph: Any, count: int) -> list[Edge]:
    """With the directions that `_directed` put in their ids."""
    if graph.number_of_edges() != count:
        raise ValueError("some of its edges lie in nested graphs; flatten it")
    defaults, edges = graph.graph.get("edge_default", {}), []
    for source, target, key, data in graph.edges(keys=True, data=True):
        mark = key if str(key).startswith((ONE, BOTH)) else data["id"]
        data.pop("id", None)
        edges.append((source, target, mark.startswith(BOTH), defaults | data))
    return edges


def gml(text: str) -> GraphDocument:
    if not re.search(r"\bmultigraph\s+1", text):  # else NetworkX refuses a repeated edge
        text = re.sub(r"\bmultigraph\s+0", "", text)
        text = re.sub(r"(?m)^[^#\n]*?\bgraph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    return _document(nx.parse_gml(text, label=None), "label", "name")


def pajek(text: str) -> GraphDocument:
    """A section at a time: NetworkX would give all of them the direction of the first."""
    sections: list[list[str]] = []
    for line in _lines(text, "%"):
        if line.startswith("*"):
            sections.append([])
        if sections:
            sections[-1].append(line)
    document = GraphDocument({}, [])
    for title, *lines in sections:
        kind, *counts = title.lower().split()
        if kind == "*vertices" and not document.labels:
            document.labels = _pajek_vertices(int(counts[0]), lines)
        elif kind != "*network" or document.labels:
            document.edges += _pajek_edges(kind, lines, list(document.labels))
    return document


def _pajek_vertices(count: int, lines: list[str]) -> dict[Any, Any]:
    """Not all need be listed."""
    check_memory(500 * count, f"{count:,} vertices")
    labels: dict[Any, Any] = {str(number): str(number) for number in range(1, count + 1)}
    for line in lines:
        number, *rest = line.split()
        if number not in labels:
            raise ValueError(f"the vertex {quote(number)} is not among its {count:,}")
        if rest:
            (labels[number],) = nx.parse_pajek(["*vertices 1", line])
    return labels


def _pajek_edges(kind: str, lines: list[str], ids: list[str]) -> Iterable[Edge]:
    if kind in ("*arcs", "*edges"):
        for weight in (word for line in lines for word in line.split()[2:3] if word[0].isdigit()):
            float(weight)  # NetworkX would pass over one like 1,5
        graph = nx.parse_pajek(["*vertices 0", "*arcs", *lines])
        _check_count(graph, lines)
    elif kind in ("*arcslist", "*edgeslist"):
        graph = nx.parse_adjlist(lines, create_using=nx.MultiDiGraph)
    elif kind == "*matrix" and len(lines) == len(ids):
        graph = nx.parse_pajek([f"*vertices {len(ids)}", *(f"{k} {k}" for k in ids), kind, *lines])
    else:
        raise ValueError(f"it must hold one network alone, and has a section {quote(kind)}")
    both = kind.startswith("*edges")
    return ((source, target, both, data) for source, target, data in graph.edges(data=True))


def edge_list(text: str) -> GraphDocument:
    """What `write_edgelist` writes: two names, and a printed dict."""
    lines = _lines(text, "# ")
    mark = lines[0].partition("{")[0][-1]
    graph = nx.parse_edgelist(lines, None, mark, nx.MultiDiGraph)
    _check_count(graph, lines)
    return _document(graph)


def node_link(data: dict[str, Any]) -> GraphDocument:
    """Unless it says otherwise it is directed, as a table of sources and targets is.

    Cytoscape, graphology and vis.js each write this with a few other words.
    """
    lists = data.get("elements", data)
    nodes = list(map(_flattened, lists["nodes"]))
    edges = list(map(_flattened, lists["edges" if "edges" in lists else "links"]))
    words = {"source": "from", "target": "to"} if edges and "source" not in edges[0] else {}
    if nodes and "id" not in nodes[0] and "key" in nodes[0]:
        words["name"] = "key"
    directed = data.get("directed", data.get("options", {}).get("type") != "undirected")
    whole = {"nodes": nodes, "edges": edges, "directed": directed, "multigraph": True}
    graph = nx.node_link_graph(whole, edges="edges", **words)
    if len(graph) > len(nodes):
        raise ValueError(f"a link names {quote(list(graph)[-1])}, which is no node's id")
    by_label = "elements" in data or not any("id" in node for node in nodes)
    return _document(graph, "name") if by_label else _document(graph)


def _flattened(item: dict[str, Any]) -> dict[str, Any]:
    nested = (item[key] for key in ("data", "attributes") if isinstance(item.get(key), dict))
    return next(nested, {}) | {key: v for key, v in item.items() if not isinstance(v, dict)}


def _lines(text: str, comment: str) -> list[str]:
    lines = map(str.strip, re.split(r"[\r\n]+", text))
    return [line for line in lines if line and not f"{line} ".startswith(comment)]


def _check_count(graph: Any, lines: list[str]) -> None:
    if graph.number_of_edges() != len(lines):
        raise ValueError("a link lacks its target; is the file cut off?")
