"""What a statement needs to know of the names of particles and neurons."""

from array import array
from bisect import insort
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import pyarrow as pa

from rankd.backend.interface import Backend
from rankd.base.arrays import Array
from rankd.graph.input import GraphInfo, Labels
from rankd.merkle.decimals import decimal_root
from rankd.merkle.host import HostTree
from rankd.merkle.names import NamesTree, name_leaves, packed_text
from rankd.merkle.proof import Proof, fold, unpacked
from rankd.merkle.statement import NamedProof, value_of
from rankd.names.numbering import Names
from rankd.names.strings import Arrow, numbers_from_arrow, numbers_to_arrow

FEW = 256  # newcomers that are put in their places sooner than all are sorted


@dataclass(frozen=True)
class NeuronOrder:
    """The neurons by name: the shortest first, so that decimals keep their numbers.

    A neuron's number changes no value, and depends on whether its stake or its link came first. So
    a statement numbers them afresh.
    """

    count: int
    root: bytes  # of the tree over their names, in that order
    numbers: Array | None  # the engine's, in that order. None if they ascend

    @classmethod
    def of(cls, labels: Labels | None, count: int) -> Self:
        if labels is None or not count:
            return cls(count, decimal_root(count), None)
        order = _by_name(labels, count)
        tree = NamesTree(lambda i, j: packed_text(labels.take(order[i:j]))).over(count)
        return cls(count, tree.root, _unless_ascending(order))


class NeuronRoll:
    """The `NeuronOrder` of neurons that only grow in number, with no name hashed twice.

    A newcomer shifts the leaves after its own, so the nodes are all hashed again, on the device.
    """

    def __init__(self, backend: Backend, names: Names | None) -> None:
        """Without `names`, neurons are named by their numbers."""
        self._backend, self._names = backend, names
        self._latest = NeuronOrder.of(None, 0)
        self._numbers = array("I")  # in order
        self._leaves: Array = np.empty((0, 8), np.uint32)  # by number

    def order(self, count: int) -> NeuronOrder:
        if count == self._latest.count:
            return self._latest
        if self._names is None:
            self._latest = NeuronOrder.of(None, count)
            return self._latest
        backend, order = self._backend, self._sorted(self._names, count)
        known = len(self._leaves)
        with backend.active():
            leaves = backend.xp.empty((count, 8), np.uint32)
            leaves[:known] = backend.upload(self._leaves)
            leaves[known:] = backend.upload(name_leaves(*self._names.packed(known, count)))
            self._leaves, root = leaves, _root(backend, leaves, backend.upload(order))
        self._latest = NeuronOrder(count, root, _unless_ascending(order))
        return self._latest

    def _sorted(self, names: Names, count: int) -> Array:
        if count - len(self._numbers) > FEW:
            self._numbers = array("I", _by_name(names, count).tobytes())
        column = names.column
        text, ends, compressed = column.codes.data, column.offsets.data, column.compressed

        def key(n: int) -> tuple[int, bytes]:
            """A slice is three times as quick as `decode_one`."""
            name = column.decode_one(n) if compressed else text[ends[n] : ends[n + 1]].tobytes()
            return len(name), name

        for number in range(len(self._numbers), count):
            insort(self._numbers, number, key=key)
        return np.array(self._numbers, np.uint32)


def _by_name(labels: Labels, count: int) -> Array:
    import pyarrow.compute as pc  # slow to load

    names = labels.take(np.arange(count))
    keys = pa.table({"length": pc.binary_length(names), "name": names})
    order = pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names])
    return numbers_from_arrow(order, np.uint32)


def _unless_ascending(order: Array) -> Array | None:
    return None if (order[:-1] < order[1:]).all() else order


def _root(backend: Backend, leaves: Array, order: Array) -> bytes:
    """Of the tree over `leaves` in that order. A level of odd length ends in a peak."""
    nodes, hashes = range(len(order)), backend.xp.empty((2 * len(order), 8), np.uint32)
    leaves.take(order, axis=0, out=hashes[: len(order)])
    backend.hash_levels(hashes, nodes)
    sizes = [len(order) >> height for height in range(len(order).bit_length())]
    peaks = [end - 1 for size, end in zip(sizes, accumulate(sizes), strict=True) if size % 2]
    return fold([row.tobytes() for row in backend.pick(hashes, peaks[::-1]).astype(">u4")])


@dataclass(frozen=True)
class Naming:
    """Small enough to send to every shard."""

    names_root: bytes
    neurons: NeuronOrder

    @classmethod
    def of(cls, graph: GraphInfo, particles: int, neurons: int) -> Self:
        """The counts are the engine's."""
        labels = graph.labels
        root = decimal_root(particles) if labels is None else names_tree(labels, particles).root
        return cls(root, NeuronOrder.of(graph.neurons, neurons))


def names_tree(labels: Labels | None, particles: int) -> HostTree:
    """The whole tree, for proofs."""

    def names(numbers: Array) -> Arrow:
        return labels.take(numbers) if labels is not None else numbers_to_arrow(numbers)

    return NamesTree(lambda i, j: packed_text(names(np.arange(i, j)))).over(particles)


def named_proof(name: str, proof: Proof, names: HostTree, algorithm: str) -> NamedProof:
    """A value's proof, with that of its name."""
    value, steps = value_of(proof.value, algorithm), unpacked(*names.prove(proof.number))
    return NamedProof(name, proof.number, value, proof.steps, steps)
