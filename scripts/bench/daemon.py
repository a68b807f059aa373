"""Measures the daemon from a client's side, on a named graph with 46-character names.

python -m scripts.bench.daemon [--backend cuda] [--shards N] [--graph hubs-3m] [--seed N]
    [--only window ...]
"""

import argparse
import hashlib
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np

from rankd.client import Batch, bulk
from rankd.client.batch import names_column
from rankd.graph.input import GraphInfo, Links, Reader
from rankd.v1 import rankd_pb2 as pb
from scripts.bench.timing import require, timed
from tests.support import workloads
from tests.support.daemons import Daemon, root_of_export

PARTS = ("packed", "window", "reads", "restart", "idle", "flat", "churn")
NAME_BYTES = 46
NEW_LINKS = 10_000
CALLERS = 4


def names(numbers):
    """Like CIDs: rows of 46 letters, different for each number."""
    numbers = np.asarray(numbers, np.uint64)[:, None] + np.uint64(1)
    factors = np.frombuffer(hashlib.shake_128().digest(48), np.uint64) | np.uint64(1)
    letters = (numbers * factors).view(np.uint8)[:, :NAME_BYTES] % np.uint8(26) + np.uint8(97)
    letters[:, :2] = list(b"Qm")
    return letters


def column(numbers):
    return names_column(
        names(numbers).tobytes(), np.full(len(numbers), NAME_BYTES, "<u4").tobytes()
    )


def packed_batch(graph):
    """A workload's links as numbers, with its stakes."""
    links = Links(graph["from"], graph["to"], graph["neuron"])
    whole = Reader.of("cyberrank", [links], GraphInfo(graph["particles"], stakes=graph["stakes"]))
    return bulk.graph_batch(whole)[0]


def named_links(sources, targets, neurons, kind="add"):
    """Every link spells out its three names."""
    for start in range(0, len(sources), 6000):
        parts = [column(numbers[start : start + 6000]) for numbers in (sources, targets, neurons)]
        yield pb.Change(**{kind: pb.Links(sources=parts[0], targets=parts[1], neurons=parts[2])})


def named_stakes(stakes):
    for start in range(0, len(stakes), 10_000):
        part = stakes[start : start + 10_000]
        neurons = column(np.arange(start, start + len(part)))
        yield pb.Change(set_stakes=pb.Stakes(neurons=neurons, amounts=part.tobytes()))


def require_root(client):
    """A window's root must be that of a fresh engine with the same graph."""
    require(client.close_window().head.root == root_of_export(client), "the daemon's root")


def hammer(address, method, requests, seconds):
    """Each call's time, from callers that send ready-made bytes, and so leave the cores free."""

    def caller(first):
        times, end = [], time.perf_counter() + seconds
        while time.perf_counter() < end:
            times.append(timed(call, requests[(first + len(times)) % len(requests)])[0])
        return times

    with grpc.insecure_channel(address) as channel, ThreadPoolExecutor(CALLERS) as pool:
        call = channel.unary_unary(method)
        return np.concatenate(list(pool.map(caller, range(0, 5000 * CALLERS, 5000))))


