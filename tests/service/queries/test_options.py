"""What a query may ask of the daemon, and `Explain`: all as a Graph in Python has them."""

import numpy as np
import pytest

import rankd
from rankd.client import Batch
from rankd.v1 import limits
from tests.support.commands import RANKD, failure_of, result_of
from tests.support.daemons import Daemon
from tests.support.serving import chain, refused

ENDS = np.random.default_rng(1).integers(300, size=(2, 1500)).astype(str).tolist()
WEIGHTS = np.arange(1500) % 7 / 3


def listed(reply):
    return [(entry.particle, entry.value) for entry in reply.entries]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("data")) as daemon:
        daemon.client.write(Batch().add_links(*ENDS, weights=WEIGHTS.tolist()))
        daemon.client.close_window()
        yield daemon


@pytest.fixture(scope="module")
def graph():
    return rankd.Graph((*ENDS, WEIGHTS), backend="cpu")


@pytest.mark.parametrize(
    "options", [{}, {"damping": 0.5}, {"tolerance": 1e-3}, {"epsilon": 1e-4, "damping": 0.9}]
)
def test_each_query_has_its_own_parameters(daemon, graph, options):
    seeds = {"7": 2, "nowhere": 5, "9": 1}
    near = daemon.client.near(seeds, 20, missing="ignore", **options)
    expected = graph.near(seeds, 20, missing="ignore", **options)
    assert (listed(near), near.error_bound) == (expected, expected.bound)
    assert (near.skipped, near.swept, near.method) == (1, False, expected.method)


def test_the_command_passes_them_on(daemon, graph):
    top = *RANKD, "top", "--server", daemon.address, "--damping", 0.5
    shown = result_of(*top, "--near", 7, "--near", "nowhere", "--missing", "ignore")
    assert [(e["particle"], e["value"]) for e in shown["particles"]] == graph.near("7", damping=0.5)
    assert "--damping is for a personalised query: give --near too" in failure_of(*top)
    assert "--missing is for" in failure_of(*top[:-2], "--missing", "ignore")


def test_a_million_seeds_and_no_more(daemon, graph):
    seeds = ["7", *(f"unknown {k}" for k in range(limits.SEEDS - 2)), "9"]
    near = daemon.client.near(seeds, missing="ignore")
    assert (listed(near), near.skipped) == (graph.near(["7", "9"]), limits.SEEDS - 2)
    with refused("INVALID_ARGUMENT", "give 1 to 1,000,000 seeds"):
        daemon.client.near([*seeds, "8"], missing="ignore")


def test_bad_parameters_are_refused(daemon):
    assert daemon.client.near("nowhere", missing="ignore").entries == []
    for options in (
        {"damping": 1},
        {"tolerance": 0},
        {"epsilon": -1},
        {"epsilon": 1, "tolerance": 1},
    ):
        with refused("INVALID_ARGUMENT", next(iter(options))):
            daemon.client.near("7", **options)
    with refused("FAILED_PRECONDITION", "did not converge"):
        daemon.client.near("7", tolerance=1e-20)
    with refused("NOT_FOUND", "no particle 'nowhere'"):
        daemon.client.explain("nowhere")


def test_explain_in_pages_and_from_the_command(daemon, graph):
    expected = graph.pagerank().explain("7")
    page = daemon.client.explain("7", 2, offset=1)
    assert (listed(page), page.total) == (expected[1:3], len(expected)) and page.total > 2
    shown = result_of(*RANKD, "explain", 7, "--top", 100, "--server", daemon.address)
    assert [(entry["particle"], entry["value"]) for entry in shown["particles"]] == expected


def test_explain_of_cyberrank_on_shards(tmp_path):
    links, stakes = (list("aaab"), list("bbca"), list("xyyx")), {"x": 16, "y": 2}
    with Daemon(tmp_path, "--shards", 2) as daemon:
        batch = Batch().add_links(*links[:2], neurons=links[2])
        daemon.client.write(batch.set_stakes(stakes))
        daemon.client.close_window()
        assert listed(daemon.client.explain("b")) == rankd.cyberrank(links, stakes).explain("b")


@pytest.mark.parametrize("shards", [1, 2])
def test_a_query_sees_each_window_as_soon_as_it_is_closed(tmp_path, shards):
    with Daemon(tmp_path, "--shards", shards) as daemon:
        for step in range(3):
            daemon.client.write(chain(str(step), str(step + 1)))
            number = daemon.client.close_window().head.number
            near = daemon.client.near("0")
            assert (near.window.number, len(near.entries)) == (number, step + 2)
