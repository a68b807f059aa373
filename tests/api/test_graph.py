"""A graph that stays loaded gives what a fresh one would, however it got there."""

import copy
import datetime
import gc
import pickle
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rankd
from rankd.rank.queries import push
from rankd.rank.queries.out_links import OutLinks
from tests.support.commands import ROOT

LINKS = ROOT / "examples" / "links.csv"
NAMES = st.sampled_from("abcdefgh")
PAIRS = st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=6)
TRIPLES = st.lists(st.tuples(NAMES, NAMES, st.sampled_from([0, 0.5, 3])), min_size=1, max_size=6)
CHANGES = st.one_of(
    st.tuples(st.just("add_links"), PAIRS | TRIPLES),
    st.tuples(st.just("remove_links"), PAIRS),
    st.tuples(st.just("remove_particles"), st.lists(NAMES, max_size=3)),
)


def fresh(names, links, backend="cpu"):
    """By number, since names would be numbered as the links bring them."""
    columns = [np.array([names.index(link[end]) for link in links], int) for end in (0, 1)]
    weights = np.array([(*link, 1)[2] for link in links], float)
    vertices = pd.DataFrame({"id": range(len(names)), "name": names})
    return rankd.Graph((*columns, weights), vertices=vertices, backend=backend)


@settings(max_examples=40)
@given(st.lists(CHANGES, max_size=6))
def test_after_any_changes_results_have_the_bits_of_a_fresh_graph(backend, changes):
    graph, names, links = rankd.Graph(backend=backend), [], []
    for call, given_ in changes:
        getattr(graph, call)(given_)
        if call == "add_links":
            links += given_
            names = list(dict.fromkeys([*names, *(end for link in given_ for end in link[:2])]))
        elif call == "remove_links":
            links = [link for link in links if link[:2] not in given_]
        else:
            links = [link for link in links if not set(link[:2]) & set(given_)]
            names = [name for name in names if name not in given_]
        assert len(graph) == len(names)
        if names:
            other = fresh(names, links)
            assert list(graph.pagerank().items()) == list(other.pagerank().items())
            assert graph.near(names[-1]) == other.near(names[-1])


def test_added_links_are_merged_into_the_out_links_with_no_new_transpose(monkeypatch):
    graph = rankd.Graph(LINKS, backend="cpu")
    graph.near("home")
    monkeypatch.delattr(OutLinks, "of")
    for name in "new", "newer":
        graph.add_links([("home", name)])
        assert name in dict(graph.near("home", 50))


IDS = [
    [5, 10**12, -3, 7],
    [2**64 - 1, 3, 2**63, 7],
    [uuid.UUID(int=n) for n in range(4)],
    [1.0, 2.5, 1e20, 4.0],
    [b"a", b"bb", b"c", b"d"],
    [datetime.datetime(2020, 1, day, 3) for day in range(1, 5)],
]


@pytest.mark.parametrize("form", [list, nx.DiGraph])
@pytest.mark.parametrize("ids", IDS)
def test_every_call_takes_ids_in_their_type(ids, form):
    a, b, c, d = ids
    graph = rankd.Graph(form(links := [(a, b), (b, c), (c, d)]))
    assert graph.pagerank().statement == rankd.pagerank(links).statement
    assert graph.personalized([c, [c], {c: 2}]) == dict.fromkeys(range(3), graph.near(c))
    assert [name for name, _ in graph.pagerank(personalize={c: 1}).top()] == [c, d]
    assert [name for name, _ in graph.near([a] * 9, among=[b, d] * 9)] == [b, d]
    assert list(rankd.Graph(vertices=ids)) == ids


@pytest.mark.parametrize("form", [list, nx.DiGraph])
@pytest.mark.parametrize("ids", IDS)
def test_names_keep_their_type_through_changes(ids, form):
    a, b, c, d = ids
    graph = rankd.Graph(form([(a, b), (b, c)]))
    graph.add_links([(c, d)])
    assert [name for name, _ in graph.near(a)] == ids
    assert graph.remove_particles([b, b]) == 1 and b not in graph
    assert [name for name, _ in graph.near({c: 2})] == [c, d]
    assert graph.pagerank().names == [a, c, d]


