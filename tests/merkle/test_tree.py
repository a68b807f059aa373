import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankd.backend import open_backend
from rankd.cluster.collectives import Cluster
from rankd.merkle import proof
from rankd.merkle.proof import Proof, Step, verify
from rankd.merkle.tree import Tree
from tests.support import reference


def tree_of(backend, count):
    device = open_backend(backend)
    values = np.random.default_rng(count).integers(0, 2**64, count, np.uint64)
    return Tree(device, Cluster(), device.upload(values), range(count)), values.tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 15, 16, 17, 255, 256, 1025, 70_001])
def test_root(backend, count):
    tree, values = tree_of(backend, count)
    assert tree.root() == reference.root(values)


@pytest.mark.parametrize("groups", [1, 16, 17, 32, 33, 64, 65, 128, 129, 1024, 1025, 2200, 3500])
@pytest.mark.parametrize("processors", [1, 3])
def test_a_gpu_shares_out_any_number_of_groups(gpu, monkeypatch, groups, processors):
    monkeypatch.setattr("rankd.backend.cuda.backend.attribute", lambda name: processors)
    ours, theirs = (tree_of(backend, 16 * groups)[0] for backend in ("cuda", "cpu"))
    assert ours.hashes.tolist() == theirs.hashes.tolist()


@given(st.integers(0, 2**32 - 2**15), st.integers(0, 2**15) | st.sampled_from([2**13, 2**14]))
def test_a_shard_hashes_the_subtrees_of_any_range(backend, start, count):
    device, owned = open_backend(backend), range(start, start + count)
    values = np.random.default_rng(count).integers(0, 2**64, count, np.uint64)
    tree = Tree(device, Cluster(), device.upload(values), owned)
    assert tree._shared == {
        node: reference.root(values[node.start - start : node.stop - start].tolist())
        for node in proof.subtrees(owned.start, owned.stop)
    }


@given(st.integers(1, 600), st.data())
def test_a_proof_holds_and_no_altered_one_does(backend, count, data):
    tree, values = tree_of(backend, count)
    number, root = data.draw(st.integers(0, count - 1)), reference.root(values)
    good = Proof(number, values[number], tree.steps(number))
    assert tree.root() == root
    assert verify(root, count, good)
    altered = [good._replace(value=value) for value in (good.value ^ 1, good.value + 2**64, -1)]
    altered += [
        good._replace(number=other) for other in (number ^ 1, number + count, number - count)
    ]
    altered.append(good._replace(steps=(*good.steps, Step(False, root))))
    for i, (left, sibling) in enumerate(good.steps):
        for steps in [Step(not left, sibling)], [Step(left, sibling[::-1])], []:
            altered.append(good._replace(steps=(*good.steps[:i], *steps, *good.steps[i + 1 :])))
    assert not any(verify(root, count, bad) for bad in altered)


def test_the_count_is_needed_to_tell_leaves_apart():
    tree, values = tree_of("cpu", 3)
    posing = Proof(0, values[2], tree.steps(2))
    assert verify(tree.root(), 2, posing)
    assert not verify(tree.root(), 3, posing)


def test_the_verifier_is_one_file_on_the_standard_library():
    tree, values = tree_of("cpu", 77)
    good = 5, values[5], [tuple(step) for step in tree.steps(5)]
    check = f"print(runpy.run_path({proof.__file__!r})['verify']({tree.root()}, 77, {good}))"
    command = [sys.executable, "-I", "-S", "-c", f"import runpy; {check}"]
    assert subprocess.check_output(command, text=True) == "True\n"
