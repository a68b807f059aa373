"""Sweeps over all links, for a batch of queries that pushing has left.

A sweep pushes every residual at once, which makes it a power step in terms of changes. What a
particle passes on is rounded to 16 bits, and the rest stays in its residual for the next sweep. So
no accuracy is lost, and a link costs 32 queries one read of 64 bytes. The queries are columns, each
with its own arithmetic and its own last sweep, so that none changes another's bits.
"""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from itertools import cycle
from operator import contains, methodcaller
from typing import Self

import numpy as np

from rankd.backend.constants import BRIEF_SHIFT, HIGH_BITS, LOW_BITS
from rankd.backend.interface import QUAD, BatchState, Totals
from rankd.base.arrays import Array, download
from rankd.rank.layout import RowLayout
from rankd.rank.queries.lists import best, own_rows
from rankd.rank.queries.query import UNIT_ROUNDOFF, Answer, Query, Start
from rankd.rank.settings import Progress
from rankd.rank.transition import FIXED_ONE, TransitionMatrix, joined

SUM_ROUNDINGS = 128  # at most, in a row's sum and around it
UNSENT = 1 / 16  # twice the most of a residual that rounding to 16 bits holds back
TRIAL, SLOW = 16, 0.185  # if so many sweeps gain under 10% each, another solver does better
WILD = 2.5  # of rank on its way, which overshooting has then made grow


class _Run:
    """The bounds of one query, and whether to go on.

    Adding any multiple of the seeds, or of the whole start, changes only the answer's scale. Each
    sweep takes away as much as it passes on, which cancels the slowest part of the error.
    """

    def __init__(
        self, query: Query, start: Start, progress: Progress, dropped: Callable[[], bool]
    ) -> None:
        self.query, self.start = query, start
        self._progress, self._dropped = progress, dropped
        self.going, self.sweeps, self._mark, self._rounding = True, -1, np.inf, start.rounding
        self.bound, self.teleport_sum = 1.0, start.net or 1.0
        self.total = 1.0  # of the ranks
        self.starts = 1.0  # how many times they hold the start, whose sent part is added at the end

    def next_factors(self) -> tuple[float, float]:
        """The damping and the jump of a sweep, which must then be made."""
        damping, start = self.query.settings.damping, self.start
        jump = -damping * self._net / self.teleport_sum
        self.total += damping * self._net + jump
        self.starts += jump if start.net else 0
        self._rounding += abs(jump) * (start.rounding + 8 * UNIT_ROUNDOFF)
        return damping, jump

    def record(self, size: float, negative: float) -> None:
        """Takes the rank that the next sweep would pass on: its size, and its negative part."""
        damping, self._net = self.query.settings.damping, size - 2 * negative
        self.sweeps, moving = self.sweeps + 1, size + abs(self._net)
        self._rounding += (4 + 4 * abs(self.total) + SUM_ROUNDINGS * moving) * UNIT_ROUNDOFF
        scale = 1 / (1 - damping) / self.total if self.total > 0 else np.inf
        floor = 3 * self._rounding * scale
        before, self.bound = self.bound, damping * (moving + size * UNSENT) * scale + floor
        self.nearly_solved = self.bound * self.bound <= self.query.tolerance * before
        self.solved = self.bound <= self.query.tolerance
        hopeless = floor > self.query.tolerance or size > WILD
        if self.sweeps % TRIAL == 0:
            hopeless, self._mark = hopeless or self.bound > self._mark, SLOW * self.bound
        self._progress(self.sweeps, self.bound)
        spent = self.sweeps >= self.query.settings.limit
        self.going = not (self.solved or hopeless or spent or self._dropped())


