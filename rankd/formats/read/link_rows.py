"""The rows of links in any files, before their names are numbered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.options import DELIMITERS, ReadOptions
from rankd.formats.read import columns as choose
from rankd.formats.read.detect import open_table
from rankd.formats.rules import shapes
from rankd.formats.rules.sieve import Sieve
from rankd.formats.sources import is_pipe
from rankd.formats.table import ENDS, Columns, InputTable, RowBatch
from rankd.formats.text.layout import Expected, TextTable
from rankd.formats.text.matrix_market import MatrixMarket
from rankd.formats.text.table import Row
from rankd.graph.memory import check_particles
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Arrow


@dataclass
class LinkRows:
    """Batches with the roles source and target, and neuron or perhaps weight.

    If the links are numbered or `shared`, each of `parts` reads its own share; else part 0 reads
    all. `matrix` is set, before the first batch, if the input is a Matrix Market file.
    """

    inputs: Sequence[Path | InputTable]
    options: ReadOptions
    algorithm: str
    part: int = 0
    parts: int = 1
    shared: bool = False
    places: list[tuple[int, int]] = field(default_factory=list)  # of each batch: file, and position
    matrix: MatrixMarket | None = None
    vertices: list[Arrow] = field(default_factory=list)  # that documents list, linked or not
    _first: tuple[InputTable, Columns] | None = None
    _doubt: "_Doubt | None" = None

    def __post_init__(self) -> None:
        self._sieve = Sieve(self.options)

    def __iter__(self) -> Iterator[RowBatch]:
        options, sieve = self.options, self._sieve
        asked = [*choose.given(options).values(), *(each.column for each in options.conditions)]
        titles = [name for name in asked if not name.isdecimal()]
        delimiter = options.delimiter and DELIMITERS.get(options.delimiter, options.delimiter)
        expected = Expected(ENDS, options.header, delimiter, titles)
        for index, path in enumerate(self.inputs):
            once = not (options.numbered or self.shared) or is_pipe(path)
            if once and self.part:
                continue
            # Files that cannot be split go to each part in turn.
            share = (0, 1) if once else ((self.part - index) % self.parts, self.parts)
            with open_table(path, expected, options.encoding) as table:
                last = table.name
                if not table.width:
                    continue
                expected, before = replace(expected, earlier=expected.earlier or table), sieve.seen
                for rows in self._read(table, *share):
                    # Typed tables are dealt out in turn, and a text is cut into stretches.
                    self.places.append((index, getattr(rows, "before", share[0])))
                    yield rows
                if share[0] == 0 and options.header is None:
                    seen = sieve.seen - before if share[1] == 1 else None
                    shapes.check_count_line(table, partial(self._count, path, expected, seen))
        if self._doubt:
            raise self._doubt.error
        if self.parts == 1 or not (options.numbered or self.shared):
            sieve.finish()
        if self._first is None and self.part == 0 and options.vertices is None:
            raise InputError(f"{last} is empty: it has no links, nor even a header")

    def notes(self) -> list[str]:
        """What was decided, for the user. Ask once all batches have been used."""
        if self._first is None:
            return []
        notes = [choose.describe(*self._first), *self._first[0].notes, *self._sieve.notes.values()]
        if len(self.inputs) > 1:
            notes.append(f"read {len(self.inputs):,} files as one graph")
        return notes

    def check_names(self, names: Names) -> list[str]:
        """Refuses, or gives notes on, names that were likely not meant as such."""
        return shapes.check_names(*self._first, names) if self._first else []

    def _count(self, path: Path | InputTable, expected: Expected, seen: int | None) -> int:
        """A file's rows. If it is shared out, no part has `seen` all, so it is read again."""
        if seen is not None:
            return seen
        with open_table(path, expected, self.options.encoding) as table:
            return sum(map(len, table.rows({"source": 0}, gaps=True)))

    def _read(self, table: InputTable, part: int, parts: int) -> Iterator[RowBatch]:
        if table.width == 1:  # a fault in the first rows is the likelier cause, so look for one
            next(table.rows({"source": 0}), None)
        columns = self._columns(table)
        if self._first is None:
            self._first = table, columns
            if isinstance(table, TextTable) and table.doubt and not self.options.numbered:
                self._doubt = _Doubt(table, table.doubt)
        elif set(columns) != set(self._first[1]):
            raise InputError(
                f"only one of {self._first[0].name} and {table.name} has weights; "
                f"give {spell('unweighted', True)} to ignore them"
            )
        if table.vertices is not None:
            if self.options.numbered:
                raise InputError(f"{table.name} lists its vertices: drop {spell('numbered', True)}")
            self.vertices.append(table.vertices)
        tests = [(c, choose.resolve(table, "where", c.column)) for c in self.options.conditions]
        yield from self._sieve.rows(table, columns, tests, (part, parts), self._settle_doubt)

    def _settle_doubt(self, rows: RowBatch) -> None:
        if self._doubt and self._doubt.settled_by(rows):
            self._doubt = None

    def _columns(self, table: InputTable) -> Columns:
        if isinstance(table, MatrixMarket):
            return self._matrix_columns(table)
        if self._first and _form(table) == _form(self._first[0]):
            return self._first[1]  # a later part's few rows must not decide otherwise
        if not isinstance(table, TextTable):
            return choose.link_columns(table, self.options, self.algorithm)
        shapes.check_rows(table, self.options.ends_given)
        try:
            columns = choose.link_columns(table, self.options, self.algorithm)
        except InputError as error:
            if table.doubt and table.width > 1:
                either = f"{spell('header', True)} or {spell('header', False)}"
                hint = f"say with {either} whether its first row is a header"
                raise InputError(f"{error}; and {hint}") from None
            raise
        if not self.options.ends_given:
            shapes.check_cells(table, columns)
        return columns

    def _matrix_columns(self, table: MatrixMarket) -> Columns:
        if len(self.inputs) > 1:
            raise InputError(f"{table.name} is a whole matrix, and cannot be one of several files")
        self.options.require_pagerank(table.name)
        fixed = *choose.ROLES, "delimiter", "vertices"
        self.options.refuse("does not apply to a Matrix Market file", *fixed)
        check_particles(table.particles, self.parts, table.name)
        self.matrix = table
        return table.columns(self.options.unweighted)


def _form(table: InputTable) -> tuple[int, list[str] | None]:
    return table.width, table.header


class _Doubt:
    """A first row that counts as a link only if one of its words comes up again."""

    def __init__(self, table: TextTable, row: Row) -> None:
        self.error = InputError(
            f"{table.text.where(row.line)}: cannot tell whether "
            f"{quote(table.delimiter.join(row.cells))} is a header or a link, as none of "
            f"its words comes up again; give {spell('header', True)} or {spell('header', False)}"
        )
        self._words = Names()
        self._words.intern(row.cells)
        self._skip = 2  # the row's own source and target

    def settled_by(self, rows: RowBatch) -> bool:
        found = self._words.find(rows.names(*ENDS))[self._skip :]
        self._skip = 0
        return bool((found != ABSENT).any())
