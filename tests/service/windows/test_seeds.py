"""Seeded windows, and their statements, on a real daemon."""

import numpy as np
import pytest

import rankd
from rankd.client import Batch
from rankd.service.store.database import ROW_LINKS
from rankd.v1 import rankd_pb2 as pb
from tests.support import stores
from tests.support.commands import mpiexec
from tests.support.daemons import Daemon
from tests.support.serving import refused, run

SOURCES, TARGETS = list("abcadx"), list("bcaddy")


def stated(seeds):
    return rankd.pagerank((SOURCES, TARGETS), personalize=seeds, backend="cpu").statement


def test_the_last_seeds_hold_and_bad_ones_change_nothing(tmp_path, backend):
    with Daemon(tmp_path, backend=backend) as daemon:
        client = daemon.client

        def after(batch):
            client.write(batch)
            return client.close_window().statement

        seeds = {"a": 3, "c": 1}
        assert after(Batch().set_seeds(seeds).add_links(SOURCES, TARGETS)) == stated(seeds)
        assert client.value("y", verify=True).value == 0
        assert after(Batch().set_seeds(["x"]).set_seeds(["b"])) == stated(["b", "x"])
        for status, cause, batch in [
            ("NOT_FOUND", "seed 'typo' is not in", Batch().set_seeds(["a", "typo"])),
            ("INVALID_ARGUMENT", "above 0", Batch().set_seeds({"a": 0})),
            ("INVALID_ARGUMENT", "not negative", Batch().set_seeds({"a": -1})),
            ("INVALID_ARGUMENT", "finite", Batch().set_seeds({"a": np.nan})),
        ]:
            with refused(status, cause):
                client.write(batch.add_links(["new"], ["a"]))
        assert client.close_window().statement == stated(["b", "x"])
        rows = pb.Seeds(rows=[pb.Seed(particle="d"), pb.Seed(particle="a", weight=2)])
        assert after(Batch().extend([pb.Change(set_seeds=rows)])) == stated({"a": 2, "d": 1})
        assert after(Batch().set_seeds([])) == stated(None)


def test_top_lists_leave_out_what_no_seed_reaches(tmp_path):
    with Daemon(tmp_path) as daemon:
        batch = Batch().add_links(SOURCES, TARGETS).set_seeds(["a"]).add_to_set("some", ["b", "x"])
        daemon.client.write(batch)
        daemon.client.close_window()
        best = rankd.pagerank((SOURCES, TARGETS), personalize=["a"], backend="cpu").top(10)
        for page, listed, total in [
            (daemon.client.top(10), [name for name, _ in best], 4),
            (daemon.client.top(10, 4), [], 4),
            (daemon.client.top(10, among="some"), ["b"], 1),
        ]:
            assert ([entry.particle for entry in page.entries], page.total) == (listed, total)


def test_seeds_outlive_compaction_a_crash_and_a_restore(tmp_path):
    names = list(map(str, range(ROW_LINKS + 5)))  # more than one row of the store holds of links
    with Daemon(tmp_path / "data") as daemon:
        client = daemon.client
        client.write(Batch().add_particles(names).add_links(["0"], ["1"]).set_seeds(names[2:]))
        client.write(Batch().set_seeds(names[1:]))
        window = client.close_window()
        assert np.array_equal(client.export()[1]["seeds"], np.arange(1, len(names)))
        client.write(Batch().add_particles(["0"]))  # changes nothing, but needs another window
        assert client.close_window().statement == window.statement
        assert "compacted" in [event["event"] for event in daemon.events()]
        (tmp_path / "copy.db").write_bytes(b"".join(client.backup()))
    assert run("restore", tmp_path / "copy.db", "--data", tmp_path / "new").returncode == 0
    for folder in "data", "new":
        with Daemon(tmp_path / folder) as daemon:
            daemon.client.write(Batch().add_particles(["0"]))
            assert daemon.client.close_window().statement == window.statement


def test_neither_batches_nor_neurons_numbers_show_in_a_commitment(tmp_path, backend):
    links, stakes = (
        (list("aaab"), list("bbca"), ["zo", "al", "zo", "m"]),
        {"m": 5, "al": 7, "zo": 90},
    )
    with Daemon(tmp_path, backend=backend) as daemon:
        for link in zip(*links, strict=True):
            daemon.client.write(Batch().add_links(*([name] for name in link)))
            daemon.client.close_window()
        daemon.client.write(Batch().set_stakes(stakes))
        assert daemon.client.close_window().statement == rankd.cyberrank(links, stakes).statement
        with refused("INVALID_ARGUMENT", "has seeds, which is for pagerank"):
            daemon.client.write(Batch().set_seeds(["a"]))


@pytest.mark.parametrize("name", ["cyberrank", "power"])
def test_of_a_released_store_the_newest_window_gains_a_statement(tmp_path, name):
    with Daemon(stores.unpack("0.1.0", name, tmp_path / "data")) as daemon:
        newest = daemon.client.window()
        assert newest.statement.root == newest.head.root
        assert daemon.client.window(newest.head.number) == newest
        assert daemon.client.window(1).statement is None


def test_a_daemon_on_shards_gives_the_same_statement(tmp_path):
    mpiexec(3)
    with Daemon(tmp_path, "--shards", 3) as daemon:
        daemon.client.write(Batch().add_links(SOURCES, TARGETS).set_seeds(["x", "a"]))
        assert daemon.client.close_window().statement == stated(["a", "x"])
