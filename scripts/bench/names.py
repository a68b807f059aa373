"""Measures the name store: its size, its decoders, and what compression costs a whole run.

    python -m scripts.bench.names SAMPLE... [--backend cuda] [--only memory decode rank]

A sample is a file of real names, one a line. It is scaled up by joining the start of one name to
the last word of another. "plain" is the same store with compression held off.
"""

import argparse
import filecmp
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.bench.timing import in_turns, measure, timed_ms

PARTS = ("memory", "decode", "rank")

STORES = ("plain", "fsst")
BATCH = 1 << 20
LINKS_A_NAME = 2


def scaled(sample, count, seed):
    """Distinct names, in a store."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from rankd.names.numbering import Names

    lines = Path(sample).read_text().splitlines()
    cuts = [max(map(line.rfind, "/_ ")) + 1 for line in lines]
    heads = pa.array([line[:cut] for line, cut in zip(lines, cuts, strict=True)])
    tails = pa.array([line[cut:] for line, cut in zip(lines, cuts, strict=True)])
    names, draw = Names(), np.random.default_rng(seed)
    while (before := len(names)) < count:
        picks = draw.integers(len(lines), size=(2, BATCH))
        joined = pc.binary_join_element_wise(heads.take(picks[0]), tails.take(picks[1]), "")
        names.intern(joined.filter(pc.not_equal(joined, "")))
        if len(names) < before + BATCH // 100:
            sys.exit(f"{sample} has too little variety for {count:,} names")
    return names


def make_names(sample, count, path, seed):
    import numpy as np
    import pyarrow as pa

    count = int(count)
    names = scaled(sample, count, int(seed))
    with pa.ipc.new_stream(str(path), pa.schema({"name": pa.large_string()})) as file:
        for numbers in np.array_split(np.arange(count), 100):
            file.write_batch(pa.record_batch({"name": names.take(numbers)}))


def batches(path):
    import pyarrow as pa

    with pa.OSFile(str(path)) as file:
        for batch in pa.ipc.open_stream(file):
            yield batch["name"]


def make_links(names_path, path, seed):
    """Every name links out, and a few get most of the links, as on the web."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    from rankd.native import threads

    names = pa.concat_arrays(list(batches(names_path)))
    draw = np.random.default_rng(int(seed) + 1)
    popular = draw.permutation(len(names))

    def lines(piece):
        sources, chances = piece
        targets = popular[(len(names) * chances**4).astype(int)]
        table, text = (
            {"from": names.take(sources), "to": names.take(targets)},
            pa.BufferOutputStream(),
        )
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
        pyarrow.csv.write_csv(pa.table(table), text, options)
        return text.getvalue()

    with Path(path).open("wb") as file:
        file.write(b"from\tto\n")
        for sources in np.array_split(np.arange(len(names)).repeat(LINKS_A_NAME), 20):
            columns = (np.array_split(each, 16) for each in (sources, draw.random(len(sources))))
            file.writelines(threads.run(lines, list(zip(*columns, strict=True))))


def use(store):
    from rankd.names import heap

    if store == "plain":
        heap.PLAIN_BYTES = float("inf")


def load(path, store="fsst"):
    from rankd.names.numbering import Names

    use(store)
    names = Names()
    for batch in batches(path):
        names.intern(batch)
    return names


def rank(path, store, backend):
    from rankd.cli import main

    use(store)
    sys.argv[1:] = ["rank", path, "--backend", backend, "--out", f"{path}.{store}.csv"]
    main()


def orders(count):
    """Rank order lies between these two."""
    import numpy as np

    numbers = np.arange(count, dtype=np.uint32)
    return {"in order": numbers, "shuffled": np.random.default_rng(3).permutation(numbers)}


def decode(path, backend):
    from rankd.formats.labels import in_pieces
    from rankd.names.strings import Strings

    names, size = load(path), sum(len(Strings.of(batch).data) for batch in batches(path))
    tables, stored = names.column.tables.number - 1, names.column.offsets[-1]
    print(f"  {size / 1e6:,.0f} MB shrink {size / stored:.2f} times; tables: {tables}")
    for label, numbers in orders(len(names)).items():
        pieces = in_pieces(numbers)
        ms = timed_ms(lambda p=pieces: sum(map(len, map(names.take, p))), 3)
        print(f"  one core, {label}: {size / ms / 1e6:.2f} GB/s")
    if backend == "cuda" and tables:
        from rankd.backend import open_backend

        gpu = open_backend("cuda")
        with gpu.active():
            decode_on_gpu(gpu, names, size)
            compare_bulk(gpu, names)


