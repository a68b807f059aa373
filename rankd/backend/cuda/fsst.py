"""Compressed strings on a GPU, from which any list of them can be decoded."""

import cupy
import numpy as np

from rankd.backend.base import Backend
from rankd.backend.cuda import source
from rankd.backend.cuda.launch import blocks_for, launch, loop_blocks, record
from rankd.fsst.decode import Column, checked_numbers
from rankd.fsst.tables import SLACK, DamagedError
from rankd.graph.input import Array

TILE = 32  # strings that a warp takes
BLOCKS_PER_PROCESSOR = 24  # each loads the tables once


class CudaColumn:
    """Make and use it while the back end is active. The column must be compressed."""

    def __init__(self, backend: Backend, column: Column) -> None:
        tables, size = column.tables, int(column.offsets[-1])
        tables.check(column.strings)
        if not column.compressed:
            raise ValueError("plain strings need no decoder")
        if not 0 <= size <= len(column.codes) - SLACK:
            raise DamagedError("offsets")
        self._backend, self._strings = backend, column.strings
        self._arrays = [backend.upload(a) for a in (column.codes[: size + SLACK], column.offsets)]
        self._arrays += map(backend.upload, tables)
        codes, offsets, symbols, lengths, of_block = self._arrays
        self._record = record(
            codes, size, offsets, column.strings, of_block, symbols, lengths, tables.number
        )
        self._sizes, self._brief = self.measure()

    def measure(self) -> tuple[Array, Array]:
        """Checks all the codes. Gives each string's length, and the same capped to a byte."""
        sizes, faults = cupy.zeros(self._strings, np.uint32), cupy.zeros(2, np.uint32)
        _for_each("measure_strings", self._strings, self._record, sizes, faults)
        for part, fault in zip(("offsets", "codes"), faults.get(), strict=True):
            if fault:
                raise DamagedError(part)
        return sizes, cupy.minimum(sizes, 255).astype(np.uint8)

    def decode(self, numbers: Array) -> tuple[Array, Array]:
        """As Column.decode, into pinned host memory."""
        numbers = checked_numbers(numbers, self._strings).astype(np.uint32, copy=False)
        text, offsets = self.gather(self._backend.upload(numbers))
        return self._download(text), self._download(offsets).view(np.int64)

    def gather(self, numbers: Array) -> tuple[Array, Array]:
        """The text and u64 offsets for u32 numbers known to be in range, all on the GPU."""
        if not len(numbers):
            return cupy.empty(0, np.uint8), cupy.zeros(1, np.uint64)
        totals = cupy.empty(blocks_for(len(numbers), TILE), np.uint64)
        _for_each("measure_tiles", len(numbers), numbers, self._brief, self._sizes, totals)
        ends, offsets = cupy.cumsum(totals), cupy.empty(len(numbers) + 1, np.uint64)
        blocks = loop_blocks(len(numbers), BLOCKS_PER_PROCESSOR)
        text = cupy.empty(int(ends[-1]), np.uint8)
        arguments = self._record, numbers, ends, offsets, text
        launch("fsst", "decode_strings", blocks, *arguments, threads=source.FSST_THREADS)
        return text, offsets

    def _download(self, array: Array) -> Array:
        twin = self._backend.host_twin(array)
        self._backend.copy(array, twin)
        return twin


def _for_each(kernel: str, count: int, *arguments: object) -> None:
    threads = source.FSST_THREADS
    launch("fsst", kernel, blocks_for(count, threads), *arguments, threads=threads)
