"""`rankd rank` and `rankd near`: one job, from files to ranks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from rankd.base.flag import Flag, Positional
from rankd.cli import terminal
from rankd.cli.flags import AsJson, BackendName, Epsilon, Missing
from rankd.cli.outputs import protect_inputs
from rankd.cli.shards import OnShards
from rankd.cli.startup import quick_imports, skip_teardown
from rankd.cli.stating import Stating
from rankd.formats.options import ReadOptions
from rankd.rank.settings import Settings, check_top


@dataclass(frozen=True)
class Running:
    """The flags that both commands have, beside those for reading and for the solver."""

    files: Annotated[
        list[Path], Positional("Links: files, folders of parts, or - for a pipe.", "FILE")
    ]
    backend: BackendName = "auto"
    top: Annotated[int, Flag("Show the N best particles. Default: 10.", "N")] = 10
    as_json: AsJson = False


def rank(
    cluster: OnShards,
    running: Running,
    settings: Settings,
    reading: ReadOptions,
    stating: Stating,
    out: Annotated[
        Path | None, Flag("Write all ranks: .csv, .tsv, .jsonl, .parquet or .npy.", "FILE")
    ] = None,
    personalize: Annotated[Path | None, Flag("A table of particle,weight.", "FILE")] = None,
    explain: Annotated[
        list[str] | None, Flag("Show the links that give this particle its rank.", "PARTICLE")
    ] = None,
) -> None:
    """Rank a graph, and show its best particles and Merkle root."""
    reading = replace(reading, personalize=personalize)
    _run(cluster, running, settings, reading, out, terminal.show, stating, explain=explain or ())


def near(
    cluster: OnShards,
    running: Running,
    settings: Settings,
    reading: ReadOptions,
    queries: Annotated[Path, Flag("A table of query,particle,weight, or particles.", "FILE")],
    out: Annotated[
        Path | None, Flag("Write the lists: .csv, .tsv, .jsonl or .parquet.", "FILE")
    ] = None,
    among: Annotated[Path | None, Flag("List only these particles: a name a line.", "FILE")] = None,
    missing: Missing = "error",
    epsilon: Epsilon = None,
) -> None:
    """Run personalised PageRank for many sets of particles."""
    algorithm = reading.algorithm or "pagerank"
    reading = replace(reading, queries=queries, missing=missing, algorithm=algorithm)
    show = partial(terminal.show_queries, lists=out is None)
    _run(cluster, running, settings, reading, out, show, Stating(), among=among, epsilon=epsilon)


def _run(
    cluster: OnShards,
    flags: Running,
    settings: Settings,
    reading: ReadOptions,
    out: Path | None,
    show: Callable[[dict[str, Any], bool], None],
    stating: Stating,
    **extras: Any,
) -> None:
    check_top(flags.top)
    inputs = [*flags.files, *vars(reading).values(), *extras.values()]
    protect_inputs(out, inputs)
    with cluster.agreed():
        if cluster.leads:
            stating.check(out, inputs, flags.as_json)
    with terminal.progress(cluster.leads) as status:
        with quick_imports():
            from rankd import job

        extras |= {"stated": stating.wanted, "prove": stating.prove or ()}
        asked = job.Job(flags.files, reading, settings, flags.backend, flags.top, out, **extras)
        result = (job.run if reading.queries is None else job.run_queries)(asked, cluster, status)
    if cluster.leads:
        stating.write(result)
        show(result, flags.as_json)
    if cluster.shards == 1:  # several must end MPI in order
        skip_teardown()
