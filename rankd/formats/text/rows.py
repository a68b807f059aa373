"""Rows of delimited text, and the numbers written in them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.formats.table import Columns, RowBatch
from rankd.graph.checks import MAX_U64
from rankd.names.strings import Arrow, Strings
from rankd.native.jit import kernel

POINT, COMMA = b".,"
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}(?:[.,]\d+)*")
ROUNDED_FROM = 10**11  # where spreadsheets start to drop digits for an exponent


@dataclass
class TextRows(RowBatch):
    """A batch of rows whose cells are spans of the text that was read."""

    columns: Columns
    data: Array
    spans: Array  # by row, then by role
    lines: Array
    locate: Callable[[int], str]
    decimal_marks: "DecimalMarks"

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return self.locate(int(self.lines[row]))

    def names(self, *roles: str) -> Strings:
        order = list(self.columns)
        slots = [order.index(role) for role in roles]
        spans = self.spans if list(roles) == order else self.spans.take(slots, axis=1)
        return Strings(self.data, spans.reshape(-1, 2))

    def cells(self, role: str) -> Arrow:
        return self.names(role).to_arrow()

    def only(self, kept: Array) -> "TextRows":
        return replace(self, spans=self.spans.take(kept, axis=0), lines=self.lines[kept])

    def select(self, columns: Columns) -> "TextRows":
        spans = self.spans.take([list(self.columns).index(role) for role in columns], axis=1)
        for slot, role in enumerate(columns):
            if (empty := spans[:, slot, 0] == spans[:, slot, 1]).any():
                raise InputError(f"{self.where(int(empty.argmax()))}: the {role} is empty")
        return replace(self, columns=columns, spans=spans)

    def rename(self, role: str, names: Arrow) -> None:
        texts = Strings.of(names)
        self.spans[:, list(self.columns).index(role)] = texts.spans + len(self.data)
        self.data = np.concatenate([self.data, texts.data])

    def numerals(self, role: str) -> Arrow:
        numerals = self.cells(role)
        self.decimal_marks.make_points(self, role, np.frombuffer(numerals.buffers()[2], np.uint8))
        return numerals

    def _integers(self, role: str, wanted: str) -> Array:
        integers, slot = np.empty(len(self), np.uint64), list(self.columns).index(role)
        row = -1
        while (row := _parse_integers(self.data, self.spans, slot, row + 1, integers)) < len(self):
            value = exact_integer(Strings(self.data, self.spans[row])[slot])
            if value is None:
                self.refuse(row, role, f"is not {wanted} with all its digits and no other marks")
            integers[row] = value
        return integers


class DecimalMarks:
    """Whether each column of a file has 1,5 or 1.5. Its first fractions decide."""

    def __init__(self, delimiter: str, notes: list[str]) -> None:
        self._usual = COMMA if delimiter == ";" else POINT
        self._marks: dict[str, int] = {}  # by role
        self._notes = notes

    def make_points(self, rows: RowBatch, role: str, digits: Array) -> None:
        """Turn the decimal commas among `digits`, the column's bytes, into points."""
        if self._marks.get(role) == POINT == self._usual:
            return  # a comma will fail as no number
        commas, points = digits == COMMA, digits == POINT
        if role not in self._marks:
            found = [mark for mark, places in ((COMMA, commas), (POINT, points)) if places.any()]
            if not found:
                return
            self._marks[role] = self._usual if self._usual in found else found[0]
            if self._usual not in found:
                self._check_thousands(rows, role, chr(found[0]))
        if (stray := points if self._marks[role] == COMMA else commas).any():
            row = np.searchsorted(np.cumsum(rows.names(role).lengths()), stray.argmax(), "right")
            rows.refuse(int(row), role, "is among both points and commas; drop marks of thousands")
        digits[commas] = POINT

    def _check_thousands(self, rows: RowBatch, role: str, mark: str) -> None:
        """The mark that is not the usual one may group digits: 1.425 or 1,425 for 1425."""
        cells = rows.cells(role).to_pylist()
        marked = [row for row, cell in enumerate(cells) if mark in cell]
        if not all(GROUPED.fullmatch(cells[row]) for row in marked):
            return
        if len(marked) < len(cells) or mark == ",":
            usual = "commas" if self._usual == COMMA else "points"
            complaint = f"may have a mark of thousands; drop such marks, or write decimal {usual}"
            rows.refuse(marked[0], role, complaint)
        self._notes.append(f"{rows.where(0)}: took the point in {cells[0]} as a decimal point")


def exact_integer(text: str) -> int | None:
    """A whole number such as 1e+05, as R writes it, unless digits may have been rounded away."""
    parts = re.fullmatch(r"(\d(?:[.,](\d{1,30}))?)e\+?(\d\d?)", text, re.IGNORECASE | re.ASCII)
    if parts is None:
        return None
    value = Fraction(parts[1].replace(",", ".")) * 10 ** int(parts[3])
    exact = value < ROUNDED_FROM or len(parts[2] or "") >= int(parts[3])
    return int(value) if exact and value.denominator == 1 and value <= MAX_U64 else None


@kernel(allocates=False)
def _parse_integers(data: Array, spans: Array, slot: int, first: int, integers: Array) -> int:
    """Read plain digits, or 12.0 as a data frame writes 12. Returns the first row that is not."""
    ten, most = np.uint64(10), np.uint64(MAX_U64)
    for row in range(first, len(spans)):
        start, stop = spans[row, slot, 0], spans[row, slot, 1]
        if stop - start > 2 and data[stop - 2] == POINT and data[stop - 1] == ord("0"):
            stop -= 2
        value = np.uint64(0)
        for at in range(start, stop):
            digit = np.uint64(data[np.uint64(at)]) - np.uint64(ord("0"))
            if digit >= ten or (at - start >= 19 and value > (most - digit) // ten):
                return row
            value = value * ten + digit
        integers[row] = value
    return len(spans)
