"""The CPU's parallel building blocks agree with NumPy, however the work is cut."""

import numpy as np
import pytest

from rankd.backend import open_backend
from rankd.merkle.proof import perfect_root, value_leaf


@pytest.fixture(params=[1, 2, 3, 5, 16])
def cpu(request, monkeypatch):
    monkeypatch.setenv("RANKD_THREADS", str(request.param))
    monkeypatch.setattr("rankd.native.threads.GRAIN", 64)
    return open_backend("cpu")


def cases():
    """Skewed u32 below a size, which may be far below or above their count."""
    random = np.random.default_rng(1)
    for count in 0, 1, 130, 1000, 20_011:
        for size in 1, 9, 700, 5003, 40_000:
            yield random, (size * random.random(count) ** 4).astype(np.uint32), size


def test_sort(cpu):
    for _, values, size in cases():
        keys = values * np.uint64((2**64 - 1) // size)
        wanted = np.sort(keys)
        for _ in "as drawn", "sorted":
            given = keys.copy()
            assert np.array_equal(cpu.sorted_copy(keys), wanted)
            assert np.array_equal(cpu.sorted_copy(*np.split(keys, [0, 1, 90, 800])), wanted)
            assert np.array_equal(keys, given)
            cpu.sort(keys)
            assert np.array_equal(keys, wanted)


@pytest.mark.parametrize("share", [0, 0.5, 0.99, 1])
def test_groups_hash_alike_however_often_the_least_value_comes(cpu, share, monkeypatch):
    monkeypatch.setattr("rankd.backend.cpu.repeats.MANY", 1)
    random = np.random.default_rng(1)
    for groups in 0, 1, 33, 600:
        values = random.integers(2**40, 2**64, size=16 * groups, dtype=np.uint64)
        values[random.random(len(values)) < share] = 2**39 + 1
        cpu.hash_groups(values, hashes := np.empty((groups, 8), np.uint32))
        wanted = (perfect_root([*map(value_leaf, row)]) for row in values.reshape(-1, 16).tolist())
        assert hashes.astype(">u4").tobytes() == b"".join(wanted)


def test_buckets(cpu):
    for random, keys, size in cases():
        splitters = np.sort(random.integers(size, size=size % 7, dtype=np.uint32))
        wanted = np.searchsorted(splitters, keys, "right")
        assert np.array_equal(cpu.buckets(splitters, keys), wanted)


def test_counting_sort(cpu):
    for _, kinds, size in cases():
        order, inverse, sizes = cpu.counting_sort(kinds, size)
        assert np.array_equal(order, np.argsort(kinds, kind="stable"))
        assert np.array_equal(inverse, np.argsort(order))
        assert np.array_equal(sizes, np.bincount(kinds, minlength=size))


def test_scatters_and_marks(cpu):
    for random, index, size in cases():
        totals = random.integers(2**64, size=size, dtype=np.uint64)
        amounts = random.integers(2**64, size=len(index), dtype=np.uint64)
        picks, wanted = random.permutation(len(index)).astype(np.uint32), totals.copy()
        cpu.scatter_add(totals, index)
        np.add.at(wanted, index, np.uint64(1))
        cpu.scatter_add(totals, index, amounts, picks)
        np.add.at(wanted, index, amounts[picks])
        assert np.array_equal(totals, wanted)
        cpu.scatter_max(totals, index, amounts)
        np.maximum.at(wanted, index, amounts)
        assert np.array_equal(totals, wanted)
        assert np.array_equal(cpu.marked(index, size), np.bincount(index, minlength=size) > 0)


def test_plain_passes(cpu):
    for _, lengths, _ in cases():
        assert np.array_equal(cpu.assign(np.empty(len(lengths)), lengths), lengths)
        assert (cpu.assign(np.empty(len(lengths), np.uint64), 2**63 + 1) == 2**63 + 1).all()
        assert not cpu.zeros(len(lengths), np.float64).any()
        offsets, empty = np.append(0, lengths).astype(np.int64), np.sum(lengths == 0)
        cpu.accumulate(offsets)
        assert np.array_equal(offsets[1:], lengths.cumsum())
        assert cpu.longest_and_empty(offsets) == (lengths.max(initial=0), empty)
        assert cpu.count_zeros(lengths) == empty
        cpu.split_kinds(kinds := lengths.copy(), lengths % 3 == 0)
        assert np.array_equal(kinds, 2 * lengths + (lengths % 3 > 0))
