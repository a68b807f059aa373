"""The order of results: highest value first, and equal values by ascending number."""

import math

import numpy as np

from rankd.backend.base import Backend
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
