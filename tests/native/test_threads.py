"""The crew does each part once, whoever calls it, and uses no core when it is idle."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rankd.native import crew, threads
from rankd.native.jit import kernel


@pytest.fixture(autouse=True, params=[2, 7])
def _threads(request, monkeypatch):
    monkeypatch.setenv("RANKD_THREADS", str(request.param))
    monkeypatch.setattr(threads, "PATIENCE", 0)


@kernel
def visit(start, stop, visits):
    for k in range(start, stop):
        visits[k] += 1
    return stop - start


@kernel
def echo(start, stop, table, scale, flag, nothing):
    if start == 13:
        raise MemoryError("no room")
    return table[start:stop] * scale, (flag, np.float32(stop)), nothing is None


def visits_once(seed, jobs=300):
    random = np.random.default_rng(seed)
    for _ in range(jobs):
        visits = np.zeros(random.integers(20_000), np.int64)
        spans = threads.spans(len(visits), int(random.integers(1, 40)))
        assert threads.over(visit, spans, visits) == [stop - start for start, stop in spans]
        assert (visits == 1).all()
        if random.random() < 0.02:
            time.sleep(0.003)  # the workers fall asleep


def test_each_part_is_done_once_with_several_callers():
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(visits_once, range(4)))


def test_no_wake_up_is_lost_when_workers_sleep_at_once(monkeypatch):
    monkeypatch.setattr(crew, "SPINS", 0)
    monkeypatch.setattr(threads, "_crew", threads.cache(threads._crew.__wrapped__))
    visits_once(0)


def test_arguments_results_and_errors_pass_as_in_a_plain_call():
    rest = np.arange(40)[::2], np.float32(0.5), True, None
    with pytest.raises(MemoryError, match="no room"):
        threads.over(echo, [(0, 13), (13, 15), (15, 20)], *rest)
    spans = threads.spans(20, 5)
    np.testing.assert_equal(threads.over(echo, spans, *rest), [echo(*s, *rest) for s in spans])


def test_the_pool_keeps_the_order_of_results_and_of_errors_even_when_nested():
    def inverse(part):
        time.sleep(0.002 * (part == 0))
        return 1 / part

    wanted = [[1 / k for k in range(1, n)] for n in range(20)]
    assert threads.run(lambda n: threads.run(inverse, range(1, n)), range(20)) == wanted
    with pytest.raises(ZeroDivisionError):
        threads.run(inverse, [1, 0, "later, but sooner to fail", 2])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_job_has_a_crew_of_its_own():
    def child():
        visits_once(1, 20)
        assert threading.active_count() == threads.count()

    visits_once(0, 5)
    with ThreadPoolExecutor(1) as caller:
        busy = caller.submit(visits_once, 0)
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join(60)
        process.kill()
        busy.result()
    assert process.exitcode == 0


def test_the_crew_outlives_ctrl_c(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    visits_once(0, 5)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        visits_once(0, 10**9)
    visits_once(1, 20)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
def test_idle_workers_sleep():
    visits_once(0, 5)
    workers = [each for each in threading.enumerate() if each.name.startswith("rankd-crew")]
    assert len(workers) >= threads.count() - 1
    deadline = time.monotonic() + 120
    for worker in workers:
        while "(sleeping)" not in Path(f"/proc/self/task/{worker.native_id}/status").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)
