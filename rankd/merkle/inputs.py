"""The hashes of what was ranked: the links, where they lie, and the stakes or seeds."""

from typing import Any

import numpy as np

from rankd.base.arrays import Array, download
from rankd.cluster.collectives import Cluster
from rankd.graph import checks
from rankd.graph.csr import Csr
from rankd.merkle.columns import column_hashes
from rankd.merkle.naming import NeuronOrder
from rankd.merkle.statement import tagged

LINK_COLUMNS = "row ends", "sources", "neurons", "weights"
STAKE_COLUMNS = "amounts", "degrees"
SEED_COLUMNS = "seed numbers", "seed weights"
NOTHING = np.empty(0, np.uint32)


def hashes(
    cluster: Cluster,
    csr: Csr,
    neurons: NeuronOrder,
    stakes: tuple[Array, Array | None],
    seeds: tuple[Any, Any] | None,
) -> tuple[bytes, bytes, bytes]:
    """Of the links, the stakes and the seeds. `stakes` come with any degrees."""
    backend = csr.backend
    order = None if neurons.numbers is None else backend.upload(neurons.numbers)
    columns = dict.fromkeys(LINK_COLUMNS + STAKE_COLUMNS + SEED_COLUMNS, NOTHING)
    columns |= _link_columns(cluster, csr, order)
    if cluster.leads:
        for kind, column in zip(STAKE_COLUMNS, stakes, strict=True):
            if column is not None:
                columns[kind] = column if order is None else backend.take(column, order)
        if seeds is not None:
            columns |= zip(SEED_COLUMNS, map(backend.upload, _sorted_seeds(*seeds)), strict=True)
    hashed = column_hashes(backend, cluster, columns).__getitem__
    return (
        tagged("links", *map(hashed, LINK_COLUMNS)),
        tagged("stakes", neurons.root, *map(hashed, STAKE_COLUMNS)),
        tagged("seeds", *map(hashed, SEED_COLUMNS)),
    )


def _link_columns(cluster: Cluster, csr: Csr, order: Array | None) -> dict[str, Array]:
    """The CSR's own arrays, where they will do. Weights that are all 1 count as none."""
    tags: Array = NOTHING if csr.tags is None else csr.tags
    weighted = tags.itemsize == 8 and bool((tags.view(np.float64) != 1).any())
    counts, weighed = zip(*cluster.allgather((csr.links, weighted)), strict=True)
    ends, before = csr.offsets[1:], sum(counts[: cluster.shard])
    columns = {"row ends": ends + before if before else ends, "sources": csr.sources}
    if any(weighed):
        columns["weights"] = tags
    elif len(tags) and tags.itemsize == 4:
        columns["neurons"] = tags if order is None else _renumbered(csr, order)
    return columns


def _renumbered(csr: Csr, order: Array) -> Array:
    """Each link's neuron, by its place in `order`. Links with the same ends are sorted again."""
    backend, xp = csr.backend, csr.backend.xp
    places, neurons = xp.empty(len(order), np.uint32), xp.empty(csr.links, np.uint32)
    backend.number_items(len(order), order, 0, places)
    backend.sort_ties(csr.links, csr.offsets, csr.sources, backend.take(places, csr.tags), neurons)
    return neurons


def _sorted_seeds(numbers: Any, weights: Any) -> tuple[Array, Array]:
    """Those of weight above 0, by number and then by weight."""
    numbers = download(checks.numbers(numbers, "seeds")[0])
    weights = download(checks.weights(weights, "seeds"))
    kept = np.flatnonzero(weights)
    if not (numbers[1:] > numbers[:-1]).all():
        kept = kept[np.lexsort((weights[kept], numbers[kept]))]
    return numbers[kept], weights[kept]
