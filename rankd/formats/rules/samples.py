"""What a column's title and first values tell about it."""

import re
from contextlib import suppress
from itertools import pairwise

import pyarrow as pa

from rankd.base.display import quote
from rankd.base.forks import cached_property
from rankd.formats import headers
from rankd.formats.id_types import spelled
from rankd.formats.table import InputTable

ROWS = 4096
LONGEST = 512  # bytes of a value that are looked at

TIMES = re.compile(r"(?:date|time|datetime|timestamp|ts|year|month|day|(?:created|updated)(?:at)?)")
KEYS = re.compile(r"(?:edge|link|row|record)?(?:id|index|idx|key|no|nr|num|number|uuid)|row|edge")
MEASURES = re.compile(
    r"(?:rating|stars|score|value|val|amount|price|cost|quantity|qty|age|depth|level|size|length"
    r"|distance|duration|rank|votes|clicks|views)\d?"
)


class Sample:
    """The first values of a column that are not empty, as text."""

    def __init__(self, table: InputTable, column: int) -> None:
        self.column = column
        self.written = title = table.header[column] if table.header else ""
        self.title = "" if headers.is_placeholder(title) else headers.plain(title)
        self.shown = quote(title) if self.title else f"column {column + 1}"
        self.cells = _first_cells(table, column)
        self.names = set(self.cells)

    @cached_property
    def is_integer(self) -> bool:
        return bool(self.names) and all(name.removeprefix("-").isdecimal() for name in self.names)

    @cached_property
    def is_date(self) -> bool:
        return bool(self.names) and all(map(headers.is_date, self.names))

    @property
    def is_unique(self) -> bool:
        return len(self.names) == len(self.cells)

    @property
    def counts_rows(self) -> bool:
        if len(self.cells) < 5 or not self.is_integer:
            return False
        return all(int(b) == int(a) + 1 for a, b in pairwise(self.cells))

    @property
    def is_key(self) -> bool:
        """Whether it names the rows themselves."""
        return bool(KEYS.fullmatch(self.title)) and self.is_unique

    @property
    def is_time(self) -> bool:
        return bool(TIMES.fullmatch(self.title)) or self.is_date

    @property
    def is_binary(self) -> bool:
        return self.names <= {"0", "1", "0.0", "1.0"}

    @property
    def is_measure(self) -> bool:
        fractions = not self.is_integer and all(map(headers.is_number, self.names))
        dotted = any(name.count(".") > 1 for name in self.names)  # versions, or IP addresses
        return bool(MEASURES.fullmatch(self.title)) or self.is_binary or (fractions and not dotted)

    def links_to(self, other: "Sample") -> bool:
        """Whether the two look like the ends of links among one kind of thing."""
        return not self.is_date and not self.names.isdisjoint(other.names)


def _first_cells(table: InputTable, column: int) -> list[str]:
    """Nothing for a column that cannot be read: if it is needed, reading it will say why."""
    with suppress(ValueError, pa.ArrowException):
        for rows in table.rows({"cell": column}, gaps=True):
            cells = rows.cells("cell")[:ROWS]
            cells = cells.drop_null() if cells.null_count else cells
            if pa.types.is_dictionary(cells.type) and cells.dictionary.null_count:
                cells = cells.dictionary_decode()
            texts = spelled(cells)
            spans = (span for span in texts.spans.tolist() if span[0] < span[1])
            return [str(texts.data[a:b][:LONGEST].data, "utf-8", "replace") for a, b in spans]
    return []
