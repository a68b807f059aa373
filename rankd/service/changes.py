"""Changes to the numbered graph, and the few that have the same effect as many."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from rankd.base.arrays import Array
from rankd.service.windows.row_index import NO_ROW, RowIndex

COLUMNS = ("sources", "targets", "neurons", "weights", "stakes", "degrees")
TYPES = ("<u4", "<u4", "<u4", "<f8", "<u8", "<u8")
ROW_COST = 512  # what a stored change costs beyond its bytes, in space and in time to replay
# A run is a stretch of the log whose net effect is worked out at once. It grows with the graph.
RUN_BYTES_A_LINK, SHORTEST_RUN, LONGEST_RUN = 2, 4 << 20, 128 << 20


class Kind(IntEnum):
    """What a change does. The store holds these numbers, so they never change."""

    ADD = 1
    REMOVE = 2
    REMOVE_OUT_LINKS = 3
    SET_STAKES = 4
    SET_SEEDS = 5  # replaces all seeds by its sources and weights, even if it has none
    ADD_TO_SET = 6  # these three have a set's name, and its members as sources
    REMOVE_FROM_SET = 7
    DROP_SET = 8


REMOVALS = Kind.REMOVE, Kind.REMOVE_OUT_LINKS
OF_SETS = Kind.ADD_TO_SET, Kind.REMOVE_FROM_SET, Kind.DROP_SET


@dataclass(frozen=True)
class Change:
    """One step in the log, as columns of equal length. Those that it does not use are None."""

    kind: Kind
    sources: Array | None = None
    targets: Array | None = None
    neurons: Array | None = None
    weights: Array | None = None
    stakes: Array | None = None
    degrees: Array | None = None  # beside the stakes, where a chain gives them
    name: str = ""  # of a set. Such a change counts even with no rows

    @property
    def columns(self) -> dict[str, Array]:
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: slice | Array) -> "Change":
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})

    def pieces(self, rows: int) -> Iterator["Change"]:
        return (self[start : start + rows] for start in range(0, len(self), rows))

    def encode(self) -> bytes:
        """The kind, a mask of the columns present, any name after its length, and the columns."""
        columns, text = self.columns, self.name.encode()
        mask = sum(1 << COLUMNS.index(name) for name in columns)
        head = bytes([self.kind, mask, len(text), *text] if text else [self.kind, mask])
        return b"".join([head, *(column.tobytes() for column in columns.values())])

    @classmethod
    def decode(cls, body: bytes) -> "Change":
        types = {COLUMNS[i]: np.dtype(TYPES[i]) for i in range(len(COLUMNS)) if body[1] >> i & 1}
        at = 3 + body[2] if body[0] in OF_SETS else 2
        text, columns = body[3:at], {}
        rows = (len(body) - at) // sum(t.itemsize for t in types.values())
        for name, dtype in types.items():
            columns[name] = np.frombuffer(body, dtype, rows, at)
            at += rows * dtype.itemsize
        return cls(Kind(body[0]), **columns, name=text.decode())


NO_SEEDS = Change(Kind.SET_SEEDS, np.empty(0, np.uint32), weights=np.empty(0))


def with_stakes(stakes: Array, change: Change, column: str = "stakes") -> Array:
    """A copy of `stakes`, or of the degrees, by neuron number, after the change."""
    last = _last_stakes(change).columns
    longer = np.zeros(max(len(stakes), int(last["neurons"].max()) + 1), np.uint64)
    longer[: len(stakes)] = stakes
    longer[last["neurons"]] = last[column]
    return longer


def runs(changes: Iterable[Change], links: int) -> Iterator[Change]:
    """The net effect of each stretch of changes to a graph of about so many links.

    Stretches grow with the graph, so that they need few passes over it, and not with the changes,
    so that removals of any length fit in the memory that the graph was allowed.
    """
    longest = min(max(RUN_BYTES_A_LINK * links, SHORTEST_RUN), LONGEST_RUN)
    run, size = [], 0
    for change in changes:
        run.append(change)
        size += change.nbytes + ROW_COST
        if size >= longest:
            netted, run, size = net(run), [], 0
            yield from netted
    yield from net(run)


def missing(added: Change, log: Iterable[Change]) -> Change:
    """Those of some PageRank links that the log does not leave in the graph, repeats counted."""
    index = RowIndex(_weighted(added))
    wanted = np.bincount(index.last(_weighted(added)), minlength=len(added))
    held = np.zeros_like(wanted)
    for change in log:
        if change.kind == Kind.ADD:
            found = index.last(_weighted(change))
            np.add.at(held, found[found != NO_ROW], 1)
        elif change.kind in REMOVALS:
            held[_last_removal(added, change) != NO_ROW] = 0
    return added[np.arange(len(added)).repeat(np.maximum(wanted - held, 0))]


def net(changes: Sequence[Change]) -> list[Change]:
    """At most five changes, removals first, that leave any graph as `changes` in turn would.

    Each removal costs the engine a pass over the graph, so it must not see them one by one. Seeds
    and sets are no part of the graph, and are left out.
    """
    turns: dict[tuple[Kind, bool], list[int]] = {}  # a change's turn is its place in `changes`
    for turn, change in enumerate(changes):
        turns.setdefault((change.kind, change.neurons is None), []).append(turn)
    groups = {key: _Group(changes, listed) for key, listed in turns.items()}
    removals = [group for (kind, _), group in groups.items() if kind in REMOVALS]
    result = [group.change for group in removals]
    for (kind, _), group in groups.items():
        if kind == Kind.ADD:
            result.append(group.surviving(removals))
        elif kind == Kind.SET_STAKES:
            result.append(_last_stakes(group.change))
    return [change for change in result if len(change)]


class _Group:
    """Changes of one kind joined into one, which remembers each row's turn."""

    def __init__(self, changes: Sequence[Change], turns: list[int]) -> None:
        parts = [changes[turn].columns for turn in turns]
        sizes = [len(changes[turn]) for turn in turns]
        if any("weights" in part for part in parts):
            parts = [{"weights": np.ones(n)} | part for part, n in zip(parts, sizes, strict=True)]
        columns: dict[str, Any] = {k: np.concatenate([part[k] for part in parts]) for k in parts[0]}
        self.change = replace(changes[turns[0]], **columns)
        self._turns, self._ends = np.array(turns), np.cumsum(sizes)

    def turns(self, rows: Array) -> Array:
        """Those of the changes that these rows came from."""
        return self._turns[np.searchsorted(self._ends, rows, "right")]

    def surviving(self, removals: Sequence["_Group"]) -> Change:
        """The added links that no later removal takes away."""
        kept = np.ones(len(self.change), bool)
        for removal in removals:
            if removal._turns[-1] > self._turns[0]:
                last = _last_removal(self.change, removal.change)
                rows = np.flatnonzero(last != NO_ROW)
                kept[rows[self.turns(rows) < removal.turns(last[rows])]] = False
        return self.change if kept.all() else self.change[kept]


def _last_removal(added: Change, removal: Change) -> Array:
    """For each added link, the last row of the removal that takes it, or NO_ROW."""
    given = removal.columns
    return RowIndex([*given.values()]).last([added.columns[name] for name in given])


def _weighted(added: Change) -> list[Array]:
    weights = np.ones(len(added)) if added.weights is None else added.weights + 0.0  # -0 is 0
    return [added.sources, added.targets, weights]


def _last_stakes(change: Change) -> Change:
    _, from_end = np.unique(change.columns["neurons"][::-1], return_index=True)
    return change[len(change) - 1 - from_end]
