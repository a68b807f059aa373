"""Run by test_shards.py under MPI. Each scenario must give what one shard gives by itself.

python -m tests.cluster.on_shards BACKENDS TRANSPORT
"""

import sys
from contextlib import suppress
from importlib import import_module
from itertools import chain, count, repeat
from unittest.mock import patch

import numpy as np

import rankd.graph.resident
import rankd.window
from rankd import Engine, InputError, Settings
from rankd.cluster import collectives, start, wire
from rankd.cluster.collectives import Cluster
from rankd.graph import partition
from rankd.merkle.proof import verify
from rankd.rank.queries import answers, push
from tests.support import graphs, workloads
from tests.support.sites import sites
from tests.support.zoo import zoo


class Pair:
    """A sharded engine, whose shards each give some of the links, and a lone one beside it."""

    def __init__(self, algorithm, cluster, backend):
        self.cluster = cluster
        self.engines = Engine(algorithm, backend, cluster), Engine(algorithm, "cpu")

    def everywhere(self, method, *arguments):
        for engine in self.engines:
            getattr(engine, method)(*arguments)

    def dealt(self, method, *columns, by_leader=False):
        shard, shards = self.cluster.shard, self.cluster.shards
        own = slice(0 if shard else None) if by_leader else slice(shard, None, shards)
        getattr(self.engines[0], method)(*(c if c is None else c[own] for c in columns))
        getattr(self.engines[1], method)(*columns)

    def check(self, settings=None, seeds=None):
        window, alone = (engine.rank(settings, seeds) for engine in self.engines)
        for fact in "root", "subtree_roots", "particles", "links", "iterations", "bound":
            assert getattr(window, fact) == getattr(alone, fact), fact
        size = window.particles
        edges = np.cumsum([shard.particles for shard in window.shards]).tolist()
        for number in sorted({0, *edges, *(edge - 1 for edge in edges)} - {-1, size}):
            assert verify(alone.root, size, window.prove(number))
        mine, wanted = (bulk_reads(result) for result in (window, alone))
        assert mine == wanted or not self.cluster.leads
        return window


def bulk_reads(window):
    ranked = [entry for piece in window.ranked() for entry in zip(*map(list, piece), strict=True)]
    return window.values().tolist(), [column.tolist() for column in window.top(25)], ranked


def go_cyber_vectors(new):
    """Among them are graphs with fewer particles than shards, and none."""
    for vector in graphs.CYBERRANK_VECTORS:
        links = graphs.columns(vector["links"])
        pair, textbook = new("cyberrank"), new("pagerank")
        for engines, columns in (pair, links), (textbook, links[:2]):
            engines.everywhere("grow", vector["particles"])
            engines.dealt("add_links", *columns)
        pair.everywhere("set_stakes", vector["stakes"])
        pair.everywhere("set_degrees", vector.get("degrees"))
        window = pair.check(Settings(vector["damping"], vector["tolerance"]))
        assert window.root.hex() == vector["expect"]["root"]
        textbook.check()
        textbook.check(Settings(tolerance=1e-5, solver="fgmres"))


def a_graph_that_grows_and_shrinks(new):
    graph = workloads.generate("hubs-30k", seed=5)
    order = np.argsort(np.maximum(graph["from"], graph["to"]))  # so that new particles keep coming
    sources, targets, neurons = (graph[column][order] for column in ("from", "to", "neuron"))
    cyberrank, pagerank = new("cyberrank"), new("pagerank")
    cyberrank.everywhere("set_stakes", graph["stakes"])
    for round_, part in enumerate(np.array_split(np.arange(len(order)), 3)):
        weights = neurons[part] / 7 if round_ == 1 else None
        cyberrank.dealt("add_links", sources[part], targets[part], neurons[part], by_leader=True)
        pagerank.dealt("add_links", sources[part], targets[part], None, weights)
        cyberrank.check(Settings(tolerance=1e-5))
        window = pagerank.check(seeds=(targets[part[:50]], np.arange(50)) if round_ else None)
    work = [shard.links + shard.particles for shard in window.shards]
    assert max(work) <= 1.15 * np.mean(work)
    cyberrank.dealt("remove_links", sources[::3], targets[::3], neurons[::3])
    pagerank.dealt("remove_links", sources[::3], targets[::3], by_leader=True)
    cyberrank.everywhere("set_stakes", [5, 0], [0, 1])
    for pair in cyberrank, pagerank:
        pair.everywhere("remove_out_links", [0, 20_000])
        pair.check(Settings(iterations=3))


