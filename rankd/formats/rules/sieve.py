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

Test = tuple[Condition, int]  # with its column


class Sieve:
    """One for all the tables of a graph. `notes` tells what it did to them."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._seen = self._kept = 0
        self._said: dict[str, str] = {}  # a note on each topic
        self._examples = ""
        self._plain_space: str | None = None  # whose ids need no prefix
        self._begun = False

    def rows(
        self,
        table: InputTable,
        columns: Columns,
        tests: list[Test],
        share: tuple[int, int],
        watch: Callable[[RowBatch], None],
    ) -> Iterator[RowBatch]:
        """The links of `table`. `watch` sees every batch whole."""
        options = self._options
        chosen = options.undirected or options.directed
        direction = None if chosen else declared.Direction.find(table, columns)
        spaces, floated = self._spelling(table, columns)
        extra = [column for _, column in tests] + ([direction.column] if direction else [])
        roles = {column: f"column {column + 1}" for _, column in tests}
        roles |= {direction.column: "direction"} if direction else {}
        roles |= {column: role for role, column in columns.items()}
        order = [*columns.values(), *sorted(set(extra) - set(columns.values()))]
        if tests and not self._examples:
            self._examples = _examples(table, tests)
        for rows in table.rows({roles[c]: c for c in order}, *share, gaps=bool(extra)):
            watch(rows)
            both: bool | Array = table.undirected
            if extra:
                kept = self._kept_rows(rows, [(each, roles[column]) for each, column in tests])
                if not len(kept):
                    continue
                both = direction.mask(rows, "direction", kept) if direction else both
                rows = rows.only(kept, columns)
            rows.both_ways = options.undirected if chosen else both
            if not chosen and np.any(both):
                self._said["direction"] = (
                    f"{table.name} declares undirected links, so they run both ways "
                    f"({spell('directed', True)} takes them as written)"
                )
            yield declared.RespelledRows(rows, spaces, floated) if spaces or floated else rows

    def finish(self, whole: bool) -> None:
        """`whole` if this process saw every row."""
        if self._options.where and whole:
            if self._seen and not self._kept and not self._options.is_change:
                raise InputError(f"{spell('where')} keeps no row; {self._examples}")
            self._said["where"] = f"{spell('where')} kept {self._kept:,} of {self._seen:,} rows"

    def notes(self) -> list[str]:
        return list(self._said.values())

    def _kept_rows(self, rows: RowBatch, tests: list[tuple[Condition, str]]) -> Array:
        from rankd.formats.rules.where import meets  # Arrow's kernels are slow to load

        met = np.ones(len(rows), bool)
        for condition, role in tests:
            met &= meets(rows, role, condition, met)
        kept = np.flatnonzero(met)
        self._seen, self._kept = self._seen + len(rows), self._kept + len(kept)
        return kept

    def _spelling(self, table: InputTable, columns: Columns) -> tuple[dict[str, str], str | None]:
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
            self._said["spaces"] = f"{table.name} has separate id spaces, so names read {example}"
        floated = None if options.numbered else declared.floated_end(table, columns)
        if floated:
            self._said["floats"] = f"{table.name}: the {floated}s were saved as floats; 3.0 is 3"
        return spaces, floated


def _examples(table: InputTable, tests: list[Test]) -> str:
    samples = [Sample(table, column) for _, column in tests]
    return "; ".join(
        f"{each.shown} starts with {', '.join(map(quote, list(dict.fromkeys(each.cells))[:5]))}"
        for each in samples
    )
