"""Runs the CUDA back end's Python with no GPU, and prints what each launch passed, as JSON.

Real jobs run on the CPU back end, and each of its calls is repeated on the CUDA one, over a
stand-in for CuPy whose kernels do nothing. So the arguments are those of the real callers. The
stand-in takes CuPy's place for good, so this needs a process of its own.

A new kernel needs a job in `main` that reaches it.
"""

import json
import sys
from dataclasses import fields, is_dataclass, replace
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np

from rankd import Engine, Settings, nearest
from rankd.backend.cpu.backend import CpuBackend
from rankd.backend.cuda.source import NEAREST_KEPT, THREADS
from rankd.backend.cycle import Cycle
from rankd.backend.interface import Lookahead, Matrix
from rankd.backend.nearest import Vectors
from rankd.graph.input import GraphInfo
from rankd.merkle.naming import Naming
from rankd.names.fsst.decode import Column
from rankd.names.fsst.tables import SLACK, Tables
from rankd.names.fsst.train import train
from rankd.names.numbering import Names
from rankd.rank.halo import ReadSlots

MIRRORED = "_each counting_sort scatter_add scatter_max dots hash_groups hash_levels hash_blocks"
MIRRORED += " bitmap pick accumulate sorted_few count_zeros longest_and_empty"


class Address(int):
    """Of pinned memory."""


class PinnedMemory(bytearray):
    ptr = Address(8)


class Packed(bytes):
    """A struct or a Span that was packed before the launch. Its `kind` says what went into it."""


class DeviceArray(np.ndarray):
    data = SimpleNamespace(ptr=8, copy_to_host_async=lambda address, size: None)
    device = SimpleNamespace(id=0)

    def get(self):
        return np.array(self)

    def set(self, host):
        self[...] = host


def on_device(value):
    if isinstance(value, np.ndarray):
        return value.view(DeviceArray)
    if is_dataclass(value):
        return replace(value, **{f.name: on_device(getattr(value, f.name)) for f in fields(value)})
    return value


def install_cupy():
    cupy = MagicMock(ndarray=DeviceArray)
    makers = {name: getattr(np, name) for name in ("zeros", "full", "asarray", "cumsum")}
    for name, make in (makers | {"empty": np.zeros, "empty_like": np.zeros_like}).items():
        setattr(cupy, name, lambda *given, make=make, **named: on_device(make(*given, **named)))
    cupy.cuda.alloc_pinned_memory = PinnedMemory
    cupy.cuda.runtime.getDeviceCount = lambda: 1
    cupy.cuda.runtime.getDevice = lambda: 0
    card = {"name": b"", "major": 9, "minor": 0, "uuid": b""}
    cupy.cuda.runtime.getDeviceProperties = lambda device: card
    cupy.cuda.driver.launchKernel = lambda *arguments: None
    cupy.cuda.Device().attributes = {
        "MultiProcessorCount": 4,
        "L2CacheSize": 1024,
        "MaxSharedMemoryPerBlockOptin": 1 << 17,
    }
    sys.modules.update({"cupy": cupy, "cupy.cuda": cupy.cuda})
    sys.modules["cupy.cuda.runtime"] = cupy.cuda.runtime


def kind_of(value):
    """A list for a struct, `[]` and a type for an array, or else the name of a scalar's kind."""
    if isinstance(value, Packed):
        return value.kind
    if isinstance(value, DeviceArray):
        return f"[]{value.dtype}" if value.flags.c_contiguous else "a strided array"
    if isinstance(value, Address):
        return "address"
    if isinstance(value, int | np.integer):
        return "int"
    return "float" if isinstance(value, float) else type(value).__name__


def watch_launches(seen):
    launching = import_module("rankd.backend.cuda.launch")
    launch, record, pinned = launching.launch, launching.record, launching.pinned

    def labelled(data, kind):
        packed = Packed(data)
        packed.kind = kind
        return packed

    def watched(module, name, blocks, *arguments, threads=THREADS, **named):
        if (call := [module, name, list(map(kind_of, arguments)), threads]) not in seen:
            seen.append(call)
        launch(module, name, blocks, *arguments, threads=threads, **named)

    launching.launch = watched
    launching.record = lambda *parts: labelled(record(*parts), list(map(kind_of, parts)))
    launching.pinned = lambda host: labelled(pinned(host), f"[]{host.dtype}")


def both(on_cpu, on_gpu):
    def call(*arguments, **named):
        on_gpu(*map(on_device, arguments), **{key: on_device(named[key]) for key in named})
        return on_cpu(*arguments, **named)

    return call


