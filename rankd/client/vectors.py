"""Vectors as the API's messages."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.client.batch import encoded, parts
from rankd.client.connection import message
from rankd.similar.rows import as_rows
from rankd.v1 import rankd_pb2 as pb

Messages: TypeAlias = Callable[[], Iterator[bytes]]  # a stream, anew for each try

COMMIT = pb.WriteVectorsRequest(commit=True).SerializeToString()


def put_messages(particles: Sequence[str], vectors: Any, options: dict[str, Any]) -> Messages:
    """All that could fail is checked here, since gRPC would hide an error in the stream."""
    names, rows = encoded(particles), as_rows(vectors, "the vectors")
    if len(names) != len(rows):
        raise InputError(f"there are {len(names):,} particles, and {len(rows):,} vectors")
    first = message(pb.WriteVectorsRequest, dimension=rows.shape[1], **options)

    def messages() -> Iterator[bytes]:
        yield first.SerializeToString()
        for part in parts([names], 4 * rows.shape[1]):
            piece = message(pb.WriteVectorsRequest, particles=names[part], values=_f32(rows[part]))
            yield piece.SerializeToString()
        yield COMMIT

    return messages


def removal_messages(particles: Sequence[str]) -> Messages:
    names = encoded(particles)
    pieces = [message(pb.WriteVectorsRequest, remove=names[part]) for part in parts([names], 0)]
    return lambda: iter([*(piece.SerializeToString() for piece in pieces), COMMIT])


def query_field(query: Any) -> dict[str, Any]:
    if isinstance(query, str):
        return {"particle": query}
    if len(rows := as_rows(query, "the query")) != 1:
        raise InputError(f"a search takes one vector, not {len(rows):,}")
    return {"vector": _f32(rows)}


def _f32(rows: Array) -> bytes:
    with np.errstate(over="ignore"):  # the daemon names the row that became infinite
        return bytes(rows.astype("<f4", copy=False).tobytes())
