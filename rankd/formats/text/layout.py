"""Finds the delimiter, the header and any title of a text table, from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rankd.base.spelling import spell
from rankd.formats import headers
from rankd.formats.options import DELIMITERS
from rankd.formats.table import Columns, InputTable, RowBatch
from rankd.formats.text import comments
from rankd.formats.text.table import Place, Row, Text

SAMPLE = 100  # rows
MAX_TITLES = 20
ARROWS = "->", "-->", "<-", "--", "<->"
RULER = re.compile(r"[-=:+]{4,}")  # below a header, as Markdown and SQL shells draw one


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is opened."""

    roles: tuple[str, ...]  # a row with the usual names of these is a header
    header: bool | None = None
    delimiter: str | None = None
    titles: Sequence[str] = ()  # column names that the flags give
    earlier: InputTable | None = None  # the first of several parts

    @property
    def links(self) -> bool:
        return "source" in self.roles

    def is_header(self, cells: list[str]) -> bool:
        words = [headers.plain(cell) for cell in cells]
        before = self.earlier.header if self.earlier else None
        return self.header is not False and (
            headers.is_known(cells, self.roles)
            or headers.is_index_header(cells)
            or (before is not None and trimmed(cells) == trimmed(before))
            or (bool(self.titles) and all(headers.plain(name) in words for name in self.titles))
        )


class TextTable(InputTable):
    """Delimited text. `doubt` is its first row, if that was taken as data but may be a header."""

    def __init__(self, text: Text, expected: Expected) -> None:
        self.text, self.name, self.notes = text, text.name, text.notes
        self.header: list[str] | None = None
        self.header_line = 0
        self.doubt: Row | None = None
        self._start, hint = _separator_line(text)
        self.delimiter = hint or expected.delimiter or _find_delimiter(text, expected)
        rows, self.all_seen = text.peek(self._start, self.delimiter, SAMPLE)
        self.top = rows  # the first rows, with any title and header
        self.sample = rows  # those of them below any header
        self.above: list[str] = []  # the comments and titles above them
        self.width = int(not self.all_seen)  # with no rows, reading on finds the fault
        if not rows:
            return
        top = _find_header(rows, self.delimiter, expected)
        if expected.links and (top is None or _is_forced(rows[top], expected)):
            rows, top = self._pass_comments(rows, top, expected)
        if expected.links and expected.header is not False and _has_row_names(rows, text):
            rows[0].cells.insert(0, "")
            top = 0
        if top is not None:
            self._take_header(rows, top)
        if self.sample:
            self.above = text.first_lines(self.sample[0].line - 1)
            if top is not None and not rows[top].cells[0].startswith(comments.MARKERS):
                del self.above[rows[top].line - 1 : rows[top].line]
        if top is None:
            self._take_as_data(self.sample, expected)
        if expected.links:
            self._take_direction(expected.earlier)

    def _pass_comments(
        self, rows: list[Row], top: int | None, expected: Expected
    ) -> tuple[list[Row], int | None]:
        """The rows below any comments that look like rows, and the header among those."""
        count = comments.count_unspaced(rows, above_header=top is not None)
        if count <= (top is not None):
            return rows, top
        self.notes.append(f"{self.name}: took what is above line {rows[count].line} as comments")
        self._start, self.top, self.sample = rows[count - 1].end, rows[count:], rows[count:]
        if expected.header and _may_be_header(rows[count], rows[count + 1 :]):
            return self.top, 0
        unforced = replace(expected, header=None) if expected.header else expected
        return self.top, _find_header(self.top, self.delimiter, unforced)

    def _take_direction(self, earlier: InputTable | None) -> None:
        said = comments.says_undirected(self.above)
        self.undirected |= earlier.undirected if said is None and earlier else bool(said)
        if said is None and any("undirected" in line.lower() for line in self.above):
            self.notes.append(
                f"{self.name} says 'undirected' above its links, but does not declare it: "
                f"if they run both ways, give {spell('undirected', True)}"
            )

    def _take_header(self, rows: list[Row], top: int) -> None:
        self.width = min(len(rows[top].cells), _used_width(rows[top:]))
        self.header = rows[top].cells[: self.width]
        self.header_line = rows[top].line
        ruled = any(RULER.fullmatch("".join(row.cells)) for row in rows[top + 1 : top + 2])
        self._start, self.sample = rows[top + ruled].end, rows[top + ruled + 1 :]
        if top:
            self.notes.append(f"{self.name}: took what is above line {rows[top].line} as a title")

    def _take_as_data(self, rows: list[Row], expected: Expected) -> None:
        self.width = min(_usual_width(rows), _used_width(rows))
        earlier = expected.earlier
        if expected.links and (header := self._implied_header(expected)):
            self.header, self.width = header, len(header)
        elif earlier and earlier.header and self.width <= earlier.width <= _usual_width(rows):
            self.header, self.width = earlier.header, earlier.width
        elif expected.header is None and not earlier and _may_be_header(rows[0], rows[1:]):
            self.doubt = rows[0]

    def _implied_header(self, expected: Expected) -> list[str] | None:
        """The columns' names, from a comment or from a form that fixes them."""
        first = self.sample[0].cells
        if len(first) == 4 and re.fullmatch("<.+>", first[1]) and first[3] == ".":  # N-Triples
            return ["subject", "predicate", "object", "."]
        middles = {tuple(row.cells[1:2]) for row in self.sample}
        if len(first) == 3 and first[1] in ARROWS and len(middles) == 1:
            self.undirected = first[1] in ("--", "<->")
            return ["source", "arrow", "target"][:: -1 if first[1] == "<-" else 1]
        if first[2:] == ["{}"]:  # NetworkX's edges, with no attributes
            return ["source", "target", "{}"]
        return comments.header_in(self.above, self.delimiter, self.width, expected.titles)

    def holds_numbers(self, column: int) -> bool:
        return _holds(self.sample, column, headers.is_number)

    def first_cells(self, column: int) -> list[str]:
        """The column's cells in those rows of the sample that are whole."""
        return [row.cells[column] for row in self.sample if len(row.cells) >= self.width]

    def rows(
        self, columns: Columns, part: int = 0, parts: int = 1, gaps: bool = False
    ) -> Iterator[RowBatch]:
        return self.text.rows(self._start, self.delimiter, self.width, columns, part, parts, gaps)


