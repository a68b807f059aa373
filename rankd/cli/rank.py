"""`rankd rank`: one job, from files to ranks."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rankd.cli import terminal
from rankd.cli.flags import AsJson, option, with_group
from rankd.cli.reading import reading_flags
from rankd.cli.startup import quick_imports
from rankd.cluster import start
from rankd.errors import InputError
from rankd.formats.options import ReadOptions
from rankd.rank.settings import Settings


@with_group("reading", reading_flags)
def rank(
    reading: dict[str, Any],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Links: files, folders of parts, or - for a pipe."),
    ],
    solver: Annotated[str, option("How PageRank is solved.", "auto|power|fgmres")] = "auto",
    damping: Annotated[float, option("Between 0 and 1. Default: 0.85.", "X")] = 0.85,
    tolerance: Annotated[
        float | None,
        option("PageRank: the L1 error allowed (1e-9). Cyberrank: the last change (1e-3).", "X"),
    ] = None,
    iterations: Annotated[int | None, option("Make exactly N steps.", "N")] = None,
    max_iterations: Annotated[int | None, option("Fail after N steps (100000).", "N")] = None,
    personalize: Annotated[Path | None, option("A table of particle,weight.", "FILE")] = None,
    backend: Annotated[str, option("Default: a GPU if one works.", "auto|cpu|cuda")] = "auto",
    shards: Annotated[int | None, option("Run as N processes on this host.", "N")] = None,
    transport: Annotated[str, option("How shards exchange values.", "auto|nccl|host")] = "auto",
    top: Annotated[int, option("Show the N best particles. Default: 10.", "N")] = 10,
    out: Annotated[
        Path | None, option("Write all ranks: .csv, .tsv, .jsonl, .parquet or .npy.", "FILE")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rank a graph, and show its best particles and Merkle root."""
    if shards not in (None, 1) and start.launched()[0] == 1:
        from rankd.cluster.launch import run_shards

        return run_shards(shards, sys.argv[1:])
    with start.join(transport, terminal.report_failure) as cluster:
        if shards not in (None, cluster.shards):
            raise InputError(
                f"--shards is {shards}, but the launcher started {cluster.shards}: drop it"
            )
        if top < 0:
            raise InputError(f"--top must be 0 or more, not {top}")
        _protect_inputs(out, [*files, reading["stakes"], reading["vertices"], personalize])
        settings = Settings(damping, tolerance, iterations, max_iterations, solver)
        options = ReadOptions(**reading, personalize=personalize)
        with terminal.progress(cluster.leads) as status:
            with quick_imports():
                from rankd import job

            result = job.run(job.Job(files, options, settings, backend, top, out), cluster, status)
        if cluster.leads:
            terminal.show(result, as_json)
    return None


def _protect_inputs(out: Path | None, inputs: list[Path | None]) -> None:
    """Ranks must not replace an input, nor land in a folder of parts to be read as links."""
    if out is None:
        return
    for path in filter(None, inputs):
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out {out} would write over or into the input {path}")
