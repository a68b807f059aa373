"""`rankd verify`, which needs no server."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, cast

from rankd.base.display import printable
from rankd.base.errors import InputError
from rankd.base.flag import Flag, Positional
from rankd.cli import terminal
from rankd.cli.flags import AsJson, BackendName, ShardCount
from rankd.cli.shards import on_shards
from rankd.cli.startup import quick_imports
from rankd.cli.terminal import answer
from rankd.formats.options import ReadOptions
from rankd.merkle.statement import Statement

# The name decides, and not the content: whoever sends a proof must not choose the other check.
OF_LINKS = re.compile(
    r"\.(csv|tsv|mtx|npz|parquet|arrow|feather|graphml|gexf|gml|net)(\.(gz|zst|bz2|lz4))?$", re.I
)


@dataclass(frozen=True)
class Reranking:
    """The flags for ranking again, beside those for reading."""

    is_input: Annotated[
        bool, Flag("FILE holds links. Implied by .csv, .npz and the like.", name="--input")
    ] = False
    personalize: Annotated[Path | None, Flag("A table of particle,weight.", "FILE")] = None
    max_iterations: Annotated[int | None, Flag("Fail after N steps (100000).", "N")] = None
    backend: BackendName = "auto"
    shards: ShardCount = None


def verify(
    reading: ReadOptions,
    again: Reranking,
    files: Annotated[list[Path], Positional("Proofs, or the links that were ranked.", "FILE")],
    window: Annotated[Path, Flag("A statement, or a `rankd root --json`.", "WINDOW.json")],
    commitment: Annotated[
        str | None, Flag("What you trust, if not that file: it must have this.", "HEX")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a proof against a statement or a window. Given the links, rank them again."""
    options = replace(reading, personalize=again.personalize)
    if again.is_input or files[0].is_dir() or OF_LINKS.search(files[0].name):
        _rank_again(files, options, again, (window, commitment), as_json)
    elif len(files) > 1 or options != ReadOptions():
        raise InputError(
            "give one file of proofs alone, or add --input if these are links to rank again"
        )
    else:
        _check_proofs(files[0], window, commitment, as_json)


def _check_proofs(proofs: Path, window: Path, commitment: str | None, as_json: bool) -> None:
    from rankd.v1.documents import verify_each

    documents, lines = [], []
    for entry, head in verify_each(proofs, window, commitment):
        where = f"window {head.number}" if head.number else str(window)
        lines.append(printable(f"{entry.particle} has the value {entry.value} in {where}"))
        documents.append(entry.row() | {"window": head.number})
    shown = documents[0] if len(documents) == 1 else {"proofs": documents}
    answer(shown | {"valid": True}, as_json, lines)


def _orders(stated: str | None, files: list[Path], options: ReadOptions) -> list[str | None]:
    """Those to try. A daemon's window does not say how its links were pushed."""
    from rankd.formats.sources import is_pipe

    inputs = *files, options.stakes, options.personalize, options.vertices
    if options.order or stated or any(map(is_pipe, inputs)):
        return [options.order or stated]
    return ["first", "sorted"]


def _rank_again(
    files: list[Path],
    options: ReadOptions,
    flags: Reranking,
    trusted: tuple[Path, str | None],
    as_json: bool,
) -> None:
    from rankd.v1.documents import read_statement

    with on_shards(flags.shards) as cluster:
        with cluster.agreed():
            read = read_statement(*trusted) if cluster.leads else None
        claimed, stated_order = cast(tuple[Statement, str | None], cluster.broadcast(read))
        options = replace(options, algorithm=options.algorithm or claimed.algorithm)
        how = claimed.method, claimed.damping, claimed.tolerance, claimed.fixed_iterations
        with terminal.progress(cluster.leads) as status:
            with quick_imports():
                from rankd import job
                from rankd.rank.methods import settings_of

            settings = replace(settings_of(*how), max_iterations=flags.max_iterations)
            tried: list[Statement] = []
            for order in cluster.broadcast(_orders(stated_order, files, options)):
                reading = replace(options, order=order)
                asked = job.Job(files, reading, settings, flags.backend, 0, None, stated=True)
                result = job.run(asked, cluster, status)
                tried.append(read_statement(result)[0])
                if tried[-1].names_root == claimed.names_root:
                    break
    if not cluster.leads:
        return
    found = min(tried, key=lambda each: len(claimed.differences(each)))
    parts = claimed.differences(found)
    document = {"valid": not parts, "differences": parts, **found.document()}
    if not parts or as_json:
        answer(document, as_json, [f"this input gives the commitment {document['commitment']}"])
    if parts:
        terminal.report_failure(claimed.why_not(found))
        raise SystemExit(1)