def _is_forced(row: Row, expected: Expected) -> bool:
    """Whether only the flag makes `row` a header."""
    return bool(expected.header) and not expected.is_header(row.cells)


def _has_row_names(rows: list[Row], text: Text) -> bool:
    """Whether R wrote this: it numbers the rows, and gives that column no place in the header."""
    header, below = rows[0].cells, [row.cells for row in rows[1:]]
    if len(header) < 2 or {len(cells) for cells in below} != {len(header) + 1}:
        return False
    names, firsts, seconds, *_ = map(set, zip(*below, strict=True))
    lines = text.first_lines(rows[1].line)
    quoted = all(lines[row.line - 1 :][:1] and lines[row.line - 1][:1] == '"' for row in rows[:2])
    numbered = len(names) == len(below) and all(map(str.isdecimal, names))
    linked = not all(map(headers.is_number, firsts & seconds))  # else they may be weights
    return numbered and (quoted or linked) and not _recurs(rows[0], rows[1:])


def _separator_line(text: Text) -> tuple[Place, str | None]:
    """Where the table starts, and its delimiter if a line such as `sep=;` gives it."""
    for delimiter in DELIMITERS.values():
        if text.source.head[text.start.at :].splitlines()[:1] == [f"sep={delimiter}".encode()]:
            return text.peek(text.start, "\n", 1)[0][0].end, delimiter
    return text.start, None