class Bench:
    def __init__(self, folder, options):
        self.folder, self.options = folder, options
        self.graph = workloads.generate(options.graph, options.seed)
        self.random = np.random.default_rng(options.seed)
        self.columns = [self.graph[key] for key in ("from", "to", "neuron")]
        self.links = len(self.columns[0])

    def start(self, name="named"):
        options = self.options
        return Daemon(self.folder / name, "--shards", options.shards, backend=options.backend)

    def packed(self):
        with self.start("packed") as daemon:
            seconds, _ = timed(lambda: daemon.client.write(packed_batch(self.graph)))
            require_root(daemon.client)
        show("ingest, packed numbers", f"{self.links / seconds / 1e6:.2f} M links/s")

    def load(self):
        self.daemon = self.start()
        batch = (
            Batch().extend(named_stakes(self.graph["stakes"])).extend(named_links(*self.columns))
        )
        seconds, _ = timed(self.daemon.client.write, batch)
        show("ingest, three names a link", f"{self.links / seconds / 1e6:.2f} M links/s")
        # The workload has particles that no link names.
        for start in range(0, self.graph["particles"], 1 << 20):
            numbers = np.arange(start, min(start + (1 << 20), self.graph["particles"]))
            parts = np.array_split(numbers, 64)
            changes = (pb.Change(list_particles=pb.Particles(column=column(p))) for p in parts)
            self.daemon.client.write(Batch().extend(changes))
        seconds, window = timed(self.daemon.client.close_window)
        show("first window", f"{seconds:.2f} s, {window.head.particles:,} particles")

    def grow(self, newcomers=0):
        """A window after 10,000 links, half of them to new particles, and a few by new neurons."""
        count = self.graph["particles"]
        sources, targets = self.random.integers(0, count, (2, NEW_LINKS))
        targets[::2] = self.random.integers(1 << 40, 1 << 50, NEW_LINKS // 2)
        neurons = self.random.integers(0, len(self.graph["stakes"]), NEW_LINKS)
        neurons[:newcomers] = self.random.integers(1 << 40, 1 << 50, newcomers)
        self.daemon.client.write(Batch().extend(named_links(sources, targets, neurons)))
        return timed(self.daemon.client.close_window)

    def window(self):
        runs = []
        for _ in range(23):
            time.sleep(0.1)
            runs.append(self.grow())
        times, windows = zip(*runs[3:], strict=True)
        show("request to root", f"median {ms(np.median(times))}, worst {ms(max(times))} of 20")
        phases = {p: statistics.median(w.seconds[p] for w in windows) for p in windows[0].seconds}
        show("  by phase", ", ".join(f"{phase} {ms(seconds)}" for phase, seconds in phases.items()))
        show("  its statement adds", statement_cost(runs[3:], phases["names"]))
        runs = [self.grow(newcomers=10) for _ in range(9)]
        show("  or with 10 new neurons", statement_cost(runs, phases["names"]))
        show("  unchanged graph", ms(timed(self.daemon.client.close_window)[0]))
        show("memory", self.memory())

    def reads(self):
        wanted = names(self.random.integers(0, self.graph["particles"], 20_000))
        requests = [pb.GetValuesRequest(particles=[row.tobytes()], proofs=True) for row in wanted]
        proved = "/rankd.v1.Rankd/GetValues", [request.SerializeToString() for request in requests]
        empty, address = ("/grpc.health.v1.Health/Check", [b""]), self.daemon.address
        counts = [[len(hammer(address, *call, 1)) for call in (empty, proved)] for _ in range(5)]
        idle, rate = np.median(counts, axis=0)
        show("value with proofs", f"{rate:,.0f}/s, {rate / idle:.2f} of empty calls' {idle:,.0f}/s")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            calls, windows = pool.submit(hammer, address, *proved, 8), 0
            while not calls.done():
                self.grow()
                windows += 1
        p50, p99, worst = np.percentile(calls.result(), [50, 99, 100])
        show(f"  during {windows} windows", f"median {ms(p50)}, 99% {ms(p99)}, worst {ms(worst)}")
        client, hub = self.daemon.client, self.daemon.client.top(1).entries[0].particle
        for read in client.backlinks, client.out_links:
            times, pages = zip(*(timed(read, hub) for _ in range(9)), strict=True)
            show(
                f"{read.__name__} of the best", f"{ms(np.median(times))}, {pages[0].total:,} found"
            )

    def restart(self, label="restart"):
        root = self.daemon.client.close_window().head.root
        with self.daemon:
            self.daemon.stop()
        seconds, self.daemon = timed(self.start)
        require(self.daemon.client.window().head.root == root, "the root after a restart")
        size = sum(file.stat().st_size for file in (self.folder / "named").iterdir())
        show(label, f"{seconds:.2f} s, with {size / 1e6:.0f} MB on disk; {self.memory()}")

    def idle(self):
        time.sleep(6)
        shards = self.daemon.shards()
        before = [sum(shard.cpu_times()[:2]) for shard in shards]
        time.sleep(10)
        used = [sum(s.cpu_times()[:2]) - was for s, was in zip(shards, before, strict=True)]
        show("idle, of a core", ", ".join(f"{seconds / 10:.1%}" for seconds in used))

    def flat(self):
        """Each window follows the replacement of some links by themselves."""
        for turn in range(self.options.windows + 1):
            self.rewrite(self.random.integers(0, self.links, 1000))
            if turn % (self.options.windows // 5) == 0:
                show(f"after {turn} windows", self.memory())

    def churn(self):
        self.restart("restart before churn")
        for _ in range(50):
            self.rewrite(self.random.integers(0, self.links, self.links // 10))
        self.restart("after rewriting it 5 times")

    def rewrite(self, rows):
        links = [numbers[rows] for numbers in self.columns]
        batch = Batch().extend(named_links(*links, "remove")).extend(named_links(*links))
        self.daemon.client.write(batch)
        self.daemon.client.close_window()

    def memory(self):
        time.sleep(0.5)
        links, now, peak = self.daemon.client.window().links, 0, 0
        for shard in self.daemon.shards():
            status = Path(f"/proc/{shard.pid}/status").read_text().partition("VmHWM:")[2]
            now, peak = now + shard.memory_info().rss, peak + 1024 * int(status.split()[0])
        return f"{now / 1e6:.0f} MB, {now / links:.0f} bytes a link, {peak / links:.0f} at peak"


def statement_cost(runs, names):
    """Its phase, and any time beyond `names` for the neurons' order, against all the rest."""
    times, windows = zip(*runs, strict=True)
    cost = np.median([w.seconds["statement"] + w.seconds["names"] - names for w in windows])
    return f"{ms(cost)}, or {cost / (np.median(times) - cost):.0%}; the limit is 25%"


def ms(seconds):
    return f"{seconds * 1e3:.1f} ms"


def show(label, text):
    print(f"{label:<28}{text}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--graph", default="hubs-3m", choices=workloads.SHAPES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--windows", type=int, default=250, help="of the part `flat`")
    parser.add_argument("--folder", help="where the store goes, if not with temporary files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder), options)
        if "packed" in options.only:
            bench.packed()
        if parts := [part for part in PARTS[1:] if part in options.only]:
            try:
                bench.load()
                for part in parts:
                    getattr(bench, part)()
                require_root(bench.daemon.client)  # last, since an export adds to the memory
            finally:
                bench.daemon.kill()


if __name__ == "__main__":
    main()
