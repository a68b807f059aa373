"""`rankd rank` as a user runs it."""

import json
import os
import pty
import resource
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

from rankd.base.flag import EnvFlag, Flag, Positional
from rankd.cli.commands import Command
from tests.support import graphs, workloads
from tests.support.commands import (
    RANKD,
    ROOT,
    environment,
    failure_of,
    messages,
    mpiexec,
    result_of,
    run,
)

EXAMPLE = ROOT / "examples/links.csv"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
GRAPH = {"from": [0, 1, 0], "to": [1, 0, 0], "neuron": [0, 0, 1], "stakes": [5, 6]}


def test_the_bostrom_sample(shared, backend):
    data = shared / "data/bostrom"
    flags = "--stakes", data / "stakes.csv", "--damping", 0.8, "--backend", backend
    shown = run(*RANKD, "rank", data / "links.csv", *flags).stdout
    expect = json.loads((data / "vector.json").read_text())["vectors"][0]["expect"]
    assert f"root     {expect['root']}" in shown
    assert f"{expect['top'][0][1]}  Qm" in shown.splitlines()[1]
    assert all(word in shown for word in (f"backend  {backend}", "iterate", "merkle"))


def test_json_and_output_of_an_npz(backend, tmp_path):
    np.savez(tmp_path / "graph.npz", **workloads.generate("hubs-30k"))
    out = tmp_path / "ranks.npy"
    result = result_of(*RANKD, "rank", tmp_path / "graph.npz", "--backend", backend, "--out", out)
    expected = graphs.WORKLOAD_ROOTS[0]
    assert (result["root"], result["iterations"]) == (expected["root"], expected["iterations"])
    assert (result["algorithm"], result["backend"], result["shards"]) == ("cyberrank", backend, 1)
    assert result["products"] == result["iterations"] and result["seconds"]["iterate"] > 0
    ranks = np.load(out)
    assert (len(ranks), ranks.dtype) == (result["particles"], np.uint64)
    assert result["top"][0] == {"particle": str(ranks.argmax()), "value": ranks.max()}


def test_auto_takes_a_gpu_for_a_long_job_alone(gpu, tmp_path):
    np.savez(tmp_path / "graph.npz", **workloads.generate("hubs-300k"))
    command = *RANKD, "rank", tmp_path / "graph.npz", "--iterations"
    used = [result_of(*command, steps, RANKD_THREADS="1")["backend"] for steps in (3, 4000)]
    assert used == ["cpu", "cuda"]


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_says_what_to_do():
    assert result_of(*RANKD, "rank", EXAMPLE, **NO_GPU)["backend"] == "cpu"
    assert "--backend cpu" in failure_of(*RANKD, "rank", EXAMPLE, "--backend", "cuda", **NO_GPU)


def test_too_little_gpu_memory(gpu, tmp_path):
    np.savez(tmp_path / "graph.npz", **workloads.generate("hubs-300k"))
    command = *RANKD, "rank", tmp_path / "graph.npz", "--backend", "cuda"
    assert "too little free memory" in failure_of(*command, CUPY_GPU_MEMORY_LIMIT="8000000")


