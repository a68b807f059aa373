"""Changes to the numbered graph, and the few that have the same effect as many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from rankd.graph.input import Array

COLUMNS = ("sources", "targets", "neurons", "weights", "stakes", "degrees")
TYPES = ("<u4", "<u4", "<u4", "<f8", "<u8", "<u8")


class Kind(IntEnum):
    """The store holds these numbers."""

    ADD = 1
    REMOVE = 2
    REMOVE_OUT_LINKS = 3
    SET_STAKES = 4


@dataclass(frozen=True)
class Change:
    """Columns of equal length. Those that the kind or the algorithm does not use are None."""

    kind: Kind
    sources: Array | None = None
    targets: Array | None = None
    neurons: Array | None = None
    weights: Array | None = None
    stakes: Array | None = None
    degrees: Array | None = None  # beside the stakes, where a chain gives them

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
        """The kind, a mask of the columns present, and those columns end to end."""
        columns = self.columns
        mask = sum(1 << COLUMNS.index(name) for name in columns)
        return b"".join(
            [bytes([self.kind, mask]), *(column.tobytes() for column in columns.values())]
        )

    @classmethod
    def decode(cls, body: bytes) -> "Change":
        types = {COLUMNS[i]: np.dtype(TYPES[i]) for i in range(len(COLUMNS)) if body[1] >> i & 1}
        rows, at, columns = (len(body) - 2) // sum(t.itemsize for t in types.values()), 2, {}
        for name, dtype in types.items():
            columns[name] = np.frombuffer(body, dtype, rows, at)
            at += rows * dtype.itemsize
        return cls(Kind(body[0]), **columns)


def with_stakes(stakes: Array, change: Change, column: str = "stakes") -> Array:
    """A copy of `stakes`, or of the degrees, by neuron number, after the change."""
    last = _last_stakes(change).columns
    longer = np.zeros(max(len(stakes), int(last["neurons"].max()) + 1), np.uint64)
    longer[: len(stakes)] = stakes
    longer[last["neurons"]] = last[column]
    return longer


def net(changes: Sequence[Change]) -> list[Change]:
    """At most five changes, removals first, that leave any graph as `changes` in turn would.

    Each removal costs the engine a pass over the graph, so it must not see them one by one.
    """
    turns: dict[tuple[Kind, bool], list[int]] = {}
    for turn, change in enumerate(changes):
        turns.setdefault((change.kind, change.neurons is None), []).append(turn)
    groups = {key: _Group(changes, listed) for key, listed in turns.items()}
    removals = [
        group for (kind, _), group in groups.items() if kind in (Kind.REMOVE, Kind.REMOVE_OUT_LINKS)
    ]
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
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.change, self.columns = Change(changes[turns[0]].kind, **columns), columns
        self._turns, self._ends = np.array(turns), np.cumsum(sizes)

    def turns(self, rows: Array) -> Array:
        return self._turns[np.searchsorted(self._ends, rows, "right")]

    def surviving(self, removals: Sequence["_Group"]) -> Change:
        """The added links that no later removal takes away."""
        if not removals:
            return self.change
        kept = np.ones(len(self.change), bool)
        for removal in removals:
            rows, last_turns = self._matches(removal)
            kept[rows[self.turns(rows) < last_turns]] = False
        return self.change if kept.all() else self.change[kept]

    def _matches(self, removal: "_Group") -> tuple[Array, Array]:
        """The rows that agree with a removal in all its columns, and the last turn that does."""
        rows = np.flatnonzero(np.isin(self.columns["sources"], removal.columns["sources"]))
        own: Array = np.zeros(len(rows), np.uint64)
        theirs: Array = np.zeros(len(removal.change), np.uint64)
        for name, column in removal.columns.items():  # dense keys leave room for one more column
            keys, theirs = np.unique(theirs.astype(np.uint64) << 32 | column, return_inverse=True)
            wanted = own.astype(np.uint64) << 32 | self.columns[name][rows]
            own = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            found = keys[own] == wanted
            rows, own = rows[found], own[found]
        last_turns = np.zeros(len(keys), np.int64)
        np.maximum.at(last_turns, theirs, removal.turns(np.arange(len(theirs))))
        return rows, last_turns[own]


def _last_stakes(change: Change) -> Change:
    _, from_end = np.unique(change.columns["neurons"][::-1], return_index=True)
    return change[len(change) - 1 - from_end]