def test_a_name_of_another_type_leaves_no_trace_in_older_rankings_or_once_removed():
    graph = rankd.Graph([(1, 2)])
    before = graph.pagerank()
    graph.add_links([(1, "x")])
    assert list(graph) == ["1", "2", "x"] and before.names == [1, 2]
    graph.remove_particles("x")
    assert list(graph) == [1, 2]


@pytest.mark.parametrize("twin", [copy.copy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_copy_or_a_pickle_is_a_graph_of_its_own(backend, twin):
    graph = rankd.Graph([("a", "b", 2), ("b", "c", 1)], undirected=True, backend=backend)
    other = twin(graph)
    assert other.pagerank().statement == graph.pagerank().statement
    graph.add_links([("a", "mine")])
    other.add_links([("a", "yours")])
    assert list(graph) == [*"abc", "mine"] and list(other) == [*"abc", "yours"]
    assert other.pagerank().root == graph.pagerank().root


def test_an_empty_graph_keeps_its_options_for_the_first_links():
    frame = pd.DataFrame({"b": ["x", "z", "x"], "a": ["y", "x", "z"], "w": [3, 1, -1]})
    options = {"source": "a", "target": "b", "weight": "w", "where": "w>0", "order": "sorted"}
    graph = rankd.Graph(**options)
    graph.add_links([])
    graph.add_links(frame)
    assert graph.pagerank().statement == rankd.pagerank(frame, **options).statement
    graph.remove_particles(list(graph))
    graph.add_links([("q", "p")])
    assert list(graph) == ["p", "q"]


def test_a_later_option_overrides_its_opposite():
    frame = pd.DataFrame({"source": ["a"], "target": ["b"], "w": [3]})
    graph = rankd.Graph(frame, undirected=True, unweighted=True)
    graph.add_links(frame.assign(target="c"), directed=True, weight="w")
    expected = rankd.pagerank([("a", "b", 1), ("b", "a", 1), ("a", "c", 3)])
    assert graph.pagerank().statement == expected.statement


def test_a_change_may_keep_no_row():
    frame = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "kind": ["link", "image"]})
    graph = rankd.Graph(where="kind=link")
    for rows, particles in (frame[1:], 0), (frame, 2), (frame[1:], 2):
        graph.add_links(rows)
        graph.remove_links(frame[1:])
        assert len(graph) == particles
    with pytest.raises(rankd.InputError, match="keeps no row"):
        rankd.Graph(frame, where="kind=Link")
    graph.add_links([], vertices=["z"])
    assert list(graph) == ["a", "b", "z"]


def test_directed_false_means_undirected():
    assert rankd.pagerank(LINKS, directed=False) == rankd.pagerank(LINKS, undirected=True)


@pytest.mark.parametrize(
    "seeds",
    [
        np.int64(1),
        np.array(1),
        np.array([[1]]),
        np.eye(3)[1],
        [0.0, 2.0, 0.0],
        [False, True, False],
    ],
)
def test_all_calls_read_seeds_alike(seeds):
    graph = rankd.Graph(np.array([[0, 1], [1, 2]]))
    assert graph.personalized([seeds])[0] == graph.near(seeds) == graph.near(1)
    assert graph.pagerank(personalize=seeds) == graph.pagerank(personalize={1: 1})


def test_a_tuple_that_is_a_node_is_one_seed():
    graph = rankd.Graph(nx.grid_2d_graph(2, 2))
    assert graph.near((0, 1), missing="ignore") == graph.near([(0, 1)]) != []
    assert graph.remove_particles((0, 1)) == 1


def test_columns_and_tables_of_names_are_never_misread(tmp_path):
    graph, docs = rankd.Graph(LINKS), ["docs", "blog"]
    (path := tmp_path / "docs.txt").write_text("docs\nblog\n")
    for among in path, pd.DataFrame({"name": docs}), graph.subset(path):
        assert graph.near("home", among=among) == graph.near("home", among=docs) != []
    assert graph.near(pd.Series(docs, [7, 3])) == graph.near(docs)
    assert graph.pagerank(personalize=pd.Series(docs)) == graph.pagerank(personalize=docs)
    assert graph.near({}, missing="ignore") == []
    assert "by its index" in rankd.pagerank([(0, 1)], personalize=pd.Series([1])).notes[-1]


