"""Files as batches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rankd.client.batch import Batch
from rankd.client.bulk import graph_batch
from rankd.formats.labels import names_of
from rankd.formats.options import ReadOptions
from rankd.formats.read.files import open_graph
from rankd.formats.read.side import read_seeds, read_stakes
from rankd.graph.input import GraphInfo, Reader
from rankd.names.numbering import Names


class Upload(NamedTuple):
    """What some files hold for a daemon."""

    batch: Batch  # all but the seeds
    links: int
    seeds: tuple[list[str], list[float]] | None
    notes: list[str]  # the reader's, for the user


def read_batch(paths: Sequence[Path], options: ReadOptions) -> Upload:
    """All that `rankd rank` would read from `paths`."""
    options.choose_algorithm()
    # A seed may be in the daemon's graph alone, so seeds are read apart from the links. But beside
    # vertices, a seed may go by its number in those, and so only the graph's reader can name it.
    apart = None if paths and options.vertices else options.personalize
    reader = _open(paths, replace(options, personalize=None) if apart else options)
    batch, graph, links = graph_batch(reader)
    labels, seeds = graph.labels, graph.seeds
    if apart:
        known, names = labels if isinstance(labels, Names) else None, Names()
        seeds = read_seeds(
            apart, options.encoding, lambda r, role: names.intern(r.names(role)), known
        )
        labels = names
    named = None if seeds is None else (names_of(seeds[0], labels).to_pylist(), seeds[1].tolist())
    return Upload(batch, links, named, graph.notes)


def _open(paths: Sequence[Path], options: ReadOptions) -> Reader:
    if paths:
        return open_graph(paths, options)
    neurons = Names()
    stakes = (
        None if options.stakes is None else read_stakes(options.stakes, options.encoding, neurons)
    )
    return Reader.of(options.choose_algorithm(), (), GraphInfo(neurons=neurons, stakes=stakes))
