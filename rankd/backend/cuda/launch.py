"""Launches kernels by name. Every parameter is made of 8-byte fields, so they pack with no gaps."""

import math
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, get_current_stream
from cupy.cuda.runtime import getDevice, setDevice

from rankd.backend.cuda import source

BLOCKS_PER_PROCESSOR = 32  # at most, for a loop that gives each block one stretch of items
BUFFER_POINTER, BUFFER_SIZE, END = 1, 2, 0  # the marks in cuLaunchKernel's `extra`
SHARED_LIMIT = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
SPAN, WHOLE, FLOAT = (struct.Struct(layout).pack for layout in ("qqq", "q", "d"))
PLAIN: dict[type, Callable[[Any], bytes]] = {int: WHOLE, float: FLOAT, bytes: bytes}


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Gives this thread the GPU's context, which a launch needs and a new thread lacks.

    `with cupy.cuda.Device` would not, if the thread's device number were right already. And on
    leaving it selects GPU 0, which makes a context there. So a thread that had none keeps this one.
    """
    before = driver.ctxGetCurrent()
    setDevice(device)  # since CUDA 12, this binds the context
    try:
        yield
    finally:
        if before:
            driver.ctxSetCurrent(before)


def record(*fields: Any) -> bytes:
    """A C struct of whole numbers, floats, other records, and pointers to arrays or to None."""
    return b"".join(map(_field, fields))


def empty_pinned(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """As `cupyx`'s, whose import brings SciPy's sparse matrices with it, and takes 0.1 s."""
    size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, cupy.cuda.alloc_pinned_memory(max(size, 1)))


def pinned(host: Any) -> bytes:
    """A NumPy array in pinned memory, as a Span."""
    return SPAN(host.ctypes.data, host.size, host.itemsize)


def launch(
    module: str,
    name: str,
    blocks: int,
    *arguments: Any,
    threads: int = source.THREADS,
    shared: int = 0,
    again: Iterable[int] = (),
) -> None:
    """Arrays and None travel as common.cuh's Span. Each block gets `shared` bytes.

    A window is mostly launches, and the driver's own call is quicker than RawKernel's. Quicker
    still is a launch `again`, with each of those numbers as its last argument.
    """
    if not blocks:
        return
    packed = array("Q", b"".join(map(_argument, arguments)))
    size = array("Q", [8 * len(packed)])
    extra = array("Q", [BUFFER_POINTER, _address(packed), BUFFER_SIZE, _address(size), END])
    function, stream = _function(module, name, getDevice()), get_current_stream().ptr
    if shared:
        driver.funcSetAttribute(function, SHARED_LIMIT, shared)
    driver.launchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, 0, _address(extra))
    for packed[-1] in again:
        driver.launchKernel(
            function, blocks, 1, 1, threads, 1, 1, shared, stream, 0, _address(extra)
        )


def blocks_for(items: int, per_block: int = source.THREADS) -> int:
    return -(-items // per_block)


def loop_blocks(items: int, per_processor: int = BLOCKS_PER_PROCESSOR) -> int:
    return min(blocks_for(items), per_processor * attribute("MultiProcessorCount"))


def attribute(name: str) -> int:
    """Of the current GPU."""
    return _attributes(getDevice())[name]


def _field(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, cupy.ndarray):
        return WHOLE(value.data.ptr)
    return FLOAT(value) if isinstance(value, float) else WHOLE(value or 0)


def _argument(value: Any) -> bytes:
    if pack := PLAIN.get(type(value)):
        return pack(value)
    if isinstance(value, cupy.ndarray):
        return SPAN(value.data.ptr, value.size, value.itemsize)
    return SPAN(0, 0, 0) if value is None else _field(value)


def _address(words: "array[int]") -> int:
    return words.buffer_info()[0]


@cache
def _attributes(device: int) -> dict[str, int]:
    return dict(cupy.cuda.Device(device).attributes)


@cache
def _function(module: str, name: str, device: int) -> int:
    return int(_module(module).get_function(name).kernel.ptr)


@cache
def _module(name: str) -> Any:
    return cupy.RawModule(code=source.text(name), options=source.OPTIONS)
