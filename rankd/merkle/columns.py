"""Hashes of long arrays that lie in pieces on the shards' devices.

A column is cut into blocks at fixed places, whose hashes make a shorter column, and so on. Each
shard hashes the blocks that it holds whole. What is left over at its two ends is a few kilobytes
a level, and the shards finish that together on the host.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import accumulate, count, pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from rankd.backend.constants import BLOCK_WORDS
from rankd.backend.interface import Backend
from rankd.base.arrays import Array
from rankd.cluster.collectives import Cluster
from rankd.merkle.statement import tag, tagged

BLOCK = 4 * BLOCK_WORDS  # bytes
FEW = 32  # blocks that the host hashes sooner than a kernel starts

Data = TypeVar("Data")


class Scrap(NamedTuple, Generic[Data]):
    """A stretch of one level of a column that no shard has hashed."""

    kind: str
    level: int
    start: int  # in bytes
    data: Data


def column_hashes(
    backend: Backend, cluster: Cluster, columns: Mapping[str, Array]
) -> dict[str, bytes]:
    """By kind, the hash of all shards' arrays end to end. Items are 4 or 8 bytes wide."""
    sizes = np.array(cluster.allgather([column.nbytes for column in columns.values()]))
    starts, totals = sizes[: cluster.shard].sum(axis=0).tolist(), sizes.sum(axis=0).tolist()
    own = [
        scrap
        for (kind, column), start in zip(columns.items(), starts, strict=True)
        if len(column)
        for scrap in _hash_whole_blocks(backend, kind, column.view(np.uint32), start)
        if len(scrap.data)
    ]
    scraps: dict[str, list[Scrap[bytes]]] = defaultdict(list)
    for shard in cluster.allgather(_on_host(backend, own)):
        for scrap in shard:
            scraps[scrap.kind].append(scrap)
    return {
        kind: _finish(kind, size, scraps[kind]) for kind, size in zip(columns, totals, strict=True)
    }


def _hash_whole_blocks(
    backend: Backend, kind: str, words: Array, start: int
) -> Iterator[Scrap[Array]]:
    """Goes up the levels for as long as that pays, and gives all that is left over."""
    for level in count():
        skipped = -start % BLOCK // 4
        if (blocks := (len(words) - skipped) // BLOCK_WORDS) < FEW:
            yield Scrap(kind, level, start, words)
            return
        stop = skipped + blocks * BLOCK_WORDS
        yield Scrap(kind, level, start, words[:skipped])
        yield Scrap(kind, level, start + 4 * stop, words[stop:])
        hashes = backend.xp.empty(8 * blocks, np.uint32)
        backend.hash_blocks(tag(f"level {level}"), words[skipped:stop], hashes)
        words, start = hashes, 32 * -(-start // BLOCK)


def _on_host(backend: Backend, scraps: list[Scrap[Array]]) -> list[Scrap[bytes]]:
    """In one trip."""
    data = backend.download_later(*(scrap.data for scrap in scraps))()
    cuts = pairwise(accumulate((scrap.data.nbytes for scrap in scraps), initial=0))
    return [s._replace(data=data[a:b]) for s, (a, b) in zip(scraps, cuts, strict=True)]


def _finish(kind: str, size: int, scraps: list[Scrap[bytes]]) -> bytes:
    """Only whole blocks are missing from a level's scraps, so what there is joins into blocks."""
    length, level, made = size, 0, list[tuple[int, bytes]]()
    while True:
        pieces = sorted(made + [(s.start, s.data) for s in scraps if s.level == level])
        data = b"".join([piece for _, piece in pieces])
        if length <= BLOCK:
            return tagged(kind, struct.pack("<Q", size), data)
        blocks = sorted({n for at, piece in pieces for n in _blocks_touched(at, len(piece))})
        prefix, cuts = tag(f"level {level}"), range(0, len(data), BLOCK)
        made = [
            (32 * block, sha256(prefix + data[at : at + BLOCK]).digest())
            for block, at in zip(blocks, cuts, strict=True)
        ]
        length, level = 32 * -(-length // BLOCK), level + 1


def _blocks_touched(start: int, size: int) -> range:
    return range(start // BLOCK, -(-(start + size) // BLOCK))