def test_numbered_particles_keep_their_numbers_as_names(tmp_path):
    graph = rankd.Graph((np.array([0, 1, 2]), np.array([1, 2, 0])))
    graph.add_links([(2, 4)])
    graph.remove_links((np.array([2, 99]), np.array([0, 1])))
    assert graph.pagerank().names == [0, 1, 2, 3, 4]
    graph.remove_particles(np.array([1]))
    np.savez(tmp_path / "more.npz", **{"from": [4], "to": [0]})
    graph.add_links(tmp_path / "more.npz")
    graph.add_links((np.array([0]), np.array([10**12])))
    assert graph.pagerank().names == [0, 2, 3, 4, 10**12]
    assert [name for name, _ in graph.near(2)] == [2, 4, 0, 10**12]


def test_numbered_links_change_a_graph_whose_numbers_have_names():
    vertices = pd.DataFrame({"id": [0, 1], "name": ["zero", "one"]})
    graph = rankd.Graph(np.array([[0, 1]]), vertices=vertices)
    for link in [1, 0], [1, 2]:
        graph.add_links(np.array([link]))
    graph.remove_links(np.array([[0, 1], [0, 9]]))
    assert dict(graph.near("one")).keys() == {"zero", "one", "2"} == set(graph)
    assert graph.near("zero") == [("zero", pytest.approx(1))]


def test_seeds_that_are_no_numbers_are_missing_from_a_numbered_graph():
    graph = rankd.Graph(np.array([[0, 1]]))
    assert graph.personalized([[-1, "x", 0]], missing="ignore") == {0: graph.near(0)}
    with pytest.raises(rankd.InputError, match="'x' is not in the graph"):
        graph.personalized([[0, "x"]])


def test_later_sources_are_read_as_the_first_was():
    frame = pd.DataFrame({"b": ["x"], "a": ["y"], "w": [3.0]})
    graph = rankd.Graph(frame, source="a", target="b", weight="w", undirected=True)
    graph.add_links(frame.assign(a="z", w=1.0))
    graph.add_links([("z", "far")])
    graph.remove_links(frame.assign(b="far", a="z").drop(columns="w"))
    ranking = graph.pagerank()
    assert ranking.explain("y")[0][1] == pytest.approx(0.85 * ranking["x"] * 3 / 4)
    assert ranking.explain("far") == []


def test_a_refused_change_changes_nothing_and_an_old_ranking_stays_as_it_was():
    graph = rankd.Graph(LINKS)
    before = graph.pagerank()
    with pytest.raises(rankd.InputError):
        graph.add_links([("new", "home", 1), ("home", "newer", -1)])
    assert "new" not in graph and graph.pagerank().root == before.root
    graph.add_links([("new", "home")])
    assert "new" not in before and "new" not in dict(before.explain("home"))
    assert len(pickle.loads(pickle.dumps(before))) == len(graph) - 1


def test_removed_particles_give_their_memory_back():
    graph = rankd.Graph(LINKS)
    graph.near("home", among=(docs := graph.subset(["docs"])))
    old = [weakref.ref(part) for part in (graph._loaded.directory.labels, graph._loaded.engine)]
    graph.remove_particles("blog")
    gc.collect()
    assert [part() for part in old] == [None, None]
    assert [name for name, _ in graph.near("home", among=docs)] == ["docs"]


def test_seeds_among_and_missing():
    graph = rankd.Graph(LINKS)
    near = graph.near({"blog": 2, "docs": 1}, 50)
    exact = graph.pagerank(personalize={"blog": 2, "docs": 1}, tolerance=1e-13)
    assert sum(abs(value - exact[name]) for name, value in near) <= near.bound + 1e-13 < 1e-9
    assert near.method == "push/1" and not near.swept
    for seeds in ["docs", "blog", "blog"], pd.Series({"docs": 1, "blog": 2, "nowhere": 5}):
        assert graph.near(seeds, 50, missing="ignore") == near
    among = ["about", "docs", "nowhere"]
    listed = [entry for entry in near if entry[0] in among]
    assert graph.near({"blog": 2, "docs": 1}, among=among) == listed != []
    assert graph.near("blog", among=[]) == graph.near("nowhere", missing="ignore") == []
    many = graph.personalized([["docs", "blog", "blog", "?"], "?"], 5, among, "ignore")
    assert many == {0: listed, 1: []}
    assert graph.near("blog", 1, damping=0.1)[0][1] > 0.9


