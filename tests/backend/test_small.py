"""The sorts and sums that a GPU has kernels of its own for, against NumPy's."""

import numpy as np
import pytest

from rankd.backend import open_backend
from rankd.graph.sorting import sorted_links


@pytest.mark.parametrize("tag_type", [None, np.uint32, np.uint64])
@pytest.mark.parametrize("count", [1, 31, 33, 700, 16_385])
def test_links_are_sorted_by_pair_and_then_tag(backend, count, tag_type):
    device, draw = open_backend(backend), np.random.default_rng(count)
    targets, sources, tags = draw.integers(0, 6, (3, count), np.uint64)
    pairs, tags = targets << 32 | sources, tags << 40 if tag_type is np.uint64 else tags
    given = [pairs, tags.astype(tag_type)] if tag_type else [pairs]
    uploaded = [*map(device.upload, map(np.copy, given)), None][:2]
    found = sorted_links(device, *uploaded, 6, 2**64 if tag_type is np.uint64 else 6)
    order = np.lexsort(given[::-1])
    for column, kept, result in zip(given, uploaded, found, strict=False):
        assert result.tolist() == column[order].tolist()
        assert kept.tolist() == column.tolist()


@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
@pytest.mark.parametrize("count", [0, 1, 32, 1023, 1025, 40_001, 65_537])
def test_a_running_sum(backend, count, dtype):
    device = open_backend(backend)
    counts = np.random.default_rng(count).integers(0, np.iinfo(dtype).max >> 17, count, dtype)
    device.accumulate(sums := device.upload(counts.copy()))
    assert sums.tolist() == counts.cumsum().tolist()


@pytest.mark.parametrize("count", [0, 1, 257, 300_001])
def test_the_longest_row_and_the_empty_ones(backend, count):
    device, lengths = open_backend(backend), np.random.default_rng(count).poisson(1, count) << 33
    offsets, empty = device.upload(np.append(0, lengths).cumsum()), np.sum(lengths == 0)
    assert device.longest_and_empty(offsets) == (lengths.max(initial=0), empty)
    assert device.count_zeros(device.upload(lengths / 3)) == empty


@pytest.mark.parametrize(("items", "count"), [(0, 3), (1, 1), (999, 2), (40_000, 2368)])
def test_a_counting_sort(backend, items, count):
    device = open_backend(backend)
    kinds = np.random.default_rng(items).integers(count // 2, count, items, np.uint32)
    order, inverse, sizes = device.counting_sort(device.upload(kinds), count)
    assert kinds[order.tolist()].tolist() == sorted(kinds.tolist())
    assert order[inverse].tolist() == list(range(items))
    assert sizes.tolist() == np.bincount(kinds, minlength=count).tolist()


def test_groups_of_any_length_with_the_same_ends_are_sorted_by_tag(backend):
    device, draw = open_backend(backend), np.random.default_rng(0)
    sizes = [1, 2, 255, 256, 257, 257, 1, 1, 3, 1025, 300, 2, 4099]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows, sources = (
        (groups + 1) // 2 * 2,
        (groups // 2).astype(np.uint32),
    )  # a source is in two
    offsets = np.searchsorted(rows, np.arange(rows[-1] + 2))
    tags = draw.permutation(len(groups)).astype(np.uint32)
    ordered = device.xp.empty(len(tags), np.uint32)
    device.sort_ties(len(tags), *map(device.upload, (offsets, sources, tags)), ordered)
    assert ordered.tolist() == tags[np.lexsort((tags, groups))].tolist()