class SweptBatch:
    """Some queries, by their places, loaded as the columns of this shard's tables."""

    def __init__(
        self,
        matrix: TransitionMatrix,
        batch: dict[int, tuple[Query, Start | None]],
        progress: Progress,
        dropped: Container[int],
    ) -> None:
        layout, xp, width = matrix.layout, matrix.layout.backend.xp, len(batch)
        if width > 1 and any(layout.cluster.allgather(bool(layout.backend.gpu))):
            width = max(QUAD, 1 << (width - 1).bit_length())
        self._matrix, self._places = matrix, list(batch)
        self._runs = runs = [
            _Run(query, start or _cold(query), progress, partial(contains, dropped, place))
            for place, (query, start) in batch.items()
        ]
        self._cells = cells = _Cells(layout, [run.start.numbers for run in runs], width)
        teleports = cells.table([_teleport(run.query, run.start) for run in runs])
        self._ranks, sent = xp.zeros((2, layout.rows, width))
        self._state = BatchState(self._ranks, sent, matrix.out, *teleports, None)
        self._contrib = xp.zeros((matrix.spmv.spare + 1, width), np.uint16)
        residuals = [run.start.residuals for run in runs]
        _record(runs, _load(cells, residuals, self._state, self._contrib))  # waits for the device

    def sweep(self) -> Self:
        """To the end. Any thread may call."""
        layout, tables = self._matrix.layout, (self._state, self._contrib)
        with layout.backend.active():
            if len(self._runs) == 1 and layout.queues_steps and layout.cluster.shards == 1:
                self._ranks = _iterate_ahead(self._matrix, self._runs[0], *tables)
            else:
                _iterate(self._matrix, self._runs, *tables)
        return self

    def answers(self) -> dict[int, Answer]:
        """Of the queries that reached their tolerance at a good pace. Call it once."""
        runs, cells = self._runs, self._cells
        pushed = [run.start.sent * run.starts for run in runs]
        self._ranks.reshape(-1)[cells.at] += cells.values(pushed)
        scales = [1 / run.total if run.solved else 0.0 for run in runs]
        lists = best(cells.layout, self._ranks, scales, [run.query for run in runs])
        return {
            place: Answer(*found, run.sweeps, run.bound, run.query.method, swept=True)
            for place, run, found in zip(self._places, runs, lists, strict=True)
            if run.solved
        }


def _iterate(matrix: TransitionMatrix, runs: list[_Run], state: BatchState, contrib: Array) -> None:
    """Sweeps until no run goes on. A wide batch's last few, if far from done, get a narrow one."""
    backend, width = matrix.layout.backend, contrib.shape[1]
    new = backend.xp.zeros_like(contrib)
    while going := [column for column, run in enumerate(runs) if run.going]:
        if len(going) <= QUAD < width // 2 and not all(runs[c].nearly_solved for c in going):
            picks = backend.upload(np.resize(going, QUAD))
            ranks, sent, teleports, contrib = (
                table.take(picks, axis=1)
                for table in (state.ranks, state.sent, state.teleports, contrib)
            )
            narrow = replace(state, ranks=ranks, sent=sent, teleports=teleports)
            _iterate(matrix, [runs[column] for column in going], narrow, contrib)
            for place, column in enumerate(going):
                state.ranks[:, column] = ranks[:, place]
            return
        factors = np.zeros((2, width))  # with both at 0, a column keeps its ranks
        factors[:, going] = np.transpose([runs[column].next_factors() for column in going])
        # Unlike `upload`, this does not wait for another batch's sweep.
        step = methodcaller(
            "batch_step", contrib, new, replace(state, factors=backend.xp.asarray(factors))
        )
        _record(runs, matrix.spmv.sweep(contrib, step, sum)())
        contrib, new = new, contrib


def _iterate_ahead(matrix: TransitionMatrix, run: _Run, state: BatchState, contrib: Array) -> Array:
    """One query on a lone GPU, which gets each sweep before the host has seen the last.

    Gives the ranks. Sweeps write them to two vectors in turn, so that one too many does no harm.
    """
    backend, ranks = matrix.layout.backend, state.ranks
    if not run.going:
        return ranks
    factors = backend.upload(np.array(run.next_factors())[:, None])
    state = replace(state, factors=factors, teleport_sum=run.teleport_sum)
    other, new = map(backend.xp.zeros_like, (ranks, contrib))
    turns = cycle([(contrib, new, ranks, other), (new, contrib, other, ranks)])

    def start() -> tuple[Totals, Array]:
        read, written, old, ranks = next(turns)
        step = methodcaller("batch_step", read, written, replace(state, ranks=ranks, old=old))
        return matrix.spmv.sweep(read, step, sum), ranks

    ahead = None
    while True:
        totals, ranks = ahead or start()
        ahead = None if run.nearly_solved else start()
        _record([run], totals())
        if not run.going:
            return ranks
        run.next_factors()  # the GPU has worked out the same


