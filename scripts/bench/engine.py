"""Times the engine beside its peers. Every result is checked before its time is shown.

    python -m scripts.bench.engine [--backend cpu|cuda] [--seed N] [WORKLOAD ...]

Roots for seed 1 are go-cyber's. For other seeds, the other back end or thread count vouches.
"""

import argparse
import json
import os
import time
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np

from rankd import Engine, Settings
from rankd.backend import open_backend
from rankd.base.arrays import download
from rankd.cluster.collectives import Cluster
from rankd.merkle.proof import fold, parent, value_leaf
from rankd.merkle.tree import Tree
from rankd.native import threads
from scripts.bench import peer_programs
from scripts.bench.timing import median_ms, require, timed_ms
from tests.support import workloads
from tests.support.paths import DATA

ROOTS = json.loads((DATA / "vectors/workloads.json").read_text())["roots"]
DEFAULTS = {
    "cpu": ["hubs-3m", "rmat-20"],
    "cuda": ["hubs-3m", "hubs-30m", "rmat-20", "rmat-22", "flat-22", "rmat-24"],
}
NEW_LINKS, NEW_STAKES = 10_000, 1_000
STEPS = 100
LEAVES = 3_000_000
# The bytes that a step must move for each link, and for each particle that a link leads to.
TRAFFIC = {"cyberrank": (12, 16), "pagerank": (4, 40)}


def phases(window):
    return ", ".join(f"{phase} {1e3 * seconds:.2f}" for phase, seconds in window.seconds.items())


def bandwidth(device):
    """Bytes a second, read and written, of a large copy on all cores or on the GPU."""
    source, target = device.xp.ones((2, 1 << 27 if device.name == "cuda" else 1 << 25))
    spans = threads.spans(len(source), 1 if device.name == "cuda" else threads.count())

    def once():
        start = time.perf_counter()
        threads.run(lambda s: device.xp.copyto(target[slice(*s)], source[slice(*s)]), spans)
        device.synchronize()
        return time.perf_counter() - start

    return 2e3 * source.nbytes / median_ms(once, 5)


def tree_ms(device):
    """From distinct values on the device to their root on the host."""
    values = workloads.draw(device.xp, LEAVES, 1, 0)

    def root():
        return Tree(device, Cluster(), values, range(LEAVES)).root()

    level, peaks = list(map(value_leaf, values.tolist())), []
    while level:
        peaks = level[len(level) & ~1 :] + peaks
        level = list(map(parent, level[::2], level[1::2]))
    require(root() == fold(peaks), "the tree")
    return timed_ms(root, 21 if device.name == "cuda" else 3)


def peer_matrix(device, particles, sources, targets):
    """SciPy's or cuSPARSE's CSR: column-stochastic, f64, 32-bit indices, repeats merged."""
    sparse = import_module("cupyx.scipy.sparse" if device.name == "cuda" else "scipy.sparse")
    sources, targets = (device.xp.asarray(ends).astype(np.int32) for ends in (sources, targets))
    out = device.xp.bincount(sources, minlength=particles)
    matrix = sparse.coo_matrix((1.0 / out[sources], (targets, sources)), (particles, particles))
    return matrix.tocsr(), out == 0


def peer_bound(matrix, dangling, rank, damping):
    """The L1 error that the residual proves, measured on the peer's matrix."""
    step = damping * (matrix @ rank) + (damping * rank[dangling].sum() + 1 - damping) / len(rank)
    return float(abs(step - rank).sum()) / (1 - damping)


