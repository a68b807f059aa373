"""What a table declares of its links: their direction, and what its ids stand for."""

import re
from dataclasses import dataclass

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.formats import headers
from rankd.formats.rules.samples import Sample
from rankd.formats.table import ENDS, Columns, InputTable, RowBatch
from rankd.formats.text import comments
from rankd.formats.text.layout import TextTable

ONE_WAY, BOTH_WAYS = ("directed", ""), ("undirected", "mutual", "bidirectional", "both")
YES, NO = ("true", "yes", "1"), ("false", "no", "0")
SWITCHES = {"directed": (YES, NO), "isdirected": (YES, NO), "undirected": (NO, YES)}
INTEGER = re.compile(r"-?\d+")
FLOAT = re.compile(r"-?\d+[.,]0*|\d(?:[.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Direction:
    """A column that gives each link's direction, as Gephi's Type does, and its words for each."""

    column: int
    one_way: tuple[str, ...]
    both_ways: tuple[str, ...]

    @classmethod
    def find(cls, table: InputTable, taken: Columns) -> "Direction | None":
        for column in headers.named(table.header or [], "direction"):
            if column not in taken.values():
                sample = Sample(table, column)
                words = {name.lower() for name in sample.names}
                found = cls(column, *SWITCHES.get(sample.title, (ONE_WAY, BOTH_WAYS)))
                known = bool(words) and words <= {*found.one_way, *found.both_ways}
                if known or "undirected" in words:
                    return found
        return None

    def mask(self, rows: RowBatch) -> Array:
        """Which rows run both ways."""
        from rankd.formats.rules.where import is_one_of

        both = is_one_of(rows.cells("direction"), self.both_ways)
        known = both | is_one_of(rows.cells("direction"), self.one_way)
        if not known.all():
            raise InputError(
                f"{rows.where(int(known.argmin()))}: the direction is neither "
                f"{self.one_way[0]} nor {self.both_ways[0]}"
            )
        return both


def is_bipartite(table: InputTable) -> bool:
    return isinstance(table, TextTable) and comments.says_bipartite(table.above)


def id_spaces(table: InputTable, columns: Columns) -> dict[str, str]:
    """What each end's ids stand for, where the table says so."""
    if is_bipartite(table):
        return {role: ("left", "right")[columns[role] > 0] for role in ENDS}
    titles = {role: table.header[columns[role]] for role in ENDS} if table.header else {}
    return {role: space for role, title in titles.items() if (space := headers.id_space(title))}


def floated_end(table: InputTable, columns: Columns) -> str | None:
    """The end whose integers were saved as 3.0, while the other's were saved as 3."""
    if not isinstance(table, TextTable):
        return None
    for role, other in ENDS, ENDS[::-1]:
        cells, others = table.first_cells(columns[role]), table.first_cells(columns[other])
        floats = list(filter(FLOAT.fullmatch, cells))
        integers = list(filter(INTEGER.fullmatch, others))
        mostly = 2 * min(len(floats), len(integers)) > len(cells)
        if mostly and not any(map(FLOAT.fullmatch, others)):
            if any("e" in cell.lower() for cell in floats):
                raise InputError(
                    f"{table.name}: the {role}s were saved as floats with an exponent, and would "
                    f"match no {other}; save them as integers"
                )
            return role
    return None


def respell(rows: RowBatch, spaces: dict[str, str], floated: str | None) -> None:
    """Drops the zeros of the `floated` end's ids, and puts an end's id space before its names."""
    import pyarrow.compute as pc

    if floated:
        names = rows.names(floated).to_arrow()
        rows.rename(floated, pc.replace_substring_regex(names, r"^(-?\d+)[.,]0*$", r"\1"))
    for role, space in spaces.items():
        rows.rename(role, pc.binary_replace_slice(rows.names(role).to_arrow(), 0, 0, f"{space}:"))
