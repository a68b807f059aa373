"""Text that splits into columns, but is no list of links."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats import headers
from rankd.formats.rules.declared import INTEGER, floated_end
from rankd.formats.rules.ends import AS_LINKS, adjacency_error, matrix_error
from rankd.formats.rules.samples import Sample
from rankd.formats.table import ENDS, Columns, InputTable
from rankd.formats.text.layout import TextTable, trimmed
from rankd.formats.text.rows import exact_integer
from rankd.names.numbering import ABSENT, Names

Cells = list[list[str]]  # by row

BRACKETS = {"[": "]", "(": ")", "{": "}", "<": ">"}
PROBLEM = re.compile(r"p +[a-z]+ +\d+ +\d+")  # DIMACS's line of counts
COUNTED = re.compile(r"(?:number of |num_?)?(?:nodes|vertices|edges|links|arcs)\W*", re.I)
LISTED = re.compile(r"""[\s,;|\[\]{}'"]+""")
EXPONENT = re.compile(r"\d[.,]\d{1,5}E\+\d\d")  # as a spreadsheet shows a long number
MISSING = "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "None", "\\N", "#REF!"
UNLINKED = "particles that have no link then need"


def check_rows(table: TextTable, ends_given: bool) -> None:
    """Refuse a form that shows in the first rows, before any column is chosen."""
    rows = [trimmed(row.cells) for row in table.sample]
    if _are_bracketed(rows):
        raise InputError(
            f"{table.text.where(table.sample[0].line)}: each link is printed in brackets, which "
            "would become part of its names; remove them, or name a file of JSON arrays .jsonl"
        )
    if len(rows) < 2:
        return
    if _is_dimacs(table):
        raise InputError(f"{table.name} is in DIMACS format; {AS_LINKS}")
    if _is_tgf(table, rows):
        raise InputError(f"{table.name} is in Trivial Graph Format (TGF); {AS_LINKS}, by name")
    _refuse_counts(table)
    if ends_given or headers.end_pairs(table.header or []):
        return
    if _is_matrix(table, rows):
        raise matrix_error(table)
    if table.all_seen and len(rows) == 2 and len(rows[0]) > 8 and all(map(_are_counts, rows)):
        raise InputError(f"{table.name} has a link in each column; {AS_LINKS}")
    if _is_adjacency_list(rows) or all(row[0].endswith(":") for row in rows):
        raise adjacency_error(table)


def check_cells(table: TextTable, columns: Columns) -> None:
    """Refuse an end whose ids were rounded, or whose cells are lists of particles."""
    if floated_end(table, columns):  # 2,0 is a number there
        return
    for role, opposite in ("target", "source"), ("source", "target"):
        first, facing = table.first_cells(columns[role]), table.first_cells(columns[opposite])
        for cell in filter(EXPONENT.fullmatch, first):
            if exact_integer(cell) is None:
                raise InputError(
                    f"{table.name}: the {role} {quote(cell)} is an id that a spreadsheet has "
                    "rounded, which merges particles; save the ids as text"
                )
        if not any(map(LISTED.search, first)) or any(map(LISTED.search, facing)):
            continue
        cells, others = (Sample(table, columns[each]).names for each in (role, opposite))
        lists = {cell: pieces for cell in cells if len(pieces := _pieces(cell)) > 1}
        known = others | {piece for cell in cells - lists.keys() for piece in _pieces(cell)}
        numbers = _are_counts(others)
        # "New York" is one name, unless "New" and "York" are particles too.
        found = [
            cell
            for cell, pieces in sorted(lists.items())
            if (numbers and _are_counts(pieces))
            or known.issuperset(pieces)
            or cell[0] + cell[-1] == "[]"
        ]
        if 2 * len(found) > len(lists) and others.isdisjoint(lists):
            raise InputError(
                f"{table.name}: the {role} {quote(found[0])} looks like a list in one cell; "
                f"{AS_LINKS} (only if it is one name, give both {spell('source')} and "
                f"{spell('target')})"
            )


def check_names(table: InputTable, columns: Columns, names: Names) -> list[str]:
    """Looks for a repeated header, or a missing value's mark, that became a particle.

    Among integers that is a fault. Among words it may be a name, and gets a note.
    """
    if not isinstance(table, TextTable):
        return []
    titles = [table.header[columns[role]] for role in ENDS] if table.header else []
    if titles and ABSENT not in names.find(titles):
        doubt = (
            f"{' and '.join(map(quote, titles))} are particles too: does a row repeat the header?"
        )
        stray = titles[0]
    elif (held := names.find(MISSING) != ABSENT).any():
        stray = MISSING[held.argmax()]
        doubt = f"{quote(stray)} is a particle: does it mark a missing id?"
    else:
        return []
    others = set(names.take(np.arange(min(len(names), 100))).to_pylist()) - {*titles, *MISSING}
    if len(others) < 10 or not all(map(INTEGER.fullmatch, others)):
        return [doubt]
    skip = f"{spell('where', f'COLUMN!={stray}')} skips such rows"
    raise InputError(f"{table.name}: the ids are integers, but {doubt} {skip}")


def check_count_line(table: InputTable, count_rows: Callable[[], int]) -> None:
    """Refuse a first row that counts the particles and the rows below. Only all rows can tell."""
    if not isinstance(table, TextTable) or table.header_line:
        return
    claimed = _claimed_links([row.cells for row in table.sample])
    if claimed and count_rows() - 1 in claimed:
        first = table.sample[0]
        raise InputError(
            f"{table.text.where(first.line)}: {quote(' '.join(first.cells))} looks like counts "
            f"of the particles and of the links below, not like a link; give "
            f"{spell('header', True)} to skip it ({UNLINKED} {spell('vertices')}), "
            f"or {spell('header', False)} if it is a link"
        )


def _claimed_links(rows: Cells) -> set[int]:
    """The rows that would lie below if the first were `n m`, `m n`, `n n m` or `n m format`."""
    if len(rows) < 4 or len(rows[0]) not in (2, 3) or not _are_counts(rows[0]):
        return set()
    ids = {cell for row in rows[1:] for cell in row[:2]}
    counts = list(map(int, rows[0]))
    if not _are_counts(ids):  # above names, any two numbers stand out
        return set(counts) if not any(map(headers.is_number, ids)) else set()
    highest = max(map(int, ids))
    first, second, *third = counts
    if third:  # a small third number is likelier a weight
        entries = {*third} if first == second or third[0] >= 20 else set()
        edges = {second} if second > first >= highest else set()
        return entries | edges if max(first, second) >= highest else set()
    claimed = {second} if first >= highest else set()
    if second > first >= highest and second % 2 == 0:  # each edge may be counted both ways
        claimed.add(second // 2)
    return claimed | ({first} if first > second >= highest else set())


def _pieces(cell: str) -> list[str]:
    return list(filter(None, LISTED.split(cell)))


def _are_counts(cells: Iterable[str]) -> bool:
    return all(cell.isascii() and cell.isdecimal() and len(cell) < 20 for cell in cells)


def _are_bracketed(rows: Cells) -> bool:
    """Whether a bracket opens in each row's first field, and closes only in its last."""

    def is_split(cells: list[str]) -> bool:
        return any(
            cells[0].count(opener) > cells[0].count(closer) and closer in cells[-1][-3:]
            for opener, closer in BRACKETS.items()
        )

    wide = [cells for cells in rows if len(cells) > 1]
    return bool(wide) and all(map(is_split, wide))


def _is_dimacs(table: TextTable) -> bool:
    """Comments that start with c, and then the line of counts."""
    count = 1000 if table.top[0].cells[0][:1] in ("c", "p") else 0
    lines = (line for line in table.text.first_lines(count) if line[:2].strip() not in ("", "c"))
    return bool(PROBLEM.fullmatch(next(lines, "")))


def _is_tgf(table: TextTable, rows: Cells) -> bool:
    """Ids with their labels, a line with only #, and then links between those ids."""
    lines = table.text.first_lines(table.sample[-1].line)
    if "#" not in lines[table.sample[0].line :]:
        return False
    cut = lines.index("#", table.sample[0].line)
    count = sum(row.line <= cut for row in table.sample)
    ids, labels = {row[0] for row in rows[:count]}, {c for row in rows[:count] for c in row[1:]}
    ends = {cell for row in rows[count:] for cell in row[:2]}
    return len(ids) == count and bool(ends) and ends <= ids and ids.isdisjoint(labels)


def _refuse_counts(table: TextTable) -> None:
    """Counts above the links, that show by their width or by the METIS file below them."""
    first, *below = (trimmed(row.cells) for row in table.top)
    # Either bare numbers, or "worded" as in `nodes 5`.
    worded = COUNTED.fullmatch(first[0]) and len(first) == 2 and _are_counts(first[1:])
    worded = worded and all(_are_counts(row[:2]) for row in below[1:])
    if not worded and (not _are_counts(first) or len(first) > 4):
        return
    if not worded and _is_metis(table, first, below):
        raise InputError(f"{table.name} is in METIS format, an adjacency list; {AS_LINKS}")
    widths = {len(row) for row in below[1:]}
    titled = table.header_line and not any(map(headers.is_number, table.header or []))
    stands_out = worded or (len(widths) == 1 and len(first) not in widths)
    if stands_out and len(below) > 2 and not titled:
        raise InputError(
            f"{table.text.where(table.top[0].line)}: {quote(' '.join(first))} looks like "
            "a count, not like a link; start each such line with '# ' "
            f"({UNLINKED} {spell('vertices')})"
        )


def _is_metis(table: TextTable, first: list[str], below: Cells) -> bool:
    """After the counts of vertices and edges, row i lists the neighbours of vertex i."""
    if len(first) < 2 or len(below) < 3 or not all(map(_are_counts, below)):
        return False
    vertices, edges = int(first[0]), int(first[1])
    if len(below) > vertices:
        return False
    weighted = len(first) > 2 and first[2].lstrip("0") in ("1", "10", "11")
    ragged = len({len(first), *map(len, below)}) > 1
    if ragged and (weighted or table.text.source.ending == ".graph"):
        return True
    # Else it shows by listing each edge from both ends.
    listed = {(row, int(cell)) for row, cells in enumerate(below, 1) for cell in cells}
    seen = {(a, b) for a, b in listed if b <= len(below)}
    fits = len(listed) == 2 * edges if table.all_seen else len(listed) <= 2 * edges
    symmetric = bool(seen) and all(a != b and (b, a) in seen for a, b in seen)
    return fits and symmetric


def _is_matrix(table: TextTable, rows: Cells) -> bool:
    """A square of numbers, of which many are 0 or cannot be ids, perhaps with names beside it."""
    width, height = len(table.sample[0].cells), len(rows)
    # The first row and column may be names, even if they are numbers.
    inner = [cell for row in rows[1:] for cell in row[1:]]
    square = abs(width - height) <= (width > 3) if table.all_seen else width >= height
    if width < 3 or not square or not all(map(headers.is_number, inner)):
        return False
    if any(len(row) != width for row in rows):
        return False
    if width == 3 and not table.header:  # or three weighted links
        return {cell for row in rows for cell in row} <= {"0", "1"}
    # A matrix has zeros at least down its diagonal, or fractions where ids would be, or is wide.
    zeros = sum(not cell.strip("0.,e+") for cell in inner)
    fractions = table.holds_numbers(0) and not all(_are_counts(row[:2]) for row in rows)
    return zeros >= max(width, height) - 1 or fractions or width > 8


def _is_adjacency_list(rows: Cells) -> bool:
    """Rows of many widths, each with a source of its own, whose further fields name particles."""
    targets = {cell for row in rows for cell in row[1:]}
    rows = [row for row in rows if len(row) > 1 or row[0] in targets or _are_counts(row)] or rows
    widths = [len(row) for row in rows]
    odd = len(rows) - max(map(widths.count, set(widths)))  # rows not of the commonest width
    sources = {row[0].rstrip(":") for row in rows}
    further = [cell for row in rows for cell in row[2:]]
    known = sources | {cell for row in rows for cell in row[1:2]}
    named = 2 * sum(cell in known for cell in further) > len(further)  # most are particles
    ragged = len(set(widths)) > 2
    numbers = all(map(headers.is_number, filter(None, further)))
    if numbers and not any(map(headers.is_number, sources)):
        return False  # numbers beside names are no targets
    many = odd >= max(2, len(rows) // 10) or (len(rows) < 10 and widths.count(2) > len(rows) / 2)
    return many and len(sources) == len(rows) and (named or ragged)
