"""Delimited text, read in blocks that stay in the processor's cache."""

import codecs
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.sources import Source
from rankd.formats.table import Columns
from rankd.formats.text import scan
from rankd.formats.text.rows import DecimalMarks, TextRows
from rankd.names.strings import Strings
from rankd.native import threads
from rankd.native.pipeline import READERS, parallel_map

BLOCK = 1 << 21  # bytes read at once: more than the longest row
BATCH = 1 << 16  # rows
MAX_COLUMNS = 4096
TOP = 1 << 16  # bytes, in which comments are looked at


class Place(NamedTuple):
    """A position in a text."""

    at: int  # bytes into the text
    line: int


class Row(NamedTuple):
    """One row, decoded, for looking at."""

    cells: list[str]
    line: int
    end: Place


@dataclass
class TextBlock:
    """A buffer with `size` bytes of the text in it. The `final` one ends the text."""

    data: Array
    size: int
    final: bool


Splitting = Generator[TextRows, None, Place]  # yields a block's rows, and returns where they end


class Text:
    """A source as UTF-8, whose first block may be looked at before its rows are read."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.source, self.name, self.encoding = source, source.name, encoding
        self.notes: list[str] = []
        self._origin = 0  # the position in the file from which lines are counted
        self._left: int | None = None  # the bytes of this share that are still to read
        try:
            source.transcode(encoding)
        except UnicodeError as error:
            raise self._not_text(self.name) from error
        self._first = self._read(np.empty(0, np.uint8))
        self.start = Place(3 if source.head.startswith(codecs.BOM_UTF8) else 0, 1)
        if 8 * source.head[:64].count(0) > len(source.head[:64]):  # UTF-16: NULs are valid UTF-8
            raise self._not_text(self.name)

    def where(self, line: int) -> str:
        return f"{self.name}, line {line + self._lines_before()}"

    def first_lines(self, count: int) -> list[str]:
        """Up to `count` lines at the top as they are written, comments and all."""
        top = self._first.data[self.start.at : min(self._first.size, TOP)].data
        lines = islice(re.finditer(rb"([^\r\n]*)(?:\r\n?|\n|\Z)", top), count)
        return [line[1].decode(errors="replace").strip() for line in lines]

    def peek(self, start: Place, delimiter: str, count: int) -> tuple[list[Row], bool]:
        """Up to `count` rows from `start`, of any width, and whether the text ends with them."""
        block, rows = self._first, list[Row]()
        slots = np.arange(MAX_COLUMNS)
        spans, lines = np.empty((1, MAX_COLUMNS, 2), np.int64), np.empty(1, np.int64)
        output = slots, spans, lines
        while len(rows) < count:
            status, found, end, fields = _scan(block, start, delimiter, 0, True, *output)
            if not found:
                return rows, block.final and status == scan.DRAINED
            cells = Strings(block.data, spans[0, :fields])
            rows.append(Row([cells[k] for k in range(len(cells))], int(lines[0]), end))
            start = end
        return rows, False

    def rows(
        self,
        start: Place,
        delimiter: str,
        width: int,
        columns: Columns,
        part: int,
        parts: int,
        gaps: bool,
    ) -> Iterator[TextRows]:
        """The rows from `start` on, or those in this `part`'s stretch of the file."""
        block = self._first
        if parts > 1 and self.source.direct:
            block, start = self._share(start.at, part, parts), Place(0, 1)
        elif part:
            return
        slots = np.full(width, -1)
        slots[list(columns.values())] = range(len(columns))
        marks = DecimalMarks(delimiter, self.notes)

        def split(block: TextBlock, start: Place) -> Splitting:
            checked = 0
            while True:
                spans = np.empty((BATCH, len(columns), 2), np.int64)
                output = slots, spans, (lines := np.empty(BATCH, np.int64))
                status, count, end, fields = _scan(block, start, delimiter, width, gaps, *output)
                self._check_utf8(block, checked, start, min(end.at, block.size))
                start, checked = end, end.at
                if count:
                    yield TextRows(
                        columns, block.data, spans[:count], lines[:count], self.where, marks
                    )
                if status == scan.DRAINED and block.size - end.at <= scan.MAX_ROW + 1:
                    return end
                if status != scan.FULL:
                    fault = _fault(status, fields, width, columns, spans[count])
                    raise InputError(f"{self.where(end.line)}: {fault}")

        while True:
            end = yield from split(block, start)
            if block.final:
                return
            block = self._read(block.data[end.at : block.size])
            block, start = yield from self._side_by_side(split, block, end.line)

    def _side_by_side(
        self, split: Callable[[TextBlock, Place], Splitting], block: TextBlock, line: int
    ) -> Generator[TextRows, None, tuple[TextBlock, Place]]:
        """Where there are no quotes a line is a row, so threads can split blocks cut between lines.

        Returns the first block that is not like that.
        """

        def whole_lines() -> Iterator[TextBlock]:
            nonlocal block
            while not block.final and (size := scan.unquoted_lines(block.data, block.size)):
                data, block = block.data, self._read(block.data[size : block.size])
                data[size : size + 2] = scan.LF
                yield TextBlock(data, size, True)

        def attempt(piece: TextBlock) -> tuple[TextBlock, list[TextRows], int | None]:
            batches, splitting = [], split(piece, Place(0, 0))
            try:
                while True:
                    batches.append(next(splitting))
            except StopIteration as end:
                return piece, batches, end.value.line
            except InputError:
                return piece, [], None

        helpers = min(threads.count() // 2, READERS)
        for piece, batches, lines in (
            parallel_map(attempt, whole_lines(), helpers) if helpers > 1 else ()
        ):
            if lines is None:  # again, now that the fault's line can be named
                lines = (yield from split(piece, Place(0, line))).line - line
            for rows in batches:
                rows.lines += line
                yield rows
            line += lines
        return block, Place(0, line)

    def _read(self, carried: Array) -> TextBlock:
        """The next block, after the unfinished row `carried` over from the last."""
        wanted = BLOCK if self._left is None else min(BLOCK, self._left)
        data = scan.new_buffer(len(carried) + wanted)
        data[: len(carried)] = carried
        try:
            count = self.source.readinto(data[len(carried) :][:wanted])
        except UnicodeError as error:
            raise self._not_text(self.name) from error
        if self._left is not None:
            self._left -= count
        size = len(carried) + count
        data[size : size + 2] = scan.LF
        return TextBlock(data, size, count < BLOCK)

    def _share(self, start: int, part: int, parts: int) -> TextBlock:
        """Go to share `part` of the bytes from `start` on, cut between lines."""
        size = self.source.path.stat().st_size
        cuts = (start + (size - start) * k // parts for k in (part, part + 1))
        begin, end = (self._next_line(cut, size) if cut > start else start for cut in cuts)
        self._origin, self._left = begin, max(end - begin, 0)
        self.source.jump(begin)
        return self._read(np.empty(0, np.uint8))

    def _next_line(self, position: int, size: int) -> int:
        self.source.jump(position)
        found = re.search(rb"\r\n|\r|\n", self.source.read(scan.MAX_ROW + 2) or b"")
        return position + found.end() if found else size

    def _lines_before(self) -> int:
        """The lines ahead of this share, counted only when a message needs them."""
        if not self._origin:
            return 0
        lines, left, last = 0, self._origin, b""
        with self.source.path.open("rb") as file:
            while piece := file.read(min(left, BLOCK)):
                lines += _count_lines(last + piece) - _count_lines(last)
                left, last = left - len(piece), piece[-1:]
        return lines

    def _check_utf8(self, block: TextBlock, checked: int, start: Place, stop: int) -> None:
        text = block.data[checked:stop]
        if not len(text) or text.max() < 0x80:
            return
        buffers = [None, pa.py_buffer(np.array([0, len(text)], np.int64)), pa.py_buffer(text)]
        try:
            pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
        except pa.ArrowInvalid:
            try:
                codecs.decode(text, "utf-8")
            except UnicodeDecodeError as error:
                skipped = _count_lines(bytes(block.data[checked : start.at]))
                line = start.line - skipped + _count_lines(bytes(text[: error.start]))
                raise self._not_text(self.where(line)) from None

    def _not_text(self, where: str) -> InputError:
        return InputError(
            f"{where}: this is not {self.encoding.upper()} text; "
            f"give its encoding with {spell('encoding')} (cp1252 or utf-16, say)"
        )


def _scan(
    block: TextBlock, start: Place, delimiter: str, width: int, gaps: bool, *output: Array
) -> tuple[int, int, Place, int]:
    text = block.data, start.at, block.size, block.final, start.line
    status, rows, at, line, fields = scan.scan(*text, ord(delimiter), width, gaps, *output)
    return status, rows, Place(at, line), fields


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _fault(status: int, fields: int, width: int, columns: Columns, spans: Array) -> str:
    """What is wrong with the row at which the scanner stopped."""
    if status == scan.OPEN_QUOTE:
        return "a quote opens here and is not closed at the end of a field; is the row cut off?"
    if status == scan.EMPTY_FIELD:
        empty = list(columns)[int(np.argmax(spans[:, 0] == spans[:, 1]))]
        skip = spell("where", f"{columns[empty] + 1}!=")
        advice = f" ({skip} skips such rows.)" if "source" in columns else ""
        return f"the {empty} is empty; is the row cut off?{advice}"
    if status == scan.WRONG_WIDTH and fields < width:
        return (
            f"the row has only {fields} of {width} fields; is it cut off? (A comment starts '# '.)"
        )
    if status == scan.WRONG_WIDTH:
        return (
            f"the row has {fields} fields, not {width}; "
            f"put quotes round a name that holds the delimiter, or give {spell('delimiter')}"
        )
    return f"the row is longer than the limit of {scan.MAX_ROW:,} bytes, or has an open quote"
