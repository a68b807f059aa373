"""How kernels are compiled."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, is_jitted

from rankd.base import forks
from rankd.native.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, allocates: bool = True, brief: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = True, brief: bool = False) -> Any:
    """Compiles on first use and caches on disk. Never fastmath: it would change the bits.

    A kernel that `allocates` nothing need not count references to its arrays. A `brief` one keeps
    the GIL, since in a busy server getting it back takes far longer.
    """
    if function is None:
        return partial(kernel, allocates=allocates, brief=brief)
    options = {"nogil": not brief, "_nrt": allocates, "no_cfunc_wrapper": True}
    compiled = numba.njit(error_model="numpy", **options)(function)
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        try:
            compiled._cache = KernelCache(compiled)
        except RuntimeError:
            _Announcer.outlook = "to keep them, set NUMBA_CACHE_DIR to a folder that can be written"
    return compiled


def step(function: Function) -> Function:
    """Compiles a part of a kernel that allocates nothing, to be inlined there."""
    compiler = numba.njit(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
    return cast(Function, compiler(function))


def pasted(function: Function) -> Function:
    """A large `step` with one caller. It is compiled only there, not first on its own as well."""
    return cast(Function, numba.njit(inline="always")(function))


def _prefetcher(to_write: bool) -> Any:
    def declare(typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            data = context.make_array(array)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
            flags = [ir.IntType(32)(flag) for flag in (int(to_write), 3, 1)]  # every cache, as data
            shape = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
            call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
            builder.call(call, [address, *flags])

        return numba.void(array, numba.uint64), generate

    return intrinsic(declare)


# prefetch(array, index) starts to load an item, and is harmless at any index. Loops that read at
# random call it AHEAD items early, which makes them up to three times as fast.
prefetch, prefetch_to_write = _prefetcher(False), _prefetcher(True)
AHEAD = np.uint64(256)


def atomic(operation: str) -> Any:
    """An intrinsic `(vector, index, value)` that gives the item as it was. "load" only reads."""

    def declare(typing: Any, vector: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(vector)(context, builder, arguments[0]).data
            address = builder.gep(data, [arguments[1]])
            if operation == "load":
                return builder.load_atomic(address, "seq_cst", 8)
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return vector.dtype(vector, numba.int64, vector.dtype), generate

    return intrinsic(declare)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains, once, the pause of a first run."""

    told = False
    outlook = "later runs will reuse them"

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].__module__.startswith("rankd."):
            self.told = True
            logging.getLogger("rankd").info("compiling kernels; %s", self.outlook)

    def on_end(self, compiling: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _Announcer())
forks.awaited.append(global_compiler_lock)
