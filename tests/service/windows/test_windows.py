"""Windows and reads, against a plain model of the graph, on real daemons and shards."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import psutil
import pytest

from rankd import Engine
from rankd.client import Batch, Client, VerificationError
from tests.support import reference
from tests.support.daemons import Daemon, root_of_export
from tests.support.serving import chain, refused, until


class Model:
    """Makes random batches, and keeps what they should lead to."""

    def __init__(self, algorithm, seed):
        self.staked, self.random = algorithm == "cyberrank", random.Random(seed)
        self.numbers, self.links, self.stakes, self.reach = {}, [], {}, 5

    def batch(self):
        batch = Batch()
        steps = [
            self.add,
            self.add,
            self.remove,
            self.replace,
            self.stake if self.staked else self.add,
        ]
        for step in self.random.choices(steps, k=4):
            step(batch)
        self.add(batch)
        self.reach += 12
        return batch

    def names(self, count):
        return [f"é{int(self.random.random() ** 2 * self.reach)}" for _ in range(count)]

    def add(self, batch, sources=None):
        sources = sources or self.names(self.random.randint(1, 40))
        targets, count = self.names(len(sources)), len(sources)
        weighted = not self.staked and self.reach > 30 and self.random.random() < 0.5
        tags = self.random.choices("uvwxyz" if self.staked else [0, 0.1, 2, 1e9], k=count)
        batch.add_links(sources, targets, tags if self.staked else None, tags if weighted else None)
        for link in zip(
            sources, targets, tags if self.staked or weighted else [1] * count, strict=True
        ):
            self.links.append(link)
            for name in link[:2]:
                self.numbers.setdefault(name, len(self.numbers))

    def remove(self, batch):
        width = self.random.choice([2, 3]) if self.staked else 2
        chosen = self.random.sample(self.links, min(len(self.links), 8))
        gone = [link[:width] for link in [*chosen, ("unknown", "é0", "nobody")]]
        batch.remove_links(*zip(*gone, strict=True))
        self.links = [link for link in self.links if link[:width] not in gone]

    def replace(self, batch):
        (name,) = self.names(1)
        batch.remove_out_links([name])
        self.links = [link for link in self.links if link[0] != name]
        self.add(batch, [name] * 3)

    def stake(self, batch):
        stakes = {self.random.choice("tuvwx"): self.random.getrandbits(60) for _ in range(3)}
        batch.set_stakes(stakes)
        self.stakes |= stakes

    def values(self):
        links = [(self.numbers[a], self.numbers[b], tag) for a, b, tag in self.links]
        if self.staked:
            stakes = dict.fromkeys("uvwxyz", 0) | self.stakes
            return reference.cyberrank(len(self.numbers), links, stakes)[0]
        engine, (sources, targets, weights) = Engine("pagerank", "cpu"), zip(*links, strict=True)
        engine.grow(len(self.numbers))
        engine.add_links(sources, targets, weights=weights)
        return engine.rank().values().tolist()

    def check(self, client):
        head, values = client.close_window().head, self.values()
        _, served, names = client.all_values(names=True, trusted=head)
        assert (served.tolist(), names.to_pylist()) == (values, list(self.numbers))
        assert root_of_export(client) == head.root
        best = sorted(self.numbers, key=lambda name: -values[self.numbers[name]])
        assert [entry.particle for entry in client.top(1000, trusted=head).entries] == best[:1000]
        assert [entry.particle for entry in client.top(3, 2).entries] == best[2:5]
        for name in self.random.sample(best, 2) + best[:1]:
            for read, end in (client.out_links, 0), (client.backlinks, 1):
                others = {link[1 - end] for link in self.links if link[end] == name}
                page = read(name, 4, 1, verify=True)
                assert [e.particle for e in page.entries] == [n for n in best if n in others][1:5]
                assert page.total == len(others)
        return head


@pytest.mark.parametrize("algorithm", ["cyberrank", "pagerank"])
def test_any_history_on_any_shard_count_gives_the_graphs_own_values(tmp_path, backend, algorithm):
    model, head, events = Model(algorithm, seed=1), None, []
    for shards in (1, 3, 2):
        with Daemon(tmp_path, "--shards", shards, backend=backend) as daemon:
            client = daemon.client
            if head:
                assert client.window().head == head
                client.value("é0", trusted=head)
            for _ in range(5):
                for _ in range(model.random.choice([1, 1, 2, 60])):
                    client.write(model.batch())
                head = model.check(client)
            assert len(client.window().shards) == shards
            client.write(model.batch())  # one that only the next daemon ranks
            assert daemon.stop() == 0
            events += [event["event"] for event in daemon.events()]
    assert "compacted" in events


def test_a_killed_shard_stops_the_daemon(tmp_path):
    with Daemon(tmp_path, "--shards", 2) as daemon:
        daemon.client.write(chain("a", "b", "c"))
        head, family = daemon.client.close_window().head, daemon.family()
        daemon.shards()[1].kill()
        assert daemon.process.wait(60) != 0
        assert "shard 1 was killed" in daemon.errors()
        until(
            lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family)
        )
    with Daemon(tmp_path) as daemon:
        assert daemon.client.close_window().head == head


@pytest.mark.parametrize("shards", [1, 2])
def test_a_failed_window_keeps_the_last_root_and_leaves_writes_open(tmp_path, shards):
    with Daemon(tmp_path, "--max-iterations", 3, "--shards", shards) as daemon:
        client = daemon.client
        client.write(chain("a", "b", "a"))
        first = client.close_window()
        sequence = client.write(chain(*"bcdefg")).sequence
        with refused("FAILED_PRECONDITION", "raise --max-iterations"):
            client.close_window()
        with refused("FAILED_PRECONDITION", "raise --max-iterations"):
            client.value("c", after=sequence)
        assert client.window() == first
        assert "the last window failed" in client.status().trouble
        assert root_of_export(client) == first.head.root
        client.write(Batch().remove_out_links(list("abcdefg")))
        assert client.close_window().head.number == 2
        assert client.status().trouble == ""


@pytest.mark.parametrize("shards", [1, 2])
def test_a_stalled_window_is_shown_blocks_nothing_and_yields_to_sigterm(tmp_path, shards):
    endless = (
        "--damping",
        0.9999999,
        "--tolerance",
        1e-7,
        "--max-iterations",
        10**12,
        "--solver",
        "power",
    )
    with Daemon(tmp_path, *endless, "--every", 0.01, "--stall", 0.05, "--shards", shards) as daemon:
        client = daemon.client
        head = client.window(after=client.write(chain("a", "b", "a")).sequence).head
        client.write(chain("c", "a"))
        until(lambda: "has been running" in client.status().trouble)
        assert client.write(chain("d", "a")).sequence == 3
        assert client.value("a", trusted=head).value == 0.5
        assert daemon.stop() == 0
        assert daemon.events()[-1]["event"] == "stopped"


def test_an_empty_daemon_has_the_root_of_nothing_and_no_algorithm_yet(tmp_path):
    with Daemon(tmp_path) as daemon:
        client = daemon.client
        with refused("NOT_FOUND", "no window has been published"):
            client.top()
        head = client.close_window().head
        assert head.root == head.names_root == root_of_export(client)
        assert (client.top().entries, client.status().algorithm) == ([], "")
        assert len(client.all_values(names=True, verify=True)[1]) == 0
        client.write(Batch().remove_particles(["a"]).remove_links(["a"], ["b"]))
        assert (client.close_window().head.sequence, client.status().algorithm) == (1, "")
        client.write(Batch().add_links(["a"], ["b"], ["unstaked"]))
        assert client.close_window().head.algorithm == "cyberrank"
        assert client.export()[1]["stakes"].tolist() == [0]


@pytest.fixture(scope="module")
def ticking(tmp_path_factory, backend):
    with Daemon(tmp_path_factory.mktemp("data"), "--every", 0.01, backend=backend) as daemon:
        daemon.client.top(after=daemon.client.write(chain("a", "b", "c")).sequence)
        yield daemon.client


def test_an_unchanged_graph_makes_no_window(ticking):
    assert ticking.close_window() == ticking.close_window() == ticking.window()


def test_recent_windows_keep_their_values_and_all_their_roots(ticking):
    heads = []
    for name in "vwxyz":
        heads.append(ticking.values([name], after=ticking.write(chain("a", name)).sequence).window)
    assert [ticking.window(head.number).head for head in heads] == heads
    assert len({ticking.value("a", trusted=head).value for head in heads[-3:]}) == 3
    with refused("NOT_FOUND", "are gone"):
        ticking.value("a", trusted=heads[-4])
    with refused("NOT_FOUND", "has no particle 'z'"):
        ticking.value("z", trusted=heads[-2])
    with refused("NOT_FOUND", "links of window"):
        ticking.backlinks("a", trusted=heads[-2])


def test_the_client_catches_answers_from_another_tree(ticking):
    head = ticking.window().head
    for field in "root", "names_root":
        other = replace(head, **{field: bytes(32)})
        with pytest.raises(VerificationError):
            ticking.top(trusted=other)
        with pytest.raises(VerificationError):
            ticking.all_values(names=True, trusted=other)


def test_proofs_hold_while_windows_run(ticking):
    done = threading.Event()

    def read():
        seen = set()
        while not done.is_set():
            seen.add(ticking.values(["a", "b"], [2], verify=True).window.number)
            ticking.top(20, verify=True)
            ticking.out_links("a", verify=True)
        return seen

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for turn in range(60):
                names = [f"{turn}.{i}" for i in range(300)]
                ticking.top(after=ticking.write(chain("a", *names)).sequence)
        finally:
            done.set()
    assert len(set.union(*(reader.result() for reader in readers))) > 1


def test_a_subscription_has_no_gap_across_a_restart(tmp_path):
    def publish(client, names):
        return [(client.write(chain("a", name)), client.close_window())[1] for name in names]

    with Daemon(tmp_path) as first, Client(first.address, patience=120) as subscriber:
        published = publish(first.client, "bc")
        everything, newest = subscriber.subscribe(after=0), subscriber.subscribe()
        assert (next(everything), next(newest)) == tuple(published)
        first.kill()
        with Daemon(tmp_path, "--listen", first.address) as second:
            published += publish(second.client, map(str, range(70)))
            assert list(islice(everything, 71)) == published[1:]
            assert list(islice(newest, 70)) == published[2:]
