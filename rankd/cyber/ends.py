"""The links of one window that meet at a particle."""

import threading

import numpy as np

from rankd.backend.cpu.jit import kernel
from rankd.graph.input import Array
from rankd.service.changes import Change, Kind
from rankd.service.shards import HostGraph

SCANS = 4  # of one graph, before an index by source is thought worth its cost
STRIDE = 64


class Ends:
    """The graph is by target, so out-links take a scan until they have been indexed."""

    def __init__(self, graph: HostGraph) -> None:
        self._offsets, self._sources = graph.offsets, graph.sources
        self._neurons = graph.sources[:0] if graph.tags is None else graph.tags
        self._by_source: tuple[Array, Array, Array] | None = None
        self._scans, self._counting = 0, threading.Lock()

    def into(self, target: int) -> Change:
        row = _row(self._offsets, target)
        sources = self._sources[row]
        return Change(Kind.ADD, sources, np.full_like(sources, target), self._neurons[row])

    def out_of(self, source: int) -> Change:
        if self._by_source:
            offsets, targets, neurons = self._by_source
            row = _row(offsets, source)
            targets, neurons = targets[row], neurons[row]
        else:
            places = np.flatnonzero(self._sources == source)
            targets, neurons = _targets(self._offsets, places), self._neurons[places]
            self._count_scan()
        return Change(Kind.ADD, np.full_like(targets, source), targets, neurons)

    def _count_scan(self) -> None:
        with self._counting:
            self._scans += 1
            if self._scans == SCANS:
                threading.Thread(target=self._index, name="rankd-index").start()

    def _index(self) -> None:
        self._by_source = _transposed(self._offsets, self._sources, self._neurons)


def load_kernels() -> None:
    """So that the first searches do not wait for them."""
    offsets, nothing = np.zeros(1, np.int64), np.empty(0, np.uint32)
    _targets(offsets, offsets[:0])
    _transposed(offsets, nothing, nothing)


def _row(offsets: Array, number: int) -> slice:
    """Empty for a particle that came after the window."""
    return slice(*offsets[number : number + 2]) if number + 1 < len(offsets) else slice(0)


@kernel
def _targets(offsets: Array, places: Array) -> Array:
    """The rows of ascending `places`. Strides and counts stall less than a binary search."""
    targets, start = np.empty(len(places), np.uint32), 0
    for i, place in enumerate(places):
        while start + STRIDE < len(offsets) and offsets[start + STRIDE] <= place:
            start += STRIDE
        block, passed = offsets[start : start + STRIDE], 0
        for row in range(len(block)):
            passed += block[row] <= place
        targets[i] = start + passed - 1
    return targets


@kernel
def _transposed(offsets: Array, sources: Array, neurons: Array) -> tuple[Array, Array, Array]:
    """A counting sort. Each source's slot moves from its row's start to the next one's."""
    starts = np.zeros(len(offsets) + 1, np.int64)
    for source in sources:
        starts[source + 2] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    targets, makers = np.empty_like(sources), np.empty_like(neurons)
    for target in range(len(offsets) - 1):
        for link in range(offsets[target], offsets[target + 1]):
            slot = sources[link] + 1
            targets[starts[slot]], makers[starts[slot]] = target, neurons[link]
            starts[slot] += 1
    return starts[:-1], targets, makers
