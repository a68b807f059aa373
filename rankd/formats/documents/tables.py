"""Documents as tables of links, so that columns are chosen and rows kept as in any other."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from rankd.base.display import printable, quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats import headers
from rankd.formats.binary.arrow import ArrowTable, from_batches, pool_fits
from rankd.formats.sources import Source
from rankd.formats.table import ENDS

if TYPE_CHECKING:
    from rankd.formats.documents.graphs import GraphDocument

BLOCK = 1 << 22  # bytes of JSON Lines parsed at once: more than the longest line
XML = "GraphML", "GEXF"  # which state their own encoding


def open_document(source: Source, kind: str, encoding: str) -> ArrowTable:
    with _explained(source.name, kind):
        if kind not in XML:
            source.transcode(encoding)
        data = source.readall()
        if kind == "JSON":
            return _open_json(source, data)
        from rankd.formats.documents import graphs

        if kind in XML:
            return _graph_table(source, (graphs.gexf if kind == "GEXF" else graphs.graphml)(data))
        parse = {"GML": graphs.gml, "Pajek": graphs.pajek}.get(kind, graphs.edge_list)
        return _graph_table(source, parse(_text(data)))


def _text(data: bytes) -> str:
    return data.decode().lstrip("\ufeff \t\r\n")


@contextmanager
def _explained(name: str, kind: str) -> Iterator[None]:
    """The libraries meet a malformed file with exceptions of every class."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not text in this encoding; give its own with {spell('encoding')}"
        ) from error
    except Exception as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        detail = printable(detail.partition("\n")[0][:200])
        raise InputError(f"cannot read {name} as {kind}: {detail}") from error


def _open_json(source: Source, data: bytes) -> ArrowTable:
    """One object that is a graph, or else rows: an array of them, or one a line."""
    if not (text := _text(data)):
        return _table(source, pa.table({}))
    first, end = json.JSONDecoder().raw_decode(text)
    alone = not text[end : end + BLOCK].strip()
    if isinstance(first, dict):
        if alone and first.keys() & {"nodes", "elements"}:
            from rankd.formats.documents.graphs import node_link

            return _graph_table(source, node_link(first))
        if alone and sum(not isinstance(value, list | dict) for value in first.values()) < 2:
            raise ValueError("it is neither rows of links, nor an object of 'nodes' and 'links'")
        try:
            return _table(source, _json_lines(memoryview(data)[data.index(b"{") :], first))
        except pa.ArrowInvalid as error:
            if "changed from" not in str(error):  # else a key has values of several types
                raise
    nested = (
        alone and isinstance(first, list) and all(isinstance(row, list | dict) for row in first)
    )
    rows = first if nested else [json.loads(line) for line in text.split("\n") if line.strip()]
    records = [row if isinstance(row, dict) else dict(enumerate(row, 1)) for row in rows]
    return _table(source, pa.table(_columns(records)))


def _json_lines(data: memoryview, first: dict[str, Any]) -> Any:
    """Arrow would take a name like a date for one, and round an integer of 64 bits."""

    def read(types: dict[str, Any]) -> Any:
        reading = pyarrow.json.ReadOptions(use_threads=pool_fits(), block_size=BLOCK)
        parsing = pyarrow.json.ParseOptions(explicit_schema=pa.schema(types))
        return pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)

    types = {key: pa.string() for key, value in first.items() if isinstance(value, str)}
    table = read(types)
    if rounded := [key for key, value in first.items() if _is_rounded(value, table[key])]:
        table = read(types | dict.fromkeys(rounded, pa.uint64()))
    return table.select([*first, *(name for name in table.column_names if name not in first)])


def _is_rounded(first: Any, column: Any) -> bool:
    floated = type(first) is int and pa.types.is_floating(column.type)
    return bool(floated and pc.max(pc.abs(column)).as_py() >= 2**53)


def _graph_table(source: Source, document: "GraphDocument") -> ArrowTable:
    """Labels name the particles if each has one of its own, and else ids do."""
    ids, labels, edges = list(document.labels), list(document.labels.values()), document.edges
    labelled = not {None, ""} & set(labels) and len(set(map(str, labels))) == len(ids)
    if len(set(map(str, ids))) < len(ids):
        raise ValueError("two of its nodes have the same id as text")
    vertices = _column(labels if labelled else ids)
    number = {node: index for index, node in enumerate(ids)}
    if unknown := [end for edge in edges for end in edge[:2] if end not in number]:
        raise ValueError(f"a link names {quote(unknown[0])}, which is no vertex")
    columns = {
        role: vertices.take(pa.array([number[edge[side]] for edge in edges], pa.int64()))
        for side, role in enumerate(ENDS)
    }
    both = {edge[2] for edge in edges}
    if len(both) > 1:
        columns["directed"] = pa.array([not edge[2] for edge in edges])
    for title, column in _columns([edge[3] for edge in edges], ones=True).items():
        clashes = title in columns or any(headers.named([title], role) for role in ENDS)
        columns[f"{title} attribute" if clashes else title] = column
    table = _table(source, pa.table(columns))
    table.undirected, table.vertices = both == {True}, vertices
    if not labelled and any(label is not None for label in labels):
        table.notes.append(f"{source.name}: labels are missing or repeated, so ids are the names")
    return table


def _columns(records: Sequence[Mapping[Any, Any]], ones: bool = False) -> dict[str, Any]:
    """With `ones`, a link with no weight weighs 1, as the graph formats have it."""
    keys = dict.fromkeys(key for record in records for key in record)
    usual = {key: 1 if ones and headers.named([str(key)], "weight") else None for key in keys}
    return {str(key): _column([row.get(key, usual[key]) for row in records]) for key in keys}


def _column(values: list[Any]) -> Any:
    """Values of no one plain type become text."""
    kinds = set(map(type, values)) - {type(None)}
    most = 2**63 if kinds == {int} else 2**53
    fits = all(abs(value) < most for value in values if type(value) is int)
    if kinds == {bool} or (kinds and kinds <= {int, float} and fits):
        return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())


def _table(source: Source, table: Any) -> ArrowTable:
    return from_batches(source.name, table.schema, table.to_batches(), source.direct)
