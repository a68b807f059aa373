"""Tables from Python objects: data frames, columns, mappings and lists.

Other libraries' objects are known by what they offer, so none of those libraries is imported.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from rankd.base.errors import InputError
from rankd.formats import id_types
from rankd.formats.binary.arrow import ArrowTable, from_batches
from rankd.formats.binary.encodings import LONG
from rankd.formats.table import InputTable
from rankd.graph.checks import is_array
from rankd.graph.input import Links

SAMPLE = 64  # rows, of which one is looked at for long text
ID_TYPES = {int, float, np.float64, bytes, UUID, date, datetime, Decimal}


def path_or_frame(given: Any, name: str) -> Path | InputTable | None:
    """None if it is neither."""
    if isinstance(given, str | os.PathLike):
        return Path(given)
    return frame_table(given, name) if is_frame(given) else None


def names_table(names: Any, name: str) -> Path | InputTable:
    """From a path, a frame, an array or any other collection."""
    if table := path_or_frame(names, name):
        return table
    return column_table(name, {"name": names if hasattr(names, "dtype") else list(names)})


def stakes_table(stakes: Any) -> Path | InputTable:
    """From a path, a frame, a mapping, or an array by neuron number."""
    if table := path_or_frame(stakes, "stakes"):
        return table
    if not hasattr(stakes, "items"):
        return column_table("stakes", {"neuron": np.arange(len(stakes)), "stake": stakes})
    neurons = [id_types.name_of(neuron) for neuron, _ in stakes.items()]
    amounts = [amount for _, amount in stakes.items()]
    return column_table("stakes", {"neuron": neurons, "stake": amounts})


def adjacency_links(frame: Any) -> tuple[list[Any], Links] | None:
    """The names and links of a pandas frame that is a matrix: its rows and columns share labels."""
    if not all(kind.kind in "biuf" for kind in frame.dtypes):
        return None
    rows, columns = frame.index, frame.columns
    if not (len(rows) and rows.is_unique and columns.is_unique):
        return None
    crossed = rows.name is not None and columns.name is not None  # as pivot and crosstab leave them
    if not crossed and (len(rows) != len(columns) or set(rows) != set(columns)):
        return None
    values = frame.to_numpy(np.float64, na_value=0 if crossed else np.nan)
    unlabelled = list(columns) == list(range(len(columns))) and not crossed
    integers = all(kind.kind in "iu" for kind in frame.dtypes)
    if unlabelled and integers and (len(rows) == 2 or (len(rows) == 3 and values.max() > 1)):
        return None  # two or three links
    names = rows.append(columns.difference(rows, sort=False))
    sources, targets = values.nonzero()
    weights = values[sources, targets]
    return names.tolist(), Links(sources, names.get_indexer(columns)[targets], weights=weights)


def is_frame(given: Any) -> bool:
    kind = type(given)  # asking a lazy frame for its columns would make it work them out
    return hasattr(kind, "columns") or kind is pa.RecordBatchReader


def node_ids(nodes: list[Any]) -> Any:
    """A graph object's nodes, typed as a column would be if they are of one type that ids have."""
    types = {int if issubclass(each, np.integer) else each for each in set(map(type, nodes))}
    if len(types) == 1 and types <= ID_TYPES and not (column := _converted(nodes)).null_count:
        return column
    return map(str, nodes)


def _arrow(column: Any) -> Any:
    """`column` in Arrow, whichever library or Python type it is of."""
    if hasattr(column, "__cuda_array_interface__"):
        column = column.get()
    if is_array(column, "iuf"):
        column = column.astype(column.dtype.newbyteorder("="), copy=False)
    if _has_long_text(column):
        return _without_copies(list(column))
    return _converted(column)


def _has_long_text(column: Any) -> bool:
    """Whether `column` holds Python objects that would take much room if each were copied.

    A random sample keeps this cheap. It can miss only a value that has a few hundred rows at most.
    """
    dtype = getattr(column, "dtype", None)
    if dtype == np.dtype(object) or getattr(dtype, "storage", None) == "python":
        column = np.asarray(column)
    elif not isinstance(column, list | tuple):
        return False
    rows = np.random.default_rng(0).integers(max(len(column), 1), size=len(column) // SAMPLE)
    cells = map(column.__getitem__, rows.tolist())
    return sum(len(cell) for cell in cells if isinstance(cell, str | bytes)) > LONG * len(rows)


def _without_copies(cells: list[Any]) -> Any:
    """A dictionary column, in which an object that many rows share is converted once."""
    ids = np.fromiter(map(id, cells), np.uint64)
    _, firsts, picks = np.unique(ids, return_index=True, return_inverse=True)
    values = _converted([cells[row] for row in firsts.tolist()])
    if isinstance(values, pa.ChunkedArray):  # past 2 GB
        values = values.cast(pa.large_binary()).combine_chunks()
    return pa.DictionaryArray.from_arrays(picks, values)


def _converted(column: Any) -> Any:
    """In Arrow. Values of mixed types become text, which names and numbers both can be."""
    try:
        whole = hasattr(column, "__arrow_c_stream__") and not hasattr(column, "iloc")
        array = pa.chunked_array(column) if whole else pa.array(column, from_pandas=True)
        if not pa.types.is_nested(array.type):
            return array
    except OverflowError:  # left to itself, Arrow takes integers for signed
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(column, pa.uint64(), from_pandas=True)
    except (pa.ArrowException, TypeError):
        pass
    return pa.array([None if _is_missing(item) else str(item) for item in column], pa.string())


def _is_missing(item: Any) -> bool:
    unequal = item != item  # NaN is unequal to itself; NA is unsure
    return item is None or not (unequal is False or unequal is np.False_)


def column_table(name: str, columns: Mapping[str, Any]) -> ArrowTable:
    return frame_table(pa.table({title: _arrow(each) for title, each in columns.items()}), name)


def frame_table(frame: Any, name: str) -> ArrowTable:
    if hasattr(frame, "iloc"):  # pandas, column by column: its index and odd types are no obstacle
        arrays = [_arrow(column) for _, column in frame.items()]
        frame = pa.table(arrays, names=list(map(str, frame.columns)))
    elif not hasattr(frame, "__arrow_c_stream__"):
        frame = frame.collect()
    try:
        table = pa.table(frame)
    except pa.ArrowInvalid as error:  # such as Polars' integers of 128 bits
        raise InputError(f"{name} has a column of a type that Arrow lacks: {error}") from None
    return from_batches(name, table.schema, table.to_batches(), shared=False)
