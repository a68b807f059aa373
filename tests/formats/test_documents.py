"""Graph documents and JSON, as their own libraries write them."""

import gzip
import json
import random

import networkx as nx
import numpy as np
import pytest

import rankd
from tests.support.reading import named, names, read, refusal, save

sparse = pytest.importorskip("scipy.sparse")

WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.gml": nx.write_gml,
    "g.net": nx.write_pajek,
    "g.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph), indent=1)),
}


def random_graph(kind):
    draw, graph = random.Random(2), kind()
    nodes = ["ash", "New York", "007", "7", "café", "a#b", "x<y"]
    graph.add_nodes_from([*nodes, "alone"])
    for _ in range(20):
        graph.add_edge(*draw.choices(nodes, k=2), **draw.choice([{}, {"weight": draw.random()}]))
    return graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("name", WRITERS)
def test_agrees_with_networkx(tmp_path, name, kind):
    graph, path = random_graph(kind), tmp_path / name
    WRITERS[name](graph, path)
    expected = pytest.approx(nx.pagerank(graph, tol=1e-13, max_iter=1000), abs=1e-9)
    for form in (
        path,
        *(
            save(tmp_path, gzip.compress(path.read_bytes()), n)
            for n in (f"{name}.gz".upper(), "bare")
        ),
    ):
        assert dict(rankd.pagerank(form, backend="cpu")) == expected
    if name != "g.net":
        assert name in refusal(save(tmp_path, path.read_bytes()[:-30], name))


