"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles on first use and caches on disk. Never fastmath: it would change the bits.

    The cache notices changes to the kernel's own file alone, so kernels call none in other files.
    """
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains, once, the pause of a first run."""

    told = False

    def on_start(self, compiling: Any) -> None:
        if not self.told and compiling.data["dispatcher"].__module__.startswith("rankd."):
            self.told = True
            logging.getLogger("rankd").info("compiling kernels; later runs will reuse them")

    def on_end(self, compiling: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _Announcer())
