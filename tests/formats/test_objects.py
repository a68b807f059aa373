"""Python objects that are easy to misread."""

from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import rankd

pd = pytest.importorskip("pandas")
pytest.importorskip("scipy")

EDGES = [(0, 1, 5.0), (0, 2, 1.0), (1, 2, 2.0), (2, 0, 3.0), (3, 2, 1.0), (1, 1, 1.0)]
ARRAYS = tuple(np.array(column) for column in zip(*EDGES, strict=True))


def weighted(kind=nx.DiGraph, name=int):
    graph = kind()
    graph.add_weighted_edges_from((name(a), name(b), weight) for a, b, weight in EDGES)
    return graph


def ranks(graph, **options):
    return dict(rankd.pagerank(graph, backend="cpu", **options))


def expected(graph, **options):
    return pytest.approx(nx.pagerank(graph, tol=1e-13, max_iter=1000, **options), abs=1e-9)


def test_an_integer_for_each_particle_is_no_list_of_seeds():
    seeds = np.array([0, 0, 1, 0])
    with pytest.raises(rankd.InputError, match="could be its weight"):
        ranks(ARRAYS, personalize=seeds)
    with pytest.raises(rankd.InputError, match="could be its weight"):
        rankd.Graph(ARRAYS, backend="cpu").near(seeds)
    for form in seeds.astype(float), seeds.astype(bool), np.array([2]), [2]:
        assert ranks(ARRAYS, personalize=form) == expected(weighted(), personalization={2: 1})
    assert "list of particles" in rankd.pagerank(ARRAYS, personalize=seeds.tolist()).notes[-1]


@pytest.mark.parametrize("name", [int, "n{}".format])
@pytest.mark.parametrize("dtype", [float, int])
def test_an_adjacency_frame(name, dtype):
    graph = weighted(name=name)
    frame = nx.to_pandas_adjacency(graph, dtype=dtype)
    assert ranks(frame) == ranks(frame.iloc[:, ::-1]) == expected(graph)
    assert ranks(frame, unweighted=True) == ranks(frame > 0) == expected(graph, weight=None)
    links = nx.to_pandas_edgelist(graph)
    assert ranks(links.pivot(index="source", columns="target", values="weight")) == expected(graph)


def test_a_small_square_of_links_is_no_matrix():
    assert list(ranks(pd.DataFrame([[5, 6], [6, 7]]))) == [5, 6, 7]


def test_an_adjacency_table_with_no_index_is_refused():
    table = pa.table(nx.to_pandas_adjacency(weighted(name="n{}".format)).to_dict("list"))
    with pytest.raises(rankd.InputError, match="adjacency matrix"):
        ranks(table.set_column(1, "n1", [[5.0, 0, 0, 0]]))


def test_ends_in_a_frame_s_index():
    links = pd.DataFrame(EDGES, columns=["source", "target", "weight"])
    grouped = links.groupby(["source", "target"]).sum()
    for frame in grouped, grouped.weight, links.assign(seen=1).set_index("source"):
        assert ranks(frame) == expected(weighted())
    renamed = grouped.rename_axis(["a", "b"])
    assert ranks(renamed, source="a", target="b") == expected(weighted())


@pytest.mark.parametrize("save", ["to_csv", "to_parquet", "to_feather"])
@pytest.mark.parametrize("weight", ["weight", "Gewicht", "count(1)"])
def test_a_saved_frame_s_index_is_its_first_column(tmp_path, save, weight):
    frame = pd.DataFrame(EDGES, columns=["fan", "idol", weight]).set_index("fan")
    getattr(frame, save)(tmp_path / "links")
    found = {int(name): rank for name, rank in ranks(tmp_path / "links").items()}
    assert found == expected(weighted())


def test_rows_that_only_look_like_links():
    pairs = [edge[:2] for edge in EDGES]
    assert ranks(weighted(nx.MultiDiGraph).edges) == ranks(pairs)
    with pytest.raises(rankd.InputError, match="links or columns"):
        ranks(list(np.array(pairs[:3])))
    backwards = pd.DataFrame(pairs, columns=["target", "source"])
    for rows in Counter(pairs).items(), backwards.itertuples(), backwards.itertuples(index=False):
        with pytest.raises(rankd.InputError, match="each link must be"):
            ranks(rows)


def test_two_columns_of_one_name():
    rows, titles = [["a", "b", "b"], ["b", "a", "a"]], ["source", "target", "source"]
    with pytest.raises(rankd.InputError, match=r"column 1.*column 3"):
        ranks(pd.DataFrame(rows, columns=titles))


def test_the_weight_of_a_networkx_graph():
    graph = weighted()
    assert ranks(graph) == ranks(graph, weight="weight") == expected(graph)
    assert ranks(graph, weight=None) == expected(graph, weight=None)
    assert dict(rankd.Graph(graph, weight=None).pagerank()) == expected(graph, weight=None)
    with pytest.raises(rankd.InputError, match=r"'wieght'.*they have 'weight'"):
        ranks(graph, weight="wieght")


def test_unlinked_numbers_are_noted():
    frame = pd.DataFrame({"src": [10, 5000], "dst": [5000, 20]})
    arrays = frame.src.values, frame.dst.values
    assert "4,998 of them with no link" in rankd.pagerank(arrays).notes[0]
    many = tuple(ends.repeat(50_000) for ends in arrays)
    assert "0 to 5,000 are ranked" in rankd.pagerank(many).notes[0]
    assert list(ranks(arrays, numbered=False)) == [10, 5000, 20]
    assert rankd.pagerank(ARRAYS).notes == rankd.pagerank(arrays, numbered=True).notes == []


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph, nx.MultiGraph])
def test_igraph(kind):
    igraph = pytest.importorskip("igraph")
    graph = weighted(kind)
    graph.add_node(4)
    theirs = igraph.Graph.from_networkx(graph)
    assert ranks(theirs) == expected(graph)
    assert ranks(theirs, weight=None) == expected(graph, weight=None)
    theirs.vs["name"] = list("abcde")
    assert ranks(theirs) == expected(nx.relabel_nodes(graph, dict(enumerate("abcde"))))
    with pytest.raises(rankd.InputError, match="no edge has"):
        ranks(theirs, weight="cost")


def test_where_on_a_frame():
    frame = pd.DataFrame([*EDGES, (3, 9, -1.0)], columns=["source", "target", "weight"])
    assert ranks(frame, where="weight>0") == expected(weighted())
    with pytest.raises(rankd.InputError, match="is for tables"):
        ranks(ARRAYS, where="3>0")
