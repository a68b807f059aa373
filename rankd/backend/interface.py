"""What a back end provides.

A ranking step is a pull SpMV: each row of a `Matrix` sums the contributions (`contrib`, a rank over
its out-weight) of the particles that link to it. The plain loops are declared in loops.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from rankd.backend.cycle import Cycle, CycleState
from rankd.backend.links import LinkMaker
from rankd.backend.loops import Loops
from rankd.base.arrays import Array, download

if TYPE_CHECKING:  # these load Numba, which a GPU's ranking can do without
    from rankd.backend.nearest import Vectors
    from rankd.names.fsst.decode import Column

BATCH = 32  # personalised queries that share a product
QUAD = 4  # of them that a GPU's thread takes. Its batches are this times a power of two wide

# Waits for a step to end, and gives its u64 totals.
Totals: TypeAlias = Callable[[], list[int]]


@dataclass(frozen=True)
class RowBlock:
    """The CSR rows that make up one matrix, longest first."""

    offsets: Array
    order: Array  # row numbers; row order[i] writes slot first_slot + i
    first_slot: int
    class_sizes: Array  # on the host: how many of the rows are in each length class, ascending
    beside_exchange: bool = False  # they are summed during the halo exchange

    def at_least(self, length: int) -> int:
        """How many rows are in the class of this length, or above it."""
        return int(self.class_sizes[length_class(length) :].sum())


@dataclass(frozen=True)
class Lookahead:
    """What lets a GPU that has the whole graph start a step before the host has seen the last."""

    old: Array  # the ranks before the step, which it leaves alone
    jump: Array  # one f64: each step leaves the next one's here
    scale: float  # of the teleported rank, in the jump
    folded_dangling: int  # folded particles that have no out-links either


@dataclass(frozen=True)
class PageRankState:
    """What a PageRank step uses beside the vector that it multiplies, all by slot.

    The vectors are all f64 or all f32. The arithmetic is f64.
    """

    rank: Array  # updated in place
    out: Array  # each particle's out-weight
    teleport: Array | None  # None: even, and already included in `jump`
    damping: float
    measured: bool = True  # if not, the totals are not wanted, and values may have any sign or size
    # Particles without in-links all have the jump as their rank, so those of one out-degree are
    # folded into one slot. These are the degrees of those slots, which come just before the last.
    folded_out: Array | None = None
    lookahead: Lookahead | None = None


@dataclass(frozen=True)
class BatchState:
    """What a sweep of personalised queries uses, by slot. The queries are the columns."""

    ranks: Array
    sent: Array  # the part of each rank that has been passed on
    out: Array
    seed_rows: Array  # u32: each slot's row of `teleports`
    teleports: Array
    factors: Array  # two rows: each query's damping, and its jump
    # With these, a lone GPU can start one query's sweep before the host has seen the last.
    old: Array | None = None  # the ranks before the sweep, which it then leaves alone
    teleport_sum: float = 0.0  # a sweep leaves the next jump: -damping * (all that it sent) / this


class Matrix(ABC):
    """Rows laid out for the SpMV. Steps run in the order started."""

    @abstractmethod
    def weigh(self, weights: Array) -> None:
        """Gives the links these CSR-ordered weights in place of 1."""

    @abstractmethod
    def cyberrank_step(self, rank: Array, new: Array, damping: float, corrected: float) -> Totals:
        """new = (the row's terms, added strictly in order) * damping + corrected.

        The first total is the bits of the largest change.
        """

    @abstractmethod
    def pagerank_step(
        self, contrib: Array, new: Array, state: PageRankState, jump: float | None
    ) -> Totals:
        """rank = (the row's terms) * damping + teleport * jump, and new = rank / out.

        A jump of None is the lookahead's. The totals are the two limbs of the L1 change, then of
        the rank that has no way out.
        """

    @abstractmethod
    def cycle(self, state: CycleState) -> Cycle:
        """The default solver's operations on these rows, for one run."""

    @abstractmethod
    def batch_step(self, contrib: Array, new: Array, state: BatchState) -> Totals:
        """ranks += (the row's terms) * damping + teleport * jump, in each column.

        Then new = (ranks - sent) * (1 / out), rounded to the top 16 bits of an f64, and sent +=
        new * out. The totals go query by query: the limbs of the size of what was so sent, then of
        its negative part.
        """


class StringDecoder(Protocol):
    """Compressed strings, of which any can be decoded."""

    def decode(self, numbers: Array) -> tuple[Array, Array]:
        """The text of these strings, and their offsets in it, on the host."""


class Backend(Loops, ABC):
    """One device, CPU cores or a GPU, and all that rankd computes on it."""

    name: str  # for people and reports: code asks for a capability instead
    gpu = ""  # tells the GPUs of a host apart, and is empty for CPU cores
    queues_steps = False  # whether a step returns before it has run, so that `Lookahead` works
    xp: Any  # NumPy or CuPy

    @property
    @abstractmethod
    def description(self) -> str:
        """The hardware in use, for people."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """The device's bytes, free or not."""

    @property
    def free_memory(self) -> int:
        """The bytes that a graph can still have. A host does not keep count, and gives all."""
        return self.memory

    @abstractmethod
    def active(self) -> AbstractContextManager[None]:
        """Selects the device for this thread, and explains a lack of memory on it."""

    @abstractmethod
    def upload(self, array: Array) -> Array:
        """`array` on the device and contiguous. It may share memory with the original."""

    @contextmanager
    def uploading(self, arrays: Sequence[Array]) -> Iterator[list[Array]]:
        """`upload` of each, which may go on while the block runs. Use them after it."""
        yield list(map(self.upload, arrays))

    def upload_joined(self, parts: Sequence[Array]) -> Array:
        """`upload` of a host column that lies in parts."""
        return self.upload(np.concatenate(parts))

    def to_host(self, array: Array) -> Array:
        """As `download`, for a contiguous array that may be large. It may share its memory."""
        return download(array)

    def download_later(self, *arrays: Array) -> Callable[[], bytes]:
        """Starts to download small contiguous arrays, and so lets other work be queued behind."""
        return lambda: b"".join(array.tobytes() for array in arrays)

    def scratch(self, rows: int, columns: int) -> Array:
        """A large f32 table for one run. Its parts must not outlive it."""
        return self.xp.empty((rows, columns), np.float32)

    def pick(self, table: Array, rows: Sequence[int]) -> Array:
        """A few rows of a contiguous table, on the host. Each is a whole number of u64."""
        return table[list(rows)]

    @abstractmethod
    def staging_buffer(self, array: Array) -> Array:
        """Host memory through which `array` can be sent or filled: on the CPU, itself."""

    @abstractmethod
    def copy(self, source: Array, target: Array) -> None:
        """Copies from an array to its staging buffer, or back."""

    @abstractmethod
    def synchronize(self) -> None:
        """Returns once the device has done all that it was given."""

    def hand_over(self) -> None:
        """Makes sure that later work, from any thread, follows all that the device was given."""

    def overtaking(self) -> AbstractContextManager[None]:
        """The block's work goes ahead of what other threads give the device meanwhile."""
        return nullcontext()

    @abstractmethod
    def sort(self, keys: Array) -> None:
        """Sorts u64 keys in place."""

    def sorted_copy(self, *pieces: Array) -> Array:
        """`sort` of these keys joined, or of each column of a small table of any numbers."""
        self.sort(keys := self.xp.concatenate(pieces) if pieces[1:] else pieces[0].copy())
        return keys

    def sorted_few(self, pairs: Array, tags: Array | None) -> tuple[Array, Array | None] | None:
        """Links by pair and then tag, if the device has a quicker way than `sort` for so few."""
        return None

    @abstractmethod
    def counting_sort(self, kinds: Array, count: int) -> tuple[Array, Array, Array]:
        """Orders u32 `kinds` below `count`: the order, its inverse, and host counts by kind."""

    @abstractmethod
    def scatter_add(
        self, totals: Array, index: Array, amounts: Array = None, picks: Array = None
    ) -> None:
        """totals[index[k]] += amounts[picks[k]], or amounts[k], or 1, in u64."""

    @abstractmethod
    def scatter_max(self, totals: Array, index: Array, amounts: Array) -> None:
        """totals[index[k]] = max(itself, amounts[k]), in u64."""

    @abstractmethod
    def matrix(self, rows: RowBlock, columns: Array, spare: int) -> Matrix:
        """Lays out `rows` from CSR-ordered columns. Those past slot `spare` read that slot."""

    @abstractmethod
    def dots(self, rows: Array, vector: Array, scale: float) -> Array:
        """Host i64 limbs of `scale` times each f32 row's product with `vector`."""

    @abstractmethod
    def hash_groups(self, values: Array, hashes: Array) -> None:
        """The root of each subtree of GROUP_HEIGHT over u64 `values`, as rows of eight words."""

    @abstractmethod
    def hash_levels(self, hashes: Array, nodes: range) -> None:
        """`hashes` starts with these nodes of one height. Fills in the `levels` above, in turn."""

    @abstractmethod
    def hash_blocks(self, tag: bytes, data: Array, hashes: Array) -> None:
        """SHA-256 of `tag` and each BLOCK_WORDS of `data`. Both arrays are bytes viewed as u32.

        The tag has 64 bytes, which are 0 after the first 16.
        """

    @abstractmethod
    def check_vector_type(self, dtype: np.dtype[Any]) -> None:
        """Raises BackendError unless `nearest_keys` can search values of this type."""

    @abstractmethod
    def nearest_keys(
        self, vectors: "Vectors", numbers: Array, queries: "Vectors", k: int, l2: bool
    ) -> Array:
        """The `k` best keys (see nearest.py) for each query, in order. Both are on the host."""

    def string_decoder(self, column: "Column") -> StringDecoder:
        """Decodes a compressed column on the device. Make and use it while that is active."""
        return column

    def peer_links(self) -> dict[str, LinkMaker]:
        """By transport, the ways in which arrays might reach other shards without the host."""
        return {}

    def assign(self, target: Array, values: Array) -> Array:
        """Fills a vector with another of its length, or with a number, and gives it back."""
        target[:] = values
        return target

    def zeros(self, size: int, dtype: type[np.number[Any]]) -> Array:
        """As `xp.zeros`, for a vector that may be large."""
        return self.xp.zeros(size, dtype)

    @abstractmethod
    def count_zeros(self, vector: Array) -> int:
        """In a vector of 8-byte items, none of them -0.0."""

    @abstractmethod
    def accumulate(self, counts: Array) -> None:
        """Replaces whole numbers with their running sum."""

    def buckets(self, splitters: Array, keys: Array) -> Array:
        """How many of a few ascending `splitters` each key reaches, in u32."""
        return self.xp.searchsorted(splitters, keys, "right").astype(np.uint32)

    def split_kinds(self, kinds: Array, early: Array) -> None:
        """Makes two kinds of each, of which the first is for the items flagged `early`."""
        kinds *= np.uint32(2)
        kinds += ~early

    @abstractmethod
    def longest_and_empty(self, offsets: Array) -> tuple[int, int]:
        """The length of a CSR's longest row, and how many rows are empty."""

    def take(self, table: Array, index: Array) -> Array:
        """table[index] for u32 indices. An index past the end reads the last entry."""
        taken = self.xp.empty(len(index), table.dtype)
        bits = f"u{table.itemsize}"
        self._take(len(index), table.view(bits), index, taken.view(bits))
        return taken

    def marked(self, index: Array, size: int) -> Array:
        """`size` flags, of which those at `index` are set."""
        marks = self.xp.zeros(size, bool)
        self._mark(len(index), index, marks)
        return marks

    def bitmap(self, index: Array, size: int) -> Array:
        """`marked`, as the bits of u32 words."""
        return np.packbits(self.marked(index, size + -size % 32), bitorder="little").view(np.uint32)

    def pack(self, high: Array, low: Array) -> Array:
        """u64 keys made of two u32 columns."""
        keys = self.xp.empty(len(high), np.uint64)
        self._pack(len(keys), high, low, keys)
        return keys

    def unpack(self, keys: Array, shift: int) -> Array:
        """The low halves of u64 keys, or with a shift of 32 the high ones."""
        column = self.xp.empty(len(keys), np.uint32)
        self._unpack(len(keys), keys, shift, column)
        return column

    def insert(self, old: Array, new: Array, positions: Array) -> Array:
        """Interleaves two arrays: `new`, cut to the type of `old`, goes at rising `positions`."""
        merged = self.xp.empty(len(old) + len(new), old.dtype)
        self._insert(len(merged), old, new, positions, merged)
        return merged


def levels(nodes: range) -> Iterator[range]:
    """The numbers of these nodes of a tree, then of their parents with both children, and so on."""
    while nodes:
        yield nodes
        nodes = range((nodes.start + 1) // 2, nodes.stop // 2)


def level_rows(nodes: range) -> Iterator[tuple[range, slice]]:
    """Each of the `levels`, and its rows in an array that has them all end to end."""
    used = 0
    for level in levels(nodes):
        yield level, slice(used, used + len(level))
        used += len(level)


def length_class(length: int) -> int:
    """As the kernel `classify_rows` has it."""
    doublings = max(0, length.bit_length() - 5)
    return 16 * doublings + (length >> doublings)
