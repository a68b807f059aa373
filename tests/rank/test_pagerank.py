import json
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankd import ConvergenceError, Engine, InputError, Settings
from tests.support import graphs, reference, workloads
from tests.support.sites import sites

DAMPINGS = st.sampled_from([0.5, 0.85, 0.99]) | st.floats(0.01, 0.95)


@st.composite
def problems(draw, most_particles):
    particles, links = draw(graphs.graphs(graphs.WEIGHTS, most_particles))
    weights = st.lists(st.just(0.0) | st.floats(1e-3, 9), min_size=particles, max_size=particles)
    return particles, links, draw(st.none() | weights.filter(any))


def solve(backend, problem, settings):
    particles, links, seeds = problem
    engine = graphs.pagerank_engine(backend, particles, *graphs.columns(links))
    return engine.rank(settings, seeds and (np.arange(particles), seeds))


def facts(window):
    return window.values().tolist(), window.bound, window.products, window.solver


def distance(values, exact):
    return sum(abs(Fraction(value) - answer) for value, answer in zip(values, exact, strict=True))


@given(problems(20), DAMPINGS, st.integers(0, 6))
def test_steps_have_the_bits_of_the_reference(backend, problem, damping, steps):
    window = solve(backend, problem, Settings(damping, iterations=steps))
    expected = reference.pagerank_steps(*problem[:2], steps, damping, problem[2])
    assert window.values().tolist() == expected
    assert window.root == reference.root(np.array(expected).view(np.uint64).tolist())


@given(problems(5), DAMPINGS, st.sampled_from([1e-2, 1e-9, 5e-11]))
def test_the_bound_is_true(backend, problem, damping, tolerance):
    window = solve(backend, problem, Settings(damping, tolerance, solver="power"))
    exact = reference.exact_pagerank(*problem[:2], damping, problem[2])
    assert distance(window.values().tolist(), exact) <= window.bound <= tolerance


@pytest.mark.parametrize("solver", ["auto", pytest.param("power", marks=pytest.mark.slow)])
def test_the_bound_is_true_and_reached_on_a_star_of_a_million(backend, solver):
    leaves, d = 1_000_000, Fraction(0.99)
    window = graphs.pagerank_engine(backend, 0, *graphs.star(leaves)).rank(
        Settings(0.99, solver=solver)
    )
    hub = (d + (1 - d) / (leaves + 1)) / (1 + d)
    values = window.values()
    assert (values[1:] == values[1]).all()
    error = distance([values[0], leaves * Fraction(values[1])], [hub, 1 - hub])
    assert error <= window.bound <= 1e-9


def test_published_results(shared, backend):
    cases = json.loads((shared / "data/published.json").read_text())["cases"]
    assert len(cases) == 15
    for case in cases:
        number = {name: i for i, name in enumerate(case["vertices"])}
        links = [(number[a], number[b], *(weight or [1])) for a, b, *weight in case["edges"]]
        links += [] if case["directed"] else [(b, a, weight) for a, b, weight in links]
        seeds = case.get("personalization")
        problem = len(number), links, seeds and [seeds.get(name, 0) for name in number]
        window = solve(
            backend, problem, Settings(case["damping"], iterations=case.get("iterations"))
        )
        expected = [case["expected"][name] for name in number]
        assert np.abs(window.values() - expected).max() <= case["tolerance"], case["name"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["hubs-300k", "rmat-14"])
def test_one_root_for_any_threads_order_and_batching(backend, name, weighted, monkeypatch):
    graph, rng = workloads.generate(name, seed=3), np.random.default_rng(3)
    sources, targets = graph["from"], graph["to"]
    weights = rng.lognormal(0, 8, len(sources)) if weighted else None
    expected = graphs.pagerank_engine("cpu", graph["particles"], sources, targets, weights).rank()
    monkeypatch.setattr("rankd.graph.resident.CHUNK", 50_000)
    for threads in 1, 3, 8:
        monkeypatch.setenv("RANKD_THREADS", str(threads))
        monkeypatch.setattr("rankd.native.threads.GRAIN", 10_000)
        engine = Engine("pagerank", backend)
        for part in np.array_split(rng.permutation(len(sources)), 2 * threads):
            engine.add_links(
                sources[part], targets[part], weights=weights[part] if weighted else None
            )
        engine.grow(graph["particles"])
        window = engine.rank()
        assert (window.root, window.bound) == (expected.root, expected.bound)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("processors", [1, 3])