@pytest.mark.parametrize("name", ["g.graphml", "g.gml", "g.net"])
def test_reads_what_igraph_writes(tmp_path, name):
    igraph = pytest.importorskip("igraph")
    graph = igraph.Graph.TupleList(
        [("a", "b", 2), ("a", "b", 1), ("b", "c", 4)], True, weights=True
    )
    graph.vs["id"] = graph.vs["name"] if name == "g.net" else [0, 1, 2]
    if name != "g.net":
        del graph.vs["id"]
    graph.write(str(tmp_path / name))
    assert named(tmp_path / name) == [("a", "b", 2), ("a", "b", 1), ("b", "c", 4)]


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>
<graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>
<edge source="a" target="b"/><edge source="b" target="c" directed="false"/></graph></graphml>"""
MIXED = {
    "g.graphml": GRAPHML,
    "bare.graphml": GRAPHML.replace(' xmlns="http://graphml.graphdrawing.org/xmlns"', ""),
    "g.gexf": """<gexf xmlns="http://www.gexf.net/1.3" version="1.3"><graph><nodes>
        <node id="0" label="a"/><node id="1" label="b"/><node id="2" label="c"/></nodes><edges>
        <edge source="0" target="1" type="directed" weight="2"/>
        <edge source="1" target="2" weight="2"/></edges></graph></gexf>""",
    "g.net": '% x\r\n*Vertices 3\r\n1 "a"\r\n2 b\r\n3 c\r\n*Arcs\r\n1 2 2\r\n*Edges\r\n2 3 2\r\n',
}


@pytest.mark.parametrize("name", MIXED)
def test_directed_and_undirected_edges_in_one_file(tmp_path, name):
    assert named(save(tmp_path, MIXED[name], name)) == [("a", "b", 2), ("b", "c", 2), ("c", "b", 2)]


@pytest.mark.parametrize(
    "text",
    [
        "*Vertices 4\n*Arcs\n1 2\n1 3\n",
        "*Network x\n*vertices 4\n1 same\n2 same\n*arcslist\n1 2 3\n*Edges\n",
        "*Vertices 4\n*Matrix\n0 1 1 0\n0 0 0 0\n0 0 0 0\n0 0 0 0\n",
        'Creator "x"\ngraph\n[ directed 1 node [ id 1 ] node [ id 2 ] node [ id 3 ] node [ id 4 ]\n'
        "edge [ source 1 target 2 ] edge [ source 1 target 3 ] ]",
        '{"nodes": [{"name": 1}, {"name": 2}, {"name": 3}, {"name": 4}], '
        '"links": [{"source": 0, "target": 1}, {"source": 0, "target": 2}]}',
    ],
)
def test_other_dialects(tmp_path, text):
    path = save(tmp_path, text)
    assert named(path, unweighted=True) == [("1", "2"), ("1", "3")]
    assert names(read(path)[0]) == ["1", "2", "3", "4"]


def test_attributes_are_columns(tmp_path):
    graph = nx.DiGraph([("a", "b", {"cost": 2, "source": "x"}), ("b", "c", {"cost": -1})])
    nx.write_graphml(graph, path := tmp_path / "g.graphml")
    assert named(path, weight="cost", where="cost>0") == [("a", "b", 2)]
    assert "'cost'" in refusal(path, weight="cots")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.graphml", '<!DOCTYPE graphml [<!ENTITY e "a">]>' + GRAPHML, "entity"),
        ("g.gexf", '<!DOCTYPE gexf [<!ENTITY e SYSTEM "x.txt">]><gexf>&e;</gexf>', "entity"),
        ("g.graphml", GRAPHML.replace("</graphml>", "<graph/></graphml>"), "one graph"),
        (
            "g.graphml",
            GRAPHML.replace('"c"/>', '"c"><graph><edge source="a" target="a"/></graph></node>'),
            "nested",
        ),
        ("g.net", "*Vertices 2\n*Arcs\n1 2\n2", "cut off"),
        ("g.net", "*Vertices 2\n*Arcs\n1 3\n", "no vertex"),
        ("g.net", f"*Vertices {10**15}\n", "vertices"),
        ("g.json", '{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 0}]}', "no node"),
        ("g.json", '{"a": ["b"], "b": ["a"]}', "neither"),
        ("g.jsonl", '{"from": 1, "to": 2}\n{"from": 1}\n', "row 2: the target is missing"),
        ("g.jsonl", '{"from": 1, "to": 2}\n{"from": 1, "t', "as JSON"),
        ("g.dot.gz", "a -> b", "DOT"),
        ("g.txt", "digraph G {\na -> b;\n}", "DOT"),
    ],
)
def test_refusals(tmp_path, name, text, cause):
    assert cause in refusal(save(tmp_path, text, name))


def test_an_outside_dtd_is_not_opened(tmp_path):
    dtd = save(tmp_path, '<!ATTLIST edge directed CDATA "false">', "x.dtd")
    path = save(tmp_path, f'<!DOCTYPE graphml SYSTEM "{dtd}">{GRAPHML}', "g.graphml")
    assert len(named(path)) == 3


@pytest.mark.parametrize(
    "ids", [("2024-01-01", "2024-01-02"), (2**64 - 1, 2**64 - 2), ("007", "7")]
)
@pytest.mark.parametrize("form", ["lines", "array", "pairs"])
def test_json_rows_keep_their_ids(tmp_path, ids, form):
    links = [ids, ids[::-1]]
    rows = [{"to": b, "more": {"x": []}, "from": a} for a, b in links]
    lines = "\r\n".join(map(json.dumps, links if form == "pairs" else rows))
    path = save(tmp_path, "\ufeff" + (json.dumps(rows) if form == "array" else lines), "g.jsonl")
    assert named(path) == [tuple(map(str, link)) for link in links]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_scipys_matrices(tmp_path, form):
    dense, path = np.array([[0, 2, 1, 0], [0, 0, 3, 0], [1, 0, 0, 0], [0] * 4]), tmp_path / "m.npz"
    sparse.save_npz(path, sparse.coo_array(dense).asformat(form))
    graph = nx.from_numpy_array(dense, create_using=nx.DiGraph)
    for weight in "weight", None:
        expected = pytest.approx(
            nx.pagerank(graph, weight=weight, tol=1e-13, max_iter=999), abs=1e-9
        )
        assert dict(rankd.pagerank(path, unweighted=not weight, backend="cpu")) == expected
    assert read(path, 1, 2)[1] == []


def test_bad_matrices(tmp_path):
    sparse.save_npz(path := tmp_path / "m.npz", sparse.csr_array(np.ones((2, 3))))
    assert "square" in refusal(path)
    np.savez(path, format="csr", shape=[2, 2], data=[1.0], indices=[9], indptr=[0, 1, 1])
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_lines_in_any_encoding(tmp_path, encoding, pack):
    path = tmp_path / "links.jsonl"
    text = "\r\n " + '{"source": "café", "target": "b"}\r\n' * 100
    path.write_bytes(pack(text.encode(encoding)))
    ranking = rankd.pagerank(path, encoding=encoding)
    assert (list(ranking.names), ranking.window.links) == (["café", "b"], 100)
    if encoding != "utf-8-sig":
        with pytest.raises(rankd.InputError, match="encoding"):
            rankd.pagerank(path)


EDGE = {"source": "1", "target": "2", "weight": 3}
DIALECTS = {
    "cytoscape": {
        "data": {"name": "a network"},
        "elements": {
            "nodes": [{"data": {"id": "1", "name": "a"}}, {"data": {"id": "2", "name": "b"}}],
            "edges": [{"data": EDGE | {"id": "9"}, "selected": False}],
        },
    },
    "graphology": {
        "options": {"type": "directed"},
        "nodes": [{"key": "a"}, {"key": "b"}],
        "edges": [{"source": "a", "target": "b", "attributes": {"weight": 3}}],
    },
    "vis": {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"from": "a", "to": "b", "weight": 3}]},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_node_link_json_as_other_tools_write_it(tmp_path, dialect):
    assert named(save(tmp_path, json.dumps(DIALECTS[dialect]), "g.cyjs")) == [("a", "b", 3)]


def test_json_lines_whose_keys_change_type(tmp_path):
    text = '{"from": 1, "to": "b", "tags": [1]}\n{"from": "b", "to": 1, "tags": "x"}\n'
    assert named(save(tmp_path, text)) == [("1", "b"), ("b", "1")]


def test_a_pajek_weight_is_never_dropped(tmp_path):
    assert "1,5" in refusal(save(tmp_path, "*Vertices 2\n*Arcs\n1 2 1,5\n"))


def test_gephi_s_own_types_of_attribute(tmp_path):
    text = """<gexf><graph defaultedgetype="directed"><attributes class="node">
        <attribute id="m" title="Class" type="short"/></attributes><nodes><node id="a"><attvalues>
        <attvalue for="m" value="1"/></attvalues></node></nodes>
        <edges><edge source="a" target="a"/></edges></graph></gexf>"""
    assert named(save(tmp_path, text)) == [("a", "a")]
