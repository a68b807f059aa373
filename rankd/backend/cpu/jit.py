"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use and caches on disk. Never fastmath: it would change the bits.

    The cache notices changes to the kernel's own file alone, so kernels call none in other files.
    """
    return cached(function, nogil=True, error_model="numpy")


def cached(function: Function, **options: Any) -> Function:
    """Numba's njit, which caches on disk if the package's folder or the user's can be written."""
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        _Announcer.outlook = "to keep them, set NUMBA_CACHE_DIR to a folder that can be written"
        return cast(Function, numba.njit(**options)(function))


def _declare_prefetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        shape = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        call = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(call, [address, *flags])

    return numba.void(array, numba.uint64), generate


# prefetch(array, index) starts to load an item, and is harmless at any index. Loops that read at
# random call it AHEAD items early, which makes them up to three times as fast.
prefetch: Any = intrinsic(_declare_prefetch)
AHEAD = np.uint64(256)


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