class Bench:
    def __init__(self, name, seed, backend, speed):
        self.name, self.device, self.bandwidth = name, open_backend(backend), speed
        graph = workloads.generate(name, seed, self.device.xp)
        self.particles, self.stakes = graph["particles"], download(graph["stakes"])
        self.links = [download(graph[column]) for column in ("from", "to", "neuron")]
        self.repeats = 9 if backend == "cuda" and len(self.links[0]) < 2e7 else 3
        known = [case["root"] for case in ROOTS if (case["workload"], case["seed"]) == (name, seed)]
        self.root = bytes.fromhex(known[0]) if known else self.second_opinion()

    def second_opinion(self):
        with patch.dict(os.environ, RANKD_THREADS="5"):
            return self.engine("cyberrank", backend="cpu").rank().root

    def engine(self, algorithm, backend=None):
        engine = Engine(algorithm, backend or self.device.name)
        engine.grow(self.particles)
        engine.add_links(*self.links[: 3 if algorithm == "cyberrank" else 2])
        if algorithm == "cyberrank":
            engine.set_stakes(self.stakes)
        return engine

    def show(self, what, ms, remark=""):
        print(f"{self.name:9} {what:34} {ms:10.3f} ms  {remark}", flush=True)

    def from_arrays(self, algorithm, root):
        def once():
            start = time.perf_counter()
            self.window = self.engine(algorithm).rank()
            require(self.window.root == root, f"{algorithm} from arrays")
            return time.perf_counter() - start

        ms = median_ms(once, self.repeats)
        remark = f"{self.window.iterations} steps; {phases(self.window)}"
        self.show(f"{algorithm}, arrays to root", ms, remark)

    def resident_window(self):
        """Each round takes the last links and some stakes away, then times their return."""
        engine = self.engine("cyberrank")
        new = [column[-NEW_LINKS:] for column in self.links]
        neurons = np.random.default_rng(0).permutation(len(self.stakes))[:NEW_STAKES]
        stakes = self.stakes[neurons]

        def once():
            engine.remove_links(*new)
            engine.set_stakes(stakes + np.uint64(1000), neurons)
            require(engine.rank().root != self.root, "the change made no difference")
            start = time.perf_counter()
            engine.add_links(*new)
            engine.set_stakes(stakes, neurons)
            self.window = engine.rank()
            require(self.window.root == self.root, "resident window")
            return time.perf_counter() - start

        ms = median_ms(once, 2 * self.repeats + 1)
        self.show("cyberrank, resident window", ms, phases(self.window))

    def iteration(self, algorithm, peer_ms, linked):
        """A whole step, the stop test's trip to the host included."""
        engine, settings = self.engine(algorithm), Settings(iterations=STEPS)
        ms = median_ms(lambda: engine.rank(settings).seconds["iterate"] / STEPS, 3)
        links = engine.rank(Settings(iterations=0)).links
        floor = 1e3 * np.dot(TRAFFIC[algorithm], (links, linked)) / self.bandwidth
        remark = f"{ms / peer_ms:.2f} of the peer, {ms / floor:.1f} of the floor"
        self.show(f"{algorithm}, one iteration", ms, f"{remark}; {links / ms / 1e6:.1f} G links/s")

    def peer_product(self, peer, multiply):
        def once():
            start = time.perf_counter()
            for _ in range(STEPS):
                multiply()
            self.device.synchronize()
            return (time.perf_counter() - start) / STEPS

        ms = median_ms(once, 3)
        self.show(f"{peer}, one product", ms)
        return ms

    def torch_product(self):
        matrix, vector = peer_programs.torch_matrix(self.particles, *self.links[:2])
        self.peer_product("PyTorch", lambda: matrix.mv(vector))

    def checked_pagerank_root(self, matrix, dangling):
        window = self.engine("pagerank").rank()
        rank = self.device.xp.asarray(window.values())
        require(peer_bound(matrix, dangling, rank, 0.85) <= 1e-9, "PageRank's residual")
        return window.root

    def run(self):
        self.from_arrays("cyberrank", self.root)
        self.resident_window()
        matrix, dangling = peer_matrix(self.device, self.particles, *self.links[:2])
        self.from_arrays("pagerank", self.checked_pagerank_root(matrix, dangling))
        on_gpu, vector = self.device.name == "cuda", self.device.xp.ones(self.particles)
        peer_ms = self.peer_product("cuSPARSE" if on_gpu else "SciPy", lambda: matrix @ vector)
        if on_gpu and find_spec("torch"):
            self.torch_product()
        linked = int((matrix.indptr[1:] > matrix.indptr[:-1]).sum())
        for algorithm in TRAFFIC:
            self.iteration(algorithm, peer_ms, linked)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    device = open_backend(arguments.backend)
    speed = bandwidth(device)
    print(f"{device.description}, copying {speed / 1e9:,.0f} GB/s")
    print(f"a tree of {LEAVES:,} values: {tree_ms(device):.3f} ms")
    for name in arguments.workloads or DEFAULTS[device.name]:
        Bench(name, arguments.seed, device.name, speed).run()


if __name__ == "__main__":
    main()
