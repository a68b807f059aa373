"""The leader's copy of a window's links."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankd.service.windows.host_graph import HostGraph
from tests.support.serving import until


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 7))
def test_a_graph_is_cut_into_links_at_any_place(lengths, rows):
    targets = np.arange(len(lengths)).repeat(lengths)
    graph = HostGraph(np.cumsum([0, *lengths]), np.arange(len(targets), dtype=np.uint32), None)
    pieces = [graph.links(start, start + rows) for start in range(0, len(targets), rows)]
    assert [t for piece in pieces for t in piece.targets.tolist()] == targets.tolist()


@pytest.mark.parametrize("column", ["neurons", "weights", None])
def test_scans_and_the_index_find_the_same_links(column):
    draw, count = np.random.default_rng(1), 20_000
    sources, neurons = draw.integers(0, 5, (2, 300), np.uint32)
    targets, weights = np.sort(draw.integers(0, count, 300)), draw.random(300)
    tags = {"neurons": neurons, "weights": weights.view(np.uint64)}.get(column)
    graph = HostGraph(np.searchsorted(targets, np.arange(count + 1)), sources, tags)
    given = {"sources": sources, "targets": targets, "neurons": neurons, "weights": weights}
    names = filter(None, ["sources", "targets", column])
    columns = {name: given[name] for name in names}
    for _ in "scanned", "indexed":
        for source in *range(6), count - 1, count, count + 1:
            found = {name: part.tolist() for name, part in graph.out_of(source).columns.items()}
            assert found == {name: all[sources == source].tolist() for name, all in columns.items()}
        until(lambda: graph._by_source)
