"""Batches of personalised queries, from Python and from the command."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import rankd
from tests.support.commands import RANKD, ROOT, failure_of, mpiexec, result_of, run

LINKS, QUERIES = ROOT / "examples/links.csv", ROOT / "examples/queries.csv"
SEEDS = {"readers": {"blog": 2, "docs": 1}, "visitors": {"home": 1}}


def alone(seeds, graph=LINKS, top=3):
    return rankd.Graph(graph, backend="cpu").near(seeds, top)


@pytest.fixture(scope="module")
def expected():
    return {query: alone(seeds) for query, seeds in SEEDS.items()}


def test_python_takes_mappings_lists_tables_and_paths(backend, expected):
    listed = [["blog", "docs", "blog"], "home"]
    for queries in SEEDS, QUERIES, pd.read_csv(QUERIES).iloc[::-1, ::-1]:
        assert rankd.personalized(LINKS, queries, 3, backend=backend) == expected
    assert rankd.personalized(LINKS, listed, 3, backend=backend) == dict(
        enumerate(expected.values())
    )


def test_lists_leave_out_what_no_seed_reaches_and_tables_keep_it(tmp_path):
    links, seeds = tmp_path / "links.csv", tmp_path / "seeds.txt"
    links.write_text("from,to\na,b\nb,a\nx,y\ny,x\ny,a\n")
    seeds.write_text("a\n")
    ranking = rankd.pagerank(links, personalize=["a"])
    assert [name for name, _ in ranking.top()] == ["a", "b"]
    assert ranking.to_arrow()["rank"].to_pylist()[2:] == [0, 0]
    assert rankd.personalized(links, ["a"]) == {0: [*map(pytest.approx, ranking.top())]}
    (query,) = result_of(*RANKD, "near", links, "--queries", seeds)["queries"]
    assert [entry["particle"] for entry in query["top"]] == ["a", "b"]


def test_numbered_particles_and_keys_keep_their_types():
    links = np.array([0, 1, 2, 2]), np.array([1, 2, 0, 3])
    answers = rankd.personalized(links, {(1, 2): np.array([1, 2]), 7: 3}, top=9, backend="cpu")
    assert answers == {(1, 2): alone([1, 2], links, 9), 7: alone([3], links, 9)}


@pytest.mark.parametrize(
    "text",
    [
        "readers,blog,2\nvisitors,home,1\nreaders,docs,1\n",
        "Mine\r\n\r\nWeight;Seed;Set\r\n1,0;blog;readers\r\n0,5;docs;readers\r\n3;home;visitors",
        "query\tparticle\nreaders\tblog\nreaders\tblog\nreaders\tdocs\n\nvisitors\thome\n",
        "readers blog\nreaders blog\nreaders docs\nvisitors home\n",
    ],
)
def test_files_as_people_save_them(tmp_path, expected, text):
    (tmp_path / "queries.txt").write_text(text)
    assert rankd.personalized(LINKS, tmp_path / "queries.txt", 3, backend="cpu") == expected


def test_each_particle_of_a_bare_list_is_a_query(tmp_path):
    (tmp_path / "seeds.txt").write_text("home\ndocs\n")
    answers = rankd.personalized(LINKS, tmp_path / "seeds.txt", 3, backend="cpu")
    assert answers == {name: alone([name]) for name in ("home", "docs")}


@pytest.mark.parametrize(
    ("queries", "cause"),
    [
        ({"a": "home", "b": "nowhere"}, "'nowhere' is not in the graph"),
        ({"a": "home", "b": {"docs": 0}}, "query 'b'.* weight above 0"),
        ({"a": {"docs": -1}}, "query 'a'.* not negative"),
        ({"a": []}, "query 'a'.* needs a seed"),
        ({"a": pd.Series([3, 4])}, "query 'a'.* seeds or their weights"),
        (pd.DataFrame({"particle": ["home"], "weight": [1]}), "query,particle,weight"),
    ],
)
def test_bad_queries_are_refused_by_name(queries, cause):
    with pytest.raises(rankd.InputError, match=cause):
        rankd.personalized(LINKS, queries, backend="cpu")


def test_queries_keep_their_keys_however_few_or_alike():
    graph = rankd.Graph(LINKS, backend="cpu")
    assert graph.personalized([]) == {}
    found = graph.personalized({1: "home", "1": "docs"})
    assert found == {1: graph.near("home"), "1": graph.near("docs")}


def test_the_command_gives_the_same_on_shards(tmp_path, backend, expected):
    command = *RANKD, "near", LINKS, "--queries", QUERIES, "--top", 3, "--backend", backend
    result = result_of(*mpiexec(2), *command, "--out", tmp_path / "near.jsonl")
    assert expected == {
        query["query"]: [(entry["particle"], entry["value"]) for entry in query["top"]]
        for query in result["queries"]
    }
    assert list(map(json.loads, (tmp_path / "near.jsonl").read_text().splitlines())) == [
        {"query": query, "particle": name, "rank": rank}
        for query, best in expected.items()
        for name, rank in best
    ]


def test_names_of_queries_stay_text(tmp_path):
    (tmp_path / "queries.csv").write_text('query,particle\n"=A1,\x1b",home\n')
    command = *RANKD, "near", LINKS, "--queries", tmp_path / "queries.csv", "--backend", "cpu"
    shown = run(*command).stdout
    assert "near =A1," in shown and "\x1b" not in shown
    assert "apostrophe" in run(*command, "--top", 2, "--out", tmp_path / "near.csv").stderr
    rows = list(csv.reader((tmp_path / "near.csv").read_text().splitlines()))
    best = [["'=A1,\x1b", name, repr(rank)] for name, rank in alone(["home"], top=2)]
    assert rows == [["query", "particle", "rank"], *best]
    assert ".parquet" in failure_of(*command, "--out", tmp_path / "near.npy")


@pytest.mark.parametrize("shards", [1, 2])
def test_the_command_takes_among_missing_and_epsilon(tmp_path, shards):
    (tmp_path / "queries.csv").write_text("query,particle\nq,home\nq,nowhere\nlost,nowhere\n")
    (tmp_path / "among.txt").write_text("docs\nblog\nnowhere\n")
    command = *RANKD, "near", LINKS, "--queries", tmp_path / "queries.csv", "--shards", shards
    flags = "--among", tmp_path / "among.txt", "--missing", "ignore", "--epsilon", 1e-3
    found, lost = result_of(*command, *flags, "--backend", "cpu")["queries"]
    expected = rankd.Graph(LINKS, backend="cpu").near("home", among=["docs", "blog"], epsilon=1e-3)
    assert [(entry["particle"], entry["value"]) for entry in found["top"]] == expected
    assert (len(expected), found["error_bound"], lost["top"]) == (2, expected.bound, [])


@pytest.mark.parametrize("shards", [1, 2])
def test_the_command_explains_a_rank(shards):
    command = *RANKD, "rank", LINKS, "--backend", "cpu", "--shards", shards, "--explain", "docs"
    (found,), ranking = result_of(*command)["explained"], rankd.pagerank(LINKS, backend="cpu")
    assert [(each["particle"], each["value"]) for each in found["sources"]] == ranking.explain(
        "docs"
    )
    assert found["value"] == ranking["docs"] and found["total"] > 1
