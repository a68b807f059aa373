"""The tokeniser: delimited text to the spans of its fields, in one pass and without copies.

It is ours because no table reader at hand does all that edge lists need: runs of spaces, comments
that a name may resemble, spaces round quotes, and the line number of every row.

A buffer holds `size` bytes of text, then a line feed that stops every search. Past `MARGIN` comes
as much room again, where a field with doubled quotes is written out plain.
"""

from typing import cast

import numpy as np

from rankd.base.arrays import Array
from rankd.native.bytewise import LANES, lowest_bit, matches
from rankd.native.jit import kernel, step

MARGIN = 2 * LANES
MAX_ROW = 1 << 20  # bytes

# NumPy scalars, as Numba would compile a step anew for each Python literal passed to it.
TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT = cast(list[int], list(map(np.int64, b'\t\n\r "#%')))

# Why `scan` stopped: its output is full, the text ran out, or the next row has a fault.
FULL, DRAINED, WRONG_WIDTH, EMPTY_FIELD, OPEN_QUOTE, TOO_LONG = range(6)


def new_buffer(capacity: int) -> Array:
    return np.empty(2 * (capacity + MARGIN), np.uint8)


@step
def _find(data: Array, at: int, one: int, other: int) -> int:
    """Where the next `one`, `other` or line end is."""
    while True:
        ends = matches(data, at, LF) | matches(data, at, CR)
        found = ends | matches(data, at, one) | matches(data, at, other)
        if found:
            return int(at + lowest_bit(found))
        at += LANES


@step
def _ends_line(byte: int) -> bool:
    return bool((byte == LF) | (byte == CR))


@step
def _is_padding(byte: int, delimiter: int) -> bool:
    return bool((byte == SPACE) | ((byte == TAB) & (delimiter != TAB)))


@step
def _skip_padding(data: Array, at: int, delimiter: int) -> int:
    while _is_padding(data[np.uint64(at)], delimiter):
        at += 1
    return at


@step
def _is_comment(data: Array, at: int, delimiter: int) -> bool:
    marker = data[np.uint64(at)]
    if marker != HASH and marker != PERCENT:
        return False
    after = data[at + 1]
    return bool((after == HASH) | (after == PERCENT) | _ends_line(after)) | _is_padding(
        after, delimiter
    )


@step
def _unquote(data: Array, at: int, size: int) -> tuple[int, int, int, int]:
    """The span of the text that is quoted at `at`, its closing quote, and its line breaks."""
    start = end = at + 1
    doubled = breaks = 0
    while True:
        end = _find(data, end, QUOTE, QUOTE)
        if end >= size or (data[end] == QUOTE and data[end + 1] != QUOTE):
            break
        if data[end] == QUOTE:
            doubled += 1
            end += 1
        elif data[end] == LF or data[end + 1] != LF:
            breaks += 1
        end += 1
    if not doubled:
        return start, end, end, breaks
    plain = to = size + MARGIN + start
    while start < end:
        data[to] = data[start]
        to += 1
        start += 2 if data[start] == QUOTE else 1
    return plain, to, end, breaks


@step
def _plain_row(data: Array, at: int, delimiter: int, slots: Array, spans: Array, row: int) -> int:
    """Split a short row of bare fields with one look at its bytes. Returns its length, or 0.

    Most rows of a large file are like this, and the general way takes four times as long.
    """
    length = lowest_bit(matches(data, at, LF) | matches(data, at, CR))
    if length >= LANES:
        return 0
    inside = (1 << length) - 1
    marks = matches(data, at, delimiter)
    blanks = (matches(data, at, SPACE) | matches(data, at, TAB)) & ~marks
    comment = (matches(data, at, HASH) | matches(data, at, PERCENT)) & 1
    odd = ((blanks | matches(data, at, QUOTE)) & inside) | comment
    ends = (marks & inside) | (1 << length)
    odd |= ends & ((ends << 1) | 1)  # an empty field
    start = stop = 0
    for slot in slots:
        stop = lowest_bit(ends)
        if slot >= 0:
            spans[np.uint64(row), np.uint64(slot), 0] = at + start
            spans[np.uint64(row), np.uint64(slot), 1] = at + stop
        start, ends = stop + 1, ends & (ends - 1)
    return 0 if odd or stop != length else int(length)


