"""Launches kernels by name. Arrays travel as common.cuh's Span, with their length."""

import struct
from functools import cache
from typing import Any

import cupy
import numpy as np

from rankd.backend.cuda import source

BLOCKS_PER_PROCESSOR = 32  # at most, for a loop that gives each block one stretch of items


def record(*fields: Any) -> Any:
    """A C struct, by value, of 8-byte fields: whole numbers, floats, and pointers to arrays."""
    layout = "".join("d" if isinstance(field, float) else "q" for field in fields)
    words = [field.data.ptr if isinstance(field, cupy.ndarray) else field or 0 for field in fields]
    return np.frombuffer(struct.pack(layout, *words), f"V{8 * len(fields)}")


def launch(
    module: str, name: str, blocks: int, *arguments: Any, threads: int = source.THREADS
) -> None:
    if blocks:
        _kernel(module, name)((blocks,), (threads,), tuple(map(_argument, arguments)))


def blocks_for(items: int, per_block: int = source.THREADS) -> int:
    return -(-items // per_block)


def loop_blocks(items: int, per_processor: int = BLOCKS_PER_PROCESSOR) -> int:
    return min(blocks_for(items), per_processor * _processors(cupy.cuda.runtime.getDevice()))


def _argument(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        return _span(value.data.ptr, value.size, value.itemsize)
    return _span(0, 0, 0) if value is None else value


def _span(address: int, size: int, width: int) -> Any:
    return np.frombuffer(struct.pack("qqq", address, size, width), "V24")


@cache
def _processors(device: int) -> int:
    return int(cupy.cuda.Device(device).attributes["MultiProcessorCount"])


@cache
def _kernel(module: str, name: str) -> Any:
    return _module(module).get_function(name)


@cache
def _module(name: str) -> Any:
    return cupy.RawModule(code=source.text(name), options=source.OPTIONS)
