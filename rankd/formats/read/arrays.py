"""A graph from arrays of particle numbers, which stay where they are: on the host or a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array, download
from rankd.base.errors import InputError
from rankd.formats.batches import BATCH, mirrored, sliced
from rankd.formats.options import ReadOptions
from rankd.formats.read import side
from rankd.formats.read.finish import finish
from rankd.graph import checks
from rankd.graph.input import GraphInfo, Links, Reader
from rankd.graph.memory import check_particles

COUNTED = 1 << 16  # links, up to which a note counts the particles that have none


def open_sparse(matrix: Any, name: str, options: ReadOptions) -> Reader:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} has the shape {matrix.shape}, and a graph's matrix is square")
    options.require_pagerank(name)
    entries = matrix.tocoo()
    columns = [entries.row, entries.col, entries.data]
    if options.unweighted:  # a stored zero is no link
        columns = [ends[entries.data != 0] for ends in columns[:2]]
    return open_arrays(columns, replace(options, numbered=True), matrix.shape[0])


def open_arrays(columns: Sequence[Any], options: ReadOptions, particles: int = 0) -> Reader:
    """The sources and targets, and then any weights or neurons, of at least so many `particles`."""
    algorithm = options.choose_algorithm()
    ends = "integer arrays are particle numbers unless numbered=False"
    sources, source_count = checks.numbers(columns[0], f"{ends}, so the sources")
    targets, target_count = checks.numbers(columns[1], f"{ends}, so the targets")
    particles = max(particles, source_count, target_count)
    check_particles(particles, 1, ends)
    neurons = stakes = weights = None
    if algorithm == Algorithm.CYBERRANK:
        neurons, stakes = _neurons_and_stakes(columns, options)
    elif len(columns) > 2:
        weights = checks.weights(columns[2], "weights")
    batches = in_batches(Links(sources, targets, neurons, weights), options.undirected)
    notes = _unlinked(sources, targets, particles) if options.numbered is None else []
    graph = finish(GraphInfo(particles, stakes=stakes, notes=notes), options)
    return Reader.of(algorithm, batches, graph, checked=True)


def _unlinked(sources: Array, targets: Array, particles: int) -> list[str]:
    """A note on the numbers that no link has. Among many links, counting them would take long."""
    count = "any"
    if len(sources) <= COUNTED and all(isinstance(end, np.ndarray) for end in (sources, targets)):
        linked = np.zeros(particles, bool)
        linked[np.concatenate([sources, targets], dtype=np.intp)] = True
        if linked.all():
            return []
        count = f"{particles - np.count_nonzero(linked):,}"
    return [
        f"integer arrays are particle numbers, so all from 0 to {particles - 1:,} are ranked, "
        f"{count} of them with no link; numbered=False takes them as ids"
    ]


def _neurons_and_stakes(columns: Sequence[Any], options: ReadOptions) -> tuple[Array, Array]:
    if len(columns) < 3 or options.stakes is None:
        raise InputError("cyberrank needs (sources, targets, neurons), and stakes")
    neurons, count = checks.numbers(columns[2], "neurons")
    stakes, staked = side.read_numbered_stakes(options.stakes, options.encoding, count)
    if not staked.all():
        linking = download(np.unique(neurons))
        if not staked[linking].all():
            raise InputError(f"neuron {linking[staked[linking].argmin()]} has links but no stake")
    return neurons, stakes


def in_batches(links: Links, undirected: bool) -> Iterator[Links]:
    if not undirected:
        return iter([links])
    return (mirrored(sliced(links, at, at + BATCH)) for at in range(0, len(links), BATCH))
