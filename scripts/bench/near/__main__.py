"""Personalised queries: one seed and the best 10, over random seeds that have out-links.

    python -m scripts.bench.near [--backend cpu|cuda] [--seed N] [--only PART ...] GRAPH ...

A graph is a workload, a file, or FILE:FROM:TO. The parts are `exact`, beside igraph and beside a
personalised ranking; `epsilon`, beside a plain push; `change`; `batch`; and `daemon`.
"""

import argparse
import statistics
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import rankd
from rankd.client import Batch
from scripts.bench.graphs import file_of, load
from scripts.bench.near.peers import TOP, igraph_times, plain_push
from scripts.bench.timing import require, timed
from tests.support import workloads
from tests.support.commands import RANKD, result_of
from tests.support.daemons import Daemon

EPSILONS = 1e-4, 1e-6, 1e-7


class Case:
    """A graph as rankd's users would load it, the same by number for the peers, and seeds."""

    def __init__(self, name, asked):
        self.title, self.backend = Path(name).name, asked.backend
        xp = rankd.Engine("pagerank", asked.backend).backend.xp
        particles, self.sources, self.targets = load(name, xp, asked.seed)
        if name in workloads.SHAPES:
            self.graph = rankd.Graph((self.sources, self.targets), backend=asked.backend)
            self.names = range(particles)
        else:
            path, options = file_of(name)
            self.graph = rankd.Graph(path, backend=asked.backend, **options)
            self.names = self.graph.pagerank(iterations=0).names
        self.particles, self.random = len(self.graph), np.random.default_rng(asked.seed)
        self.linking = np.flatnonzero(np.bincount(self.sources))
        self.seeds = self.random.choice(self.linking, asked.seeds).tolist()

    def times(self, query):
        """The milliseconds and the result for each seed."""
        query(self.seeds[0])
        runs = [timed(query, seed) for seed in self.seeds]
        return [1e3 * seconds for seconds, _ in runs], [result for _, result in runs]

    def near(self, seed, **options):
        return self.graph.near(self.names[seed], TOP, **options)


def exact(case):
    case.near(case.seeds[0], iterations=1)  # so that no time includes laying the links out
    times, results = case.times(case.near)
    median, worst = statistics.median(times), case.names[case.seeds[np.argmax(times)]]
    rank = lambda: case.graph.pagerank(personalize=[worst]).top(TOP)  # noqa: E731
    swept = 1e3 * min(timed(rank)[0] for _ in range(2))
    line = f"{median:.3f} ms, and {max(times):,.1f} at worst, where a ranking takes {swept:,.1f}"
    if find_spec("igraph"):
        runs = igraph_times(case)
        for near, (_, best) in zip(results, runs, strict=False):
            values = [value for _, value in near]
            same = best is None or np.abs(best[: len(values)] - values).sum() < 2e-9
            require(same, f"igraph differs on {case.title}")
        peer = statistics.median(ms for ms, _ in runs)
        line += f"; igraph {peer:,.1f} over {len(runs)} seeds, {peer / median:,.1f} times as long"
    local = [ms for ms, near in zip(times, results, strict=True) if not near.swept]
    yield f"{line}; {len(local)} of {len(times)} local, in {statistics.median(local or [0]):.3f}"


def epsilon(case):
    offsets = np.r_[0, np.bincount(case.sources, minlength=case.particles).cumsum()]
    targets = case.targets[np.lexsort((case.targets, case.sources))]
    size = 1 << case.particles.bit_length()
    scratch = *np.zeros((2, size)), *np.zeros((2, size), np.int64), np.zeros(size, np.uint8)
    for threshold in EPSILONS:

        def plain(seed, threshold=threshold):
            values, unpushed = plain_push(offsets, targets, seed, threshold, *scratch)
            return values[np.argpartition(values, -min(TOP, len(values)))[-TOP:]], unpushed

        ours, results = case.times(lambda seed, e=threshold: case.near(seed, epsilon=e))
        theirs, lists = case.times(plain)
        for near, (best, unpushed) in zip(results, lists, strict=True):
            require(abs(near[0][1] - best.max()) < near.bound + unpushed + 1e-12, "a push differs")
        bound = statistics.median(near.bound for near in results)
        ours, theirs = statistics.median(ours), statistics.median(theirs)
        yield f"{threshold:g}: {ours:.3f} ms to a bound of {bound:.1e}; a plain push {theirs:.3f}"


def change(case):
    def add_and_ask(seed):
        case.graph.add_links(next(additions))
        return case.near(seed)

    ends = case.random.integers(case.particles, size=(len(case.seeds) + 1, 100, 2)).tolist()
    additions = iter([[(case.names[a], case.names[b]) for a, b in links] for links in ends])
    together = statistics.median(case.times(add_and_ask)[0])
    alone = statistics.median(case.times(case.near)[0])
    yield f"{len(case.sources):,} links: 100 more and a query {together:.2f} ms; alone {alone:.2f}"


def batch(case):
    seeds = [case.names[seed] for seed in case.random.choice(case.linking, 8 * len(case.seeds))]
    case.graph.personalized(seeds[:32], TOP)
    seconds, results = timed(case.graph.personalized, seeds, TOP)
    require(results[0] == case.graph.near(seeds[0], TOP), "a query differs in a batch")
    swept = sum(near.swept for near in results.values())
    yield f"{len(seeds) / seconds:,.0f} queries a second; {swept} of {len(seeds)} swept"


def daemon(case):
    """Local queries, which are those that were not swept."""
    with tempfile.TemporaryDirectory() as folder:
        file, done = Path(folder) / "graph.npz", threading.Event()
        np.savez(file, **{"from": case.sources, "to": case.targets})
        with Daemon(Path(folder) / "data", backend=case.backend) as served:
            client = served.client
            result_of(*RANKD, "push", file, "--server", served.address)
            client.close_window()

            def windows():
                while not done.is_set():
                    ends = case.random.integers(case.particles, size=(2, 100)).astype(str)
                    client.write(Batch().add_links(*ends.tolist()))
                    client.close_window()

            case.seeds = [seed for seed in case.seeds if not case.near(seed).swept]
            ask = lambda seed: client.near(str(seed), TOP).window.number  # noqa: E731
            idle, busy, seen = case.times(ask)[0], [], set()
            (writer := threading.Thread(target=windows)).start()
            while len(seen) < 8:
                times, numbers = case.times(ask)
                busy, seen = busy + times, seen | set(numbers)
            done.set()
            writer.join()
    median, tail, worst = np.percentile(busy, [50, 99, 100])
    yield (
        f"{statistics.median(idle):.2f} ms; beside windows {median:.2f}, "
        f"99% in {tail:.1f}, and all in {worst:.1f}"
    )


def main():
    parts = {part.__name__: part for part in (exact, epsilon, batch, daemon, change)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graphs", nargs="+", metavar="GRAPH")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=41, help="how many to ask")
    parser.add_argument("--only", nargs="+", choices=parts, default=["exact", "epsilon", "change"])
    asked = parser.parse_args()
    for name in asked.graphs:
        case = Case(name, asked)
        for title, part in parts.items():
            for line in part(case) if title in asked.only else ():
                print(f"{case.title}, {title}: {line}", flush=True)


if __name__ == "__main__":
    main()