def mirror(cpu, gpu):
    """Makes one CPU back end repeat its calls on `gpu`."""
    make_matrix, search = cpu.matrix, cpu.nearest_keys

    def matrix(*arguments, **named):
        ours = make_matrix(*arguments, **named)
        theirs = gpu.matrix(*map(on_device, arguments), **named)

        def pagerank_step(contrib, new, state, jump, step=theirs.pagerank_step):
            step(contrib, new, state, jump)
            lookahead = on_device(Lookahead(state.rank, np.zeros(1), 1.0, 0))
            step(contrib, new, replace(state, lookahead=lookahead), None)

        theirs.pagerank_step = pagerank_step
        for name in Matrix.__abstractmethods__ - {"cycle"}:
            setattr(ours, name, both(getattr(ours, name), getattr(theirs, name)))
        ours.cycle = partial(cycle, ours.cycle, theirs.cycle)
        return ours

    def cycle(on_cpu, on_gpu, state):
        ours, theirs = on_cpu(state), on_gpu(on_device(state))
        for name in Cycle.__abstractmethods__:
            setattr(ours, name, both(getattr(ours, name), getattr(theirs, name)))
        return ours

    def nearest_keys(vectors: Vectors, numbers, *on_host):
        gpu.nearest_keys(on_device(vectors), on_device(numbers), *on_host)
        return search(vectors, numbers, *on_host)

    cpu.matrix, cpu.nearest_keys = matrix, nearest_keys
    for name in MIRRORED.split():
        setattr(cpu, name, both(getattr(cpu, name), getattr(gpu, name)))


def rank_graphs():
    draw = np.random.default_rng(1)
    sources, targets, neurons = (draw.integers(0, most, 900) for most in (400, 200, 5))
    around = np.arange(300)  # a long cycle mixes slowly, so that FGMRES has work to do
    sources[:300], targets[:300] = around + 400, (around + 1) % 300 + 400
    sources[300], targets[300] = 0, 400
    cyberrank = Engine("cyberrank", "cpu")
    cyberrank.set_stakes(np.arange(1, 6) * 1000)
    for part in slice(500), slice(400, None):  # the second is merged into the first
        cyberrank.add_links(sources[part], targets[part], neurons[part])
        cyberrank.rank()
    for weights in None, draw.random(900):
        pagerank = Engine("pagerank", "cpu")
        pagerank.add_links(sources, targets, weights=weights)
        pagerank.rank()
        pagerank.rank(Settings(solver="power"))
        pagerank.rank(Settings(solver="fgmres"))
        pagerank.rank(seeds=([int(sources[0])], [1.0]))
        with (
            patch.multiple("rankd.rank.queries.push", SMALL_GRAPH=0, FIRST_REACH=0),  # to sweep
            patch("rankd.rank.queries.answers.SPARSEST_ON_CPU", 0),  # in batches
        ):
            pagerank.personalized([([seed], [1.0]) for seed in range(33)])  # one is alone


def state_a_ranking():
    engine, neurons = Engine("cyberrank", "cpu"), Names()
    engine.grow(5000)  # enough for a kernel to hash its rows' ends
    engine.add_links([0, 0], [1, 1], neurons.intern(["b", "a"]))  # to be put in order of name
    engine.set_stakes([1, 2])
    engine.rank(statement=Naming.of(GraphInfo(neurons=neurons), 5000, 2))


def decode_strings(gpu):
    table = train(np.frombuffer(b"abab", np.uint8).copy(), np.array([0, 2, 4]))
    tables = Tables.plain().with_table(table).covering(2, 1)
    decoder = gpu.string_decoder(Column(np.zeros(2 + SLACK, np.uint8), np.arange(3), tables))
    decoder.gather(on_device(np.arange(2, dtype=np.uint32)))


def sum_braids():
    braids = import_module("rankd.backend.cuda.braids")
    lines, columns = on_device(np.arange(3)), on_device(np.zeros(64, np.uint32))
    woven = braids.Braids(lines, columns, 9, braids._survey(lines, columns, 9)[1])
    for dtype, sum_bytes in (np.float64, 8), (np.float32, 8), (np.float32, 4):
        woven.sum(on_device(np.zeros(10, dtype)), sum_bytes)


def main():
    seen = []
    install_cupy()
    watch_launches(seen)
    gpu = import_module("rankd.backend.cuda.backend").CudaBackend(0)
    CpuBackend.__init__ = lambda cpu: mirror(cpu, gpu)
    rank_graphs()
    cpu, rows = CpuBackend(), np.arange(9, dtype=np.uint32)
    ReadSlots(cpu, cpu.bitmap(rows, 9)[None], 0, [rows]).listed([0])
    state_a_ranking()
    for k in 1, NEAREST_KEPT + 1:
        nearest(np.ones((NEAREST_KEPT + 1, 3)), [[1, 2, 3]], k, backend="cpu")
    decode_strings(gpu)
    sum_braids()
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
