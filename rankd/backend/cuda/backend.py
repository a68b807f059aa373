"""Opens a GPU, and maps each operation to its kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np

from rankd.backend.base import Backend, Matrix, Rows
from rankd.backend.cpu import threads
from rankd.backend.cuda.launch import blocks_for, launch, loop_blocks
from rankd.backend.cuda.matrix import CudaMatrix
from rankd.errors import BackendError
from rankd.graph.input import Array

STAGE_BYTES = 1 << 22
HASH_THREADS = 64  # small blocks spread a few thousand subtrees evenly over the processors
CACHING_BLOCKS = 8  # a processor, for loops whose blocks each keep a table in shared memory


class CudaBackend(Backend):
    name = "cuda"
    xp = cupy

    def __init__(self, place: int) -> None:
        try:
            self.device = place % cupy.cuda.runtime.getDeviceCount()
            with self.active():
                self._model, self.gpu = _try_device(self.device)
        except BackendError:
            raise
        except Exception as error:  # the driver, the runtime and NVRTC each have their own
            cause = str(error).strip().partition("\n")[0]
            raise BackendError(
                f"no working CUDA GPU ({cause}): check the driver with nvidia-smi, and that the "
                "extra cuda12 or cuda13 matches it, or use --backend cpu"
            ) from error

    @property
    def description(self) -> str:
        return f"cuda, {self._model}"

    @property
    def memory(self) -> int:
        limit = cupy.get_default_memory_pool().get_limit()  # CUPY_GPU_MEMORY_LIMIT sets one
        return int(limit or cupy.cuda.Device(self.device).mem_info[1])

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with cupy.cuda.Device(self.device):
                yield
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, cupy.cuda.memory.OutOfMemoryError) and not any(
                sign in str(error)
                for sign in ("cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "bad_alloc")
            ):
                raise
            raise BackendError(
                f"GPU {self.device} has too little free memory for this graph: free some, spread "
                "the graph over more GPUs with --shards or mpiexec, or use --backend cpu"
            ) from error

    def upload(self, array: Array) -> Array:
        if not isinstance(array, np.ndarray) or array.nbytes < 2 * STAGE_BYTES:
            return cupy.ascontiguousarray(cupy.asarray(array))
        uploaded = cupy.empty(len(array), array.dtype)
        self.wait()  # the threads use their own streams, and the memory may still be in use

        def stage(span: tuple[int, int]) -> None:
            source, target = array[slice(*span)], uploaded[slice(*span)]
            with cupy.cuda.Device(self.device), cupy.cuda.Stream.ptds as stream:
                pinned = self.host_twin(target)
                pinned[:] = source
                target.set(pinned)
                stream.synchronize()

        # One core copies into pinned memory far slower than the bus can take it from there.
        threads.run(stage, threads.spans(len(array), blocks_for(array.nbytes, STAGE_BYTES)))
        return uploaded

    def host_twin(self, array: Array) -> Array:
        return cupyx.empty_like_pinned(array) if len(array) else np.empty(0, array.dtype)

    def copy(self, source: Array, target: Array) -> None:
        if not len(source):
            return
        if isinstance(source, np.ndarray):
            target.set(source)
            self.wait()  # the caller is free to reuse the host memory
        else:
            source.get(out=target)

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def each(self, kernel: str, count: int, *arguments: Any) -> None:
        launch("loops", kernel, loop_blocks(count), count, *arguments)

    def sort(self, keys: Array) -> None:
        keys.sort()

    def group(self, kinds: Array, count: int) -> tuple[Array, Array, Array]:
        counts = cupy.zeros(count, np.uint32)
        _with_tables("count_kinds", len(kinds), kinds, counts)
        sizes = counts.get()
        cursors = self.upload(sizes.cumsum(dtype=np.uint32) - sizes)
        order, inverse = cupy.empty_like(kinds), cupy.empty_like(kinds)
        _with_tables("deal", len(kinds), cursors, kinds, order, inverse)
        return order, inverse, sizes.astype(np.int64)

    def tally(
        self, totals: Array, index: Array, amounts: Array = None, picks: Array = None
    ) -> None:
        _with_tables("tally", len(index), totals, index, amounts, picks)

    def raise_to(self, totals: Array, index: Array, amounts: Array) -> None:
        _with_tables("raise_to", len(index), totals, index, amounts)

    def matrix(self, rows: Rows, columns: Array, spare: int) -> Matrix:
        return CudaMatrix(rows, columns, spare)

    def dots(self, rows: Array, vector: Array, scale: float) -> Array:
        limbs = cupy.zeros((len(rows), 2), np.int64)
        _with_tables("dots", len(vector), rows, vector, scale, limbs)
        return limbs.get()

    def hash_groups(self, values: Array, hashes: Array) -> None:
        _hash("hash_groups", values, hashes)

    def hash_pairs(self, children: Array, hashes: Array) -> None:
        _hash("hash_pairs", children, hashes)


@cache
def _try_device(device: int) -> tuple[str, str]:
    """The GPU's model and bus, once it has proved able to compile and run a kernel."""
    marks = cupy.zeros(1, bool)
    launch("loops", "mark", 1, 1, cupy.zeros(1, np.uint32), marks)
    marks.get()
    model = cupy.cuda.runtime.getDeviceProperties(device)["name"].decode()
    return model, cupy.cuda.Device(device).pci_bus_id


def _with_tables(kernel: str, count: int, *arguments: Any) -> None:
    launch("loops", kernel, loop_blocks(count, CACHING_BLOCKS), count, *arguments)


def _hash(kernel: str, inputs: Array, hashes: Array) -> None:
    blocks = blocks_for(len(hashes), HASH_THREADS)
    launch("merkle", kernel, blocks, len(hashes), inputs, hashes, threads=HASH_THREADS)
