"""Nearest vectors on a GPU: cuBLAS's products on the tensor cores, and nearest.cu's selection."""

import threading
from functools import cache
from typing import Any

import cupy
import numpy as np

from rankd.backend.cuda.allocator import sort
from rankd.backend.cuda.launch import blocks_for, launch, record
from rankd.backend.cuda.matrix import WARP
from rankd.backend.cuda.source import NEAREST_GROUP, NEAREST_KEPT, NEAREST_QUERIES, THREADS
from rankd.backend.nearest import BF16, NO_KEY, Vectors, product_error
from rankd.base.arrays import Array
from rankd.base.errors import BackendError
from rankd.base.spelling import spell

TILE_BYTES = 512 << 20  # of dot products
BLOCK_ROWS = THREADS // WARP * NEAREST_GROUP  # of `bound_groups`
BF16_CAPABILITY = 80
TYPES = {  # nearest.cu's Type, and cuBLAS's
    np.dtype(np.float32): (0, cupy.cuda.runtime.CUDA_R_32F),
    np.dtype(np.float16): (1, cupy.cuda.runtime.CUDA_R_16F),
    BF16: (2, cupy.cuda.runtime.CUDA_R_16BF),
}
ONE, ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)

_blas_lock = threading.Lock()  # all threads share a handle, since each takes device memory


def check_type(dtype: Any) -> None:
    device = cupy.cuda.Device()
    if dtype == BF16 and int(capability := device.compute_capability) < BF16_CAPABILITY:
        raise BackendError(
            f"GPU {device.id} has compute capability {int(capability) / 10}, and bf16 needs "
            f"{BF16_CAPABILITY / 10}: use {spell('dtype', 'f16')} or f32, "
            f"or {spell('backend', 'cpu')}"
        )
    _handle(device.id)


def best_keys(vectors: Vectors, numbers: Array, queries: Vectors, k: int, l2: bool) -> Array:
    """The `k` best keys for each of the host's queries, in order. The copy waits for the stream."""
    search = _by_bounds if k <= NEAREST_KEPT else _by_sorting
    return search(vectors, numbers, queries, k, l2).get()


def _by_bounds(vectors: Vectors, numbers: Array, queries: Vectors, k: int, l2: bool) -> Array:
    count, values = len(queries), _uploaded(queries.values)
    step = _groups_in_tile(len(vectors), count) * NEAREST_GROUP
    dots = cupy.empty(count * step, np.float32)
    _multiply(vectors.values[:step], values, dots)  # first, so that it hides the host's work below
    queries = Vectors(values, cupy.asarray(queries.terms))
    bounds = cupy.empty(dots.size // NEAREST_GROUP, np.uint64)
    best = cupy.full((count, k), NO_KEY, np.uint64)
    for start in range(0, len(vectors), step):
        part = vectors[start : start + step]
        if start:
            _multiply(part.values, values, dots)
        tile = _tile(part, numbers[start : start + step], queries, l2)
        blocks = blocks_for(len(part), BLOCK_ROWS) * blocks_for(count, NEAREST_QUERIES)
        launch("nearest", "bound_groups", blocks, tile, dots, bounds)
        launch("nearest", "keep_best", count, tile, dots, bounds, best)
    return best


def _by_sorting(vectors: Vectors, numbers: Array, queries: Vectors, k: int, l2: bool) -> Array:
    queries = Vectors(cupy.asarray(queries.values), cupy.asarray(queries.terms))
    tile, keys = _tile(vectors, numbers, queries, l2), cupy.empty(len(vectors), np.uint64)
    best = cupy.empty((len(queries), k), np.uint64)
    for query in range(len(queries)):
        launch("nearest", "all_keys", blocks_for(WARP * len(keys)), tile, query, keys)
        sort(keys)
        best[query] = keys[:k]
    return best


def _uploaded(values: Array) -> Array:
    """`cupy.asarray` takes longer to set up pinned memory than a few queries take to copy."""
    copy = cupy.empty(values.shape, values.dtype)
    copy.set(values)
    return copy


def _groups_in_tile(vectors: int, queries: int) -> int:
    """Tiles of equal size, so that the last one fills the GPU too."""
    groups = blocks_for(vectors, NEAREST_GROUP)
    return blocks_for(groups, blocks_for(4 * NEAREST_GROUP * groups * queries, TILE_BYTES))


def _tile(vectors: Vectors, numbers: Array, queries: Vectors, l2: bool) -> Any:
    width, kind = vectors.values.shape[1], TYPES[vectors.values.dtype][0]
    ours = vectors.values, vectors.terms, numbers, len(vectors)
    theirs = queries.values, queries.terms, len(queries)
    return record(*ours, *theirs, width, kind, l2, product_error(width))


def _multiply(vectors: Array, queries: Array, dots: Array) -> None:
    """Fills a row of f32 `dots` for each query. cuBLAS takes our rows for its columns."""
    cublas, (rows, width), kind = cupy.cuda.cublas, vectors.shape, TYPES[vectors.dtype][1]
    stride = blocks_for(rows, NEAREST_GROUP) * NEAREST_GROUP
    with _blas_lock:
        cublas.gemmEx(
            _handle(vectors.device.id),
            *(cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, rows, len(queries), width),
            *(ONE.ctypes.data, vectors.data.ptr, kind, width, queries.data.ptr, kind, width),
            *(ZERO.ctypes.data, dots.data.ptr, cupy.cuda.runtime.CUDA_R_32F, stride),
            *(cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT),
        )


@cache
def _handle(device: int) -> int:
    try:
        return int(cupy.cuda.cublas.create())
    except (ImportError, RuntimeError) as error:
        raise BackendError(
            f"cuBLAS did not start on GPU {device} ({str(error).splitlines()[0]}): free some of "
            "its memory, install rankd with the extra cuda12 or cuda13, "
            f"or use {spell('backend', 'cpu')}"
        ) from error
