"""One graph in each kind of input and each type of id, through Python, the command and push.

    python -m scripts.bench.loading.kinds [--workload rmat-20] [--links N] [--only TEXT ...]

It shows ns a link. Python's are for reading and numbering alone, in a warm process; the commands'
are for their whole process. All must number the particles alike.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet

from rankd.formats.options import ReadOptions
from rankd.formats.read.objects import open_object
from scripts.bench.loading.__main__ import sparse, write_csv
from scripts.bench.timing import compile_rankd, measure, require, timed
from tests.support import workloads
from tests.support.daemons import RANKD, Daemon


def id_columns(count):
    numbers = np.arange(count)
    wide = pa.array(sparse(numbers))
    text = pc.binary_join_element_wise("user-", wide.cast("string"), "")
    pairs = pa.py_buffer(sparse(np.arange(2 * count)))
    return {
        "int32": pa.array(numbers, pa.int32()),
        "int64": wide,
        "uint64": wide.view(pa.uint64()),
        "float64": pa.array(numbers.astype(float)),
        "string": text,
        "category": text.dictionary_encode(),
        "uuid": pa.Array.from_buffers(pa.uuid(), count, [None, pairs]),
    }


def objects(table):
    frame = table.to_pandas()
    arrays = tuple(frame[end].to_numpy() for end in frame)
    return {
        "Arrow": table,
        "pandas": frame,
        "Polars": pl.from_arrow(table),
        "NumPy": arrays,
        "pairs": list(zip(*(column.tolist() for column in arrays), strict=True)),
    }


def files(table, folder):
    pyarrow.parquet.write_table(table, folder / "links.parquet")
    pyarrow.feather.write_feather(table, folder / "links.arrow")
    if table["source"].type != pa.uuid():
        write_csv(table, folder / "links.csv")
        pl.from_arrow(table).write_ndjson(folder / "links.jsonl")
    return {path.suffix: path for path in sorted(folder.iterdir())}


def read(graph):
    batches = []
    open_object(graph, ReadOptions(numbered=False)).read(batches.append)
    return sum(int(links.targets.sum()) for links in batches)


def through_commands(path, daemon):
    push = "push", path, "--again", "--server", daemon.address
    return [measure([*RANKD, *words])[0] for words in (("rank", path, "--backend", "cpu"), push)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workload", default="rmat-20")
    parser.add_argument("--links", type=int, default=2_000_000, help="the first so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], help="cases with this in their title")
    parser.add_argument("--python-only", action="store_true")
    given, sums = parser.parse_args(), set()
    compile_rankd()
    graph = workloads.generate(given.workload, given.seed)
    ends = {"source": graph["from"][: given.links], "target": graph["to"][: given.links]}
    print(f"{'':<20}{'Python':>8}{'rank':>8}{'push':>8}")
    for dtype, ids in id_columns(graph["particles"]).items():
        table = pa.table({end: ids.take(numbers) for end, numbers in ends.items()})
        with tempfile.TemporaryDirectory() as scratch:
            for kind, source in (objects(table) | files(table, Path(scratch))).items():
                if not any(text in f"{kind} {dtype}" for text in given.only):
                    continue
                sums.add(read(source))
                require(len(sums) == 1, f"{kind} of {dtype} has other numbers")
                seconds = [timed(read, source)[0]]
                if isinstance(source, Path) and not given.python_only:
                    with Daemon(Path(scratch) / f"store{kind}") as daemon:
                        seconds += through_commands(source, daemon)
                cells = "".join(f"{1e9 * each / len(table):8.0f}" for each in seconds)
                print(f"{kind:<10}{dtype:<10}{cells}", flush=True)


if __name__ == "__main__":
    main()
