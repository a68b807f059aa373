"""Personalised queries on real daemons and shards, and the batcher that they share."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from types import SimpleNamespace

import numpy as np
import pytest

from rankd import Engine, InputError, Settings
from rankd.client import Batch
from rankd.service.edge.stalls import CALLER, Caller
from rankd.service.errors import StoppingError
from rankd.service.queries.batcher import Batcher
from rankd.service.windows.publisher import Windows
from rankd.service.workers.priority_lock import FairLock, PriorityLock
from rankd.v1 import rankd_pb2 as pb
from tests.support.commands import RANKD, result_of
from tests.support.daemons import Daemon
from tests.support.serving import chain, refused, until

PARTICLES = 700
HALVES = pytest.approx({0: 0.5, 1: 0.5})
HTTP = "--http", "127.0.0.1:0"


def listed(near):
    return [(entry.number, entry.value) for entry in near.entries]


@pytest.mark.parametrize("shards", [1, 3])
def test_concurrent_queries_give_the_engines_bits_and_bad_ones_fail_alone(
    tmp_path, backend, shards
):
    random = np.random.default_rng(shards)
    ends, names = random.integers(PARTICLES, size=(2, 3000)), list(map(str, range(PARTICLES)))
    engine = Engine("pagerank", "cpu")
    engine.grow(PARTICLES)
    engine.add_links(*ends)
    seed_sets = [(random.permutation(PARTICLES)[:3], random.random(3)) for _ in range(40)]
    expected = engine.personalized(seed_sets, 50, Settings(damping=0.7))
    flags = "--shards", shards, "--damping", 0.7
    with Daemon(tmp_path, *flags, backend=backend) as daemon, ThreadPoolExecutor(48) as pool:
        client = daemon.client
        client.write(Batch().add_particles(names).add_links(*ends.astype(str).tolist()))
        window = client.close_window()
        assert (window.solver, window.asked_solver) == ("anderson", "auto")
        client.write(chain("0", "unranked"))

        def ask(place):
            numbers, weights = seed_sets[place]
            with refused("NOT_FOUND", "no particle 'unranked'"):
                client.near(["0", "unranked"])
            return client.near(dict(zip(map(str, numbers), weights, strict=True)), place + 1)

        for place, near in enumerate(pool.map(ask, range(40))):
            answer = expected[place]
            assert listed(near) == [*zip(answer.numbers, answer.values, strict=True)][: place + 1]
            assert (near.iterations, near.error_bound) == (answer.iterations, answer.bound)
            assert near.window == window.head
        with refused("INVALID_ARGUMENT", r"every seed has weight 0 \('1', '2'\)"):
            client.near({"1": 0, "2": 0})
        for weight in -1, math.nan, math.inf:
            with refused("INVALID_ARGUMENT", "the weight of '2' must be finite"):
                client.near({"1": 1, "2": weight})
        with refused("INVALID_ARGUMENT", "give 1 to 1,000,000 seeds"):
            client.near([])
        client.close_window()
        assert client.near("unranked", 1).entries[0].particle == "unranked"
        shown = result_of(*RANKD, "top", "--near", 1, "--near", 2, "--server", daemon.address)
        rows = [(entry["number"], entry["value"]) for entry in shown["particles"]]
        assert rows == listed(client.near(["1", "2"]))
        with refused("NOT_FOUND", "window 1 takes no more queries"):
            client.near("0", window=1)


@contextmanager
def a_loop(data, shards):
    """A daemon, and a way to start a query on it that never ends.

    The even start is the answer for loops, but from one seed rank goes round a long one for ever.
    The loop of a and b has so many links that no push takes it on.
    """
    endless = "--damping", 0.9999999, "--tolerance", 1e-3, "--max-iterations", 10**12
    ring = list(map(str, range(20_000)))
    batch = Batch().add_links(["a", "b"] * 270_000, ["b", "a"] * 270_000)
    with Daemon(data, *endless, *HTTP, "--shards", shards, patience=0) as daemon:
        daemon.client.write(batch.add_links(ring, ring[1:] + ring[:1]))
        daemon.client.close_window()
        daemon.client.near(["a", "b"])  # or later queries would all wait for links and kernels
        request = pb.GetNearRequest(seeds=[{"particle": "0"}]).SerializeToString()
        call = daemon.client.connection.channel.unary_unary("/rankd.v1.Rankd/GetNear")
        yield daemon, lambda: call.future(request)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_query_whose_caller_has_gone_does_not_hold_up_its_batch(tmp_path, shards):
    with ThreadPoolExecutor(1) as pool, a_loop(tmp_path, shards) as (daemon, endless):
        first = endless()
        until(lambda: daemon.metric("queries") == 1)
        second, brief = endless(), pool.submit(daemon.client.near, ["a", "b"])
        until(lambda: daemon.metric("queries") == 3)
        first.cancel()
        daemon.client.write(chain("a", "b"))
        daemon.client.close_window()  # meanwhile the other two start, as one batch
        second.cancel()
        assert dict(listed(brief.result(60))) == HALVES
        until(lambda: daemon.metric("queries") == 0)


@pytest.mark.parametrize("shards", [1, 2])
def test_windows_overtake_an_endless_query_and_those_behind_it_share_a_batch(tmp_path, shards):
    with ThreadPoolExecutor(8) as pool, a_loop(tmp_path, shards) as (daemon, endless):
        client, stuck = daemon.client, endless()
        until(lambda: daemon.metric("queries") == 1)
        for number in 2, 3:
            client.write(chain("a", "b"))
            assert client.close_window().head.number == number
        behind = [pool.submit(client.near, ["a", "b"]) for _ in range(5)]
        until(lambda: daemon.metric("queries") == 6)
        with refused("NOT_FOUND", "no particle"):  # after this, none waits for the window's links
            client.near("nowhere")
        assert not stuck.done()
        stuck.cancel()
        for near in (future.result() for future in behind):
            assert near.window.number == 3
            assert dict(listed(near)) == HALVES
        assert max(future.result().batch for future in behind) > 1
        stuck = endless()
        until(lambda: daemon.metric("queries") == 1)
        assert daemon.stop() == 0
        assert stuck.code().name == "UNAVAILABLE"


def test_a_cyberrank_daemon_says_that_it_takes_no_queries(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.client.write(Batch().add_links(["a"], ["b"], neurons=["n"]))
        daemon.client.close_window()
        with refused("FAILED_PRECONDITION", "this daemon has cyberrank"):
            daemon.client.near("a")


def test_a_request_that_fails_its_batch_fails_alone():
    batches, gate = [], threading.Event()

    def run(take, gone):
        gate.wait()
        batches.append(batch := take())
        if 3 in batch:
            raise InputError("three")
        return [-request for request in batch]

    def ask(request, is_present):
        CALLER.set(Caller(None, dict, is_present))
        return batcher.answer(request)

    batcher, waiting = Batcher(run, 8), set()
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(ask, n, lambda n=n: waiting.add(n) or True) for n in range(6)]
        until(lambda: len(waiting) == 5)
        with pytest.raises(StoppingError, match="the caller has gone"):
            Context().run(ask, 6, lambda: False)
        gate.set()
    assert str(futures.pop(3).exception()) == "three"
    assert [future.result() for future in futures] == [0, -1, -2, -4, -5]
    assert list(map(len, batches)) == [6, 1, 1, 1, 1, 1, 1]


def test_a_spare_turn_stays_paused_between_the_calls_of_a_claim():
    turns, events, done = PriorityLock(), [], threading.Event()

    def query():
        with turns.preemptible():
            while not done.is_set():
                events.append("step")
                turns.give_way()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(query)
        until(lambda: events)
        with turns.exclusive():
            for _ in range(50):
                with turns.turn:
                    events.append("call")
            assert events[-50:] == ["call"] * 50
        until(lambda: events[-1] == "step")
        done.set()


def test_a_fair_lock_goes_round_in_the_order_of_asking():
    lock, order = FairLock(), []

    def take(name):
        with lock:
            order.append(name)

    with ThreadPoolExecutor(5) as pool:
        with lock:
            for name in range(5):
                pool.submit(take, name)
                until(lambda name=name: len(lock._queue) == name + 2)
        take("the last holder")
    assert order == [0, 1, 2, 3, 4, "the last holder"]


def test_queries_get_as_long_as_the_window_before_them_took(monkeypatch):
    turns, steps, now, done = PriorityLock(), [], [0], threading.Event()
    monkeypatch.setattr("rankd.service.workers.priority_lock.monotonic", lambda: now[0])

    def windows():
        for _ in range(2):
            with turns.exclusive():
                until(lambda: turns._job.wanted)
                now[0] += 1 / 16
                steps.append("window")
        done.set()

    def query():
        with turns.preemptible():
            while not done.is_set():
                steps.append("step")
                turns.give_way()

    with ThreadPoolExecutor(2) as pool:
        pool.submit(windows)
        until(lambda: turns._job._queue)
        pool.submit(query)
        for count in 1, 2:
            until(lambda count=count: steps.count("window") >= count)
            before = len(steps)
            until(lambda before=before: len(steps) > before + 1000)
            seen, now[0] = steps.count("window"), now[0] + 1 / 16
            assert seen == count


@pytest.mark.parametrize("shards", [1, 2])
def test_queries_and_searches_are_answered_beside_windows_that_run_back_to_back(tmp_path, shards):
    ends = np.random.default_rng(0).integers(PARTICLES, size=(2, 3000)).astype(str).tolist()
    done = threading.Event()
    with Daemon(tmp_path, "--shards", shards) as daemon, ThreadPoolExecutor(3) as pool:
        client = daemon.client
        client.write(Batch().add_links(*ends))
        client.write_vectors(["1", "2"], np.eye(2))
        client.close_window()

        def churn():
            while not done.is_set():
                client.write(chain("1", "2"))
                client.close_window()

        churners = [pool.submit(churn) for _ in range(3)]
        try:
            windows = set()
            while len(windows) < 10:
                windows.add(client.near("1").window.number)
                assert client.similar("1").matches[0].particle == "2"
        finally:
            done.set()
        assert [future.result() for future in churners] == [None] * 3


def test_the_links_for_queries_go_with_their_window():
    windows = Windows(store=None, keep=3)
    windows.out_links = prepared = 1, object()
    windows.add(SimpleNamespace(number=1))
    assert windows.out_links == prepared
    windows.add(SimpleNamespace(number=2))
    assert windows.out_links == (0, None)
