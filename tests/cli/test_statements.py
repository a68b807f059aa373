"""Statements, proofs and `rankd verify`, as a user types them."""

import json
import re
import shlex
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rankd
from rankd.client import verify
from tests.merkle import stated
from tests.support import workloads
from tests.support.commands import RANKD, ROOT, failure_of, mpiexec, result_of, run
from tests.support.daemons import Daemon

LINKS = [("bob", "Zoë", 2.0), ("10", "9", 1.0), ("9", "bob", 0.5), ("bob", "10", 1.0)] * 2
SEEDS = [("bob", 2.0), ("9", 1.0)]
CPU = "--backend", "cpu"


def table(path, header, rows):
    path.write_text("".join(f"{','.join(map(str, row))}\n" for row in [header.split(), *rows]))
    return path


@pytest.fixture
def files(tmp_path):
    links = table(tmp_path / "links.csv", "from to weight", LINKS)
    return links, "--personalize", table(tmp_path / "seeds.csv", "particle weight", SEEDS)


def test_every_interface_gives_one_commitment_and_takes_the_others_proofs(tmp_path, files):
    statement, proof, npz = (tmp_path / name for name in ("s.json", "p.json", "g.npz"))
    outputs = "--statement", statement, "--prove", "Zoë", "--proof", proof
    printed = result_of(*RANKD, "rank", *files, *CPU, *outputs)
    ranking = rankd.pagerank(LINKS, personalize=dict(SEEDS), backend="cpu")
    how = ranking.method, (0.85, 1e-9, 0)
    plain = stated.statement(ranking.names, LINKS, ranking.values.tolist(), *how, seeds=SEEDS)
    with Daemon(tmp_path / "data") as daemon:
        at = "--server", daemon.address
        assert result_of(*RANKD, "push", *files, *at)["seeds"] == 2
        window = result_of(*RANKD, "window", *at)
        proofs = [result_of(*RANKD, "prove", "Zoë", *at), proof, ranking.proof("Zoë")]
        result_of(*RANKD, "export", npz, *at)
    assert rankd.pagerank(npz, backend="cpu").root == ranking.root
    exported = rankd.Graph(npz, backend="cpu")
    exported.remove_particles([0])  # bob, so that the other seed's number falls by one
    assert exported.pagerank().statement == exported.pagerank(personalize=[3]).statement
    for each in printed, json.loads(statement.read_text()), window, ranking.statement.document():
        assert plain.items() <= each.items()
        assert {verify(p, each, plain["commitment"]).value for p in proofs} == {ranking["Zoë"]}
    assert result_of(*RANKD, "verify", proof, "--window", statement)["valid"]
    pinned = "--window", statement, "--commitment", "0" * 64
    assert "not yours" in failure_of(*RANKD, "verify", proof, *pinned)
    statement.write_text(json.dumps(window | {"commitment": None}))  # as rankd 0.1.0 left it
    assert "has no commitment" in failure_of(*RANKD, "verify", *files, "--window", statement)


def test_seeds_can_be_pushed_again_and_again_without_doubling_the_links(tmp_path, files):
    links, flag, seeds = files
    others = table(tmp_path / "others.csv", "particle weight", [("10", 1)])
    with Daemon(tmp_path / "data") as daemon:
        for given, expected in [
            (files, SEEDS),
            ((flag, others), [("10", 1)]),
            (files, SEEDS),
            ((links, flag, others), [("10", 1)]),
            ((links,), [("10", 1)]),
            ((flag, seeds), SEEDS),
            (("--no-seeds",), []),
        ]:
            result_of(*RANKD, "push", *given, "--server", daemon.address)
            ranking = rankd.pagerank(LINKS, personalize=dict(expected) or None, backend="cpu")
            assert daemon.client.close_window().statement == ranking.statement


def test_ranking_again_names_the_part_that_differs(tmp_path, files):
    statement, (links, flag, seeds) = tmp_path / "s.json", files
    how = "--order", "sorted", "--damping", 0.7, "--solver", "fgmres"
    result_of(*RANKD, "rank", *files, *CPU, *how, "--statement", statement)

    def differences(*given):
        done = run(*RANKD, "verify", *given, "--window", statement, *CPU, "--json")
        found = json.loads(done.stdout)["differences"]
        assert done.returncode == bool(found) and all(part in done.stderr for part in found[:1])
        return found

    shuffled = table(tmp_path / "shuffled.txt", "from to weight", sorted(LINKS))
    assert differences("--input", shuffled, flag, seeds) == []
    table(
        links,
        "from to weight",
        [(a.replace("bob", "bop"), b.replace("bob", "bop"), w) for a, b, w in LINKS],
    )
    table(seeds, "particle weight", [("bop", 2), ("9", 1)])
    assert differences(*files) == ["names"]
    table(links, "from to weight", [*LINKS[:-1], ("bob", "10", 1.5)])
    table(seeds, "particle weight", [("bob", 4), ("9", 2)])
    assert differences(*files) == ["links", "seeds", "values"]


