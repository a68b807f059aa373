"""The sparse matrices that `scipy.sparse.save_npz` writes."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from rankd.base.errors import InputError
from rankd.formats.sources import explained
from rankd.graph.memory import check_memory, check_particles


def is_sparse_matrix(path: Path) -> bool:
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # the other reader tells of damage
        members = set(archive.namelist())
        return {"format.npy", "shape.npy", "data.npy"} <= members and "from.npy" not in members
    return False


def load_sparse_matrix(path: Path) -> Any:
    try:
        from scipy import sparse
    except ImportError:
        raise InputError(
            f"{path} is a matrix of SciPy's: install rankd[scipy] to read it"
        ) from None
    with explained(str(path), Exception):
        with zipfile.ZipFile(path) as archive:
            check_memory(3 * sum(member.file_size for member in archive.infolist()), str(path))
        matrix = sparse.load_npz(path)
        check_particles(max(matrix.shape), 1, str(path))
        if hasattr(matrix, "check_format"):  # SciPy trusts the offsets when it converts
            matrix.check_format(full_check=True)
        return matrix
