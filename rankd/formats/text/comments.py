"""What the lines above a table's links say about them."""

import re
from collections.abc import Sequence

from rankd.formats import headers
from rankd.formats.text.table import Row

MARKERS = "#", "%", "//"
# KONECT's first line has the structure and then the kind of weights.
KONECT = re.compile(r"%\s*(sym|asym|bip)(?:\s+(\w+))?")
# A line that declares a direction, as "# Undirected graph: x.txt" and "# directed: false" do, and
# does not merely mention one, as "# Undirected edges: 0" does.
DIRECTION = re.compile(
    r"\W*(?:(?:this|graph|network|type|edges|links|is|are|an?|the)\W+)*"
    r"(?:directed\s*[:= ]\s*(?P<no>false|no|0)\b"
    r"|(?P<un>un)?directed(?:\s+(?:and|(?:un)?weighted|simple|graph|network|edges|links))*+"
    r"(?!\s*[:=]?\s*(?:false|no|0)\b)\s*(?:[:=,.;(]|of\b|with\b|\W*$))",
    re.I,
)


def count_unspaced(rows: list[Row], above_header: bool) -> int:
    """How many of the first rows are comments with no space after the marker, as `#Nodes 5`.

    `#tag` is a name, so it takes a header below them to show this, or a row among them that cannot
    be a link like the others.
    """
    marker = next((mark for mark in MARKERS if rows[0].cells[0].startswith(mark)), None)
    if marker is None:
        return 0
    marked = next((k for k, row in enumerate(rows) if not row.cells[0].startswith(marker)), 0)
    if not marked or any(c.startswith(marker) for row in rows[marked:] for c in row.cells[:2]):
        return 0
    forms = {_form(row) for row in rows[marked:]}
    for count, row in reversed(list(enumerate(rows[:marked], 1))):
        declares = says_undirected([" ".join(row.cells)]) is not None
        if above_header or declares or _form(row) not in forms:
            return count
    return 0


def _form(row: Row) -> tuple[int, ...]:
    return len(row.cells), *map(headers.is_number, row.cells[:2])


def header_in(
    lines: list[str], delimiter: str, width: int, titles: Sequence[str]
) -> list[str] | None:
    """The names in the last comment that has one for each column, some usual or asked for."""
    for line in reversed(lines):
        words = re.sub(r"^[#%/\s]+(?:[\w ]+:\s)?", "", line).strip()
        words = re.sub(r"\s(?:->|<-)\s", " ", words)
        for mark in delimiter, ",", "\t", " ":
            split = words.split() if mark == " " else words.split(mark)
            cells = [cell.strip(' "') for cell in split]
            if len(cells) == width and _are_names(cells, mark, titles):
                return _with_roles(cells, titles)
    konect = _konect(lines)
    if konect and konect[2] not in (None, "dynamic") and width in (3, 4):  # there, -1 unlinks
        return ["source", "target", "weight", "time"][:width]
    return None


def _with_roles(cells: list[str], titles: Sequence[str]) -> list[str]:
    """A comment is too loose to rule a column out, so one with no known role stays unnamed."""
    if not (known := {column for pair in headers.end_pairs(cells) for column in pair}):
        return cells
    known |= {column for role in headers.WORDS for column in headers.named(cells, role)}
    words = {*map(headers.plain, titles), "time", "timestamp", "date"}
    known |= {column for column, cell in enumerate(cells) if headers.plain(cell) in words}
    return [cell if column in known else "" for column, cell in enumerate(cells)]


def _are_names(cells: list[str], mark: str, titles: Sequence[str]) -> bool:
    if any(map(headers.is_number, cells)):
        return False
    if titles and {*map(headers.plain, titles)} <= {*map(headers.plain, cells)}:
        return True
    if pairs := headers.end_pairs(cells):
        source, target = pairs[0]
        sentence = mark == " " and headers.plain(cells[source]) == "from"  # "links from A to B"
        return not sentence or abs(source - target) == 1
    return headers.named(cells, "weight") == [2]


def says_undirected(lines: list[str]) -> bool | None:
    """None if no line declares a direction."""
    if konect := _konect(lines):
        return konect[1] == "sym"
    found = next(filter(None, map(DIRECTION.match, lines)), None)
    return bool(found["un"] or found["no"]) if found else None


def says_bipartite(lines: list[str]) -> bool:
    """Whether each end counts its own kind of thing from 1."""
    konect = _konect(lines)
    return konect is not None and konect[1] == "bip"


def _konect(lines: list[str]) -> re.Match[str] | None:
    return KONECT.fullmatch(lines[0]) if lines else None
