"""Numbers integer ids on a GPU, by first appearance, as `Integers` does on the host.

A GPU searches and sorts so fast that it needs no hash table: the known ids are kept in order.
"""

import numpy as np

from rankd.backend.interface import Backend
from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.errors import InputError
from rankd.graph.input import Links
from rankd.graph.sorting import order_by

CHUNK = 1 << 23  # links numbered at once, until there are several times as many ids


class DeviceIds:
    """Takes batches of links whose ends are the u64 bits of ids, and gives numbered ones."""

    def __init__(self, backend: Backend, known: Array) -> None:
        """`known` are the ids that have numbers already, in that order. There is at least one."""
        self._backend, self._waiting = backend, list[Links]()
        with backend.active():
            self._keep(backend.upload(known), backend.xp.arange(len(known), dtype=np.uint32))

    def add(self, batches: list[Links]) -> list[Links]:
        """The links that are ready: none, until many wait."""
        self._waiting += batches
        enough = sum(map(len, self._waiting)) >= max(CHUNK, len(self._ids) // 4)
        return self.flush() if enough else []

    def flush(self) -> list[Links]:
        waiting, self._waiting = self._waiting, []
        if not sum(map(len, waiting)):
            return []
        columns = zip(*(vars(links).values() for links in waiting), strict=True)
        with self._backend.active():
            sources, targets, *rest = (
                None if parts[0] is None else self._backend.upload_joined(parts)
                for parts in columns
            )
            numbers = self._numbers_of(self._backend.xp.stack([sources, targets], axis=1).ravel())
            return [Links(numbers[0::2].copy(), numbers[1::2].copy(), *rest)]

    def ids(self) -> Array:
        """All ids by their numbers, on the host."""
        with self._backend.active():
            ids = self._backend.xp.empty_like(self._ids)
            ids[self._numbers] = self._ids
            return self._backend.to_host(ids)

    def _numbers_of(self, ids: Array) -> Array:
        xp, take = self._backend.xp, self._backend.take
        places = xp.searchsorted(self._ids, ids).astype(np.uint32)
        numbers, rows = take(self._numbers, places), xp.flatnonzero(take(self._ids, places) != ids)
        if len(rows):
            rows = take(rows, order_by(self._backend, [ids[rows]]))
            numbers[rows] = self._added(ids[rows], rows.astype(np.uint32))
        return numbers

    def _added(self, ids: Array, rows: Array) -> Array:
        """The numbers of new `ids`, which are in order, and if equal in order of their `rows`."""
        xp, first = self._backend.xp, self._backend.xp.ones(len(ids), bool)
        first[1:] = ids[1:] != ids[:-1]
        starts = xp.flatnonzero(first)
        if (count := len(self._ids) + len(starts)) > MAX_PARTICLES:
            raise InputError(f"there are too many ids: the limit is {MAX_PARTICLES:,}")
        given, by_row = xp.empty(len(starts), np.uint32), order_by(self._backend, [rows[starts]])
        given[by_row] = xp.arange(len(self._ids), count, dtype=np.uint32)
        self._keep(xp.concatenate([self._ids, ids[starts]]), xp.concatenate([self._numbers, given]))
        return self._backend.take(given, first.cumsum(dtype=np.uint32) - np.uint32(1))

    def _keep(self, ids: Array, numbers: Array) -> None:
        order, take = order_by(self._backend, [ids]), self._backend.take
        self._ids, self._numbers = take(ids, order), take(numbers, order)
