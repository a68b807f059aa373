"""What is special to the default solver. test_solvers.py holds it to exact answers."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest

from rankd import ConvergenceError, Settings
from rankd.backend.constants import AT_MIXED, AT_SHARES, ROWS
from tests.rank.test_solvers import RING, SHAPES, dense_solution
from tests.support import graphs, workloads
from tests.support.sites import sites
from tests.support.zoo import nearly_acyclic, zoo

ZOO = zoo(1500, seed=3)
GRAPHS = SHAPES | {"long cycle": (np.r_[RING, 0], np.r_[(RING + 1) % 300, 150])}


def auto_and_power(engine, damping, seeds=None, **asked):
    both = [engine.rank(Settings(damping, solver=s, **asked), seeds) for s in ("auto", "power")]
    assert np.abs(both[0].values() - both[1].values()).sum() <= both[0].bound + both[1].bound
    return both


@pytest.mark.parametrize(("damping", "share"), [(0.85, 1 / 2), (0.99, 1 / 8)])
def test_a_graph_that_mixes_slowly_takes_few_products(backend, damping, share):
    auto, power = auto_and_power(graphs.pagerank_engine(backend, 0, *sites(5000)), damping)
    assert auto.products < share * power.products
    assert (auto.solver, auto.iterations) == ("anderson", auto.products)


@pytest.mark.parametrize(("damping", "most"), [(0.85, 75), (0.99, 2042 / 4)])
def test_the_products_of_a_web_crawl(shared, backend, damping, most):
    graph = np.load(shared / "data/graphs/cnr-2000.npz")
    engine = graphs.pagerank_engine(backend, 0, graph["from"], graph["to"])
    assert engine.rank(Settings(damping)).products <= most


@pytest.mark.parametrize("seeds", [None, ([5], [1])])
@pytest.mark.parametrize("shape", GRAPHS)
def test_no_graph_takes_many_more_products_than_power_steps(backend, shape, seeds):
    auto, power = auto_and_power(graphs.pagerank_engine(backend, 301, *GRAPHS[shape]), 0.95, seeds)
    assert auto.products <= 1.25 * power.products + 10


def within(engine, damping, seeds, times, plus):
    """Whether the default makes at most `times` the products of power steps, `plus` some. Those
    get only as many as would break that, and must not finish."""
    products = engine.rank(Settings(damping), seeds).products
    few = Settings(damping, solver="power", max_iterations=max(int((products - plus) / times), 1))
    with suppress(ConvergenceError):
        return products <= times * engine.rank(few, seeds).products + plus
    return True


@pytest.mark.parametrize("shape", ZOO)
def test_nor_does_any_in_the_zoo(shape):
    random, (sources, targets) = np.random.default_rng(3), ZOO[shape]
    some = np.unique(random.choice(sources, 2))
    for weights in None, random.uniform(0.1, 9, len(sources)):
        engine = graphs.pagerank_engine("cpu", 0, sources, targets, weights)
        for damping, seeds in product((0.5, 0.85, 0.99, 0.999), (None, (some, some + 1))):
            assert within(engine, damping, seeds, 2, 30), (damping, seeds, weights is None)


@pytest.mark.parametrize("damping", [0.85, 0.99, 0.999])
def test_nor_do_graphs_on_which_power_steps_end_suddenly(damping):
    close = 0
    for seed in range(100):
        links, seeds = nearly_acyclic(seed)
        engine = graphs.pagerank_engine("cpu", 0, *links)
        assert within(engine, damping, seeds, 2, 30), seed
        close += within(engine, damping, seeds, 1.25, 12)
    assert close >= 75


@pytest.mark.parametrize("seed", range(6))
def test_back_ends_refuse_the_same_mixtures(backend, seed):
    links, seeds = nearly_acyclic(seed)
    auto, _ = auto_and_power(graphs.pagerank_engine(backend, 0, *links), 0.95, seeds)
    assert auto.root == graphs.pagerank_engine("cpu", 0, *links).rank(Settings(0.95), seeds).root


@pytest.mark.parametrize("seeds", [None, ([5], [1])])
def test_a_small_cycle_beside_it_does_not_keep_the_rest_from_mixing(backend, seeds):
    sources, targets = zoo(301, seed=3)["two-way grid"]
    links = np.r_[sources, 400, 401, 402, 403], np.r_[targets, 401, 402, 403, 401]
    auto, power = auto_and_power(graphs.pagerank_engine(backend, 0, *links), 0.97, seeds)
    assert auto.products < power.products / 3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("personalized", [False, True])
def test_rows_of_every_length(backend, weighted, personalized):
    graph = workloads.generate("rmat-14")
    links = graph["from"], graph["to"], graph["neuron"] / 3 if weighted else None
    seeds = (np.arange(0, 1 << 14, 7), np.arange(0, 1 << 14, 7) % 5) if personalized else None
    auto, power = auto_and_power(graphs.pagerank_engine(backend, 1 << 14, *links), 0.85, seeds)
    assert auto.products <= power.products
    assert auto.root == graphs.pagerank_engine("cpu", 1 << 14, *links).rank(None, seeds).root


@pytest.mark.parametrize("factor", [0.0, -3.0, 1e3, 1e12, 1e30])
@pytest.mark.parametrize(
    "part", [slice(AT_SHARES, AT_SHARES + ROWS), slice(AT_MIXED + 1, AT_MIXED + ROWS)]
)
def test_wrong_mixtures_cost_only_time(backend, monkeypatch, factor, part):
    """Wrong factors pass the measure. Large ones push the total past what the sums can hold."""
    engine = graphs.pagerank_engine(backend, 301, *SHAPES["sites"])
    fit = engine.backend.fit_mixture

    def spoilt(count, notes, *rest):
        fit(count, notes, *rest)
        notes[part] = factor

    monkeypatch.setattr(engine.backend, "fit_mixture", spoilt)
    window = engine.rank()
    error = np.abs(window.values() - dense_solution(301, *SHAPES["sites"], 0.85)).sum()
    assert error <= window.bound <= 1e-9 and window.products < 600


@pytest.mark.parametrize("shape", SHAPES)
def test_it_gets_as_near_to_rounding_as_power_steps_do(backend, shape):
    engine = graphs.pagerank_engine(backend, 301, *SHAPES[shape])
    floor = engine.transition_matrix().bound(0, 0.85, 0)
    auto, _ = auto_and_power(engine, 0.85, tolerance=1.5 * floor)
    assert np.abs(auto.values() - dense_solution(301, *SHAPES[shape], 0.85)).sum() <= auto.bound


@pytest.mark.parametrize("tolerance", [3.0, 1.5, 0.1])
def test_a_loose_tolerance_holds_too(backend, tolerance):
    links = SHAPES["mostly sources"]
    window = graphs.pagerank_engine(backend, 301, *links).rank(Settings(tolerance=tolerance))
    assert np.abs(window.values() - dense_solution(301, *links, 0.85)).sum() <= window.bound
    assert window.bound <= tolerance and window.products < 12


def test_runs_that_overlap_or_follow_do_not_share_their_vectors(backend):
    engine, between = graphs.pagerank_engine(backend, 0, *sites(3000)), []
    alone = [engine.rank(Settings(damping)).root for damping in (0.85, 0.5, 0.85)]
    outer = engine.rank(progress=lambda *_: between.append(engine.rank(Settings(0.5)).root))
    assert alone[0] == alone[2] == outer.root and set(between) == {alone[1]}
