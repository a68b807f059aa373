"""The files of the commands for vectors."""

import tokenize
import warnings
from pathlib import Path

import numpy as np

from rankd.errors import InputError
from rankd.formats import write
from rankd.formats.lists import vertex_rows
from rankd.formats.sources import explained, is_pipe
from rankd.graph.input import Array
from rankd.similar.rows import as_rows

_DAMAGE = ValueError, TypeError, SyntaxError, OverflowError, RecursionError, tokenize.TokenError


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
    if path is None:
        return list(map(str, range(count)))
    pieces = (rows.names("name").to_arrow().to_pylist() for rows in vertex_rows(path, "utf-8"))
    return [name for piece in pieces for name in piece]


def check_output(path: Path, inputs: list[Path]) -> None:
    if path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"--out {path} would write over an input")
    if path.suffix.lower() != ".npz":
        raise InputError(f"cannot write {path}: its name must end in .npz")
    write.check_place(path)
