import os
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from rankd.backend import open_backend
from rankd.base.errors import BackendError

settings.register_profile(
    "rankd", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("rankd")
# The references solve small dense systems. With a BLAS thread for each core in each of pytest's
# workers, one such solve can take half a minute.
threadpool_limits(1, "blas")


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also rank the largest graphs on the CPU")
    parser.addoption("--gpu", action="store_true", help="fail, not skip, if no GPU works")
    parser.addoption(
        "--quick",
        action="store_true",
        help="skip tests that start a program, read ../shared or are marked slow",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, so --quick skips it")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and item.config.getoption("--quick"):
        pytest.skip("not quick: marked slow")


def pytest_collection_finish(session):
    """Under --quick, a test is skipped at the moment that it would start a program."""

    def skip_programs(event, _):
        if event == "subprocess.Popen" and "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip("not quick: starts a program")

    if session.config.getoption("--quick"):
        sys.addaudithook(skip_programs)


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest's own summary has one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.line(f"{count:5} {reason}")


@cache
def why_no_gpu():
    try:
        open_backend("cuda")
    except BackendError as error:
        return str(error)
    return None


@pytest.fixture(scope="session")
def gpu(request):
    if why_no_gpu() and request.config.getoption("--gpu"):
        pytest.fail(why_no_gpu())
    if why_no_gpu():
        pytest.skip("needs a GPU")


@pytest.fixture
def gpu_memory(gpu):
    """`with gpu_memory(megabytes)` leaves only that much to allocate."""
    import cupy

    def limited(megabytes):
        pool = cupy.cuda.MemoryPool()
        pool.set_limit(megabytes * 2**20)
        return cupy.cuda.using_allocator(pool.malloc)

    return limited


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def shared(request):
    if request.config.getoption("--quick"):
        pytest.skip("not quick: reads the public data")
    path = Path(__file__).resolve().parents[2] / "shared"
    if not (path / "data").is_dir():
        pytest.skip("needs the public data in ../shared")
    return path