@pytest.mark.parametrize(
    ("changes", "flags", "cause"),
    [
        ({"particles": 1}, [], "particles"),
        ({"stakes": [5]}, [], "stake"),
        ({"stakes": np.array([2**64 - 1] * 2, np.uint64)}, [], "2^64"),
        ({}, ["--damping", "1"], "--damping"),
        ({}, ["--tolerance", "nan"], "--tolerance"),
        ({}, ["--max-iterations", "1"], "--max-iterations"),
    ],
)
def test_a_failed_run_says_why_and_leaves_the_old_output(changes, flags, cause, tmp_path):
    np.savez(tmp_path / "graph.npz", **GRAPH | changes)
    (tmp_path / "old.csv").write_text("precious")
    assert cause in failure_of(
        *RANKD, "rank", tmp_path / "graph.npz", *flags, "--out", tmp_path / "old.csv"
    )
    assert (tmp_path / "old.csv").read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def test_a_write_that_fails_midway_leaves_the_old_output(tmp_path):
    np.savez(tmp_path / "graph.npz", **GRAPH, particles=1_000_000)
    (tmp_path / "old.npy").write_text("precious")
    done = subprocess.run(
        [*RANKD, "rank", tmp_path / "graph.npz", "--backend", "cpu", "--out", tmp_path / "old.npy"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot write" in messages(done.stderr)[-1]
    assert (tmp_path / "old.npy").read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def on_a_terminal(command, stream):
    """What the command shows on that stream, and what it writes to the other."""
    screen, terminal = pty.openpty()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: terminal}
    with subprocess.Popen(command, env=environment(TERM="xterm"), **streams) as job:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # how a terminal ends
            while True:
                shown += os.read(screen, 4096)
        os.close(screen)
        return shown, (job.stdout or job.stderr).read()


def test_progress_shows_on_a_terminal_and_leaves_json_alone():
    shown, written = on_a_terminal([*RANKD, "rank", EXAMPLE, "--json"], "stderr")
    assert b"writing the results" in shown and json.loads(written)["algorithm"] == "pagerank"


def test_json_is_clean_on_the_terminal_that_open_mpi_gives():
    """A first run makes Numba's errors as it compiles, and those would reset colours at exit."""
    script = "from rankd.cli import main\ntry: main()\nfinally: import numba; numba.TypingError('')"
    shown, _ = on_a_terminal([sys.executable, "-c", script, "rank", EXAMPLE, "--json"], "stdout")
    assert json.loads(shown)["algorithm"] == "pagerank"


def test_it_ranks_where_no_folder_can_keep_kernels():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    done = run(*RANKD, "rank", EXAMPLE, "--backend", "cpu", **nowhere)
    assert done.returncode == 0 and "set NUMBA_CACHE_DIR" in done.stderr


INTERRUPTED = """
import os, signal, threading
from rankd.cli import main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def start(thread, start=threading.Thread.start):
    start(thread)
    if thread.name.startswith("rankd_"):
        signal.raise_signal(signal.SIGTERM)

def fsync(handle):
    Finalised()
    threading.Event().wait(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
"""
MOMENTS = {
    "as a worker starts": f"{INTERRUPTED}threading.Thread.start = start; main()",
    "in a finaliser, with the output written": f"{INTERRUPTED}os.fsync = fsync; main()",
}


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("moment", MOMENTS)
def test_an_interrupt_ends_the_command_and_leaves_no_file(tmp_path, moment, shards):
    np.savez(graph := tmp_path / "graph.npz", **workloads.generate("hubs-300k"))
    launcher = mpiexec(shards) if shards > 1 else []
    command = sys.executable, "-c", MOMENTS[moment], "rank", graph, "--out", tmp_path / "x.csv"
    done = run(*launcher, *command, "--backend", "cpu", RANKD_THREADS="2")
    assert done.returncode != 0 if launcher else done.returncode == 130
    assert messages(done.stderr) == ["rankd: interrupted"] * bool(launcher)
    assert list(tmp_path.iterdir()) == [graph]


def test_an_interrupt_gives_a_terminal_its_cursor_back(tmp_path):
    script = MOMENTS["in a finaliser, with the output written"]
    command = [sys.executable, "-c", script, "rank", EXAMPLE, "--out", tmp_path / "x.csv"]
    shown, _ = on_a_terminal(command, "stderr")
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l") >= 0


def test_help_loads_no_heavy_library():
    loaded = run(sys.executable, "-X", "importtime", "-m", "rankd", "rank", "--help")
    assert "--damping" in loaded.stdout
    assert not {"numpy", "numba", "pyarrow", "cupy", "grpc"} & set(loaded.stderr.split())


def test_help_lists_each_command_in_full_and_the_version_shows():
    listed = run(*RANKD, "-h", COLUMNS="80").stdout.partition("Commands:")[2]
    assert "similar" in listed and "..." not in listed
    assert run(*RANKD, "--version").stdout == f"rankd {version('rankd')}\n"


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    shutil.copytree(
        ROOT / "rankd", tmp_path / "source/rankd", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path / "source")
    build = sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path
    subprocess.run([*build, tmp_path / "source"], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    files = {
        str(path.relative_to(tmp_path / "source")) for path in tmp_path.glob("source/rankd/**/*.*")
    }
    assert files <= set(zipfile.ZipFile(wheel).namelist())
    site = tmp_path / "site"
    install = sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site
    subprocess.run([*install, wheel], check=True, capture_output=True)
    paths = environment()["PYTHONPATH"].replace(str(ROOT), str(site), 1)
    installed = result_of(site / "bin/rankd", "rank", EXAMPLE, PYTHONPATH=paths, NUMBA_CACHE_DIR="")
    assert installed["root"] == result_of(*RANKD, "rank", EXAMPLE)["root"]
    assert list(site.glob("rankd/**/*.nbc")), "the checkout ran in place of the wheel"


def test_a_command_loads_no_other_command():
    loaded = run(sys.executable, "-v", "-m", "rankd", "rank", "--help").stderr
    assert "import 'rankd.cli.rank'" in loaded and "import 'rankd.cli.serve'" not in loaded


def test_flags_come_as_their_annotations_say(monkeypatch):
    def probe(
        files: Annotated[list[Path] | None, Positional("", "FILE")] = None,
        source: Annotated[int | None, Flag("", "N", "--from")] = None,
        each_one: Annotated[list[str] | None, Flag("")] = None,
        header: Annotated[bool | None, Flag("", None, "--header/--no-header")] = None,
        tls: Annotated[bool, EnvFlag("")] = False,
    ):
        return files, source, each_one, header, tls

    def given(line):
        return Command(probe).main(line.split(), standalone_mode=False)

    assert given("") == (None, None, None, None, False)
    line = "a --from -1 --each-one x - --each-one y --no-header --tls"
    assert given(line) == ([Path("a"), Path("-")], -1, ["x", "y"], False, True)
    for text, meant in ("1", True), ("true", True), ("0", False), ("false", False), ("", False):
        monkeypatch.setenv("RANKD_TLS", text)
        assert given("--header")[3:] == (True, meant)
