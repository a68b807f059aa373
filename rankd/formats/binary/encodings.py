"""Arrow's dictionaries, run ends and views, in which many rows share one value.

Spelling such a column out takes its rows times its longest value, however small the file.
"""

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.names.strings import Arrow, numbers_from_arrow, numbers_to_arrow

LONG = 256  # bytes a row, past which a value is kept once for all the rows that share it
VIEW = pa.binary(16)  # a length of 4 bytes, then the text or where it is


def is_view(array: Arrow) -> bool:
    return array.type in (pa.string_view(), pa.binary_view())


def validate(array: Arrow, last: Arrow | None) -> None:
    """Raises ArrowInvalid for damage. The `last` batch of the column has passed."""
    if last is not None and pa.types.is_dictionary(array.type) and _place(array) == _place(last):
        # A dictionary that batches share may be far larger than they are, so it is checked once.
        array.indices.validate(full=True)
        pa.DictionaryArray.from_arrays(array.indices, array.dictionary)  # checks their range
    else:
        array.validate(full=not is_view(array))  # `decoded` checks each view once


def _place(array: Arrow) -> tuple[object, ...]:
    """Where its dictionary lies."""
    values = array.dictionary
    spans = ((each.address, each.size) for each in values.buffers() if each is not None)
    return values.offset, len(values), *spans


def decoded(array: Arrow) -> Arrow:
    """`array` as a plain one or, if its text is long, as a dictionary of the values in use.

    Either has its nulls at the top.
    """
    values, picks = _unwrapped(array)
    if picks is None or picks.null_count:
        return values if picks is None else picks
    cells = _views(values) if is_view(values) else values
    if cells.null_count and (present := _nulls_of(cells).take(picks)).null_count:
        return present
    if _size(values, numbers_from_arrow(picks, np.int64)) <= LONG * len(picks):
        return _spelled(cells.take(picks), values)
    # Equal views are one value, wherever they stand.
    rows = (cells.take(picks) if is_view(values) else picks).dictionary_encode()
    used = rows.dictionary if is_view(values) else cells.take(rows.dictionary)
    return pa.DictionaryArray.from_arrays(rows.indices, _spelled(used, values))


def decoded_with_gaps(array: Arrow) -> Arrow:
    """The same, but the other rows keep their values if some are null."""
    if not (plain := decoded(array)).null_count:
        return plain
    values, picks = _unwrapped(array)
    if picks is None:
        return values
    if is_view(values):
        values.validate(full=True)
        values = values.cast(pa.large_string())
    if values.null_count:
        import pyarrow.compute as pc  # slow to load

        picks = pc.if_else(values.is_valid().take(picks), picks, pa.nulls(len(picks), picks.type))
    return pa.DictionaryArray.from_arrays(picks, values)


def _unwrapped(array: Arrow) -> tuple[Arrow, Arrow | None]:
    """The values under all encodings, and which of them each row has, if any may be shared."""
    if pa.types.is_dictionary(array.type):
        inner, picks = array.dictionary, array.indices
    elif pa.types.is_run_end_encoded(array.type):
        ends, rows = numbers_from_arrow(array.run_ends, np.int64), np.arange(len(array))
        inner = array.values
        picks = numbers_to_arrow(np.searchsorted(ends, array.offset + rows, "right"))
    else:
        return array, numbers_to_arrow(np.arange(len(array))) if is_view(array) else None
    values, deeper = (inner, None) if is_view(inner) else _unwrapped(inner)
    return values, picks if deeper is None else deeper.take(picks)


def _size(values: Arrow, picks: Array) -> int:
    """The bytes of text in these of the `values`."""
    kind, at, end = values.type, picks + values.offset, values.offset + len(values)
    if is_view(values):
        return int(np.frombuffer(values.buffers()[1], np.uint32, 4 * end)[4 * at].sum())
    if kind in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        width = np.int32 if kind in (pa.string(), pa.binary()) else np.int64
        offsets = np.frombuffer(values.buffers()[1], width, end + 1)
        return int((offsets[at + 1] - offsets[at]).sum())
    if pa.types.is_primitive(kind):
        return 0
    return int(values.nbytes * len(picks))  # at the most


def _nulls_of(array: Arrow) -> Arrow:
    """A column of bits that is null where `array` is."""
    valid = array.is_valid()
    return pa.Array.from_buffers(pa.bool_(), len(array), [valid.buffers()[1]] * 2, -1, valid.offset)


def _views(array: Arrow) -> Arrow:
    """The views themselves, without their text. Arrow can take from these."""
    return pa.Array.from_buffers(VIEW, len(array), array.buffers()[:2], offset=array.offset)


def _spelled(cells: Arrow, values: Arrow) -> Arrow:
    """The text of `cells`, which were taken from `values` or from its views."""
    if not is_view(values):
        return cells
    views = pa.Array.from_buffers(values.type, len(cells), cells.buffers() + values.buffers()[2:])
    views.validate(full=True)
    return views.cast(pa.large_string() if views.type == pa.string_view() else pa.large_binary())
