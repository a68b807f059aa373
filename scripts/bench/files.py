"""From a text file to written ranks: rankd beside igraph, NetworKit, pandas and PyArrow.

    python -m scripts.bench.files [--workload rmat-20] [--seed N]

Each tool is a process of its own, timed from start to exit, with the file in the page cache.
A time is shown with the L1 distance of that tool's ranks from a tightly converged answer.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.bench import peer_programs
from scripts.bench.timing import compile_rankd, in_turns, measure, require
from tests.support import workloads

MOST_ERROR = 2 * peer_programs.TOLERANCE


def make_file(path, kind, workload, seed):
    """Tab-separated links with no header. Integer names have no gaps, which suits every peer."""
    import pyarrow as pa
    import pyarrow.csv

    graph = workloads.generate(workload, int(seed))
    used, ends = np.unique([graph["from"], graph["to"]], return_inverse=True)
    names = pa.array(np.arange(len(used)) if kind == "integers" else urls(len(used), int(seed)))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    draft = Path(f"{path}.part")
    with draft.open("wb") as file:
        for piece in np.array_split(ends.reshape(2, -1), 16, axis=1):
            table = pa.table({"from": names.take(piece[0]), "to": names.take(piece[1])})
            pyarrow.csv.write_csv(table, file, options)
    draft.replace(path)


def urls(count, seed):
    """Distinct URLs of about 55 bytes, over a few thousand hosts."""
    import random

    draw = random.Random(seed)
    letters = "etaoinshrdlucmfwyp"
    words = ["".join(draw.choices(letters, k=draw.randint(3, 10))) for _ in range(5000)]
    paths = ("/".join(draw.choices(words, k=draw.randint(1, 4))) for _ in range(count))
    return [f"https://www.{draw.choice(words)}.example/{path}/{k}" for k, path in enumerate(paths)]


def write(out, names, ranks):
    """Every peer gets the fastest writer at hand."""
    import pyarrow as pa
    import pyarrow.csv

    ranks = np.asarray(ranks)
    order = np.argsort(-ranks, kind="stable")
    names = order if names is None else pa.array(names).take(order)
    pyarrow.csv.write_csv(pa.table({"particle": names, "rank": ranks[order]}), out)


def counted(sources, targets):
    return int(max(sources.max(), targets.max())) + 1, sources, targets


def read_with_pyarrow(path, kind):
    import pyarrow as pa
    import pyarrow.csv as csv

    column = pa.int32() if kind == "integers" else pa.string()
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=["from", "to"]),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types={"from": column, "to": column}),
    )
    if kind == "integers":
        names, ends = None, [table[end].to_numpy() for end in ("from", "to")]
    else:
        coded = pa.chunked_array(table["from"].chunks + table["to"].chunks).dictionary_encode()
        names = coded.chunks[-1].dictionary
        ends = np.concatenate([chunk.indices.to_numpy() for chunk in coded.chunks]).reshape(2, -1)
    return names, ends


def with_pyarrow(path, kind, out, step=peer_programs.STEP):
    names, ends = read_with_pyarrow(path, kind)
    write(out, names, peer_programs.scipy_coo(*counted(*ends), step))


def with_pandas(path, kind, out):
    import pandas as pd

    column = "int32" if kind == "integers" else "str"
    frame = pd.read_csv(path, sep="\t", names=["from", "to"], dtype=column, engine="pyarrow")
    if kind == "integers":
        names, ends = None, [frame[end].to_numpy() for end in ("from", "to")]
    else:
        codes, names = pd.factorize(pd.concat([frame["from"], frame["to"]]))
        ends = codes.astype("int32").reshape(2, -1)
    del frame
    write(out, names, peer_programs.scipy_coo(*counted(*ends)))


def with_igraph(path, kind, out):
    import igraph

    if kind == "integers":
        graph, names = igraph.Graph.Read_Edgelist(path, directed=True), None
    else:
        graph = igraph.Graph.Read_Ncol(path, weights=False, directed=True)
        names = graph.vs["name"]
    write(out, names, graph.pagerank(damping=peer_programs.DAMPING))


def with_networkit(path, kind, out):
    """Its reader drops repeated links, so it is given them as arrays, read by PyArrow."""
    names, ends = read_with_pyarrow(path, kind)
    write(out, names, peer_programs.networkit(*counted(*ends)))


def exactly(path, kind, out):
    with_pyarrow(path, kind, out, step=1e-14)


PEERS = {
    "pyarrow+scipy": with_pyarrow,
    "pandas+scipy": with_pandas,
    "networkit": with_networkit,
    "igraph": with_igraph,
}
JOBS = PEERS | {"exact": exactly, "make": make_file}


def job(*arguments):
    return [sys.executable, "-m", __spec__.name, "--job", *map(str, arguments)]


def command(tool, path, kind, out):
    if tool == "rankd":
        return [sys.executable, "-m", "rankd", "rank", path, "--backend", "cpu", "--out", out]
    return job(tool, path, kind, out)


def distance(out, exact):
    import pyarrow.csv

    ours, theirs = (pyarrow.csv.read_csv(path).sort_by("particle") for path in (out, exact))
    require(ours["particle"].equals(theirs["particle"]), f"{out} has other particles")
    return np.abs(ours["rank"].to_numpy() - theirs["rank"].to_numpy()).sum()


def compare(folder, kind, given):
    path = folder / f"{given.workload}-{given.seed}-{kind}.tsv"
    exact, tools = path.with_suffix(".exact.csv"), given.tools
    # In processes of their own, since a child's peak memory starts at its parent's.
    if not exact.exists():
        measure(job("make", path, kind, given.workload, given.seed))
        measure(job("exact", path, kind, exact))
    outs = {tool: path.with_suffix(f".{tool}.csv") for tool in tools}
    commands = {tool: command(tool, path, kind, outs[tool]) for tool in tools}
    return path, exact, outs, in_turns(commands, given.runs, path)


def report(path, exact, outs, results):
    print(f"\n{path.name}, {path.stat().st_size / 1e6:,.0f} MB")
    print(f"{'tool':<15}{'best s':>8}{'worst s':>9}{'peak MiB':>10}{'L1 error':>10}")
    for tool, measured in results.items():
        seconds, peaks = zip(*measured, strict=True)
        error = distance(outs[tool], exact)
        require(error <= MOST_ERROR, f"{tool} is {error:.1e} from the answer")
        print(f"{tool:<15}{min(seconds):8.2f}{max(seconds):9.2f}{max(peaks):10,.0f}{error:10.1e}")
    best = {tool: min(measured)[0] for tool, measured in results.items()}
    if (ours := best.pop("rankd", None)) and best:
        print(f"rankd is {min(best.values()) / ours:.2f} times as fast as the best peer")


def main():
    if sys.argv[1:2] == ["--job"]:
        return JOBS[sys.argv[2]](*sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    kinds, tools = ["integers", "urls"], ["rankd", *PEERS]
    parser.add_argument("--workload", default="rmat-20")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--names", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    given = parser.parse_args()
    compile_rankd()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        compared = [compare(folder, kind, given) for kind in given.names]
        for comparison in compared:
            report(*comparison)
    return None


if __name__ == "__main__":
    main()
