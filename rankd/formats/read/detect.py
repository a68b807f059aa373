"""Opens any file as a table, by what its first bytes say that it is."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rankd.base.errors import InputError
from rankd.formats.sources import Source
from rankd.formats.table import InputTable
from rankd.formats.text.layout import Expected, TextTable
from rankd.formats.text.matrix_market import BANNER, MatrixMarket
from rankd.formats.text.table import Text

START = rb"(?:\xef\xbb\xbf)?\s*"
REMARKS = START + rb"(?:(?:[#%]|//)[^\r\n]*+\s++)*+"

# Each format has its endings, and a pattern for its first bytes.
DOCUMENTS = {
    "GraphML": (".graphml", START + rb"(?:<[?!].*?)?<graphml\b"),
    "GEXF": (".gexf", START + rb"(?:<[?!].*?)?<gexf\b"),
    "GML": (".gml", REMARKS + rb"(?:(?:Creator|Version)\b[^\r\n]*+\s++)*+graph\s*\[\s"),
    "Pajek": (".paj", REMARKS + rb"(?i:\*vertices +\d|\*network\b.*\*vertices)"),
    "JSON": (".json .jsonl .ndjson", START + rb'(?:\[\s*)?\{\s*"[^"]*"\s*:'),
    "NetworkX's edge list": ("", REMARKS + rb"(?:[^\r\n{]+\{\}\s+)*+[^\r\n{]+[ \t,;]\{'"),
}
# These would otherwise be misread as text, or be taken for a matter of encoding.
FOREIGN = {
    "a zip archive or a workbook (NumPy's needs the ending .npz)": ("", rb"PK\x03\x04"),
    "a tar archive, to be unpacked first": (".tar .tgz", rb".{257}ustar(?:\x0000|  \x00)"),
    "a workbook": ("", rb"\xd0\xcf\x11\xe0"),
    "compressed with xz": ("", rb"\xfd7zXZ\x00"),
    "a single NumPy array": ("", rb"\x93NUMPY"),
    "a pickle": (".pkl .pickle", rb"\x80[\x04\x05]\x95"),
    "in ORC, Avro or one of R's own formats": (".orc .avro .rds .rda .rdata", None),
    "a database": ("", rb"SQLite format"),
    "XML of another kind than GraphML or GEXF": (".xgmml", START + rb"<\?xml"),
    "a web page": ("", START + rb"(?i:<!doctype|<html)"),
    "a Git LFS pointer, not the data": ("", rb"version https://git-lfs"),
    "in Graphviz's DOT": (".dot .gv", REMARKS + rb'(?:strict )?(?:di)?graph\b[\w "]*\s*\{'),
    "in DIMACS format": (".dimacs", None),
    "in Trivial Graph Format (TGF)": (".tgf", None),
    "in METIS format, an adjacency list": (".metis", None),
    "an adjacency list": (".adjlist .lgl", None),
    "in GDF": (".gdf", START + rb"nodedef>"),
    "in UCINET's DL format": ("", START + rb"(?i:dl\s+n\s*=)"),
    "in Turtle": (".ttl", REMARKS + rb"@(?:prefix|base) "),
}
READ = (
    "rankd reads delimited text with one link a row, Parquet, Arrow, JSON Lines, Matrix Market, "
    ".npz, GraphML, GEXF, GML, Pajek and node-link JSON"
)


@contextmanager
def open_table(path: Path | InputTable, expected: Expected, encoding: str) -> Iterator[InputTable]:
    if isinstance(path, InputTable):
        yield path
        return
    with Source(path) as source:
        yield _typed_table(source) or _table_in_text(source, expected, encoding)


def is_document(path: Path) -> bool:
    """Whether a file is of a kind that can only be parsed whole."""
    with Source(path) as source:
        return _known_as(source, DOCUMENTS) is not None


def _known_as(source: Source, formats: Mapping[str, tuple[str, bytes | None]]) -> str | None:
    """The first bytes count for more than the ending."""
    by_start = [
        kind for kind, (_, start) in formats.items() if start and re.match(start, source.head, re.S)
    ]
    by_ending = [kind for kind, (endings, _) in formats.items() if source.ending in endings.split()]
    return next(iter(by_start + by_ending), None)


def _typed_table(source: Source) -> InputTable | None:
    # PAR1 alone may be a gene's name.
    parquet = source.head.startswith(b"PAR1\x15") or source.ending == ".parquet"
    if not parquet and not source.head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return None
    from rankd.formats.binary import arrow

    return arrow.open_parquet(source) if parquet else arrow.open_arrow(source)


def _table_in_text(source: Source, expected: Expected, encoding: str) -> InputTable:
    kind = _known_as(source, DOCUMENTS | FOREIGN)
    if kind in FOREIGN:
        raise InputError(f"{source.name} is {kind}; {READ}")
    if kind:
        from rankd.formats.documents.tables import open_document

        return open_document(source, kind, encoding)
    text = Text(source, encoding)
    if source.head[text.start.at :].lower().startswith((BANNER, BANNER[1:])):
        return MatrixMarket(text)
    if source.ending == ".mtx":
        raise InputError(f"{source.name} does not start with %%MatrixMarket, as a .mtx file must")
    return TextTable(text, expected)
