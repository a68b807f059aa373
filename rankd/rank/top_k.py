"""The order of results: highest value first, and equal values by ascending number."""

import math

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import Array, download
from rankd.cluster.collectives import Cluster
from rankd.graph.sorting import order_by


def best_first(backend: Backend, values: Array) -> Array:
    """The positions of u64 `values`, in order."""
    return order_by(backend, [~values])


def best(backend: Backend, values: Array, count: int) -> Array:
    """The first `count` of that order, without sorting everything."""
    xp = backend.xp
    if not is_few(count, values):
        return best_first(backend, values)[:count]
    bar = sampled_bar(backend, values, count)
    chosen = xp.flatnonzero(values > bar)
    if len(chosen) < count:
        chosen = xp.concatenate([chosen, xp.flatnonzero(values == bar)[:count]])
    return chosen[best_first(backend, values[chosen])[:count]].astype(np.uint32)


def is_few(count: int, values: Array) -> bool:
    return 0 < 16 * count < len(values)


def sampled_bar(backend: Backend, values: Array, count: int) -> Array:
    """A value for each column that at least `count` reach, and few others, from a sample."""
    return backend.sorted_copy(values[:: math.isqrt(len(values) // count)])[-count]


def top(
    backend: Backend, cluster: Cluster, values: Array, first: int, count: int
) -> tuple[Array, Array]:
    """The best numbers and values of all shards, on the leader. Own numbers start at `first`."""
    rows = best(backend, values, count)
    return merged_on_device(
        backend, cluster, rows + np.uint32(first), backend.take(values, rows), count
    )


def above_zero(numbers: Array, values: Array) -> tuple[Array, Array]:
    """A host list of the best, without the particles that have no rank at all."""
    count = np.count_nonzero(values)
    return numbers[:count], values[:count]


def entries(backend: Backend, values: Array, rows: Array, first: int) -> tuple[Array, Array]:
    """The numbers and values of these rows, on the host."""
    return download(rows) + np.uint32(first), download(backend.take(values, rows))


def merged(cluster: Cluster, numbers: Array, values: Array) -> tuple[Array, Array]:
    """Joins the shards' host lists. They own ascending ranges, so a stable sort settles ties."""
    if cluster.shards == 1:
        return numbers, values
    numbers, values = cluster.gather(numbers), cluster.gather(values)
    order = np.argsort(~values, kind="stable")
    return numbers[order], values[order]


def merged_on_device(
    backend: Backend, cluster: Cluster, numbers: Array, values: Array, count: int | None = None
) -> tuple[Array, Array]:
    """The same for device lists, of which only the first `count` in all come to the host."""
    if cluster.shards > 1:
        numbers, values = cluster.gather_on_device(backend, numbers, values)
        order = best_first(backend, values)[:count]
        numbers, values = backend.take(numbers, order), backend.take(values, order)
    return download(numbers), download(values)