@pytest.mark.parametrize(
    ("seeds", "options", "cause"),
    [
        (["home", "nowhere"], {}, "'nowhere' is not in the graph: missing='ignore'"),
        ([], {}, "needs a seed"),
        (pd.Series([10, 11]), {}, "seeds or their weights"),
        ([("home", 0.5)], {"missing": "ignore"}, "not pairs"),
        ("home", {"among": np.ones(3, bool)}, "not a mask"),
        ({"home": 0}, {}, "weight above 0"),
        ({"home": -1}, {}, "not negative"),
        ("home", {"missing": "skip"}, "error or ignore"),
        ("home", {"epsilon": 0}, "above 0"),
        ("home", {"epsilon": 1e-4, "tolerance": 1e-4}, "excludes tolerance"),
        ("home", {"top": -1}, "0 or more"),
        ("home", {"damping": 1}, "between 0 and 1"),
    ],
)
def test_bad_queries_are_refused(seeds, options, cause):
    with pytest.raises(rankd.InputError, match=cause):
        rankd.Graph(LINKS).near(seeds, **options)


@pytest.mark.slow
def test_a_million_seeds():
    leaves = np.arange(1, 1_000_001)
    near = rankd.Graph((leaves, np.zeros_like(leaves)), backend="cpu").near(
        leaves, 2, tolerance=0.1
    )
    assert near == [(0, pytest.approx(0.85 / 1.85, abs=0.1)), (1, pytest.approx(1e-6, abs=1e-6))]


@pytest.mark.parametrize("reach", [0, 1000])
def test_threads_query_one_version_or_the_next(backend, monkeypatch, reach):
    monkeypatch.setattr(push, "SMALL_GRAPH", 0)
    monkeypatch.setattr(push, "FIRST_REACH", reach)
    links = [(f"n{a}", f"n{b}") for a, b in nx.gnm_random_graph(60, 300, 1, directed=True).edges]
    graph, extra = rankd.Graph(links, backend=backend), [("n1", "extra"), ("extra", "n2")]
    versions = [graph.near("n1"), rankd.Graph(links + extra, backend=backend).near("n1")]

    def change():
        for _ in range(10):
            graph.add_links(extra)
            graph.remove_particles("extra")

    def ask():
        while not changer.done():
            assert graph.near("n1") in versions

    with ThreadPoolExecutor(4) as pool:
        changer = pool.submit(change)
        for future in [changer, *(pool.submit(ask) for _ in range(3))]:
            future.result()


@settings(max_examples=25)
@given(TRIPLES)
def test_explain_and_the_teleport_add_up_to_the_rank(backend, links):
    ranking = rankd.pagerank(links, damping=0.7, backend=backend)
    linking = {source for source, _, weight in links if weight}
    teleport = (1 - 0.7 * sum(ranking[name] for name in linking)) / len(ranking)
    for name in ranking:
        sources, passed = dict(found := ranking.explain(name)), [part for _, part in found]
        assert set(sources) == {a for a, b, weight in links if b == name and weight}
        assert passed == sorted(passed, reverse=True) and len(sources) == len(found)
        assert sum(passed) + teleport == pytest.approx(ranking[name], abs=1e-8)


def test_explain_of_cyberrank_goes_by_stake():
    links = ["a", "a", "a", "b"], ["b", "b", "c", "a"], ["big", "small", "small", "big"]
    ranking = rankd.cyberrank(links, {"big": 16, "small": 2}, tolerance=1e-15)
    assert ranking.explain("b") == [("a", pytest.approx(0.85 * ranking["a"] * 9 / 10, abs=2))]
    with pytest.raises(KeyError):
        ranking.explain("nowhere")
    with pytest.raises(rankd.InputError, match="pickled"):
        pickle.loads(pickle.dumps(ranking)).explain("b")
