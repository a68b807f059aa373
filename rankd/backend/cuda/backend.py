"""Opens a GPU, and maps each operation to its kernel."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import cupy
import numpy as np

from rankd.backend.cuda import allocator, small, transfer
from rankd.backend.cuda.launch import (
    attribute,
    blocks_for,
    empty_pinned,
    launch,
    loop_blocks,
    on_device,
    pinned,
)
from rankd.backend.cuda.matrix import CudaMatrix
from rankd.backend.cuda.probe import try_device
from rankd.backend.cuda.source import HASHING_THREADS, LEVELS_A_LAUNCH
from rankd.backend.interface import Backend, Matrix, RowBlock, StringDecoder, level_rows
from rankd.backend.links import LinkMaker
from rankd.base.arrays import Array
from rankd.base.errors import BackendError
from rankd.base.spelling import spell

if TYPE_CHECKING:
    from rankd.backend.nearest import Vectors
    from rankd.names.fsst.decode import Column

GROUPING_BLOCKS = 4  # a processor: each adds a count for every kind
BLOCK_HASHERS = 128  # threads in a block: few, so that a short column reaches many processors
CACHING_BLOCKS = 8  # a processor, for loops whose blocks each keep a table in shared memory


class CudaBackend(Backend):
    """One NVIDIA GPU. What only some jobs need (cuBLAS, FSST, NCCL) loads on first use."""

    name = "cuda"
    queues_steps = True
    xp = cupy

    def __init__(self, place: int | None) -> None:
        try:
            count = cupy.cuda.runtime.getDeviceCount()
            self.device = cupy.cuda.runtime.getDevice() if place is None else place % count
            with self.active():
                self._model, self.gpu = try_device(self.device)
        except BackendError:
            raise
        except Exception as error:  # the driver, the runtime and NVRTC each have their own
            cause = str(error).strip().partition("\n")[0]
            raise BackendError(
                f"no working CUDA GPU ({cause}): check the driver with nvidia-smi, and that the "
                f"extra cuda12 or cuda13 matches it, or use {spell('backend', 'cpu')}"
            ) from error

    @property
    def description(self) -> str:
        return f"cuda, {self._model}"

    @property
    def memory(self) -> int:
        with self.active():
            limit = cupy.get_default_memory_pool().get_limit()  # CUPY_GPU_MEMORY_LIMIT sets one
            return int(limit or cupy.cuda.runtime.memGetInfo()[1])

    @property
    def free_memory(self) -> int:
        with self.active():
            return int(cupy.cuda.runtime.memGetInfo()[0])

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            with on_device(self.device), allocator.rounded_sizes():
                if (stream := cupy.cuda.get_current_stream()).ptr:
                    stream.wait_event(cupy.cuda.Stream.null.record())  # see `hand_over`
                yield
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, cupy.cuda.memory.OutOfMemoryError) and not any(
                sign in str(error)
                for sign in ("cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "bad_alloc")
            ):
                raise
            raise BackendError(
                f"GPU {self.device} has too little free memory for this graph: free some, spread "
                "the graph over more GPUs with --shards or mpiexec, "
                f"or use {spell('backend', 'cpu')}"
            ) from error

    def upload(self, array: Array) -> Array:
        if not isinstance(array, np.ndarray):
            return cupy.ascontiguousarray(cupy.asarray(array))
        if transfer.is_large(array):
            with self.uploading([array]) as (uploaded,):
                return uploaded
        uploaded = cupy.empty(array.shape, array.dtype)
        uploaded.set(np.ascontiguousarray(array))
        return uploaded

    @contextmanager
    def uploading(self, arrays: Sequence[Array]) -> Iterator[list[Array]]:
        if not all(isinstance(array, np.ndarray) and transfer.is_large(array) for array in arrays):
            yield list(map(self.upload, arrays))
            return
        uploaded = [cupy.empty(len(array), array.dtype) for array in arrays]
        with transfer.moving(transfer.send, chain(*map(transfer.cut, arrays, uploaded))):
            yield uploaded

    def upload_joined(self, parts: Sequence[Array]) -> Array:
        joined = cupy.empty(sum(map(len, parts)), parts[0].dtype)
        with transfer.moving(transfer.send, transfer.dealt(parts, joined)):
            return joined

    def to_host(self, array: Array) -> Array:
        if not transfer.is_large(array):
            return array.get()
        copy = np.empty(len(array), array.dtype)
        with transfer.moving(transfer.fetch, transfer.cut(array, copy)):
            return copy

    def download_later(self, *arrays: Array) -> Callable[[], bytes]:
        return transfer.download_later(*arrays)

    def pick(self, table: Array, rows: Sequence[int]) -> Array:
        return small.pick(table, rows)

    def accumulate(self, counts: Array) -> None:
        small.accumulate(counts)

    def staging_buffer(self, array: Array) -> Array:
        return empty_pinned(array.shape, array.dtype)

    def copy(self, source: Array, target: Array) -> None:
        if not len(source):
            return
        if isinstance(source, np.ndarray):
            target.set(source)
            self.synchronize()  # the caller is free to reuse the host memory
        else:
            source.get(out=target)

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def hand_over(self) -> None:
        """Work on the default stream is left to run: `active` makes any other stream follow it."""
        if cupy.cuda.get_current_stream().ptr:
            self.synchronize()

    @contextmanager
    def overtaking(self) -> Iterator[None]:
        earlier = cupy.cuda.get_current_stream().record()
        with _urgent_stream(self.device) as stream, self.active():
            stream.wait_event(earlier)
            try:
                yield
            finally:
                stream.synchronize()

    def _each(self, kernel: str, count: int, *arguments: Any) -> None:
        launch("loops", kernel, loop_blocks(count), count, *arguments)

    def bitmap(self, index: Array, size: int) -> Array:
        """Bits stay in the L2 cache where flags would not."""
        words = cupy.zeros(blocks_for(size, 32), np.uint32)
        self._each("set_bits", len(index), index, words)
        return words

    def sort(self, keys: Array) -> None:
        allocator.sort(keys)

    def sorted_few(self, pairs: Array, tags: Array | None) -> tuple[Array, Array | None] | None:
        return small.sorted_few(pairs, tags)

    def count_zeros(self, vector: Array) -> int:
        return small.survey(vector)[1]

    def longest_and_empty(self, offsets: Array) -> tuple[int, int]:
        return small.survey(offsets[1:], offsets)

    def counting_sort(self, kinds: Array, count: int) -> tuple[Array, Array, Array]:
        blocks = max(loop_blocks(len(kinds), GROUPING_BLOCKS), 1)
        sizes = cupy.zeros(count * blocks, np.uint32)
        launch("loops", "count_kinds", blocks, len(kinds), kinds, sizes)
        totals, on_host = cupy.empty(count, np.uint32), empty_pinned(count, np.int64)
        order, inverse = small.like(kinds), small.like(kinds)
        arguments = sizes, blocks, totals, pinned(on_host)
        launch("loops", "total_kinds", blocks_for(32 * count), *arguments)
        totalled = cupy.cuda.get_current_stream().record()
        launch("loops", "deal", blocks, len(kinds), sizes, totals, kinds, order, inverse)
        totalled.synchronize()
        return order, inverse, on_host.copy()

    def scatter_add(
        self, totals: Array, index: Array, amounts: Array = None, picks: Array = None
    ) -> None:
        _with_tables("scatter_add", len(index), totals, index, amounts, picks)

    def scatter_max(self, totals: Array, index: Array, amounts: Array) -> None:
        _with_tables("scatter_max", len(index), totals, index, amounts)

    def matrix(self, rows: RowBlock, columns: Array, spare: int) -> Matrix:
        return CudaMatrix(rows, columns, spare)

    def dots(self, rows: Array, vector: Array, scale: float) -> Array:
        limbs = cupy.zeros((len(rows), 2), np.int64)
        _with_tables("dots", len(vector), rows, vector, scale, limbs)
        return limbs.get()

    def hash_groups(self, values: Array, hashes: Array) -> None:
        count = len(hashes)
        blocks = min(count, attribute("MultiProcessorCount"))
        launch("merkle", "hash_groups", blocks, count, values, hashes, threads=HASHING_THREADS)

    def hash_levels(self, hashes: Array, nodes: range) -> None:
        for level, rows in list(level_rows(nodes))[:-1:LEVELS_A_LAUNCH]:
            first, last = (node >> LEVELS_A_LAUNCH for node in (level[0], level[-1]))
            arguments = last - first + 1, hashes[rows.start :], level.start, level.stop
            launch("merkle", "hash_levels", *arguments, threads=1 << LEVELS_A_LAUNCH - 1)

    def hash_blocks(self, tag: bytes, data: Array, hashes: Array) -> None:
        blocks, halves = blocks_for(len(hashes) // 8, BLOCK_HASHERS), struct.unpack_from("qq", tag)
        launch("merkle", "hash_blocks", blocks, *halves, data, hashes, threads=BLOCK_HASHERS)

    def check_vector_type(self, dtype: np.dtype[Any]) -> None:
        from rankd.backend.cuda.nearest import check_type

        check_type(dtype)

    def nearest_keys(
        self, vectors: "Vectors", numbers: Array, queries: "Vectors", k: int, l2: bool
    ) -> Array:
        from rankd.backend.cuda.nearest import best_keys

        return best_keys(vectors, numbers, queries, k, l2)

    def string_decoder(self, column: "Column") -> StringDecoder:
        from rankd.backend.cuda.fsst import CudaColumn

        return CudaColumn(self, column)

    def peer_links(self) -> dict[str, LinkMaker]:
        from rankd.backend.cuda.ipc import IpcLink

        try:
            from rankd.backend.cuda import nccl
        except ImportError:
            return {"ipc": IpcLink}
        return {"ipc": IpcLink, "nccl": nccl.NcclLink} if nccl.available() else {"ipc": IpcLink}


def current_device() -> int:
    try:
        return int(cupy.cuda.runtime.getDevice())
    except cupy.cuda.runtime.CUDARuntimeError:  # opening the back end explains it
        return 0


@cache
def _urgent_stream(device: int) -> Any:
    """Its blocks start before those that wait in other streams."""
    return cupy.cuda.Stream(non_blocking=True, priority=-1)


def _with_tables(kernel: str, count: int, *arguments: Any) -> None:
    launch("loops", kernel, loop_blocks(count, CACHING_BLOCKS), count, *arguments)
