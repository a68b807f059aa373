"""The hot operations, once for CPU cores and once for CUDA."""

import ctypes
import sys
from contextlib import suppress
from importlib.util import find_spec

from rankd.backend.interface import Backend
from rankd.base.errors import BackendError, InputError
from rankd.base.spelling import spell
from rankd.native import threads


def open_backend(name: str, place: int | None = None) -> Backend:
    """The back end called `name`. A shard's `place` on its host picks a GPU: else the current."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"the back end must be auto, cpu or cuda, not {name!r}")
    if name != "cpu":
        try:
            return _open_cuda(place)
        except BackendError:
            if name == "cuda":
                raise
    from rankd.backend.cpu.backend import CpuBackend

    return CpuBackend()


def gpu_was_chosen() -> bool:
    """Whether the caller has left GPU 0 for another."""
    if "cupy" not in sys.modules:
        return False
    from rankd.backend.cuda.backend import current_device

    return current_device() != 0


def _start_driver() -> None:
    """CUDA would do this on first use. It takes as long as importing CuPy, and needs no GIL."""
    with suppress(OSError):  # opening the back end explains any failure
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        driver.cuInit(0)
        driver.cuDeviceGetCount(ctypes.byref(count))
        if count.value == 1:  # among several, a context on the wrong one would waste its memory
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def _open_cuda(place: int | None) -> Backend:
    if "cupy" not in sys.modules and find_spec("cupy"):
        threads.start(_start_driver)
    try:
        from rankd.backend.cuda.backend import CudaBackend
    except ImportError as error:
        raise BackendError(
            "the CUDA back end needs an NVIDIA GPU and CuPy, which did not load: install rankd "
            "with the extra cuda12 or cuda13, to match the driver (cuda12 for a V100), "
            f"or use {spell('backend', 'cpu')}"
        ) from error
    return CudaBackend(place)
