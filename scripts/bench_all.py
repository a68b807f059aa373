"""Runs every benchmark, as docs/performance.md reports them.

    python -m scripts.bench_all [--backend cpu|cuda] [--seed N] [--graphs FILE ...]
        [--names FILE ...] [--only BENCHMARK ...]

Real graphs, each as FILE or FILE:FROM:TO and the largest first, and samples of real names are yours
to bring. Another seed gives graphs that nothing was tuned to.
"""

import argparse
import subprocess
import sys

from rankd.backend import open_backend
from rankd.cluster.launch import launcher
from scripts.bench.timing import timed


def on_both(backend, graphs):
    """Each benchmark and its arguments, after a count of processes where it runs under MPI."""
    on, gpu = ["--backend", backend], backend == "cuda"
    large = ["hubs-30m", "rmat-22", "rmat-24"] if gpu else ["hubs-3m", "rmat-20"]
    yield "engine", *on
    yield "peers", *graphs, "rmat-14", "hubs-3m", large[-1], *on
    yield "solvers", *graphs, *large, *on, "--damping=0.85", "--solvers=power,auto", "--no-peer"
    yield "solvers", *graphs[:1], "sites-22" if gpu else "sites-18", *on
    yield "near", large[1], *on, "--only", "batch"
    yield "similar", "--vectors", "1000", *on
    yield "similar", *on
    yield "interfaces", "hubs-3m", *on
    yield "statements", *on
    yield "daemon", *on, *["--only", "packed", "window", "reads", "restart"] * gpu


def on_gpu(graphs, names):
    """What only the host does is left to the CPU's run, but for the scaling over its cores."""
    yield "daemon", "--backend", "cuda", "--shards", "2", "--only", "window"
    yield 4, "shards.shared"
    yield 8, "shards.turns"
    yield "size", "memory"
    yield "size", "huge"
    yield 2, "size", "huge"
    yield "loading", "commands", "arrays", "--runs", "2"
    yield ("scaling.cache",)
    yield "scaling.cores", *graphs[:1], "hubs-3m", "rmat-20"
    if names:
        yield "names", *names, "--backend", "cuda", "--only", "decode"


def on_cpu(graphs, names):
    cpu = "--backend", "cpu"
    yield "engine", "hubs-30k", "rmat-14", *cpu
    yield "interfaces", "hubs-30k", *cpu
    yield "near", *graphs, "hubs-3m", *cpu, "--only", "exact", "epsilon"
    yield "near", "rmat-14", *cpu, "--only", "change"
    yield "near", "hubs-3m", *cpu, "--only", "daemon"
    yield "loading", "peers", "memory"
    yield ("loading.kinds",)
    yield "files", "--workload", "rmat-14"
    yield "files", "--workload", "rmat-20"
    yield ("cyber",)
    yield ("follow",)
    yield "find", *names
    yield "shards", "rmat-20", "--repeats", "3"
    yield "shards", "rmat-20", "--shards", "4"
    yield "shards", "hubs-3m", "rmat-20", "--shards", "8"
    if names:
        yield "names", *names


def runs(backend, graphs, names):
    """Each benchmark, its arguments, and its launcher."""
    rest = on_gpu if backend == "cuda" else on_cpu
    for run in *on_both(backend, graphs), *rest(graphs, names):
        if isinstance(run[0], int):
            yield run[1], run[2:], [*launcher(), "-n", str(run[0])]
        else:
            yield run[0], run[1:], []


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--graphs", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--names", nargs="+", default=[], metavar="FILE")
    parser.add_argument("--only", nargs="+", metavar="BENCHMARK", help="such as files")
    asked, failed = parser.parse_args(), []
    chosen = [
        run
        for run in runs(open_backend(asked.backend).name, asked.graphs, asked.names)
        if not asked.only or run[0] in asked.only
    ]
    if unknown := set(asked.only or ()) - {script for script, *_ in chosen}:
        parser.error(f"this back end and these files have no {', '.join(sorted(unknown))}")
    for script, arguments, mpiexec in chosen:
        command = ["-m", f"scripts.bench.{script}", *arguments, "--seed", asked.seed]
        print("\n$ python", *command, flush=True)
        seconds, done = timed(subprocess.run, [*mpiexec, sys.executable, *command])
        print(f"({seconds:.0f} s)")
        if done.returncode:
            failed.append(script)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
