"""Moves large columns between the host and a GPU.

The bus needs pinned memory, and one core copies to or from that far slower than the bus runs. So
the threads take a piece each, on streams of their own, and kernels can run meanwhile.
"""

import threading
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import cache
from itertools import accumulate, starmap
from typing import Any

import cupy
import numpy as np

from rankd.backend.cuda.launch import empty_pinned, on_device
from rankd.base.arrays import Array
from rankd.native import threads

PIECE_BYTES = 1 << 23  # at most. Much smaller ones leave the threads waiting for the interpreter
FEWEST_PIECES = 4


def is_large(array: Array) -> bool:
    return bool(array.ndim == 1 and array.nbytes >= PIECE_BYTES)


def cut(source: Array, target: Array) -> list[tuple[Array, Array]]:
    """Two columns of one length, in pieces."""
    count = max(-(-source.nbytes // PIECE_BYTES), FEWEST_PIECES)
    return [
        (source[piece], target[piece])
        for piece in starmap(slice, threads.spans(len(source), count))
    ]


def dealt(parts: Sequence[Array], target: Array) -> Iterator[tuple[list[Array], Array]]:
    """The same for a host column that lies in parts: a piece is a list of some."""
    size, starts = PIECE_BYTES // target.itemsize, [0, *accumulate(map(len, parts))]
    for low in range(0, len(target), size):
        reached = range(
            bisect_right(starts, low) - 1, min(bisect_left(starts, low + size), len(parts))
        )
        piece = [parts[k][max(low - starts[k], 0) : low + size - starts[k]] for k in reached]
        yield piece, target[low : low + size]


def send(source: Array | list[Array], target: Array, pinned: Array, stream: Any) -> None:
    np.concatenate(source if isinstance(source, list) else [source], out=pinned)
    target.data.copy_from_host_async(pinned.ctypes.data, pinned.nbytes, stream)
    stream.synchronize()


def fetch(source: Array, target: Array, pinned: Array, stream: Any) -> None:
    source.data.copy_to_host_async(pinned.ctypes.data, pinned.nbytes, stream)
    stream.synchronize()
    target[:] = pinned


def download_later(*arrays: Array) -> Callable[[], bytes]:
    """As `Backend.download_later`."""
    host = empty_pinned(sum(array.nbytes for array in arrays), np.uint8)
    address = host.ctypes.data
    for array in arrays:
        array.data.copy_to_host_async(address, array.nbytes)
        address += array.nbytes
    copied = cupy.cuda.get_current_stream().record()

    def read() -> bytes:
        copied.synchronize()
        unread.detach()  # a Ctrl-C that came during a finalizer would be lost
        return bytes(host.data)

    # If nobody reads it, the memory must still not get a new owner before the copy.
    unread = weakref.finalize(read, lambda _: copied.synchronize(), host)
    unread.atexit = False
    return read


@contextmanager
def moving(
    move: Callable[[Array, Array, Array, Any], None], pieces: Iterable[tuple[Array, Array]]
) -> Iterator[None]:
    """Once the block ends, `send` or `fetch` has filled each piece's target from its source."""
    device = cupy.cuda.Device().id
    earlier_work = cupy.cuda.get_current_stream().record()  # it may still use the GPU's side

    def move_piece(source: Array, target: Array) -> None:
        with on_device(device):
            stream = _stream(device, threading.get_ident())
            stream.wait_event(earlier_work)
            memory = cupy.cuda.alloc_pinned_memory(PIECE_BYTES)
            move(source, target, np.frombuffer(memory, target.dtype, len(target)), stream)

    moves = []
    try:
        for source, target in pieces:
            moves.append(threads.start(move_piece, source, target))
        yield
    finally:
        wait(moves)
    for moved in moves:
        moved.result()


@cache
def _stream(device: int, thread: int) -> Any:
    return cupy.cuda.Stream(non_blocking=True)
