"""The command imports nothing slow that its job can do without."""

import sys

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.commands import run

JOB = """
import os, sys
from rankd.cli import main
leave = os._exit
os._exit = lambda status: (print(*sys.modules, file=sys.stderr, flush=True), leave(status))
main()
"""


def test_integer_ids_need_none_of_the_slowest_imports(tmp_path):
    links, ranks = tmp_path / "links.parquet", tmp_path / "ranks.parquet"
    pq.write_table(pa.table({"source": [2**60, -5], "target": [-5, 7]}), links)
    for _ in range(2):  # the first may compile, which imports more
        done = run(sys.executable, "-c", JOB, "rank", links, "--backend", "cpu", "--out", ranks)
    loaded = set(done.stderr.split())
    assert {"numba", "pyarrow.parquet"} <= loaded, done.stderr
    assert not loaded & {"scipy", "yaml", "pandas", "pyarrow.compute"}
