"""Compiles the CUDA kernels with NVRTC, which needs no GPU."""

import re
from functools import cache

import pytest
from cuda.bindings import nvrtc

from rankd.backend.cpu import loops
from rankd.backend.cuda import source
from tests.backend.signatures import Module

ENTRY = re.compile(r"\.entry (\w+)\(([^)]*)\)")
PARAMETER = re.compile(r"\.[bsuf](\d+) \w+(?:\[(\d+)])?")  # its bits, and how many of those
FUSED = re.compile(r"\b(?:fma|mad)\.[\w.]*f64")
FUSIBLE = re.compile(r"\b(?:add|sub|mul)\.f64")  # with no rounding mode, the assembler may fuse it


@cache
def compiled(module, architecture, options=source.OPTIONS):
    _, program = nvrtc.nvrtcCreateProgram(source.text(module).encode(), module.encode(), 0, [], [])
    flags = [flag.encode() for flag in (*options, f"--gpu-architecture={architecture}")]
    (failed,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert not failed and not log.strip(b"\0 \n"), log.decode()
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    return ptx.decode()


@pytest.mark.parametrize("architecture", [pytest.param("sm_75", marks=pytest.mark.slow), "sm_90"])
@pytest.mark.parametrize("module", source.MODULES)
def test_every_kernel_compiles_with_no_fused_multiply_add(module, architecture):
    ptx = compiled(module, architecture)
    parsed = Module(source.text(module))  # the compiler must read the signatures as our parser does
    assert {
        name: [int(bits) // 8 * int(count or 1) for bits, count in PARAMETER.findall(parameters)]
        for name, parameters in ENTRY.findall(ptx)
    } == {name: [parsed.size(kind) for kind, _ in taken] for name, taken in parsed.kernels.items()}
    assert not FUSED.search(ptx)
    assert not FUSIBLE.search(ptx)


def test_fusing_would_be_noticed():
    ptx = compiled("matrix", "sm_90", tuple(flag for flag in source.OPTIONS if "fmad" not in flag))
    assert FUSED.search(ptx) and FUSIBLE.search(ptx)


def test_every_cpu_loop_has_a_cuda_twin():
    names = {
        name for name, loop in vars(loops).items() if hasattr(loop, "py_func") and name[0] != "_"
    }
    assert names <= set(Module(source.text("loops")).kernels)
    assert "locate" in names


@pytest.mark.parametrize("module", ["matrix", "pagerank"])
def test_the_last_warp_to_arrive_acquires_what_the_others_released(module):
    ptx = compiled(module, "sm_90")
    assert ptx.count("ld.acquire.gpu.u32") >= ptx.count("atom.release.gpu.inc") > 0
