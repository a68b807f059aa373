"""The commands for vectors: `similar` works on files, and `embed` and `like` on a daemon."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from rankd.base.display import printable
from rankd.base.errors import InputError
from rankd.base.flag import Flag, Positional
from rankd.cli import terminal
from rankd.cli.flags import AsJson, BackendName, ShardCount
from rankd.cli.outputs import check_npz, output_file, protect_inputs
from rankd.cli.reads import Count, Number, Particle
from rankd.cli.remote import Remote
from rankd.cli.shards import on_shards
from rankd.cli.startup import quick_imports

VectorsFile = Annotated[Path, Positional("A vector in each row.", "VECTORS.npy")]
METRICS, DTYPES = "dot|cosine|l2", "f32|f16|bf16"


def similar(
    vectors: VectorsFile,
    queries: Annotated[Path, Positional("A query in each row.", "QUERIES.npy")],
    out: Annotated[Path, Flag("For the arrays `indices` and `scores`.", "FILE.npz")],
    k: Annotated[int | None, Flag("Neighbours of each. Default: 10.", "N")] = None,
    metric: Annotated[str, Flag("Default: dot.", METRICS)] = "dot",
    dtype: Annotated[str, Flag("What the values are rounded to. Default: f32.", DTYPES)] = "f32",
    backend: BackendName = "auto",
    shards: ShardCount = None,
    as_json: AsJson = False,
) -> None:
    """Find each query's exact nearest vectors."""
    with on_shards(shards) as cluster:
        with terminal.progress(cluster.leads) as status:
            with quick_imports():
                import numpy as np

                from rankd.similar import files
            with cluster.agreed():
                if cluster.leads:
                    protect_inputs(out, [vectors, queries])
                    check_npz(out)
            options = {"metric": metric, "dtype": dtype, "backend": backend}
            found, facts = files.search(vectors, queries, k, cluster, status, **options)
        if cluster.leads:
            with output_file(out) as file:
                np.savez(file, indices=found.indices, scores=found.scores)
            counts = "the best {k:,} of {vectors:,} vectors for {queries:,} queries".format(**facts)
            terminal.answer(facts, as_json, [f"wrote {out}: {counts}"])


def embed(
    client: Remote,
    vectors: VectorsFile,
    particles: Annotated[
        Path | None, Flag("A name a line, for each row. Default: the row numbers.", "FILE")
    ] = None,
    metric: Annotated[str | None, Flag("Default: as stored, at first dot.", METRICS)] = None,
    dtype: Annotated[str | None, Flag("Default: as stored, at first f32.", DTYPES)] = None,
    replace: Annotated[bool, Flag("Drop all stored vectors.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a daemon's particles their vectors. Returns once they are durable."""
    with quick_imports():
        from rankd.similar import files
    rows = files.read_vectors(vectors)
    names = files.read_particles(particles, len(rows))
    held = client.write_vectors(names, rows, metric=metric, dtype=dtype, replace=replace)
    line = f"{len(rows):,} vectors are stored, of {held.count:,} ({held.metric}, {held.dtype})"
    terminal.answer({"written": len(rows), **asdict(held)}, as_json, [line])


def like(
    client: Remote,
    particle: Particle,
    count: Count = 10,
    rank_weight: Annotated[float, Flag("How much rank counts. Default: 0.", "X")] = 0.0,
    candidates: Annotated[
        int | None, Flag("How many of the nearest the rank may re-order.", "N")
    ] = None,
    number: Number = None,
    as_json: AsJson = False,
) -> None:
    """Show the particles whose vectors are nearest to one's own."""
    if count < 1:
        raise InputError(f"--top must be 1 or more, not {count}")
    found = client.similar(
        particle, count, rank_weight=rank_weight, candidates=candidates, window=number
    )
    matches = list(map(asdict, found.matches))
    shown = ["blended", "score", "relative_rank"] if found.window else ["score"]
    lines = ["".join(f"{key:<15}" for key in shown) + "particle"]
    for match in matches:
        scores = "".join(f"{match[key]:<15.7g}" for key in shown)
        lines.append(scores + printable(match["particle"]))
    document = {"window": found.window and found.window.number, "particles": matches}
    terminal.answer(document, as_json, lines)
