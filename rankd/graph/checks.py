"""Turns what callers pass into arrays of the engine's types, or says what is wrong with it."""

from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Any

import numpy as np

from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.errors import InputError
from rankd.native import threads

MAX_U64 = 2**64 - 1
INFINITY_BITS = 0x7FF << 52  # as u64, only good weights are below this
MANY = 1 << 19  # numbers that are worth a thread


def numbers(values: Any, what: str) -> tuple[Array, int]:
    """Particle or neuron numbers as u32, and one more than the largest."""
    array, largest = _whole(values, what, MAX_PARTICLES - 1)
    return _converted(array, np.uint32), largest + 1


def amounts(values: Any, what: str) -> Array:
    """Stakes or degrees as u64."""
    return _whole(values, what, MAX_U64)[0].astype(np.uint64, copy=False)


def weights(values: Any, what: str) -> Array:
    """Finite f64 from 0 up, which may share memory with `values`."""
    array = _column(values, what)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be numbers, not {array.dtype}")
    array = _converted(array, np.float64)
    if not len(array) or _extreme(max, array.view(np.uint64)) < INFINITY_BITS:
        return array
    array = array + 0.0  # -0.0 becomes 0.0, whose bits sort first
    if not (array.min() >= 0 and array.max() < np.inf):
        place = int((~((array >= 0) & (array < np.inf))).argmax())
        raise InputError(
            f"{what} must be finite and not negative, but entry {place} is {float(array[place])}"
        )
    return array


def is_array(column: Any, kinds: str) -> bool:
    """Whether it is NumPy's or CuPy's, with a dtype of one of these kinds."""
    known = isinstance(column, np.ndarray) or hasattr(column, "__cuda_array_interface__")
    return known and column.dtype.kind in kinds


def same_length(**columns: Array | None) -> None:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{length} {name}" for name, length in lengths.items())
        raise InputError(f"the columns differ in length: {found}")


def _whole(values: Any, what: str, limit: int) -> tuple[Array, int]:
    if isinstance(values, list | tuple) and all(type(value) is int for value in values):
        array = np.array(values, object)  # left to itself, NumPy makes floats of [1, 2**63]
    else:
        array = _column(values, what)
        if len(array) and array.dtype.kind not in "iu":
            raise InputError(f"{what} must be whole numbers, not {array.dtype}")
    if not len(array):
        return array, -1
    smallest, largest = 0 if array.dtype.kind == "u" else _extreme(min, array), _extreme(max, array)
    if smallest < 0 or largest > limit:
        value = smallest if smallest < 0 else largest
        raise InputError(f"{what} must be from 0 to {limit}, but {value} is among them")
    return array, largest


def _extreme(choose: Callable[[Iterable[int]], int], array: Array) -> int:
    """The `min` or `max`."""
    of = methodcaller(choose.__name__)
    if len(pieces := _pieces(array)) == 1:
        return int(of(array))
    return choose(map(int, threads.run(lambda piece: of(array[piece]), pieces)))


def _converted(array: Array, dtype: type[np.generic]) -> Array:
    if array.dtype == dtype or len(pieces := _pieces(array)) == 1:
        return array.astype(dtype, copy=False)
    converted = np.empty(len(array), dtype)
    threads.run(lambda piece: np.copyto(converted[piece], array[piece], "unsafe"), pieces)
    return converted


def _pieces(array: Array) -> list[slice]:
    """One core would take longer over a large host array than its upload."""
    if len(array) < 2 * MANY or not isinstance(array, np.ndarray):
        return [slice(None)]
    parts = min(len(array) // MANY, threads.count())
    return [slice(*span) for span in threads.spans(len(array), parts)]


def _column(values: Any, what: str) -> Array:
    array = values if hasattr(values, "__cuda_array_interface__") else np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{what} must be one column, not an array of shape {array.shape}")
    return array