@pytest.mark.parametrize("shards", [1, 2])
def test_ranking_again_finds_an_order_that_the_statement_leaves_out(tmp_path, files, shards):
    ranking = rankd.pagerank(LINKS, personalize=dict(SEEDS), order="sorted", backend="cpu")
    (statement := tmp_path / "s.json").write_text(json.dumps(ranking.statement.document()))
    launcher = mpiexec(shards) if shards > 1 else []
    assert result_of(*launcher, *RANKD, "verify", *files, "--window", statement, *CPU)["valid"]


def test_every_proof_in_a_file_is_checked(tmp_path, files):
    lines, printed = tmp_path / "p.json", tmp_path / "printed.json"
    asked = "--prove", "bob", "--prove", "9", "--proof", lines
    result = result_of(*RANKD, "rank", *files, *CPU, *asked)
    printed.write_text(json.dumps(result, indent=1))
    for proofs in lines, printed:
        shown = result_of(*RANKD, "verify", proofs, "--window", printed)["proofs"]
        assert [each["particle"] for each in shown] == ["bob", "9"]
    result["proofs"][1]["value"] /= 2
    lines.write_text("\n".join(map(json.dumps, result["proofs"])))
    assert "does not" in failure_of(*RANKD, "verify", lines, "--window", printed)


def test_sorted_order_hides_rows_formats_and_neurons_numbers(tmp_path, backend):
    draw = np.random.default_rng(5)
    columns = {key: draw.integers(0, 30, 400) for key in ("from", "to", "neuron")}
    stakes = draw.integers(0, 10**9, 30)
    np.savez(tmp_path / "g.npz", stakes=stakes, **columns)
    rows = draw.permutation(400)
    pq.write_table(pa.table(columns).take(rows), tmp_path / "g.parquet")
    table(tmp_path / "g.csv", "from to neuron", np.column_stack([*columns.values()])[rows[::-1]])
    listed = table(tmp_path / "stakes.csv", "neuron stake", [*enumerate(stakes)][::-1])
    inputs = [(tmp_path / "g.npz", None), (tuple(columns.values()), stakes)]
    inputs += [(tmp_path / name, listed) for name in ("g.parquet", "g.csv")]
    rankings = [rankd.cyberrank(*given, order="sorted", backend=backend) for given in inputs]
    assert len({ranking.statement for ranking in rankings}) == 1
    assert rankings[0].names == sorted(range(30), key=str)
    first = rankd.cyberrank(tmp_path / "g.npz", backend=backend)
    assert dict(rankings[0]) == pytest.approx(dict(first), rel=1e-9)


@pytest.mark.parametrize("order", ["first", "sorted"])
def test_shards_do_not_show_in_a_commitment(tmp_path, backend, order):
    np.savez(tmp_path / "g.npz", **workloads.generate("rmat-14"))
    ranking = rankd.cyberrank(tmp_path / "g.npz", order=order, backend="cpu")
    flags = "--order", order, "--backend", backend, "--prove", 16000
    found = result_of(*mpiexec(3), *RANKD, "rank", tmp_path / "g.npz", *flags)
    assert found["commitment"] == ranking.statement.commitment.hex()
    assert found["proofs"] == [ranking.proof(16000)]


def test_mistakes_are_named_and_nothing_is_written(tmp_path, files):
    rank, out = (*RANKD, "rank", *files, *CPU), tmp_path / "s.json"
    assert "'nobody'" in failure_of(*rank, "--prove", "nobody", "--proof", out)
    assert "write over" in failure_of(*rank, "--statement", files[0])
    assert "--prove" in failure_of(*rank, "--proof", out)
    assert "first or sorted" in failure_of(*rank, "--order", "name")
    assert not out.exists()


def test_the_guide_runs(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    guide, python = (ROOT / "docs/trust.md").read_text(), shlex.quote(sys.executable)
    script = [f'cd {shlex.quote(str(tmp_path))}; rankd() {{ {python} -m rankd "$@"; }}']
    script += [f'python() {{ {python} "$@"; }}', *re.findall(r"```sh\n(.*?)```", guide, re.S)]
    (code,) = re.findall(r"```python\n(.*?)```", guide, re.S)
    script.append(f"python -c {shlex.quote(code + 'print(statement)')}")
    done = run("bash", "-ec", "\n".join(script))
    assert done.returncode == 0, done.stderr
    commitment = json.loads((tmp_path / "statement.json").read_text())["commitment"]
    assert done.stdout.count(commitment) == 3
