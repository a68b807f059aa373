"""The order of results: highest value first, and equal values by ascending number."""

import math

import numpy as np

from rankd.backend.base import Backend, download
from rankd.cluster.base import Cluster
from rankd.graph.input import Array
from rankd.graph.sorting import order_by


def best_first(backend: Backend, values: Array) -> Array:
    """The positions of u64 `values`, in order."""
    return order_by(backend, [~values])


def best(backend: Backend, values: Array, count: int) -> Array:
    """The first `count` of that order, without sorting everything."""
    xp = backend.xp
    if not 0 < 16 * count < len(values):
        return best_first(backend, values)[:count]
    bar = xp.sort(values[:: math.isqrt(len(values) // count)])[-count]
    chosen = xp.flatnonzero(values > bar)
    if len(chosen) < count:
        chosen = xp.concatenate([chosen, xp.flatnonzero(values == bar)[:count]])
    return chosen[best_first(backend, values[chosen])[:count]].astype(np.uint32)


def top(
    backend: Backend, cluster: Cluster, values: Array, first: int, count: int
) -> tuple[Array, Array]:
    """The best numbers and values of all shards, on the leader. Own numbers start at `first`."""
    own = entries(backend, values, best(backend, values, count), first)
    numbers, values = merged(backend, cluster, *own)
    return numbers[:count], values[:count]


def entries(backend: Backend, values: Array, rows: Array, first: int) -> tuple[Array, Array]:
    """The numbers and values of these rows, on the host."""
    return download(rows) + np.uint32(first), download(backend.take(values, rows))


def merged(
    backend: Backend, cluster: Cluster, numbers: Array, values: Array
) -> tuple[Array, Array]:
    """Joins the shards' host lists. They own ascending ranges, so a stable sort settles ties."""
    if cluster.shards == 1:
        return numbers, values
    numbers, values = cluster.collect(numbers), cluster.collect(values)
    order = download(best_first(backend, backend.upload(values)))
    return numbers[order], values[order]
