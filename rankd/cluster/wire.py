"""Messages over MPI. No call blocks: a blocking one would spin a core and shut the watchdog out."""

import os
import pickle
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

import mpi4py
import numpy as np

from rankd.base.arrays import Array

mpi4py.rc(thread_level="serialized", finalize=False)

from mpi4py import MPI as MPI  # noqa: E402

FRAME = 256  # bytes a shard in the first round of `allgather`, which is enough for most items
LARGEST_MESSAGE = 1 << 30  # MPI counts in 32 bits
EAGER_SECONDS = 0.05  # a wait polls for this long before it starts to sleep
LONGEST_SLEEP = 0.005

lock = threading.Lock()  # held for every MPI call once the watchdog runs


def wait(requests: list[MPI.Request]) -> None:
    start = time.monotonic()
    while True:
        with lock:
            if MPI.Request.Testall(requests):
                return
        waited = time.monotonic() - start
        if waited < EAGER_SECONDS:
            os.sched_yield()
        else:
            time.sleep(min(waited / 1000, LONGEST_SLEEP))


def complete(collective: Callable[[Any, Any], MPI.Request], sent: Any, received: Any) -> None:
    """Starts a nonblocking collective, and waits for it."""
    with lock:
        request = collective(sent, received)
    wait([request])


def start_messages(
    comm: MPI.Comm, outgoing: Iterable[tuple[int, Array]], incoming: Iterable[tuple[int, Array]]
) -> list[MPI.Request]:
    """Starts to send, and to receive, contiguous host arrays, each named with its peer."""
    with lock:
        return [
            move([array.view(np.uint8)[start : start + LARGEST_MESSAGE], MPI.BYTE], peer)
            for move, arrays in ((comm.Irecv, incoming), (comm.Isend, outgoing))
            for peer, array in arrays
            for start in range(0, array.nbytes, LARGEST_MESSAGE)
        ]


def allgather(comm: MPI.Comm, shards: int, item: Any) -> list[Any]:
    """Pickles are safe here: they come from the job's own processes."""
    own = pickle.dumps(item)
    frames = bytearray(shards * FRAME)
    frame = (len(own).to_bytes(8) + own[: FRAME - 8]).ljust(FRAME)
    complete(comm.Iallgather, frame, frames)
    starts = range(0, len(frames), FRAME)
    sizes = [int.from_bytes(frames[start : start + 8]) for start in starts]
    if max(sizes) <= FRAME - 8:
        return [pickle.loads(frames[start + 8 : start + FRAME]) for start in starts]
    whole = [np.empty(size, np.uint8) for size in sizes]
    wait(start_messages(comm, enumerate([np.frombuffer(own, np.uint8)] * shards), enumerate(whole)))
    return [pickle.loads(pickled.data) for pickled in whole]
