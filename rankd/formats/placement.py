"""Where one job runs. `auto` keeps it on the cores if they finish before CUDA would have loaded."""

import math
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa

from rankd.base.algorithm import Algorithm
from rankd.formats.sources import expand, is_pipe
from rankd.graph.input import GraphInfo, Links, Reader, Reading
from rankd.native import threads
from rankd.rank.settings import Settings

# Measured in a GPU's host, with 16 Xeon cores
LOADING = 0.5  # seconds that CuPy, a context and its kernels take to load, beyond the cores' own
BUILDING, STEPPING = 45e-9, 1e-9  # one core's seconds for a link: once, and in each step
NUMBERING = 100e-9  # and for its ids, if they are not numbers yet
SCALING = 0.6  # memory limits the cores, so 16 are only 3.5 times as fast as 2

TYPICAL = 1 / 4  # of the steps that the damping alone would guarantee to be enough
CYBERRANK_STEPS = 10
LINE = 16  # bytes for each link of a file that is not text
SAMPLE = 1 << 16  # bytes, whose lines are counted

_spent = 0.0  # on the cores so far. Once that would have paid for loading CUDA, it is loaded


def placed(
    reader: Reader, backend: str, settings: Settings, paths: Sequence[Path] = ()
) -> tuple[Reader, str]:
    """The same links, and the back end to open. It reads ahead only as far as it must to decide.

    Reading on while CUDA loads gains nothing: each slows the other by as much.
    """
    global _spent
    if backend != "auto" or "cupy" in sys.modules or not find_spec("cupy"):
        return reader, backend
    start, expected = _Start(reader), reader.stated_links or sum(map(_links_in, expand(paths)))
    while _spent + (seconds := start.seconds(expected, settings)) < LOADING:
        if not start.advance():
            _spent, backend = _spent + seconds, "cpu"
            break
    return replace(reader, reading=start.reading()), backend


class _Start:
    """The first of a reader's batches, held back."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._batches, self._links = reader, deque[Links](), 0
        self._rest: GraphInfo | None = None

    def advance(self) -> bool:
        """Whether there was more to read."""
        if self._rest:
            return False
        if isinstance(step := self._reader.advance(), GraphInfo):
            self._rest = step
        else:
            self._batches.append(step)
            self._links += len(step)
        return True

    def seconds(self, expected: int, settings: Settings) -> float:
        """What the cores would take."""
        known = self._rest or GraphInfo(self._reader.stated_particles)
        steps = _steps(self._reader.algorithm, settings) * max(len(known.queries), 1)
        size = max(self._links, expected) + known.particles
        once = BUILDING + (0 if self._reader.stated_particles else NUMBERING)
        return size * (once + STEPPING * steps) / math.pow(threads.count(), SCALING)

    def reading(self) -> Reading:
        while self._batches:
            yield self._batches.popleft()
        return self._rest or (yield from self._reader.reading)


def _steps(algorithm: str, settings: Settings) -> float:
    if settings.iterations is not None:
        return settings.iterations
    if algorithm == Algorithm.CYBERRANK:
        return CYBERRANK_STEPS
    return TYPICAL * max(math.log(settings.tolerance or 1e-9, settings.damping), 0)


def _links_in(file: Path) -> int:
    """Roughly, or 0 if only reading can tell. That will also report any fault."""
    with suppress(OSError, ValueError, pa.ArrowException):
        if is_pipe(file):
            return 0
        if file.suffix == ".parquet":
            import pyarrow.parquet

            return int(pyarrow.parquet.read_metadata(file).num_rows)
        with file.open("rb") as stream:
            size, head = file.stat().st_size, stream.read(SAMPLE)
        return size // LINE if b"\0" in head else size * head.count(b"\n") // max(len(head), 1)
    return 0
