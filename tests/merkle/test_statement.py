"""Statements against the manual's definition."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankd import Engine, Settings
from rankd.backend import open_backend
from rankd.cluster.collectives import Cluster
from rankd.graph.input import GraphInfo
from rankd.merkle import decimals
from rankd.merkle.columns import column_hashes
from rankd.merkle.naming import Naming, NeuronOrder, NeuronRoll
from rankd.merkle.proof import subtrees
from rankd.names.numbering import Names
from rankd.rank import methods
from tests.merkle import stated


class ThreadShard(Cluster):
    """One of several threads. Real shards are in tests/cli/test_statements.py."""

    def __init__(self, shard, board, barrier):
        self.shard, self.shards, self._board, self._barrier = shard, len(board), board, barrier

    def allgather(self, item):
        self._barrier.wait()
        self._board[self.shard] = item
        self._barrier.wait()
        return list(self._board)


def hashed_in_pieces(backend, words, cuts):
    device, spans = open_backend(backend), list(pairwise([0, *sorted(cuts), len(words)]))
    board, barrier = [None] * len(spans), Barrier(len(spans), timeout=120)

    def run(shard):
        with device.active():
            own = {"sources": device.upload(words)[slice(*spans[shard])]}
            return column_hashes(device, ThreadShard(shard, board, barrier), own)["sources"]

    with ThreadPoolExecutor(len(spans)) as pool:
        return set(pool.map(run, range(len(spans))))


@pytest.mark.parametrize("size", [0, 1, 256, 257, 8192, 8193, 12_345, 262_144, 600_001])
def test_a_column_has_one_hash_wherever_shards_cut_it(backend, size):
    draw = np.random.default_rng(size)
    words = draw.integers(0, 2**32, size, np.uint32)
    expected = {stated.column("sources", "I", words.tolist())}
    aligned, close = size // 512 * 256, np.minimum([5, 5, 9, 300], size)
    for cuts in [], [0, size], [aligned], [size // 2], close, draw.integers(0, size + 1, 5):
        assert hashed_in_pieces(backend, words, cuts) == expected


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 768, 30_011, 65_536, 132_000])
def test_the_root_of_decimals_is_that_of_their_names(count):
    assert decimals.decimal_root(count) == stated.tree([b"%d" % i for i in range(count)])


def test_the_table_of_decimals_holds_far_out():
    for stop in 201 << 10, 255 << 12, 131 << 16:
        peak = subtrees(0, stop)[-1]
        assert decimals._table()[stop] == decimals.range_root(peak.start, peak.stop)


def assert_stated(window, names, links, parameters, **rest):
    values = window.values().tolist()
    expected = stated.statement(names, links, values, window.method, parameters, **rest)
    assert expected.items() <= window.statement.document().items()


def named(*texts):
    names = Names()
    names.intern(texts)
    return names


@pytest.mark.parametrize("size", [0, 40, 20_000])
def test_cyberrank_is_stated_as_the_manual_says(backend, size):
    draw = np.random.default_rng(size)
    names = [f"é{i}" for i in range(size // 100 + 5)]
    stakes = {name: int(draw.integers(10**9)) for name in ["zoe", "b", "åsa", "al", "a", "idle"]}
    neurons, degrees = list(stakes), dict.fromkeys(stakes, 7) | {"b": 9}
    columns = [draw.integers(0, most, size) for most in (len(names), len(names), 5)]
    links = [(names[a], names[b], neurons[c]) for a, b, c in zip(*columns, strict=True)]
    engine = Engine("cyberrank", backend)
    engine.grow(len(names))
    engine.add_links(*columns)
    engine.set_stakes(list(stakes.values()))
    info = GraphInfo(labels=named(*names), neurons=named(*neurons))
    naming = Naming.of(info, len(names), len(neurons))
    assert_stated(engine.rank(statement=naming), names, links, (0.85, 1e-3, 0), stakes=stakes)
    engine.set_degrees(list(degrees.values()))
    window = engine.rank(Settings(0.8, iterations=2), statement=naming)
    assert_stated(window, names, links, (0.8, 0, 2), stakes=stakes, degrees=degrees)


particles, weights = st.integers(0, 5), st.sampled_from([1.0, 1.0, 0.0, -0.0, 0.1, 3.0])


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.tuples(particles, particles, weights), min_size=1), max_size=3),
    st.lists(st.tuples(particles, weights)),
)
def test_pagerank_is_stated_as_the_manual_says_in_any_batches(backend, batches, seeds):
    engine, seeds = Engine("pagerank", backend), seeds and [*seeds, (2, 0.5)]
    engine.grow(6)
    for batch in batches:
        sources, targets, given = zip(*batch, strict=True)
        engine.add_links(sources, targets, weights=None if set(given) == {1} else given)
        engine.snapshot()
    window = engine.rank(seeds=tuple(zip(*seeds, strict=True)) or None, statement=True)
    links = [(str(a), str(b), weight) for batch in batches for a, b, weight in batch]
    seeds = [(str(seed), weight) for seed, weight in seeds]
    assert_stated(window, list("012345"), links, (0.85, 1e-9, 0), seeds=seeds)


def test_weights_that_have_gone_leave_no_trace(backend):
    plain, other = Engine("pagerank", backend), Engine("pagerank", backend)
    plain.add_links([0, 1, 1], [1, 2, 0])
    other.add_links([1, 2, 0, 1], [0, 0, 1, 2], weights=[1, 5, 1, 1])
    other.remove_links([2], [0])
    assert plain.rank(statement=True).statement == other.rank(statement=True).statement


def test_a_statement_made_later_has_the_stakes_that_were_ranked(backend):
    engine = Engine("cyberrank", backend)
    engine.add_links([0, 1], [1, 0], [0, 1])
    engine.set_stakes([10, 20])
    window = engine.rank(statement=True)
    state = engine.stating(window, Settings(), None)
    engine.set_stakes([30], neurons=[1])
    assert state(True) == window.statement


def test_only_a_window_that_was_asked_has_a_statement():
    engine = Engine("pagerank", "cpu")
    engine.add_links([0], [1])
    assert engine.rank().statement is None
    window = engine.rank(statement=True)
    assert pickle.loads(pickle.dumps(window)).statement == window.statement is not None


def test_neurons_that_come_later_take_the_places_that_a_sort_gives(backend):
    names = named(*map(str, range(3000)), "zz", "", "é", "1x", "00000")
    roll = NeuronRoll(open_backend(backend), names)
    for count in 0, 1, 3000, 3000, 3001, 3005:
        order, afresh = roll.order(count), NeuronOrder.of(names, count)
        assert order.root == afresh.root and np.array_equal(order.numbers, afresh.numbers)
    assert order.numbers[0] == 3001
    assert NeuronOrder.of(names, 3000) == NeuronOrder.of(None, 3000)


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize(
    "asked", [{}, {"solver": "power"}, {"solver": "fgmres"}, {"iterations": 0}]
)
def test_a_statement_says_enough_to_rank_again(asked, seeded):
    engine, seeds = Engine("pagerank", "cpu"), ([1], [1.0]) if seeded else None
    engine.add_links([0, 1, 1], [1, 2, 0])
    first = engine.rank(Settings(0.6, 1e-5, **asked), seeds, statement=True).statement
    again = methods.settings_of(
        first.method, first.damping, first.tolerance, first.fixed_iterations
    )
    assert engine.rank(again, seeds, statement=True).statement == first
