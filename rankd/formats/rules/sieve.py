"""Reads a table's links as it declares them, and only those that `--where` keeps."""

from collections.abc import Callable, Iterator

import numpy as np

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.options import Condition, ReadOptions
from rankd.formats.rules import declared
from rankd.formats.rules.samples import Sample
from rankd.formats.table import Columns, InputTable, RowBatch

Tests = list[tuple[Condition, int]]  # each with its column


class Sieve:
    """One for all the tables of a graph."""

    def __init__(self, options: ReadOptions) -> None:
        self.seen = self._kept = 0  # rows
        self.notes: dict[str, str] = {}  # one on each topic
        self._options = options
        self._examples = ""  # of the values that `where` tests
        self._plain_space: str | None = None  # whose ids need no prefix
        self._begun = False

    def rows(
        self,
        table: InputTable,
        columns: Columns,
        tests: Tests,
        share: tuple[int, int],
        watch: Callable[[RowBatch], None],
    ) -> Iterator[RowBatch]:
        """The links of `table`. `watch` sees every batch whole."""
        options = self._options
        overruled = options.undirected or options.directed
        direction = None if overruled else declared.Direction.find(table, columns)
        spaces, floated = self._spelling(table, columns)
        # A column that decides about a row is read with the links, under a role of its own.
        roles = {column: role for role, column in columns.items()}
        roles |= {direction.column: "direction"} if direction else {}
        roles |= {column: f"column {column + 1}" for _, column in tests if column not in roles}
        self._examples = self._examples or _examples(table, tests)
        sifted = bool(tests or direction)
        for rows in table.rows({role: column for column, role in roles.items()}, *share, sifted):
            watch(rows)
            self.seen += len(rows)
            both_ways: bool | Array = options.undirected if overruled else table.undirected
            for condition, column in tests:
                rows = _meeting(rows, roles[column], condition)
            if not len(rows):
                continue
            if sifted:
                both_ways = direction.mask(rows) if direction else both_ways
                rows = rows.select(columns)
            if not overruled and np.any(both_ways):
                self.notes["direction"] = (
                    f"{table.name} declares undirected links, so they run both ways "
                    f"({spell('directed', True)} takes them as written)"
                )
            if spaces or floated:
                declared.respell(rows, spaces, floated)
            rows.both_ways, self._kept = both_ways, self._kept + len(rows)
            yield rows

    def finish(self) -> None:
        """For a process that saw every row."""
        if self._options.where:
            if self.seen and not self._kept and not self._options.is_change:
                raise InputError(f"{spell('where')} keeps no row; {self._examples}")
            self.notes["where"] = f"{spell('where')} kept {self._kept:,} of {self.seen:,} rows"

    def _spelling(self, table: InputTable, columns: Columns) -> tuple[dict[str, str], str | None]:
        """The id spaces that names must carry, by role, and the end that was saved as floats."""
        options, spaces = self._options, declared.id_spaces(table, columns)
        if declared.is_bipartite(table) and not (options.directed or options.undirected):
            raise InputError(
                f"{table.name} declares a bipartite graph, whose two columns number different "
                f"things, but no direction; give {spell('undirected', True)} or "
                f"{spell('directed', True)}"
            )
        if not self._begun and spaces.get("source") == spaces.get("target"):
            self._plain_space = spaces.get("source")
        self._begun = True
        spaces = {role: space for role, space in spaces.items() if space != self._plain_space}
        if spaces:
            if options.numbered:
                raise InputError(
                    f"{table.name} declares separate id spaces, which {spell('numbered', True)} "
                    "would merge: drop it"
                )
            example = quote(f"{next(iter(spaces.values()))}:…")
            self.notes["spaces"] = f"{table.name} has separate id spaces, so names read {example}"
        floated = None if options.numbered else declared.floated_end(table, columns)
        if floated:
            self.notes["floats"] = f"{table.name}: the {floated}s were saved as floats; 3.0 is 3"
        return spaces, floated


def _meeting(rows: RowBatch, role: str, condition: Condition) -> RowBatch:
    from rankd.formats.rules.where import meets  # Arrow's kernels are slow to load

    return rows.only(np.flatnonzero(meets(rows, role, condition))) if len(rows) else rows


def _examples(table: InputTable, tests: Tests) -> str:
    samples = [Sample(table, column) for _, column in tests]
    return "; ".join(
        f"{each.shown} starts with {', '.join(map(quote, list(dict.fromkeys(each.cells))[:5]))}"
        for each in samples
    )