@step
def _next_line(data: Array, end: int) -> int:
    both = data[np.uint64(end)] == CR and data[np.uint64(end + 1)] == LF
    return end + 2 if both else end + 1


@kernel(allocates=False)
def scan(
    data: Array,
    at: int,
    size: int,
    final: bool,
    line: int,
    delimiter: int,
    width: int,
    gaps: bool,
    slots: Array,
    spans: Array,
    lines: Array,
) -> tuple[int, int, int, int, int]:
    """Read rows from `at`, which is on `line`, passing over comments and blank rows.

    Column c of row r goes to `spans[r, slots[c]]` unless that slot is negative. A row must have
    `width` fields, empty ones at the end aside; 0 lets any row by. Only with `gaps` may a field
    that has a slot be empty. A space as the delimiter stands for runs of spaces and tabs, and a
    line feed for none.

    Returns why it stopped, the rows read, the next position and line, and the last row's fields.
    """
    other = TAB if delimiter == SPACE else delimiter
    rows = fields = 0
    while True:
        while width and rows < len(lines) and at + LANES < size:
            length = _plain_row(data, at, delimiter, slots, spans, rows)
            if not length:
                break
            lines[np.uint64(rows)] = line
            rows, at, line = rows + 1, _next_line(data, at + length), line + 1
        if rows == len(lines):
            return FULL, rows, at, line, fields
        if at >= size:
            return DRAINED, rows, at, line, fields
        end = _skip_padding(data, at, delimiter)
        fields = filled = breaks = 0
        gap = False
        more = not _is_comment(data, end, delimiter)
        if not more:
            end = _find(data, end, LF, LF)
        while more:
            start = stop = end
            quoted = False
            if data[np.uint64(end)] == QUOTE:
                first, last, close, inner = _unquote(data, end, size)
                if close >= size and not final:
                    return DRAINED, rows, at, line, fields
                if close < size:
                    after = close + 1
                    if delimiter != SPACE:
                        after = _skip_padding(data, after, delimiter)
                    quoted = _find(data, after, delimiter, other) == after
                    if quoted:
                        start, stop, end = first, last, after
                        breaks += inner
                # A quote that closes within its line but mid-field is just part of the name.
                if not quoted and (inner or close >= size):
                    return OPEN_QUOTE, rows, at, line, fields
            if not quoted:
                end = stop = _find(data, start, delimiter, other)
                while stop > start and _is_padding(data[np.uint64(stop - 1)], delimiter):
                    stop -= 1
            if fields < len(slots) and slots[fields] >= 0:
                slot = np.uint64(slots[fields])
                spans[rows, slot, 0], spans[rows, slot, 1] = start, stop
                gap |= stop == start
            fields += 1
            if stop > start:
                filled = fields
            more = not _ends_line(data[np.uint64(end)])
            if more:
                end = _skip_padding(data, end + 1, delimiter)
                more = delimiter != SPACE or not _ends_line(data[np.uint64(end)])

        if end - at > MAX_ROW:
            return TOO_LONG, rows, at, line, fields
        if end + 1 >= size and not final:  # even a carriage return may have its line feed to come
            return DRAINED, rows, at, line, fields
        if filled:
            if width and (fields < width or filled > width):
                return WRONG_WIDTH, rows, at, line, fields
            if gap and not gaps:
                return EMPTY_FIELD, rows, at, line, fields
            lines[rows] = line
            rows += 1
        at, line = _next_line(data, end), line + 1 + breaks


@kernel(allocates=False)
def unquoted_lines(data: Array, size: int) -> int:
    """The bytes up to the last line feed, or 0 if there is a quote or a row may be too long."""
    for at in range(0, size, LANES):
        if lowest_bit(matches(data, at, QUOTE)) < min(LANES, size - at):
            return 0
    end = size
    while end and data[end - 1] != LF:
        end -= 1
    return end if size - end <= MAX_ROW else 0
