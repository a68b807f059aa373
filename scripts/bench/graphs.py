"""The graphs that benchmarks can be asked for by name."""

from pathlib import Path

import numpy as np

from rankd.base.arrays import download
from rankd.formats.options import ReadOptions
from rankd.formats.read.files import open_graph
from tests.support import workloads
from tests.support.sites import sites


def file_of(name):
    """The path and the reader's options, from FILE or FILE:FROM:TO."""
    path, *columns = name.split(":")
    return Path(path), dict(zip(("source", "target"), columns, strict=False), unweighted=True)


def load(name, xp=np, seed=1):
    """The particle count, sources and targets, on the host, of a workload, sites-N or a file."""
    if name.startswith("sites-"):
        particles = 1 << int(name.removeprefix("sites-"))
        return particles, *map(download, sites(particles, seed, xp))
    if name in workloads.SHAPES:
        graph = workloads.generate(name, seed, xp)
        return graph["particles"], download(graph["from"]), download(graph["to"])
    (path, options), batches = file_of(name), []
    graph = open_graph([path], ReadOptions(**options)).read(batches.append)
    ends = zip(*[(links.sources, links.targets) for links in batches], strict=True)
    return graph.particles, *map(np.concatenate, ends)
