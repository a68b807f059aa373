"""The clocks that the benchmarks share. Peers' processes load this too, so it imports little."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

PATIENCE = 8  # seconds


def require(holds, what):
    if not holds:
        sys.exit(f"wrong result: {what}")


def timed(call, *arguments):
    """The call's seconds, and its result."""
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def median_ms(action, repeats):
    """`action` returns its own seconds. Its first run only warms up."""
    return 1e3 * statistics.median([action() for _ in range(repeats + 1)][1:])


def timed_ms(call, repeats):
    """The same for a call that is timed as a whole."""
    return median_ms(lambda: timed(call)[0], repeats)


def measure(command):
    """A process's seconds from start to exit, and its peak resident MiB.

    A child's peak starts at its parent's, so the caller must stay small.
    """
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()}")
    return seconds, usage.ru_maxrss / 1024


def in_turns(commands, runs, path):
    """Each command's `measure`s, by its key, with `path` in the page cache.

    A command that has used up PATIENCE is not run again: noise is a small part of so long a time.
    """
    results = {key: [] for key in commands}
    for key in list(commands) * runs:
        if sum(seconds for seconds, _ in results[key]) < PATIENCE:
            warm(path)
            results[key].append(measure(commands[key]))
    return results


def compile_rankd():
    """As pip does. Under PYTHONDONTWRITEBYTECODE, each run would compile a checkout anew."""
    (package,) = find_spec("rankd").submodule_search_locations
    subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)


def warm(path):
    """Brings a file into the page cache."""
    with path.open("rb") as file:
        while file.read(1 << 22):
            pass
