"""Removing particles: the store is written again as if it had never had them.

The log keeps no trace of them, so a start, a backup and the shards need know nothing of removals.
The new rows are made from the store's last commit, which readers go on seeing meanwhile.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.names.numbering import ABSENT, Names
from rankd.service.changes import NO_SEEDS, Change, Kind
from rankd.service.store import vector_rows
from rankd.service.store.database import ROW_NAMES, Store, Transaction


class Removal:
    """The numbering that is left without some particles. The others keep their order."""

    def __init__(self, names: Names, removed: Iterable[Array]) -> None:
        self._names, self._kept = names, np.ones(len(names), bool)
        for numbers in removed:
            self._kept[numbers[numbers != ABSENT]] = False
        self._new = np.where(self._kept, self._kept.cumsum(dtype=np.uint32) - 1, ABSENT)
        self.count = len(names) - int(self._kept.sum())
        self._links = 0  # added in the new log

    def rewrite(self, store: Store, transaction: Transaction, sequence: int, seeded: bool) -> Names:
        """Gives the names that are left, for the caller to store. `seeded`: new seeds follow."""
        state = transaction.state
        transaction.replace_changes(sequence, self._log(store.changes(0, state.sequence), seeded))
        vector_rows.renumber(store, transaction, self._new)
        transaction.drop_names("particles")
        gone = max(state.gone, state.added - self._links)
        transaction.update(numbering=sequence, removed=sequence, gone=gone)
        return self._names_left()

    def _log(self, changes: Iterable[Change], seeded: bool) -> Iterator[Change]:
        seeds = NO_SEEDS
        for change in changes:
            if change.kind == Kind.SET_SEEDS:
                seeds = change
            else:
                change = self._renumbered(change)
                self._links += len(change) if change.kind == Kind.ADD else 0
                yield change
        if len(seeds) and not seeded:
            seeds = self._renumbered(seeds)
            if not seeds.columns["weights"].any():  # trust must not go to everybody unasked
                raise InputError(
                    "that would remove the last of the windows' seeds: "
                    "set others or none first (rankd push --personalize or --no-seeds)"
                )
            yield seeds

    def _renumbered(self, change: Change) -> Change:
        if change.sources is None:
            return change
        sources = self._new[change.sources]
        targets = None if change.targets is None else self._new[change.targets]
        highest = sources if targets is None else np.maximum(sources, targets)
        return replace(change, sources=sources, targets=targets)[highest != ABSENT]

    def _names_left(self) -> Names:
        """A new table, since the windows that are kept go on reading the old one."""
        names, kept = Names(bulk=False), np.flatnonzero(self._kept)
        names.expect(len(kept))
        for start in range(0, len(kept), ROW_NAMES):
            names.intern(self._names.take(kept[start : start + ROW_NAMES]))
        return names
