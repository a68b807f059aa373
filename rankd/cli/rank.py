"""`rankd rank`: one job, from files to ranks."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rankd.cli import terminal
from rankd.cli.startup import quick_imports
from rankd.cluster import start
from rankd.errors import InputError
from rankd.formats.options import ReadOptions
from rankd.rank.settings import Settings


def _option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def rank(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Links: files, folders of parts, or - for a pipe."),
    ],
    stakes: Annotated[Path | None, _option("A table of neuron,stake.", "FILE")] = None,
    algorithm: Annotated[
        str | None, _option("Default: cyberrank if there are stakes.", "cyberrank|pagerank")
    ] = None,
    solver: Annotated[str, _option("How PageRank is solved.", "auto|power")] = "auto",
    damping: Annotated[float, _option("Between 0 and 1. Default: 0.85.", "X")] = 0.85,
    tolerance: Annotated[
        float | None,
        _option("PageRank: the L1 error allowed (1e-9). Cyberrank: the last change (1e-3).", "X"),
    ] = None,
    iterations: Annotated[int | None, _option("Make exactly N steps.", "N")] = None,
    max_iterations: Annotated[int | None, _option("Fail after N steps (100000).", "N")] = None,
    source: Annotated[
        str | None, _option("A column's name, or position from 1.", "COL", "--from")
    ] = None,
    target: Annotated[str | None, _option("The column of targets.", "COL", "--to")] = None,
    weight: Annotated[str | None, _option("The column of weights.", "COL")] = None,
    neuron: Annotated[str | None, _option("The column of neurons.", "COL")] = None,
    unweighted: Annotated[bool, _option("Every link weighs 1.", None, "--unweighted")] = False,
    undirected: Annotated[bool, _option("Links run both ways.", None, "--undirected")] = False,
    header: Annotated[
        bool | None,
        _option("Whether the first row names the columns.", None, "--header/--no-header"),
    ] = None,
    numbered: Annotated[bool, _option("Ids are particle numbers.", None, "--numbered")] = False,
    delimiter: Annotated[
        str | None, _option("comma, semicolon, tab, pipe or space.", "NAME")
    ] = None,
    encoding: Annotated[str, _option("Of text files. Default: utf-8.", "NAME")] = "utf-8",
    vertices: Annotated[
        Path | None, _option("More particles, one a line; id,name for numbered links.", "FILE")
    ] = None,
    personalize: Annotated[Path | None, _option("A table of particle,weight.", "FILE")] = None,
    backend: Annotated[str, _option("Default: a GPU if one works.", "auto|cpu|cuda")] = "auto",
    shards: Annotated[int | None, _option("Run as N processes on this host.", "N")] = None,
    transport: Annotated[str, _option("How shards exchange values.", "auto|nccl|host")] = "auto",
    top: Annotated[int, _option("Show the N best particles. Default: 10.", "N")] = 10,
    out: Annotated[
        Path | None, _option("Write all ranks: .csv, .tsv, .jsonl, .parquet or .npy.", "FILE")
    ] = None,
    as_json: Annotated[bool, _option("Print one JSON object.", None, "--json")] = False,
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
        _protect_inputs(out, [*files, stakes, vertices, personalize])
        settings = Settings(damping, tolerance, iterations, max_iterations, solver)
        options = ReadOptions(
            algorithm=algorithm,
            stakes=stakes,
            vertices=vertices,
            personalize=personalize,
            source=source,
            target=target,
            weight=weight,
            neuron=neuron,
            unweighted=unweighted,
            undirected=undirected,
            numbered=numbered,
            header=header,
            encoding=encoding,
            delimiter=delimiter,
        )
        with terminal.progress(cluster.leads) as status:
            with quick_imports():
                from rankd import job

            result = job.run(job.Job(files, options, settings, backend, top, out), cluster, status)
        if cluster.leads:
            if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a name's letters
                sys.stdout.reconfigure(errors="backslashreplace")
            terminal.show(result, as_json)
    return None


def _protect_inputs(out: Path | None, inputs: list[Path | None]) -> None:
    """Ranks must not replace an input, nor land in a folder of parts to be read as links."""
    if out is None:
        return
    for path in filter(None, inputs):
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"--out {out} would write over or into the input {path}")