def _record(runs: list[_Run], totals: list[int]) -> None:
    for column, run in enumerate(runs):
        if run.going:
            size, negative = joined(totals[4 * column : 4 * column + 4])
            run.record(size / FIXED_ONE, negative / FIXED_ONE)


def _cold(query: Query) -> Start:
    return Start(query.seeds, query.shares, np.zeros(len(query.seeds)), 0.0, 4 * UNIT_ROUNDOFF)


def _teleport(query: Query, start: Start) -> Array:
    """Where the jump goes, among the start's particles."""
    return (
        start.residuals
        if start.net
        else np.pad(query.shares, (0, len(start.numbers) - len(query.shares)))
    )


class _Cells:
    """This shard's part of a list of particles for each column, in tables of this width."""

    def __init__(self, layout: RowLayout, lists: list[Array], width: int) -> None:
        self.layout, self.width, backend = layout, width, layout.backend
        self._own, rows = own_rows(layout, np.concatenate(lists))
        columns = np.arange(len(lists), dtype=np.uint32).repeat(list(map(len, lists)))[self._own]
        self.slots = backend.take(layout.slots, backend.upload(rows))
        self.columns = backend.upload(columns)
        self.at = self._flat(self.slots)

    def values(self, lists: list[Array]) -> Array:
        """One for each cell, on the device."""
        return self.layout.backend.upload(np.concatenate(lists)[self._own])

    def table(self, lists: list[Array]) -> tuple[Array, Array]:
        """Each slot's row in a table of these values. The rest get row 0, of zeros."""
        backend, xp = self.layout.backend, self.layout.backend.xp
        listed = xp.flatnonzero(backend.marked(self.slots, self.layout.rows))
        rows, table = xp.zeros(self.layout.rows, np.uint32), xp.zeros((len(listed) + 1, self.width))
        rows[listed] = xp.arange(1, len(table), dtype=np.uint32)
        table.reshape(-1)[self._flat(backend.take(rows, self.slots))] = self.values(lists)
        return rows, table

    def _flat(self, rows: Array) -> Array:
        """One index takes a GPU one launch, where a pair takes several."""
        return rows if self.width == 1 else rows.astype(np.int64) * self.width + self.columns


def _load(cells: _Cells, residuals: list[Array], state: BatchState, contrib: Array) -> list[int]:
    """Fills in the residuals as a sweep would have left them, and gives its totals."""
    layout, backend, xp = cells.layout, cells.layout.backend, cells.layout.backend.xp
    rank, out = cells.values(residuals), backend.take(state.out, cells.slots)
    wanted, shift = rank * (1 / xp.where(out == 0, np.inf, out)), np.uint64(BRIEF_SHIFT)
    brief = (wanted.view(np.uint64) + np.uint64(1 << BRIEF_SHIFT - 1)) >> shift
    passed = (brief << shift).view(np.float64) * out
    state.ranks.reshape(-1)[cells.at], state.sent.reshape(-1)[cells.at] = rank, passed
    contrib.reshape(-1)[cells.at] = brief.astype(np.uint16)

    low, high = xp.modf(xp.abs(passed) * 2.0**HIGH_BITS)
    kinds = cells.columns * np.uint32(2) + (passed < 0)
    sums = xp.zeros((2, 2 * cells.width), np.uint64)  # by limb, then by column and sign
    for totals, limb in zip(sums, (high, low * 2.0**LOW_BITS), strict=True):
        backend.scatter_add(totals, kinds, limb.astype(np.uint64))
    by_sign = download(sums).T.reshape(-1, 2, 2)
    by_sign[:, 0] += by_sign[:, 1]
    return list(map(sum, zip(*layout.cluster.allgather(by_sign.ravel().tolist()), strict=True)))
