"""Compiled kernels on disk, each in a file named by a digest of all that went into it.

Numba's own cache misses an edit in another file, and processes that compile at once can mix up
the entries of its index. Files that are named by their content need no index, so any processes
and versions may share a folder.
"""

import io
import pickle
import sys
import uuid
import zlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import config, serialize
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import _nrt_python

from rankd.native.fingerprint import fingerprint

FORMAT = 1
TOOLS = sys.version, numba.__version__, llvmlite.__version__, np.__version__

_folders: dict[tuple[str, Path], Path] = {}  # Numba is asked once, as it writes a file to try one


class KernelCache(NullCache):  # type: ignore[misc]
    """Raises RuntimeError if Numba finds no folder that can be written.

    A file that is damaged, or cannot be read or written, costs only a compilation.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._folder = dispatcher, _folder_for(dispatcher.py_func)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        if stored[:4] != _checksum(stored[4:]):
            return None
        return _rebuilt(context, *_Unpickler(io.BytesIO(stored[4:])).load())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses in this process
            return
        data, draft = serialize.dumps(compiled._reduce()), self._folder / f"{uuid.uuid4().hex}.tmp"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_checksum(data) + data)
                draft.replace(self._path(signature, compiled.codegen))
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        target = codegen.magic_tuple(), config.BOUNDSCHECK
        digest = fingerprint(FORMAT, TOOLS, target, self._dispatcher, signature)
        return self._folder / f"{self._dispatcher.__name__}-{digest}.nbc"


def _folder_for(function: Any) -> Path:
    if (key := (config.CACHE_DIR, Path(function.__code__.co_filename).parent)) not in _folders:
        folder, chosen = Path(FunctionCache(function).cache_path), Path(config.CACHE_DIR)
        shared = config.CACHE_DIR and folder.parent == chosen
        _folders[key] = chosen / "rankd" if shared else folder  # Numba's differs for each install
    return _folders[key]


def _rebuilt(context: Any, library: Any, function: Any, *rest: Any) -> Any:
    """Loads a kernel's machine code alone, in a third of the time that Numba would take.

    Numba would ready its whole compiler, and parse the kernel's bitcode, which only a caller that
    is being compiled needs. So it gets a stand-in for that, which just names the entry points.
    """
    _link_runtime()
    name, kind, (code, bitcode) = library
    entries = function.llvm_func_name, function.llvm_cpython_wrapper_name
    outline = llvm.parse_assembly("\n".join(f'@"{entry}" = global i8 0' for entry in entries))
    library = name, kind, (code, outline.as_bitcode())
    loaded = CompileResult._rebuild(context, library, function, *rest)
    loaded.library._get_module_for_linking = cache(partial(llvm.parse_bitcode, bitcode))
    return loaded


@cache
def _link_runtime() -> None:
    """The part of Numba's runtime that is in C. Each kernel has its own copy of the rest."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Unpickler(pickle.Unpickler):
    """Spares a kernel the import of each Numba module that helped to compile it.

    One imports SciPy's BLAS, which takes 0.1 s. Only kernels that call Python read their globals.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if (module, name) != ("numba.core.environment", "_rebuild_env"):
            return found
        return lambda home, *rest: found(home if home in sys.modules else "numba", *rest)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
