"""`--where`: keeps the rows that meet every condition."""

import operator
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats.options import DATE, NUMBER, Condition
from rankd.formats.table import RowBatch
from rankd.names.strings import Arrow, Strings, numbers_from_arrow

ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.(\d*?)0*)?")
MISSING = r"(?i)^(?:|na|n/a|nan|null|none)$"

Refuse = Callable[[Array, str], None]  # stops at any of these cells, saying what it is not


def meets(rows: RowBatch, role: str, condition: Condition) -> Array:
    """Which rows meet `condition` in the column `role`."""
    numeric = condition.sign in ORDERS and re.fullmatch(NUMBER, condition.value)
    cells, picks = rows.numerals(role) if numeric else rows.cells(role), None
    if pa.types.is_dictionary(cells.type):  # test each value once
        used = cells.indices.dictionary_encode(null_encoding="encode")
        cells = cells.dictionary.take(used.dictionary)
        picks = numbers_from_arrow(used.indices, np.int64)

    def refuse(bad: Array, kind: str) -> None:
        bad = bad if picks is None else bad[picks]
        if bad.any():
            row = int(bad.argmax())
            cell = cells[row if picks is None else int(picks[row])]
            raise InputError(
                f"{rows.where(row)}: {quote(cell.as_py())} is not {kind}, so "
                f"{spell('where', ''.join(condition))} cannot compare it"
            )

    if numeric:
        met = _in_numeric_order(cells, condition, refuse)
    elif condition.sign not in ORDERS:
        met = _equal(cells, condition.value) == (condition.sign == "=")
    else:
        met = _in_date_order(_text(cells), condition, refuse)
    return met if picks is None else met[picks]


def is_one_of(cells: Arrow, words: tuple[str, ...]) -> Array:
    """Whether each cell is one of `words`, in upper or lower case."""
    return _matches(_text(cells), f"(?i)^(?:{'|'.join(words)})$")


def _equal(cells: Arrow, value: str) -> Array:
    """As text, since 007 is not 7. But zeros that end a fraction do not count, nor True's case."""
    if pa.types.is_integer(cells.type) and re.fullmatch(r"0|-?[1-9]\d{0,17}", value):
        return _present(cells) & (_numbers(cells) == int(value))
    text = _text(cells)
    if value.lower() in ("true", "false"):
        return is_one_of(text, (value,))
    if number := DECIMAL.fullmatch(value):
        fraction = f"[.,]{number[2]}0*" if number[2] else "(?:[.,]0+)?"
        return _matches(text, f"^{number[1]}{fraction}$")
    return _mask(pc.equal(text, _scalar(value)))


def _in_numeric_order(cells: Arrow, condition: Condition, refuse: Refuse) -> Array:
    """A missing value is neither less nor more."""
    whole = re.fullmatch(r"[-+]?\d{1,20}", condition.value)
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        cells = _parsed(_text(cells), refuse)
    value = int(condition.value) if whole else float(condition.value)
    return np.asarray(_present(cells) & ORDERS[condition.sign](_numbers(cells), value))


def _parsed(text: Arrow, refuse: Refuse) -> Arrow:
    """Integers stay integers, as a float would round a time in nanoseconds."""
    for kind in pa.int64(), pa.float64():
        try:
            text[:64].cast(kind)  # a cast that fails is slow, so try a few first
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    numeric = pc.match_substring_regex(text, f"^{NUMBER}$")
    refuse(~_mask(numeric) & ~_matches(text, MISSING), "a number")
    return pc.if_else(numeric, text, pa.nulls(len(text), text.type)).cast(pa.float64())


def _in_date_order(text: Arrow, condition: Condition, refuse: Refuse) -> Array:
    """ISO dates sort as text. A time is compared only as far as the value goes."""
    dated = _matches(text, f"^{DATE}$")
    refuse(~dated & ~_matches(text, MISSING), "a date such as 2024-01-31")
    value = condition.value.replace("T", " ")
    text = pc.replace_substring(pc.utf8_slice_codeunits(text, 0, len(value)), "T", " ")
    compare = {"<": pc.less, ">": pc.greater, "<=": pc.less_equal, ">=": pc.greater_equal}
    return dated & _mask(compare[condition.sign](text, _scalar(value)))


def _text(cells: Arrow) -> Arrow:
    text = cells.cast(pa.large_string())
    return pc.coalesce(text, _scalar("")) if text.null_count else text


def _scalar(text: str) -> Arrow:
    """Arrow's own conversion would import pandas."""
    return Strings.of([text]).to_arrow()[0]


def _numbers(cells: Arrow) -> Array:
    """The values, with anything at all where one is missing."""
    return numbers_from_arrow(cells, cells.type.to_pandas_dtype())


def _present(cells: Arrow) -> Array:
    return _mask(cells.is_valid())


def _matches(text: Arrow, pattern: str) -> Array:
    return _mask(pc.match_substring_regex(text, pattern))


def _mask(flags: Arrow) -> Array:
    return numbers_from_arrow(flags, np.uint8).view(bool)
