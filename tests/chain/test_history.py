"""A chain's heights in the store."""

from contextlib import ExitStack, closing
from dataclasses import replace

from rankd.chain import history
from rankd.chain.checkpoint import Freeze
from rankd.chain.windows import ChainWindows
from rankd.cluster.collectives import Cluster
from rankd.service.ingest.capacity import Capacity
from rankd.service.ingest.ledger import Ledger
from rankd.service.metrics import Metrics
from rankd.service.store.database import Store
from rankd.service.windows.publisher import Publisher, Windows
from rankd.service.windows.ranker import Ranker
from rankd.service.workers.shards import Shards, Worker
from tests.support.following import ANN, BOB


def test_old_checkpoints_go_and_their_changes_are_joined(tmp_path, monkeypatch):
    def reopened():
        stack.close()
        store = stack.enter_context(closing(Store(tmp_path)))
        ledger = Ledger(store, Capacity(1 << 40, 1 << 40, True, 3))
        shards = Shards(Cluster(), Worker(Cluster(), "cpu"))
        ranker = Ranker(store, shards, ledger.particles, ledger.neurons, None)
        return store, history.History(
            store,
            ledger,
            ChainWindows(Publisher(store, ranker, Windows(store, 3), Metrics()), shards),
        )

    monkeypatch.setattr(history, "CHECKPOINTS", 8)
    monkeypatch.setattr(history, "LOOSE_WRITES", 6)
    with ExitStack() as stack:
        (store, kept), roots = reopened(), {}
        kept.claim("test")
        for height in range(1, 41):
            with kept.step() as step:
                ends = step.number(["hub", f"Qm{height}", "hub", "other"])
                step.add_links(ends[0::2], ends[1::2], [ANN, BOB])
                step.set_holdings(
                    {ANN: history.Holding(99, height), BOB: history.Holding(height, 1)}
                )
                due, before = Freeze(height, 0.8, 1e-3), kept.last.newest
                step.result = replace(kept.last, height=height, due=due, in_effect=before)
            kept.rank_if_due()
            roots[height] = kept.newest.head.root
        assert len(store.select("changes", "")) < 30
        store, kept = reopened()
        oldest = kept.since(0)[0]
        assert 28 < oldest.height <= 32
        kept.rewind(oldest)
        assert reopened()[1].newest.head.root == roots[oldest.height]
