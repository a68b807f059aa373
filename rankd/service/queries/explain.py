"""Which links give a particle its rank in a window."""

from weakref import WeakKeyDictionary

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.graph.inflow import Inflow
from rankd.service.windows.host_graph import HostGraph
from rankd.service.windows.published import Published
from rankd.v1 import rankd_pb2 as pb

# An Inflow adds up each particle's out-weight once, so it is kept for as long as its graph is.
_inflows: WeakKeyDictionary[HostGraph, Inflow] = WeakKeyDictionary()


def explanation(window: Published, graph: HostGraph, particle: str, page: slice) -> pb.Entries:
    by_stake = window.head.algorithm == Algorithm.CYBERRANK
    staking = (window.stakes, window.degrees) if by_stake else ()
    inflow = _inflows.setdefault(graph, Inflow(graph.offsets, graph.sources, graph.tags, *staking))
    values = window.values.view(np.uint64 if by_stake else np.float64)
    sources, passed = inflow.into(window.find(particle), values, window.record.damping)
    reply = pb.Entries(window=window.head, total=len(sources), inflow=passed.sum(dtype=float))
    add_entries(reply, window, sources[page], passed[page])
    return reply


def add_entries(
    reply: pb.Entries | pb.Near, window: Published, numbers: Array, values: Array
) -> None:
    """Values that no tree holds, and so without proofs."""
    for number, value in zip(numbers.tolist(), values.view(np.uint64).tolist(), strict=True):
        reply.entries.add(particle=window.names.name(number), number=number, value=value)
