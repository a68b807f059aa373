"""Launches the kernels of cycle.cu."""

from rankd.backend.cuda.braids import Braids
from rankd.backend.cuda.launch import attribute, blocks_for, launch, record
from rankd.backend.cuda.source import PAGERANK_THREADS
from rankd.backend.cycle import Cycle, CycleState
from rankd.backend.interface import RowBlock


class CudaCycle(Cycle):
    """`kernel` is the matrix's kind and blocks. `thin` are the slices of only a few lines."""

    def __init__(
        self,
        kernel: tuple[str, int],
        matrix: bytes,
        schedule: bytes,
        rows: RowBlock,
        thin: range,
        state: CycleState,
        braids: Braids | None,
    ) -> None:
        self._kernel, self._order, self._state, self._braids = kernel, rows.order, state, braids
        first, linked = rows.first_slot, rows.at_least(1)
        self._cycle = record(
            *(state.ranks[first:], state.contrib, state.history, state.notes, state.sums),
            state.out[first:],
            *(None if state.teleport is None else state.teleport[first:], state.sources),
            *(state.even, state.damping, state.source_share, state.history.shape[1]),
            *(len(state.sources), state.first_source, state.spare, first, linked),
            *(thin.start, thin.stop),
        )
        self._records = matrix, self._cycle, schedule
        items = blocks_for(max(linked, len(state.sources), 1), PAGERANK_THREADS)
        self._blocks = min(items, attribute("MultiProcessorCount"))

    def step(self) -> None:
        kind, blocks = self._kernel
        if self._braids:
            self._braids.sum(self._state.contrib, 8)
        launch("pagerank", f"{kind}_cycle_step", blocks, *self._records, threads=PAGERANK_THREADS)

    def sweep(self, rows: range, jump: float | None, feedback: float, scale: float) -> None:
        kind, blocks = self._kernel
        given = jump or 0.0, feedback, scale, 0 if jump is None else rows[0]
        arguments = f"{kind}_cycle_sweep", blocks, *self._records, *given
        if not self._braids:
            launch("pagerank", *arguments, rows[0], threads=PAGERANK_THREADS, again=rows[1:])
            return
        for row in rows:
            self._braids.sum(self._state.history[row], 4)
            launch("pagerank", *arguments, row, threads=PAGERANK_THREADS)

    def sketch(self, rows: int, first_number: int, scale: float) -> None:
        self._launch("cycle_sketch", self._order, rows, first_number, scale)

    def mix(self, rows: int, worth: float, scale: float) -> None:
        self._launch("cycle_mix", rows, worth, scale)

    def add(self, rows: int) -> None:
        self._launch("cycle_add", rows)

    def _launch(self, name: str, *arguments: object) -> None:
        launch("pagerank", name, self._blocks, self._cycle, *arguments, threads=PAGERANK_THREADS)
