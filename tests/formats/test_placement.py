"""`auto` loads CUDA only for work that would keep the cores longer than that takes."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankd.formats import placement
from rankd.graph.input import GraphInfo, Links, Reader
from rankd.rank.settings import Settings

MILLION = Links(*np.zeros((2, 10**6), np.uint32))


@pytest.fixture(autouse=True)
def _cupy_is_installed_and_not_loaded(monkeypatch):
    monkeypatch.setattr(placement, "find_spec", lambda name: True)
    monkeypatch.setattr(placement, "_spent", 0.0)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.setenv("RANKD_THREADS", "16")


def choice(millions, backend="auto", paths=(), **settings):
    """The back end. No link is lost in choosing it."""
    left, info, taken = [MILLION] * millions, GraphInfo(notes=["kept"]), []
    reader, chosen = placement.placed(
        Reader.of("pagerank", left, info), backend, Settings(**settings), paths
    )
    assert (reader.read(taken.append), len(taken)) == (info, millions)
    return chosen


def test_only_a_short_job_stays_on_the_cores():
    assert [choice(1), choice(1, "cuda"), choice(67)] == ["cpu", "cuda", "auto"]
    assert choice(1, iterations=10**5) == choice(1, damping=0.9999) == "auto"


def test_a_large_file_needs_no_reading_to_tell(tmp_path):
    for name, expected in ("links.csv", "auto"), ("damaged.parquet", "cpu"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(10**9)
        assert choice(1, paths=[tmp_path / name]) == expected
    pq.write_table(pa.table({"source": pa.nulls(10**6)}), tmp_path / "links.parquet")
    assert choice(1, paths=[tmp_path / "links.parquet"] * 67) == "auto"


def test_a_text_counts_by_its_lines(tmp_path):
    for width, expected in (14, "auto"), (300, "cpu"):
        with (tmp_path / "links.csv").open("wb") as file:
            file.write((b"x" * width + b"\n") * 10_000)
            file.truncate(10**9)
        assert choice(1, paths=[tmp_path / "links.csv"]) == expected


def test_many_short_jobs_come_to_load_cuda():
    assert [choice(3) for _ in range(100)][::99] == ["cpu", "auto"]