def decode_on_gpu(gpu, names, size):
    """Times include summing the offsets and waiting for the GPU, but no transfer of names."""
    from rankd.backend.cuda.fsst import CudaColumn

    def ms(call):
        return timed_ms(lambda: (call(), gpu.synchronize()), 21)

    column, stored = CudaColumn(gpu, names.column), int(names.column.offsets[-1])
    text, spare = (column.gather(gpu.upload(each))[0] for each in orders(len(names)).values())
    copy_rate = 2 * size / ms(lambda: spare.data.copy_from_device_async(text.data, size)) / 1e6
    print(f"  {gpu.description}: a copy reads and writes {copy_rate:,.0f} GB/s")
    opening = timed_ms(lambda: (CudaColumn(gpu, names.column), gpu.synchronize()), 3)
    print(f"  uploaded and packed, once, in {opening:.0f} ms: {column.nbytes / 1e6:,.0f} MB")
    moved = size + stored + (4 + 8 + 8) * len(names)  # with a number and two offsets a name
    for label, numbers in orders(len(names)).items():
        on_gpu = gpu.upload(numbers)
        spent = ms(lambda numbers=on_gpu: column.gather(numbers))
        print(
            f"  GPU, {label}: {size / spent / 1e6:,.0f} GB/s of text; all bytes that must be read "
            f"or written, {moved / spent / 1e6 / copy_rate:.0%} of the copy's rate"
        )


def compare_bulk(gpu, names):
    """From names and shuffled numbers on the host to Arrow columns on the host."""
    from functools import partial

    from rankd.formats import labels
    from rankd.window import PIECE

    numbers = orders(len(names))["shuffled"]

    def through(take):
        for start in range(0, len(numbers), PIECE):
            sum(map(len, take(numbers[start : start + PIECE])))

    on_gpu = timed_ms(lambda: through(labels.names_on_gpu(names, gpu)), 3)
    on_cpu = timed_ms(lambda: through(partial(labels.names_on_cpu, names)), 3)
    print(f"  with transfers: GPU {on_gpu:.0f} ms, CPU {on_cpu:.0f} ms")


JOBS = {job.__name__: job for job in (make_names, make_links, load, rank, decode)}


def command(job, *arguments):
    """Each job has a process of its own, since a child's peak memory starts at its parent's."""
    return [
        sys.executable,
        "-m",
        "scripts.bench.names",
        "--job",
        job.__name__,
        *map(str, arguments),
    ]


def compare(title, runs, job, path, *rest):
    commands = {store: command(job, path, store, *rest) for store in STORES}
    for store, measured in in_turns(commands, runs, path).items():
        seconds, peak = min(measured)
        print(f"  {title}, {store}: {seconds:.2f} s, peak {peak:,.0f} MiB", flush=True)


def bench(sample, folder, given):
    stem = f"{sample.stem}-{given.names}-{given.seed}"
    names, links = folder / f"{stem}.arrows", folder / f"{stem}.tsv"
    print(f"{sample.name}, scaled to {given.names:,} names", flush=True)
    if not names.exists():
        measure(command(make_names, sample, given.names, names, given.seed))
    if "memory" in given.only:
        compare("storing them", given.runs, load, names)
    if "decode" in given.only:
        subprocess.run(command(decode, names, given.backend), check=True)
    if "rank" in given.only:
        if not links.exists():
            measure(command(make_links, names, links, given.seed))
        compare("from file to ranks", given.runs, rank, links, given.backend)
        if not filecmp.cmp(*(f"{links}.{store}.csv" for store in STORES), shallow=False):
            sys.exit("compression changed the output")


def main():
    if sys.argv[1:2] == ["--job"]:
        JOBS[sys.argv[2]](*sys.argv[3:])
        return
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--names", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--runs", type=int, default=3, help="of whole processes; the best is shown")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for sample in given.samples:
            bench(sample, folder, given)


if __name__ == "__main__":
    main()