def a_hub_that_outweighs_a_share(new):
    sources, targets = np.arange(20_000) % 500, np.full(20_000, 250)
    cyberrank, pagerank = new("cyberrank"), new("pagerank")
    cyberrank.everywhere("set_stakes", np.arange(40) * 10**9)
    cyberrank.dealt("add_links", sources, targets, np.arange(20_000) // 500)
    pagerank.dealt("add_links", sources, targets)
    cyberrank.check()
    shards = pagerank.check().shards
    assert len(shards) < 4 or any(shard.particles == 0 for shard in shards)


def krylov_solves_and_batches_of_queries(new):
    pair = new("pagerank")
    sources, targets = sites(6000)
    pair.dealt("add_links", sources, targets, None, sources % 5 + 0.5)
    pair.check(Settings(0.99))
    window = pair.check(Settings(0.99, solver="fgmres"))
    assert window.products > window.iterations
    seeds = [([query, 5999 - 40 * query], [1, query]) for query in range(5)]
    sharded, alone = (
        [(a.numbers.tolist(), a.values.tolist(), a.bound) for a in engine.personalized(seeds, 9)]
        for engine in pair.engines
    )
    assert sharded == alone or not pair.cluster.leads


def lonely_particles_fold_and_unfold(new):
    pair = new("pagerank")
    pair.dealt("add_links", *graphs.with_lonely_sources(*sites(2000)))
    pair.check(Settings(0.5))
    assert pair.check(Settings(0.99, tolerance=1e-6)).solver == "anderson"
    pair.check(Settings(0.99, tolerance=1e-6, solver="fgmres"))


def all_shards_refuse_the_same_mixtures(new):
    for shape in "in chain", "looped out random tree", "citations with a few cycles":
        pair = new("pagerank")
        pair.dealt("add_links", *zoo(400, seed=3)[shape])
        pair.check(Settings(0.99))


def refusals_reach_every_shard(new):
    pair = new("cyberrank")
    pair.everywhere("set_stakes", [2**63, 2**63])
    pair.dealt("add_links", np.array([9, 9]), np.array([0, 19]), np.array([0, 1]))
    engine, last = pair.engines[0], pair.cluster.shard == pair.cluster.shards - 1
    for call, cause in (
        (lambda: engine.add_links([-1 if last else 1], [2], [0]), "-1 is among"),
        (engine.rank, "particle number 9"),
    ):
        try:
            call()
        except InputError as error:
            assert cause in str(error)
        else:
            raise AssertionError(f"not refused: {cause}")
    pair.everywhere("set_stakes", [2**63, 2**63 - 1])
    pair.check()


def a_failure_between_any_two_messages_loses_nothing(new):
    """All shards fail alike, while they deal links out, merge them, and move rows."""
    pair, ends = new("pagerank"), np.arange(10_000)
    engine, cluster = pair.engines[0], pair.cluster
    pair.dealt("add_links", ends % 7, ends % 5)
    own = ends[cluster.shard :: cluster.shards]
    pair.engines[1].add_links(ends % 11, ends % 90)

    def failing(method, plan):
        def call(*arguments):
            if next(plan):
                raise MemoryError
            return method(*arguments)

        return call

    for call in lambda: engine.add_links(own % 11, own % 90), engine.snapshot:
        for messages in count():
            plan = chain(repeat(False, messages), [True])
            names = "allgather", "allgather_integers", "allreduce", "exchanging"
            failures = {name: failing(getattr(cluster, name), plan) for name in names}
            with suppress(MemoryError), patch.multiple(cluster, **failures):
                call()
                break
        assert messages > 1
    pair.check(Settings(iterations=2))


def main(backends, transport):
    rankd.graph.resident.CHUNK, rankd.window.PIECE, wire.LARGEST_MESSAGE = 9000, 5000, 20_000
    patch.multiple(answers, NARROWEST_ON_CPU=2, SPARSEST_ON_CPU=0).start()
    patch.multiple(push, SMALL_GRAPH=0, FIRST_REACH=0).start()  # so that queries are swept
    with start.join(transport) as cluster:
        assert type(cluster) is not Cluster
        if "cuda" in backends:
            import_module("rankd.backend.cuda.ipc").MAILBOX_BYTES = 1 << 17
        collectives.FEW_BYTES, partition.FEW_LINKS = 1000, 30
        cluster.spans_hosts |= transport != "ipc" and cluster.shards in (3, 4)  # splits the rows
        backend = backends[cluster.shard % len(backends)]
        for scenario in (
            go_cyber_vectors,
            a_graph_that_grows_and_shrinks,
            a_hub_that_outweighs_a_share,
            krylov_solves_and_batches_of_queries,
            lonely_particles_fold_and_unfold,
            all_shards_refuse_the_same_mixtures,
            refusals_reach_every_shard,
            a_failure_between_any_two_messages_loses_nothing,
        ):
            scenario(lambda algorithm: Pair(algorithm, cluster, backend))
        if all(cluster.allgather(True)) and cluster.leads:
            print(f"{cluster.shards} shards agree through {cluster.transport}")


if __name__ == "__main__":
    main(sys.argv[1].split(","), sys.argv[2])
