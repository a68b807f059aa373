"""Deals each operation out to the threads."""

import weakref
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rankd.backend.constants import GROUP_HEIGHT
from rankd.backend.cpu import loops, passes, repeats, sorting, vectors
from rankd.backend.cpu.matrix import CpuMatrix
from rankd.backend.cpu.merkle import BLOCK_PADDING, hash_blocks, hash_subtrees
from rankd.backend.cpu.scatter import marked, scatter
from rankd.backend.interface import Backend, Matrix, RowBlock, levels
from rankd.base.arrays import Array, download
from rankd.base.memory import usable_memory
from rankd.native import threads

if TYPE_CHECKING:
    from rankd.backend.nearest import Vectors

LOOPS = vars(loops) | vars(vectors)
HASH_COST = 32  # a hash takes about as long as this many items of a plain loop
COSTS = {"locate": 64, "share_stakes": 8}  # the same for an item of these loops

# Once it has freed a block of this size, glibc keeps up to twice as much for reuse. Otherwise a
# small graph's arrays go back to the system one by one, and page faults take a quarter of its time.
np.empty(4 << 20, np.uint8)


class CpuBackend(Backend):
    """The cores that this process may use, running Numba's kernels."""

    name = "cpu"
    xp = np
    _ran = False

    @property
    def description(self) -> str:
        count = threads.count()
        return "cpu, 1 thread" if count == 1 else f"cpu, {count} threads"

    @property
    def memory(self) -> int:
        return usable_memory()

    def active(self) -> AbstractContextManager[None]:
        return nullcontext()

    def upload(self, array: Array) -> Array:
        return np.ascontiguousarray(download(array))

    def staging_buffer(self, array: Array) -> Array:
        return array

    def copy(self, source: Array, target: Array) -> None:
        """They are the same memory."""

    def scratch(self, rows: int, columns: int) -> Array:
        """Fresh pages can cost a third of a run, so an engine that ranks again keeps them."""
        size, memory = rows * columns, vars(self).pop("_kept", ())
        if not size <= len(memory) <= 2 * size:
            memory = np.empty(size + size // 16, np.float32)  # the graph may grow
        table = memory[:size].reshape(rows, columns)
        if self._ran:
            weakref.finalize(table, setattr, self, "_kept", memory)
        self._ran = True
        return table

    def synchronize(self) -> None:
        """Every operation is done when it returns."""

    def _each(self, kernel: str, count: int, *arguments: Any) -> None:
        spans = threads.spans(count, threads.pieces(count * COSTS.get(kernel, 1)))
        threads.over(LOOPS[kernel], spans, *arguments)

    def sort(self, keys: Array) -> None:
        sorting.sort(keys)

    def sorted_copy(self, *pieces: Array) -> Array:
        return sorting.sample_sort(*pieces)

    def buckets(self, splitters: Array, keys: Array) -> Array:
        found, spans = (
            np.empty(len(keys), np.uint32),
            threads.spans(len(keys), threads.pieces(len(keys))),
        )
        threads.over(sorting.find_buckets, spans, splitters, keys, found)
        return found

    def counting_sort(self, kinds: Array, count: int) -> tuple[Array, Array, Array]:
        return sorting.counting_sort(kinds, count)

    def scatter_add(
        self, totals: Array, index: Array, amounts: Array = None, picks: Array = None
    ) -> None:
        scatter(totals, index, amounts, picks, largest=False)

    def scatter_max(self, totals: Array, index: Array, amounts: Array) -> None:
        scatter(totals, index, amounts, None, largest=True)

    def assign(self, target: Array, values: Array) -> Array:
        passes.assign(target, values)
        return target

    def zeros(self, size: int, dtype: type[np.number[Any]]) -> Array:
        return self.assign(np.empty(size, dtype), 0)

    def count_zeros(self, vector: Array) -> int:
        return passes.count_zeros(vector)

    def accumulate(self, counts: Array) -> None:
        passes.accumulate(counts)

    def split_kinds(self, kinds: Array, early: Array) -> None:
        passes.split_kinds(kinds, early)

    def longest_and_empty(self, offsets: Array) -> tuple[int, int]:
        return passes.longest_and_empty(offsets)

    def marked(self, index: Array, size: int) -> Array:
        if len(index) < max(size, threads.GRAIN):  # threads would seldom meet on a flag
            return super().marked(index, size)
        return marked(index, size)

    def matrix(self, rows: RowBlock, columns: Array, spare: int) -> Matrix:
        return CpuMatrix(rows, columns, spare)

    def dots(self, rows: Array, vector: Array, scale: float) -> Array:
        spans = threads.spans(len(vector), threads.pieces(rows.size // 4, 1))
        return np.sum(threads.over(vectors.dots, spans, rows, vector, scale), axis=0)

    def hash_groups(self, values: Array, hashes: Array) -> None:
        spans = threads.spans(len(hashes), threads.pieces(HASH_COST * len(values), 16))
        if common := repeats.common(values):
            threads.over(repeats.hash_groups, spans, values, *common, hashes)
        else:
            halves = values.view(np.uint32).reshape(-1, 2)
            threads.over(hash_subtrees, spans, halves, GROUP_HEIGHT, hashes)

    def hash_levels(self, hashes: Array, nodes: range) -> None:
        for below, level in pairwise(levels(nodes)):
            children, hashes = hashes[below.start % 2 :], hashes[len(below) :]
            self.hash_pairs(children[: 2 * len(level)], hashes[: len(level)])

    def hash_blocks(self, tag: bytes, data: Array, hashes: Array) -> None:
        spans = threads.spans(len(hashes) // 8, threads.pieces(len(data), 2))
        threads.over(
            hash_blocks, spans, np.frombuffer(tag + BLOCK_PADDING, np.uint32), data, hashes
        )

    def check_vector_type(self, dtype: np.dtype[Any]) -> None:
        """Every type is widened to f32 here."""

    def nearest_keys(
        self, vectors: "Vectors", numbers: Array, queries: "Vectors", k: int, l2: bool
    ) -> Array:
        from rankd.backend.cpu.nearest import best_keys

        return best_keys(vectors, numbers, queries, k, l2)

    def hash_pairs(self, children: Array, hashes: Array) -> None:
        """The parent of each pair of hashes."""
        spans = threads.spans(len(hashes), threads.pieces(HASH_COST * len(children)))
        threads.over(hash_subtrees, spans, children, 1, hashes)
