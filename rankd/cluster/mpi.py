"""A cluster of MPI processes."""

import _thread
import os
import re
from array import array as typed_array
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

import numpy as np

from rankd.backend.interface import Backend
from rankd.backend.links import DeviceLink, Parts, PeerLink
from rankd.base import cgroup
from rankd.base.arrays import Array
from rankd.base.errors import BackendError, InputError
from rankd.cluster import hosts, wire
from rankd.cluster.collectives import Cluster, Item
from rankd.cluster.start import TIMEOUT
from rankd.cluster.transports import HostLink, open_device_link
from rankd.cluster.watchdog import Watchdog
from rankd.cluster.wire import MPI
from rankd.native import threads


class MpiCluster(Cluster):
    """The collectives over MPI, with arrays going from GPU to GPU where they can."""

    def __init__(self, comm: MPI.Comm, transport: str, timeout: float) -> None:
        self._comm, self._asked, self._timeout = comm, transport, timeout
        self.shard, self.shards = comm.rank, comm.size
        self._device_link: DeviceLink | None = None
        self._on_fault: Callable[[str], None] | None = None
        self._gpus: list[str] = []  # those for which the transport was chosen
        self._hosts = self.allgather(hosts.here())
        self.place = hosts.place(self._hosts, self.shard)
        kernel = self._hosts[self.shard].kernel
        neighbours = [i for i, host in enumerate(self._hosts) if host.kernel == kernel]
        self.spans_hosts = len(neighbours) < self.shards
        cores = self.allgather(threads.allotted())
        rivals = sum(not cores[i].isdisjoint(cores[self.shard]) for i in neighbours)
        quotas = self.allgather(cgroup.cpu_quotas())
        own_cores = max(1, len(cores[self.shard]) // rivals)
        threads.limit(cgroup.threads(own_cores, (quotas[i] for i in neighbours)))

    def watch(self, report: Callable[[str], None]) -> None:
        """For a job that is all rankd's: from now on any shard's failure or silence ends it."""
        self._watchdog = Watchdog([host.name for host in self._hosts], self._timeout, report)
        self._on_fault = self.fail
        _unname_shared_memory()

    def fail(self, message: str) -> NoReturn:
        self._watchdog.fail(message)

    def interrupt(self) -> None:
        """On a bare thread, since this one may hold MPI's lock, or those of `threading`."""
        _thread.start_new_thread(self.fail, ("interrupted",))

    def close(self) -> None:
        self.allgather(None)  # signs of life must go on until the slowest shard is here
        self._watchdog.stop()
        MPI.Finalize()

    def allgather(self, item: Item) -> list[Item]:
        self._check_link()
        return wire.allgather(self._comm, self.shards, item)

    def allgather_integers(self, numbers: Sequence[int]) -> list[list[int]]:
        self._check_link()
        own, count = typed_array("Q", numbers), len(numbers)
        wire.complete(self._comm.Iallgather, own, everyone := own * self.shards)
        return [everyone[i * count : (i + 1) * count].tolist() for i in range(self.shards)]

    def allreduce(self, array: Array) -> Array:
        self._check_link()
        if array.dtype.kind not in "iu":
            raise TypeError("a sum of floats across shards would depend on their number")
        wire.complete(self._comm.Iallreduce, array, sums := np.empty_like(array))
        return sums

    def alltoallv(self, array: Array, counts: Array) -> tuple[Array, Array]:
        self._check_link()
        sizes: Array = np.empty(self.shards, np.int64)
        wire.complete(self._comm.Ialltoall, np.ascontiguousarray(counts, np.int64), sizes)
        received = np.empty(sizes.sum(), array.dtype)
        sides = Parts.counted(np.ascontiguousarray(array), counts), Parts.counted(received, sizes)
        messages = (enumerate(map(parts.of, range(self.shards))) for parts in sides)
        wire.wait(wire.start_messages(self._comm, *messages))
        return received, sizes

    def attach(self, backend: Backend) -> None:
        """A link between GPUs is kept for later engines, as it is slow to open."""
        if (gpus := self.allgather(backend.gpu)) != self._gpus:
            opened = open_device_link(self, backend, self._hosts, self._asked, self._timeout)
            self._gpus, (self.transport, self._device_link) = gpus, opened or ("host", None)
        if self._device_link:
            self._device_link.on_fault = self._on_fault
        self._link: PeerLink = self._device_link or HostLink(self._comm, backend)

    def exchanging(
        self, outgoing: Sequence[Parts], incoming: Sequence[Parts]
    ) -> AbstractContextManager[None]:
        if self.transport == "nccl":  # so that a shard that is late does not look like a stuck link
            self.allgather_integers([0])
        return self._link.swapping(outgoing, incoming)

    def _check_link(self) -> None:
        """Every result is agreed through the hosts, so none can come of a broken link."""
        if self._device_link and self._device_link.fault:
            raise BackendError(self._device_link.fault)


def cluster_of(comm: MPI.Comm) -> Cluster:
    """For a program's own communicator. Its engines share one duplicate, and one transport."""
    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise InputError(f"comm must be an mpi4py communicator, such as COMM_WORLD, not {comm!r}")
    if comm.size == 1:
        return Cluster()
    cluster = comm.Get_attr(_key())
    if not isinstance(cluster, Cluster):
        comm.Set_attr(_key(), cluster := MpiCluster(comm.Dup(), "auto", TIMEOUT))
    return cluster


@cache
def _key() -> int:
    return MPI.Comm.Create_keyval()


def _unname_shared_memory() -> None:
    """All shards have mapped MPICH's segment by now. Its name comes from the launcher's process
    number, so one that a killed job left behind would hang the next job to get that number."""
    with suppress(OSError):
        maps = Path("/proc/self/maps").read_bytes()
        for name in set(re.findall(rb"/dev/shm/mpich_shm_\w+$", maps, re.MULTILINE)):
            Path(os.fsdecode(name)).unlink(missing_ok=True)
