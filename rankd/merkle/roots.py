"""A whole window's two roots, hashed in this process: what a client checks a download against."""

from rankd.backend.cpu.backend import CpuBackend
from rankd.base.arrays import Array
from rankd.cluster.collectives import Cluster
from rankd.merkle.names import NamesTree
from rankd.merkle.tree import Tree


def values_root(values: Array) -> bytes:
    """Of u64 values in particle order."""
    return Tree(CpuBackend(), Cluster(), values, range(len(values))).root()


def names_root(text: Array, offsets: Array) -> bytes:
    """Of the names that lie end to end in `text`, where `offsets` cut it."""
    tree = NamesTree(lambda i, j: (text[offsets[i] : offsets[j]], offsets[i : j + 1] - offsets[i]))
    return tree.over(len(offsets) - 1).root
