"""Pushes and sweeps keep to their bounds, and no company or back end changes a bit."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankd import ConvergenceError, Settings
from rankd.base.arrays import download
from rankd.rank.queries import answers, lists, push
from rankd.rank.queries.out_links import OutLinks
from tests.support import graphs, reference, workloads
from tests.support.sites import sites

DAMPINGS = st.sampled_from([0.01, 0.5, 0.85, 0.99])


@contextmanager
def reach(links):
    """Has a push give way to sweeps after about so many links, as on a large graph."""
    with patch.multiple(push, SMALL_GRAPH=0, FIRST_REACH=links):
        yield


def ask(engine, seed_sets, top, *rest):
    queries = answers.queries_of(seed_sets, engine.particles, top, *rest)
    with patch.multiple(answers, NARROWEST_ON_CPU=2, SPARSEST_ON_CPU=0):
        return answers.answer_all(engine.transition_matrix(), queries)


def dense(answer, particles):
    values = np.zeros(particles)
    values[answer.numbers] = answer.values
    return values


def bits(answer):
    return answer.numbers.tolist(), answer.values.tolist(), answer.iterations, answer.bound


def seed_sets_of(particles):
    seed = st.tuples(st.integers(0, particles - 1), st.floats(0.1, 9))
    pairs = st.lists(seed, min_size=1, max_size=4).map(lambda rows: tuple(zip(*rows, strict=True)))
    return st.lists(pairs, min_size=1, max_size=5)


@pytest.mark.parametrize("sweeping", [False, True])
@settings(max_examples=25)
@given(graphs.graphs(graphs.WEIGHTS), DAMPINGS, st.sampled_from([1e-2, 1e-6, 1e-10]), st.data())
def test_the_bound_is_true_alone_or_in_a_batch(backend, sweeping, graph, damping, tolerance, data):
    (particles, links), asked = graph, Settings(damping, tolerance)
    seed_sets = data.draw(seed_sets_of(particles))
    engine = graphs.pagerank_engine(backend, particles, *graphs.columns(links))
    with reach(2 if sweeping else 1000):
        for seeds, found in zip(seed_sets, ask(engine, seed_sets, particles, asked), strict=True):
            weights = np.bincount(*seeds, particles).tolist()
            exact = np.array(reference.exact_pagerank(particles, links, damping, weights), float)
            error = np.abs(dense(found, particles) - exact).sum()
            assert error - 1e-15 <= found.bound <= tolerance
            assert bits(found) == bits(ask(engine, [seeds], particles, asked)[0])


@pytest.mark.parametrize("epsilon", [1e-2, 1e-4, 1e-7])
def test_epsilon_leaves_each_particle_of_an_undirected_graph_so_much_a_link_short(epsilon):
    ends = np.random.default_rng(1).integers(150, size=(2, 400))
    sources, targets = np.r_[ends[0], ends[1]], np.r_[ends[1], ends[0]]
    engine, seed = graphs.pagerank_engine("cpu", 150, sources, targets), int(sources[0])
    (found,) = ask(engine, [([seed], [1])], 150, Settings(), epsilon)
    short = engine.rank(Settings(tolerance=1e-13), ([seed], [1])).values() - dense(found, 150)
    assert (short >= -1e-12).all()
    assert (short <= epsilon * np.bincount(sources, minlength=150) + 1e-12).all()
    assert short.sum() == pytest.approx(found.bound, abs=1e-11) and not found.swept


@pytest.mark.parametrize("weighted", [False, True])
def test_sweeps_over_rows_of_every_length_have_the_cpus_bits_in_any_batch(backend, weighted):
    graph = workloads.generate("rmat-14")
    links = graph["from"], graph["to"], graph["neuron"] / 3 if weighted else None
    engine, cpu = (graphs.pagerank_engine(name, 0, *links) for name in (backend, "cpu"))
    seed_sets = [(graph["from"][k : 2 * k], np.arange(1, k + 1)) for k in range(1, 36)]
    asked = 3000 if weighted else 7, Settings(tolerance=1e-4)
    with reach(2000):
        together = ask(engine, seed_sets, *asked) + ask(engine, seed_sets[:7], *asked)
        for place in 0, 5, 31, 34, 35, 41:
            (alone,) = ask(cpu, [seed_sets[place % 35]], *asked)
            assert bits(together[place]) == bits(alone) and alone.swept
        assert bits(ask(engine, seed_sets[:1], *asked)[0]) == bits(together[0])
    exact = cpu.rank(seeds=seed_sets[0]).values()[together[0].numbers]
    assert np.abs(together[0].values - exact).sum() <= together[0].bound


def test_batches_that_overlap_on_a_gpu_have_the_cpus_bits(gpu):
    graph = workloads.generate("rmat-14")
    engines = [graphs.pagerank_engine(on, 0, graph["from"], graph["to"]) for on in ("cuda", "cpu")]
    seeds = graph["from"][: 2 * answers.IN_FLIGHT * answers.BATCH + 1]
    with reach(2000):
        found, wanted = (ask(each, [([seed], [1]) for seed in seeds], 7) for each in engines)
    assert list(map(bits, found)) == list(map(bits, wanted))
    assert sum(answer.swept for answer in found) > answers.IN_FLIGHT * answers.BATCH


def test_a_hub_out_of_reach_does_not_stop_the_pushes_beside_it():
    hub, chain = np.full(500, 1), [0, 0, 2, 3]
    engine = graphs.pagerank_engine("cpu", 0, np.r_[chain, hub], np.arange(1, 505))
    links = OutLinks.of(*engine.snapshot(), engine.cluster)
    with reach(100):
        start = answers.pushed(links, *answers.queries_of([([0], [1])], engine.particles))
    assert start.numbers.tolist() == [0, 1, 2, 3, 4]
    assert start.numbers[start.residuals != 0].tolist() == [1]


def test_values_that_scaling_makes_equal_go_by_number(backend):
    layout = (
        graphs.pagerank_engine(backend, 0, np.arange(400), np.arange(400))
        .transition_matrix()
        .layout
    )
    ranks = np.full(400, 1.9)
    ranks[[201, 303]] = np.nextafter(1.9, 2)
    scale = next(s for s in np.linspace(0.6, 1) if ranks[201] * s == ranks[0] * s)
    (query,) = answers.queries_of([([0], [1])], 400, 2)
    table = layout.backend.upload(ranks[download(layout.order), None])
    ((numbers, values),) = lists.best(layout, table, [scale], [query])
    assert numbers.tolist() == [0, 1] and values.tolist() == [1.9 * scale] * 2


def test_ties_go_by_number_and_among_limits_the_list(backend):
    sources, targets = np.arange(1, 900), np.arange(1, 900) // 300
    engine = graphs.pagerank_engine(backend, 1000, sources, targets)
    among = np.array([2, 500, 700, 800, 999], np.uint32)
    for limit in 0, 1 << 20:
        with reach(limit):
            seed_sets = [(sources, np.ones(899)), ([999], [1])]
            whole, _ = ask(engine, seed_sets, 6)
            some, lone = ask(
                engine, [(sources, np.ones(899)), ([999], [1])], 3, Settings(), None, among
            )
        assert whole.numbers.tolist() == [0, 1, 2, 3, 4, 5]
        assert some.numbers.tolist() == [2, 500, 700] and some.values[0] == whole.values[2]
        assert lone.numbers.tolist() == [999] and lone.values[0] == pytest.approx(1)


@pytest.mark.parametrize("damping", [0.85, 0.999])
def test_over_relaxation_does_no_harm_on_a_long_directed_ring(damping):
    around = np.arange(3000)
    engine = graphs.pagerank_engine("cpu", 0, around, (around + 1) % 3000)
    for seeds in ([0], [1]), (around, around % 7):
        (found,) = ask(engine, [seeds], 3000, Settings(damping, 1e-8))
        shares = np.bincount(*seeds, 3000) / np.sum(seeds[1])
        decay = (1 - damping) * damping**around / (1 - damping**3000)
        exact = np.fft.irfft(np.fft.rfft(shares) * np.fft.rfft(decay))
        assert np.abs(dense(found, 3000) - exact).sum() <= found.bound + 1e-12 <= 1.001e-8


def test_a_named_solver_or_a_count_of_steps_gives_the_bits_of_a_ranking(backend):
    engine, seeds = graphs.pagerank_engine(backend, 0, *sites(500)), ([3, 9], [1, 2])
    for asked in Settings(solver="power"), Settings(solver="fgmres"), Settings(iterations=3):
        (found,), window = ask(engine, [seeds], 20, asked), engine.rank(asked, seeds)
        numbers, values = window.top(20)
        assert bits(found) == (numbers.tolist(), values.tolist(), window.iterations, window.bound)
        assert found.method == window.method


@pytest.mark.parametrize("asked", [Settings(max_iterations=3), Settings(tolerance=1e-18)])
def test_a_tolerance_out_of_reach_is_an_error(asked):
    with pytest.raises(ConvergenceError, match="error bound"):
        ask(graphs.pagerank_engine("cpu", 0, *sites(500)), [([3], [1])], 5, asked)


def test_a_dropped_query_stops_and_leaves_the_others_alone(backend):
    engine, dropped = graphs.pagerank_engine(backend, 0, *sites(500)), set()
    queries = answers.queries_of([([seed], [1]) for seed in range(8)], engine.particles)
    left, matrix = {p: (query, None) for p, query in enumerate(queries)}, engine.transition_matrix()
    whole = answers.finish(matrix, left.items())
    rest = answers.finish(
        matrix, left.items(), lambda step, _: dropped.update([1, 3] * (step == 2)), dropped
    )
    assert {place: bits(found) for place, found in rest.items()} == {
        place: bits(whole[place]) for place in (0, 2, 4, 5, 6, 7)
    }
