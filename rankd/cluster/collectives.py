"""The calls that shards make together. This class is the cluster of one process.

Small things go from host to host. Arrays whose size grows with the graph go from device to device,
by `exchanging` and the calls built on it, for which a GPU's host need not wait.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import numpy as np

from rankd.backend.interface import Backend
from rankd.backend.links import Parts
from rankd.base import shutdown
from rankd.base.arrays import Array
from rankd.base.errors import RankdError

Item = TypeVar("Item")

FEW_BYTES = 1 << 26  # in all the shards' copies of an array, which are then added up by each


class Cluster:
    """The shards of a job, as one of them sees them. All make the same calls in the same order."""

    shard = 0
    shards = 1
    place = 0  # this shard's number on its host
    transport = "none"  # how arrays travel between devices
    spans_hosts = False

    @property
    def leads(self) -> bool:
        return self.shard == 0

    def attach(self, backend: Backend) -> None:
        """Settles what depends on all shards' hardware: the threads, and the transport."""

    def interrupt(self) -> None:
        """Ends the job on all shards, soon. Safe in a signal handler."""
        shutdown.leave()

    def exchanging(
        self, outgoing: Sequence[Parts], incoming: Sequence[Parts]
    ) -> AbstractContextManager[None]:
        """Fills spans of device arrays from the other shards' in one turn, while the block runs."""
        return nullcontext()

    def exchange(self, outgoing: Sequence[Parts], incoming: Sequence[Parts]) -> None:
        """The same, and this shard's own spans are copied."""
        with self.exchanging(outgoing, incoming):
            for source, target in zip(outgoing, incoming, strict=True):
                if len(own := source.of(self.shard)):
                    target.of(self.shard)[...] = own

    def deal(self, backend: Backend, *arrays: tuple[Array, Sequence[int]]) -> list[Array]:
        """`alltoallv` of device arrays, each with its counts: what came of each."""
        if self.shards == 1:
            return [array for array, _ in arrays]
        theirs = self.allgather_integers([count for _, counts in arrays for count in counts])
        sizes = list(zip(*theirs, strict=True))[self.shard :: self.shards]
        incoming = [
            Parts.counted(backend.xp.empty(sum(counts), array.dtype), counts)
            for (array, _), counts in zip(arrays, sizes, strict=True)
        ]
        self.exchange([Parts.counted(*each) for each in arrays], incoming)
        return [parts.array for parts in incoming]

    def gather_on_device(self, backend: Backend, *arrays: Array) -> list[Array]:
        """`gather` of each device array."""
        others = [0] * (self.shards - 1)
        return self.deal(backend, *((array, [len(array), *others]) for array in arrays))

    def allreduce_on_device(self, backend: Backend, array: Array) -> Array:
        """`allreduce` of a column. If it is long, each shard adds up a part for the others."""
        shards, xp = self.shards, backend.xp
        if shards == 1:
            return array
        whole = shards * array.nbytes <= FEW_BYTES
        shares = [(len(array) + shard) // shards for shard in range(shards)]
        sent = Parts(array, [(0, len(array))] * shards) if whole else Parts.counted(array, shares)
        size = len(sent.of(self.shard))
        terms = Parts.counted(xp.empty(shards * size, array.dtype), [size] * shards)
        self.exchange([sent], [terms])
        sums = sum(map(terms.of, range(1, shards)), terms.of(0))
        if whole:
            return sums
        result = Parts.counted(xp.empty_like(array), shares)
        self.exchange([Parts(sums, [(0, size)] * shards)], [result])
        return result.array

    def allgather_integers(self, numbers: Sequence[int]) -> list[list[int]]:
        """Every shard's u64 `numbers`, of which all have as many. Nothing is pickled."""
        return [list(numbers)]

    def allgather(self, item: Item) -> list[Item]:
        """Every shard's small `item`, on every shard."""
        return [item]

    def alltoallv(self, array: Array, counts: Array) -> tuple[Array, Array]:
        """Sends each shard its count of a host array's items: what came, and how much from each."""
        return array, counts

    def allreduce(self, array: Array) -> Array:
        """The sum of the shards' host arrays of integers."""
        return array

    def gather(self, array: Array) -> Array:
        """The shards' host arrays end to end on the leader, and an empty one elsewhere."""
        counts = np.array([len(array)] + [0] * (self.shards - 1))
        return self.alltoallv(array, counts)[0]

    def broadcast(self, item: Item) -> Item:
        """The leader's `item`, on every shard."""
        return self.allgather(item if self.leads else None)[0]  # type: ignore[return-value]

    @contextmanager
    def agreed(self) -> Iterator[None]:
        """If the block, which must not talk to other shards, fails on one, it fails on all."""
        failure = None
        try:
            yield
        except RankdError as error:
            failure = error
        failures = [found for found in self.allgather(failure) if found is not None]
        if failures:
            raise failures[0]
