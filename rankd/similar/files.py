"""The files of the commands for vectors."""

import time
import tokenize
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.cluster.collectives import Cluster
from rankd.formats.read.side import read_names
from rankd.formats.sources import explained, is_pipe
from rankd.similar.index import Neighbours, VectorIndex
from rankd.similar.rows import as_rows

_DAMAGE = ValueError, TypeError, SyntaxError, OverflowError, RecursionError, tokenize.TokenError


def search(
    vectors: Path,
    queries: Path,
    k: int | None,
    cluster: Cluster,
    status: Callable[[str], None],
    **options: str,
) -> tuple[Neighbours, dict[str, Any]]:
    """Every shard calls this. The leader gets the neighbours, and what `--json` prints."""
    start = time.perf_counter()
    with cluster.agreed():
        rows, asked = read_vectors(vectors), read_vectors(queries)
    status("loading")
    index = VectorIndex(rows, cluster=cluster, **options)
    status("searching")
    loaded, found = time.perf_counter(), index.search(asked, k)
    return found, {
        "vectors": len(index),
        "queries": len(asked),
        "k": found.indices.shape[1],
        **asdict(index.space),
        "backend": index.backend.name,
        "shards": cluster.shards,
        "seconds": {"load": loaded - start, "search": time.perf_counter() - loaded},
    }


def read_vectors(path: Path) -> Array:
    """Mapped, not read, so that each shard touches only its own rows."""
    if is_pipe(path):
        raise InputError(f"{path} is a pipe, and vectors must be in an .npy file")
    with explained(str(path), *_DAMAGE), warnings.catch_warnings(action="ignore"):
        with path.open("rb") as file:
            if file.read(len(magic := np.lib.format.MAGIC_PREFIX)) != magic:
                raise InputError(f"{path} is not an .npy file: write it with numpy.save")
        return as_rows(np.lib.format.open_memmap(path, "r"), str(path))


def read_particles(path: Path | None, count: int) -> list[str]:
    """A name a line. With no file, the row numbers are the names."""
    return list(map(str, range(count))) if path is None else read_names(path)
