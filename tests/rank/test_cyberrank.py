import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankd import ConvergenceError, Engine, InputError, Settings
from rankd.backend import open_backend
from rankd.merkle.padding import padded_hash
from rankd.merkle.proof import fold, subtrees
from tests.support import graphs, reference, workloads

FEW_LINKS = 20_000_000


def check_vector(vector, backend):
    engine = graphs.cyberrank_engine(
        backend, vector["particles"], vector["links"], vector["stakes"]
    )
    engine.set_degrees(vector.get("degrees"))
    window, expect = engine.rank(Settings(vector["damping"], vector["tolerance"])), vector["expect"]
    assert window.values().tolist() == expect["ranks"]
    assert window.iterations == expect["iterations"]
    assert window.root.hex() == expect["root"]
    assert window.subtree_roots.hex() == expect["subtree_roots"]
    ranks, count = expect["ranks"], window.particles
    peaks = {peak: reference.root(ranks[peak.start : peak.stop]) for peak in subtrees(0, count)}
    padded = fold([padded_hash(peak, peaks, count) for peak in subtrees(0, count + 5)])
    assert padded.hex() == expect["root_after_5_new_particles"]
    assert np.column_stack(window.top(len(expect["top"]))).tolist() == expect["top"]
    for proof in expect["proofs"]:
        steps = window.prove(proof["index"]).steps
        assert [{"left": left, "hash": found.hex()} for left, found in steps] == proof["steps"]


@pytest.mark.parametrize("vector", graphs.CYBERRANK_VECTORS, ids=lambda vector: vector["name"])
def test_go_cyber_vectors(vector, backend):
    check_vector(vector, backend)


def test_bostrom_sample(shared, backend):
    check_vector(
        json.loads((shared / "data/bostrom/vector.json").read_text())["vectors"][0], backend
    )


WORKLOADS = [
    pytest.param(name, marks=[pytest.mark.slow] if shape.draws > 10**6 else [])
    for name, shape in workloads.SHAPES.items()
]


@pytest.mark.parametrize("name", WORKLOADS)
def test_go_cyber_roots_of_the_workloads(name, backend, request):
    large = workloads.SHAPES[name].draws > FEW_LINKS
    if large and backend == "cpu" and not request.config.getoption("--large"):
        pytest.skip("needs --large")
    graph = workloads.generate(name, xp=open_backend(backend).xp)
    engine = Engine("cyberrank", backend)
    engine.grow(graph["particles"])
    engine.add_links(graph["from"], graph["to"], graph["neuron"])
    engine.set_stakes(graph["stakes"])
    cases = [case for case in graphs.WORKLOAD_ROOTS if case["workload"] == name]
    windows = [engine.rank(Settings(case["damping"], case["tolerance"])) for case in cases]
    assert len(cases) == 2
    assert [(window.root.hex(), window.iterations) for window in windows] == [
        (case["root"], case["iterations"]) for case in cases
    ]


@given(
    graphs.graphs(st.integers(0, graphs.NEURONS - 1)),
    graphs.STAKES,
    st.floats(0.05, 0.95),
    st.sampled_from([1e-3, 1e-5, 1e-30]),
)
def test_any_graph_has_the_bits_of_the_reference(backend, graph, stakes, damping, tolerance):
    window = graphs.cyberrank_engine(backend, *graph, stakes).rank(Settings(damping, tolerance))
    values, iterations = reference.cyberrank(*graph, stakes, damping, tolerance)
    assert (window.values().tolist(), window.iterations) == (values, iterations)
    assert window.root == reference.root(values)


def test_a_gpu_that_sums_rows_in_halves_gives_the_same_bits(gpu, monkeypatch):
    graph = workloads.generate("rmat-14")
    links = np.stack([graph["from"], graph["to"], graph["neuron"]], axis=1).tolist()
    monkeypatch.setattr("rankd.backend.cuda.matrix.attribute", {"L2CacheSize": 0}.get)
    ours, theirs = (
        graphs.cyberrank_engine(name, graph["particles"], links, graph["stakes"]).rank()
        for name in ("cuda", "cpu")
    )
    assert (ours.root, ours.iterations) == (theirs.root, theirs.iterations)


def test_pairs_made_by_any_number_of_neurons(backend):
    """Runs of links with the same two ends, of lengths on both sides of a warp's."""
    rng = np.random.default_rng(1)
    stakes = rng.integers(0, 2**50, 3000).tolist()
    links = [
        (source, target, int(neuron))
        for target in range(30)
        for source in {target // 3, 9}
        for neuron in rng.permutation(3000)[: rng.choice([1, 2, 31, 32, 33, 64, 100, 3000])]
    ]
    window = graphs.cyberrank_engine(backend, 30, links, stakes).rank()
    assert window.values().tolist() == reference.cyberrank(30, links, stakes)[0]


@pytest.mark.slow
def test_numbers_too_wide_for_one_sort_key(backend):
    rng = np.random.default_rng(2)
    particles, neurons = 2**21 + 1, 2**21 + 1
    ends, makers = rng.integers(0, particles, 12), rng.integers(0, neurons, 5)
    links = list(
        zip(*(rng.choice(pool, 900).tolist() for pool in (ends, ends, makers)), strict=True)
    )
    stakes = rng.integers(0, 2**40, neurons)
    links.append((0, particles - 1, neurons - 1))
    window = graphs.cyberrank_engine(backend, particles, links, stakes).rank()
    assert window.values().tolist() == reference.cyberrank(particles, links, stakes.tolist())[0]


def test_sums_may_reach_the_last_u64_but_not_pass_it(backend):
    links = [(0, 1, 0), (2, 1, 1), (2, 0, 2)]
    stakes = [2**64 - 1, 2**63, 2**63 - 1]
    engine = graphs.cyberrank_engine(backend, 3, links, stakes)
    assert engine.rank().values().tolist() == reference.cyberrank(3, links, stakes)[0]
    engine.set_stakes([2**63], neurons=[2])
    with pytest.raises(InputError, match=r"particle number 2 .* 2\^64"):
        engine.rank()


def test_a_linking_neuron_needs_a_stake(backend):
    engine = graphs.cyberrank_engine(backend, 2, [(0, 1, 0), (1, 0, 4_000_000_000)], [5])
    with pytest.raises(InputError, match="neuron 4000000000 has links but no stake"):
        engine.rank()
    engine.remove_links([1], [0])
    assert engine.rank().values().tolist() == reference.cyberrank(2, [(0, 1, 0)], [5])[0]


def test_iteration_counts(backend):
    engine = graphs.cyberrank_engine(backend, 2, [(0, 1, 0), (1, 0, 0)], [10])
    converged = engine.rank()
    assert engine.rank(Settings(iterations=converged.iterations)).root == converged.root
    assert engine.rank(Settings(max_iterations=converged.iterations)).root == converged.root
    assert engine.rank(Settings(iterations=99)).iterations == 99
    assert engine.rank(Settings(iterations=0)).values().tolist() == [int((1 - 0.85) / 2 * 1e15)] * 2
    with pytest.raises(ConvergenceError, match="max_iterations="):
        engine.rank(Settings(max_iterations=converged.iterations - 1))
