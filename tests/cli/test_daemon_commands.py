"""The commands, as a user types them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rankd import RankdError
from rankd.client import verify
from tests.support import workloads
from tests.support.daemons import RANKD, Daemon
from tests.support.paths import EXAMPLES
from tests.support.serving import chain, failure, run

SAME = "algorithm", "root", "subtree_roots", "particles", "links", "iterations", "products"


def ask(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def same(document):
    return {key: document[key] for key in SAME}


@pytest.mark.parametrize(
    "files",
    [[EXAMPLES / "links.csv"], [EXAMPLES / "cyberlinks.csv", "--stakes", EXAMPLES / "stakes.csv"]],
    ids=["pagerank", "cyberrank"],
)
def test_a_pushed_file_gets_the_root_that_rank_gives(tmp_path, backend, files):
    proof, root, export = tmp_path / "proof.json", tmp_path / "root.json", tmp_path / "graph.npz"
    ranked = ask("rank", *files, "--backend", "cpu")
    with Daemon(tmp_path / "data", backend=backend) as daemon:
        at = "--server", daemon.address
        assert ask("push", *files, *at)["links"] == ask("push", *files, *at)["links"] > 0
        window = ask("window", *at)
        assert same(window) == same(ranked)
        assert (window["backend"], window["shards"]) == (backend, 1)
        assert ask("root", "--window", 1, *at) == window
        assert ask("top", *at)["particles"] == [
            entry | {"number": daemon.client.value(entry["particle"]).number}
            for entry in ranked["top"]
        ]
        assert ask("export", export, *at)["window"] == 1
        proof.write_text(json.dumps(ask("prove", ranked["top"][1]["particle"], *at)))
    root.write_text(json.dumps(window))
    assert same(ask("rank", export, "--backend", "cpu")) == same(ranked)
    assert ask("verify", proof, "--window", root)["value"] == ranked["top"][1]["value"]
    assert "a window from `rankd root --json`" in failure("verify", root, "--window", proof)
    for altered in alterations(json.loads(proof.read_text())):
        proof.write_text(json.dumps(altered))
        with pytest.raises(RankdError):
            verify(proof, root)
    failure("verify", proof, "--window", root)


def alterations(item):
    """Copies of a JSON value, each wrong in one place."""
    yield None
    if isinstance(item, dict):
        for key, value in item.items():
            yield {other: kept for other, kept in item.items() if other != key}
            yield from (item | {key: altered} for altered in alterations(value))
    elif isinstance(item, list):
        yield from (item[1:], item[:-1], item + item[-1:])
        for i, value in enumerate(item):
            yield from ([*item[:i], altered, *item[i + 1 :]] for altered in alterations(value))
    elif isinstance(item, str):
        yield from (item[:-1], item + "0", "01"[item[0] == "0"] + item[1:])
    elif isinstance(item, bool):
        yield from (not item, int(item))
    else:
        yield from (item + 1, item - 1, item + 2**64, str(item), np.nextafter(float(item), -1))


def test_numbered_files_keep_their_numbers_and_meet_names_in_decimal(tmp_path):
    graph, path = workloads.generate("hubs-30k"), tmp_path / "graph.npz"
    np.savez(path, **graph)
    with Daemon(tmp_path / "data") as daemon:
        at, client = ("--server", daemon.address), daemon.client
        assert ask("push", path, *at)["links"] == len(graph["from"])
        assert same(ask("window", *at)) == same(ask("rank", path, "--backend", "cpu"))
        assert client.value("30010").number == 30010
        best = ask("top", "--top", 2500, *at)["particles"]
        order = np.argsort(~client.all_values()[1], kind="stable")[:2500]
        assert [entry["particle"] for entry in best] == list(map(str, order))
        assert ask("links", "0", "--back", *at)["total"] == len(
            set(graph["from"][graph["to"] == 0])
        )

        # Links need no stakes and stakes no links, and neither touches what it leaves out.
        ask("push", "-", *at, input="from,to,neuron\n7,new,3\nnew,7,newcomer\n")
        (stakes := tmp_path / "stakes.csv").write_text("neuron,stake\n5,77\n")
        ask("push", "--stakes", stakes, *at)
        np.savez(path, **{"from": [1], "to": [2], "neuron": [9]})
        stakes.write_text("neuron,stake\n6,88\n")
        ask("push", path, "--stakes", stakes, *at)
        assert client.close_window().head.particles == graph["particles"] + 1
        graph["stakes"][5:7] = 77, 88
        assert client.export()[1]["stakes"].tolist() == [*graph["stakes"].tolist(), 0]


def test_a_push_counts_once_and_whole_unless_asked_again(tmp_path):
    good, bad = "from,to,weight\na,b,2\na,c,1\n", "from,to,weight\nx,y,1\nx,z,-1\n"
    with Daemon(tmp_path) as daemon:
        push = "push", "-", "--server", daemon.address
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(lambda _: ask(*push, input=good), range(2)))
        assert sorted(reply["repeat"] for reply in replies) == [False, True]
        assert "weight" in failure(*push, input=bad)
        assert "runs pagerank" in failure(*push, "--stakes", EXAMPLES / "stakes.csv", input=good)
        assert daemon.client.close_window().links == 2
        ask(*push, "--again", input=good)
        window = daemon.client.close_window()
        assert (window.links, window.head.particles) == (4, 3)


def test_backup_restore_and_the_text_that_people_see(tmp_path):
    copy, name = tmp_path / "copy.db", "\x1b[2Jé"
    with Daemon(tmp_path / "data") as daemon:
        at = "--server", daemon.address
        assert "no window has been published" in failure("root", *at)
        daemon.client.write(chain("a", name))
        root = daemon.client.close_window().head.root.hex()
        for command, shown in (["root"], root), (["top"], "\\x1b[2Jé"), (["prove", name], "hold"):
            printed = run(*command, *at).stdout
            assert (shown in printed, "\x1b" in printed) == (True, False)
        assert run("links", "a", "--back", *at).stdout == "0 of 0 particles, in window 1\n"
        assert ask("status", *at)["window"] == 1
        with subprocess.Popen([*RANKD, "watch", *at], stdout=subprocess.PIPE, text=True) as watch:
            assert watch.stdout.readline() == f"1  {root}\n"
            watch.kill()
        assert "write over a store" in failure("backup", tmp_path / "data" / "rankd.db", *at)
        assert ask("backup", copy, *at)["bytes"] == copy.stat().st_size
        assert copy.stat().st_mode & 0o077 == 0
    cause = failure("top", *at, "--timeout", 0.3)
    assert "no daemon answers" in cause and cause.count(daemon.address) == 1
    assert "must be HOST:PORT" in failure("top", "--server", f"http://{daemon.address}")
    assert run("restore", copy, "--data", tmp_path / "new").returncode == 0
    with Daemon(tmp_path / "new") as daemon:
        assert daemon.client.window().head.root.hex() == root
    copy.write_bytes(copy.read_bytes()[:50_000])
    cause = failure("restore", copy, "--data", tmp_path / "newer")
    assert "damaged" in cause and "from `rankd backup`" in cause
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "data", "new"]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("rankd.cli", {"grpc", "numpy", "numba", "pyarrow"}), ("rankd.client", {"numpy", "numba"})],
)
def test_light_parts_load_no_heavy_library(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