def test_a_gpu_that_the_graph_outgrows_gives_the_same_bits(gpu, monkeypatch, processors, weighted):
    """Its blocks sweep through many bands, and sum narrow rows in halves."""
    graph = workloads.generate("rmat-14")
    links = graph["from"], graph["to"], graph["neuron"] / 7 if weighted else None
    small = {"MultiProcessorCount": processors, "L2CacheSize": 0}
    monkeypatch.setattr("rankd.backend.cuda.matrix.attribute", small.get)
    ours, theirs = (graphs.pagerank_engine(name, 0, *links).rank() for name in ("cuda", "cpu"))
    assert facts(ours) == facts(theirs)


def test_long_rows_have_the_bits_of_the_reference(backend):
    graph = workloads.generate("hubs-30k")
    sources, targets, weights = graph["from"] % 3000, graph["to"] % 40, graph["neuron"] / 7
    links = list(zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True))
    window = solve(backend, (3000, links, None), Settings(iterations=3))
    assert window.values().tolist() == reference.pagerank_steps(3000, links, 3)


def test_weights_of_one_are_the_same_as_none(backend):
    graph = workloads.generate("hubs-30k")
    sources, targets = graph["from"], graph["to"]
    plain = graphs.pagerank_engine(backend, 0, sources, targets).rank()
    mixed = graphs.pagerank_engine(backend, 0, sources[:99], targets[:99])
    mixed.rank()
    mixed.add_links(sources[99:500], targets[99:500], weights=np.ones(401))
    mixed.add_links(sources[500:], targets[500:])
    assert mixed.rank().root == plain.root


@given(graphs.graphs(st.just(1.0), 40), st.sampled_from([0.3, 0.6]))
def test_folding_lonely_particles_changes_no_bit(backend, graph, damping):
    particles, (sources, targets, ones) = graph[0], graphs.columns(graph[1])
    folded = graphs.pagerank_engine(backend, particles, sources, targets)
    whole = graphs.pagerank_engine("cpu", particles, sources, targets, ones)
    for seeds in None, ([0], [1]), None:
        assert facts(folded.rank(Settings(damping), seeds)) == facts(
            whole.rank(Settings(damping), seeds)
        )


def test_a_folded_walk_has_the_bits_of_a_whole_one_and_answers_queries(backend):
    links = graphs.with_lonely_sources(*sites(3000))
    folded = graphs.pagerank_engine(backend, 0, *links)
    whole = graphs.pagerank_engine("cpu", 0, *links, np.ones(len(links[0])))
    window = folded.rank(Settings(0.99))
    assert folded.transition_matrix().folded
    assert facts(window) == facts(whole.rank(Settings(0.99)))
    ours, theirs = (engine.personalized([([3500], [1])])[0] for engine in (folded, whole))
    assert ours.values.tolist() == theirs.values.tolist()


def test_a_solve_between_the_steps_of_another_disturbs_neither(backend):
    """As when a daemon's query gives way to a window."""
    engine, between = graphs.pagerank_engine(backend, 0, *sites(3000)), []
    settings = Settings(0.5, iterations=4)
    alone, short = facts(engine.rank()), facts(engine.rank(settings))
    window = engine.rank(progress=lambda *_: between.append(facts(engine.rank(settings))))
    assert facts(window) == alone
    assert len(between) > 2 and all(other == short for other in between)


def test_a_seed_listed_twice_gets_both_weights(backend):
    engine = graphs.pagerank_engine(backend, 3, [0, 1], [1, 2])
    twice = engine.rank(seeds=([2, 0, 2], [1e308, 1e308, 1e308]))
    assert np.abs(twice.values() - engine.rank(seeds=([0, 2], [1, 2])).values()).sum() < 1e-15


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [(([3], [1]), "particle 3 is not in"), (([0], [0]), "above 0"), (([0], [np.nan]), "nan")],
)
def test_bad_seeds(backend, seeds, cause):
    with pytest.raises(InputError, match=cause):
        graphs.pagerank_engine(backend, 3, [0], [1]).rank(seeds=seeds)


@pytest.mark.parametrize(
    ("settings", "keyword"),
    [({"max_iterations": 30}, "max_iterations="), ({"tolerance": 1e-18}, "tolerance=")],
)
def test_stopping_short_names_the_bound_and_the_flag(backend, settings, keyword):
    engine = graphs.pagerank_engine(backend, 0, *graphs.star(5))
    with pytest.raises(ConvergenceError, match=f"raise {keyword}") as failure:
        engine.rank(Settings(solver="power", **settings))
    reached = float(re.search(r"bound (?:is|at) ([-+.e\d]+)", str(failure.value))[1])
    window = engine.rank(Settings(tolerance=1.01 * reached, solver="power"))
    assert window.bound == pytest.approx(reached, rel=0.02)