def _find_delimiter(text: Text, expected: Expected) -> str:
    """One that shows a header; else one that splits all rows alike; else that which splits most."""
    samples = {mark: text.peek(text.start, mark, SAMPLE)[0] for mark in DELIMITERS.values()}
    if samples["\t"] and all(row.cells[0].endswith((",", ";")) for row in samples["\t"]):
        del samples["\t"]  # tabs only pad another delimiter
    split = {mark: sum(len(row.cells) > 1 for row in rows) for mark, rows in samples.items()}
    for mark, rows in samples.items():
        top = _known_header(rows, mark, expected)
        if top is not None and len(rows[top].cells) > 1:
            return mark
    if _spaces_are_text(text, samples[" "], split):
        del samples[" "]
    for mark, rows in samples.items():
        if split[mark] and len({len(row.cells) for row in rows}) == 1:
            return mark
    return max(samples, key=lambda mark: split[mark])


def _spaces_are_text(text: Text, spaced: list[Row], split: dict[str, int]) -> bool:
    """Whether spaces merely pad another delimiter, or lie within the names of a .csv or .tsv."""
    rivals = "".join(mark for mark in split if mark != " " and 2 * split[mark] >= len(spaced))
    padded = any(cell != cell.strip(rivals) for row in spaced for cell in row.cells)
    return bool(rivals) and (padded or text.source.ending in (".csv", ".tsv"))


def _known_header(rows: list[Row], delimiter: str, expected: Expected) -> int | None:
    """The index of a row that is a header by its words alone."""
    for top, row in enumerate(rows[:MAX_TITLES]):
        # Split at spaces, a sentence may hold both "from" and "to".
        sentence = delimiter == " " and 2 < len(row.cells) != _usual_width(rows[top + 1 :] or [row])
        if not sentence and expected.is_header(row.cells):
            return top if _are_titles(rows[:top], row, rows[top + 1 :]) else None
    return None


def _are_titles(above: list[Row], header: Row, below: list[Row]) -> bool:
    """Whether the rows `above` are a title. If they are links, `header` only looks like one."""
    full = [row for row in above if len(trimmed(row.cells)) == len(trimmed(header.cells))]
    return not full or (len(full) <= 2 and not any(_recurs(row, below) for row in full))


def _find_header(rows: list[Row], delimiter: str, expected: Expected) -> int | None:
    """The index of the header among `rows`, if there is one."""
    if expected.header is False:
        return None
    if (top := _known_header(rows, delimiter, expected)) is not None:
        return top
    # Else the candidate is the first full row: a title is narrower, or has empty cells.
    width = _usual_width(rows)
    fits = (len(row.cells) == width and sum(map(bool, row.cells)) >= min(width, 2) for row in rows)
    top = next((index for index, good in enumerate(fits) if good), 0)
    if expected.header:
        return top
    row, below = rows[top], rows[top + 1 :]
    titled = [column for column, cell in enumerate(row.cells) if cell]
    over_numbers = any(_holds(below, c, _is_value) for c in titled)
    wordy = not any(map(_is_value, row.cells))
    usual = expected.links and headers.end_pairs(row.cells)
    return top if wordy and (over_numbers or usual) and _may_be_header(row, below) else None


def _may_be_header(row: Row, below: list[Row]) -> bool:
    """Not if it is alone, if its numbers stand above numbers, or if one of its cells recurs."""
    numbers = [column for column, cell in enumerate(row.cells) if headers.is_number(cell)]
    like_the_rest = bool(numbers) and all(_holds(below, c, headers.is_number) for c in numbers)
    return bool(below) and not like_the_rest and not _recurs(row, below)


def _recurs(row: Row, below: list[Row]) -> bool:
    words = set(row.cells) - {""}
    return any(words.intersection(other.cells) for other in below)


def _is_value(cell: str) -> bool:
    return headers.is_number(cell) or headers.is_date(cell)


def _holds(rows: list[Row], column: int, test: Callable[[str], bool]) -> bool:
    cells = [row.cells[column] for row in rows if column < len(row.cells) and row.cells[column]]
    return bool(cells) and all(map(test, cells))


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _used_width(rows: list[Row]) -> int:
    return max(len(trimmed(row.cells)) for row in rows)


def trimmed(cells: list[str]) -> list[str]:
    """`cells` without the empty ones at the end."""
    return cells[: max((column + 1 for column, cell in enumerate(cells) if cell), default=0)]
