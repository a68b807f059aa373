"""What every kind of table offers: batches of rows, whose values are checked as they are taken."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.graph.checks import MAX_U64
from rankd.names.strings import Arrow, Strings, numbers_from_arrow

Columns: TypeAlias = Mapping[str, int]  # a role, such as "source", to a column counted from 0
ENDS = "source", "target"


class RowBatch(ABC):
    """A batch of rows, with columns known by their roles."""

    columns: Columns
    both_ways: bool | Array = False  # whether the links are undirected: all, or each

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def where(self, row: int) -> str:
        """The file and line of `row`, for a message."""

    @abstractmethod
    def names(self, *roles: str) -> Strings:
        """The text in `roles`, row by row. None of it is empty."""

    def ids(self, *roles: str) -> Strings | list[Arrow]:
        """The columns `roles` if they hold numbers, and else their `names`."""
        return self.names(*roles)

    def kind(self, role: str) -> Any:
        """The Arrow type of the ids in `role`."""
        return pa.large_string()

    @abstractmethod
    def cells(self, role: str) -> Arrow:
        """The column `role` as it is, with any gaps."""

    @abstractmethod
    def only(self, kept: Array) -> "RowBatch":
        """The rows numbered `kept`."""

    @abstractmethod
    def select(self, columns: Columns) -> "RowBatch":
        """These columns, in which no value may be missing."""

    @abstractmethod
    def rename(self, role: str, names: Arrow) -> None:
        """Replaces the column `role` with this text."""

    def numerals(self, role: str) -> Arrow:
        """The column `role`, in a form that Arrow can cast to numbers."""
        return self.cells(role)

    def weights(self, role: str) -> Array:
        """The column `role` as float64, each finite and not negative."""
        wanted = "a finite number, 0 or more"
        weights = self._cast(role, self.numerals(role), np.float64, wanted)
        good = np.isfinite(weights) & (weights >= 0)
        if not good.all():
            row, advice = int(good.argmin()), ""
            if weights[row] < 0 and "source" in self.columns:
                positive = f"{self.columns[role] + 1}>0"
                advice = f"; {spell('where', positive)} keeps only the links of positive weight"
            self.refuse(row, role, f"is not {wanted}{advice}")
        return weights

    def integers(self, role: str, most: int = MAX_U64) -> Array:
        """The column `role` as uint64, each `most` at the most."""
        wanted = f"a whole number from 0 to {most:,}"
        integers = self._integers(role, wanted)
        self.require(integers <= most, role, f"is not {wanted}")
        return integers

    def require(self, good: Array, role: str, complaint: str) -> None:
        """Stop at the first row that is not `good`."""
        if not good.all():
            self.refuse(int(good.argmin()), role, complaint)

    def refuse(self, row: int, role: str, complaint: str) -> NoReturn:
        raise InputError(f"{self.where(row)}: the {role} {quote(self.cell(row, role))} {complaint}")

    def cell(self, row: int, role: str) -> str:
        return self.names(role)[row]

    def _integers(self, role: str, wanted: str) -> Array:
        return self._cast(role, self.numerals(role), np.uint64, wanted)

    def _cast(self, role: str, column: Arrow, dtype: type[np.generic], wanted: str) -> Array:
        try:
            return numbers_from_arrow(column, dtype)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            self.refuse(_first_misfit(column, dtype), role, f"is not {wanted}")


def _first_misfit(column: Arrow, dtype: type[np.generic]) -> int:
    """Arrow does not say which value it could not cast, so halve the column until it is found."""
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            numbers_from_arrow(column[low:middle], dtype)
            low = middle
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            high = middle
    return low


class InputTable(ABC):
    """An open file or data frame."""

    name: str
    header: list[str] | None
    width: int  # 0 for a file with nothing in it
    notes: list[str]
    undirected = False  # as it declares of all its links
    vertices: Arrow | None = None  # the ids that it lists apart from its links

    def is_index(self, column: int) -> bool:
        """Whether `column` stood first in a data frame, as its index, and was saved last."""
        return False

    @abstractmethod
    def holds_numbers(self, column: int) -> bool:
        """Whether `column` starts with numbers only."""

    @abstractmethod
    def rows(
        self, columns: Columns, part: int = 0, parts: int = 1, gaps: bool = False
    ) -> Iterator[RowBatch]:
        """Share `part` of the rows. A table that cannot be split is all share 0's.

        With `gaps`, a value may be missing. The first batch may be asked for more than once.
        """
