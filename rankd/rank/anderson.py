"""The default solver: cheap sweeps of the residual, mixed as in Anderson's method (1965).

A cycle starts with a power step in f64, which proves the bound, and whose change is the residual.
Further power steps would add that residual's images under the matrix. The cycle sweeps those in
f32 and without the dangling rows, and then adds not their sum but the mixture that leaves the
least residual. So a poor cycle can cost time, but not accuracy.

The mixture is fitted to a CountSketch: each residual's sums, in integers, over a few buckets of
particles. That takes one pass, and no order of terms, threads or shards changes a bit.

The mixture is taken only if it leaves far less than the plain sum, as measured in L1. Rank on its
way down long paths can be smeared, which least squares takes for a gain, but only sweeps get it to
their end. So where power steps would end suddenly, the cycles stay plain, and end as suddenly.
"""

import math
from collections.abc import Callable
from operator import methodcaller

import numpy as np

from rankd.backend.constants import (
    AT_MEASURED,
    AT_MIXED,
    AT_PLAIN,
    AT_SKETCH,
    AT_TOTALS,
    BUCKETS,
    FULL_SCALE,
    HEAVIEST,
    LOW_BITS,
    NOTE_WORDS,
    PLAN_JUMP,
    PLAN_SOURCES,
    ROWS,
    STEP_LIMBS,
    SUM_WORDS,
)
from rankd.backend.cycle import Cycle, CycleState, taken_plan
from rankd.base.arrays import Array, download
from rankd.base.errors import BackendError
from rankd.base.spelling import spell
from rankd.graph.input import Seeds
from rankd.rank import weights
from rankd.rank.convergence import Convergence, raised
from rankd.rank.power import teleported
from rankd.rank.transition import FIXED_ONE, TransitionMatrix

FIRST_PACE = 2.5  # bits that a product gains at the start, on a graph that mixes well
MARGIN = 1.05  # over the products that should be enough, as one more cycle would cost more
HALVING = 30  # bits still to gain, at which a mixture must halve the residual. Fewer ask for less
STILL = 2.0**-20  # of a residual: a smaller change of the jump is near an f32's rounding
SALT = 0x3C6EF372  # moves the particles' numbers, so that each cycle has other buckets


def converge(run: "Anderson", convergence: Convergence) -> None:
    """Runs to the end. After each mixture that fails, plain sums take over for twice as long."""
    if convergence.done():
        return
    convergence.record(run.step())
    # The bits gained by a product. A start that is nearly right promises a quick end.
    pace = max(FIRST_PACE, _bits(run.damping / (1 - run.damping) / convergence.bound))
    pause, plain = 1, 0  # the plain cycles that would follow a failure, and those still to come
    while not convergence.done():
        before = convergence.bound
        to_gain = _bits(before / convergence.tolerance)
        products = min(_cycle_length(to_gain / pace), convergence.steps_left)
        run.improve(products, worth=0.0 if plain else HALVING / (HALVING + to_gain))
        convergence.steps += products - 1
        convergence.record(run.step())
        pace = max(_bits(before / convergence.bound) / products, 1e-9)
        if run.took_mixture and convergence.bound > before * raised(run.damping, products):
            plain, pause = pause, 2 * pause
        else:
            plain = max(plain - 1, 0)


def _cycle_length(products: float) -> int:
    """Of the equal cycles that make about this many products."""
    cycles = max(math.ceil(products / ROWS), 1)
    return min(max(math.ceil(products / cycles * (MARGIN if cycles == 1 else 1)), 1), ROWS)


def _bits(ratio: float) -> float:
    """Roughly its log2, whose own last bit differs between C libraries."""
    fraction, exponent = math.frexp(ratio)
    return exponent + 2 * fraction - 2


class Anderson:
    """A rank vector on its way to the answer. `seeds` are this shard's slots and shares."""

    def __init__(self, matrix: TransitionMatrix, damping: float, seeds: Seeds | None) -> None:
        self.matrix, self.damping, self.products = matrix, damping, 0
        self._backend, self._cluster = matrix.layout.backend, matrix.layout.cluster
        if seeds is None:
            self._teleport, dangling = None, matrix.even_dangling
            self._sources = matrix.even_sources
        else:
            self._teleport, dangling = weights.spread(matrix.layout, *seeds), matrix.dangling(seeds)
            self._sources = matrix.seeded_sources(seeds, self._teleport)
        self._first_jump = teleported(damping, dangling)
        self._jump, self.took_mixture = 1.0, False  # of the last step, or as if the start were one
        with self._cluster.agreed():
            try:
                self._vectors = self._allocate()
            except MemoryError as error:
                size = (4 * ROWS + 16) * matrix.spmv.spare / 2**30
                raise BackendError(
                    f"the default solver needs {size:.3g} GiB for its vectors, which do not fit: "
                    f"use {spell('solver', 'power')}, or more shards"
                ) from error
        self._start()

    def values(self) -> Array:
        """The ranks of the shard's particles, in their order. This ends the run."""
        ranks, first = self._state.ranks, self.matrix.linked
        del self._state, self._vectors, self._cycles  # to make room
        if self._teleport is None:
            self._backend.assign(ranks[first:], self.matrix.even * self._jump)
        else:
            ranks[first:-1] = self._teleport[first:] * self._jump
        return self._backend.take(ranks, self.matrix.layout.slots)

    def step(self) -> float:
        """Makes a power step from the mixed ranks, and gives the bound on its result."""
        damping, (change, live, dangling) = self.damping, self._measured_step()
        if live + dangling >= HEAVIEST:  # only a wild mixture does this, and it spoils the sums
            self._start()
            bound, self.took_mixture = self.step(), True
            return bound
        due = teleported(damping, dangling)
        missed = abs(due - self._jump)
        # Where dangling rank is still, sweeps would feed back only their rounding, to every path.
        held = missed <= STILL * change
        self._least_jump, self._feedback = (due, 0.0) if held else (1 - damping, damping)
        self._dangling = 1 - live  # not the sum itself, so that the cycle mends a wrong total
        self._jump_change = self._least_jump + self._feedback * self._dangling - self._jump
        self._size = change + abs(self._jump_change)
        bound = self.matrix.bound(math.ceil(change * FIXED_ONE), damping, 0) + missed / (
            1 - damping
        )
        return bound * max(live + dangling, 1)

    def improve(self, rows: int, worth: float) -> None:
        """Fills this many rows of the history, and adds their sum to the ranks, or else a mixture
        that leaves under `worth` times its residual."""
        state, cycles, mixed = self._state, self._cycles.values(), worth > 0
        scale = math.ldexp(FULL_SCALE, -math.frexp(self._size)[1])  # sums stay within 4 times that
        self._sweep(range(rows - 1), scale)
        first_number = (self.matrix.layout.owned.start + SALT * self.products) % 2**32
        for cycle in cycles if mixed else ():
            cycle.sketch(rows, first_number, scale)
        self._join(AT_TOTALS + max(rows - 2, 0), AT_SKETCH + mixed * rows * BUCKETS)
        jumps = self._jump, self._source_rank, self._dangling, self._least_jump, self._feedback
        sources = state.source_share, math.sqrt(state.source_share * state.even)
        known = rows, worth, scale, *jumps, *sources
        self._backend.fit_mixture(1, state.notes, state.sums, *known)
        if mixed:
            for cycle in cycles:
                cycle.mix(rows, worth, scale)
            self._join(AT_MEASURED, AT_MEASURED + 1)
        for cycle in cycles:
            cycle.add(rows)

    def _join(self, start: int, stop: int) -> None:
        """Adds these of the sums up over the shards."""
        if self._cluster.shards > 1:
            sums = self._state.sums[start:stop]
            sums[:] = self._cluster.allreduce_on_device(self._backend, sums)

    def _allocate(self) -> tuple[Array, Array, Array]:
        backend, slots = self._backend, self.matrix.spmv.spare + 1
        ranks = backend.xp.empty(self.matrix.layout.rows + 1)  # the last is for folded particles
        return ranks, backend.zeros(slots, np.float64), backend.scratch(ROWS, slots)

    def _start(self) -> None:
        """From the teleport vector. Notes and sums are adjacent, so one copy reads a step's."""
        matrix, sources, (ranks, contrib, history) = self.matrix, self._sources, self._vectors
        numbers = np.zeros(NOTE_WORDS + SUM_WORDS)
        numbers[AT_PLAIN + PLAN_JUMP], numbers[AT_PLAIN + PLAN_SOURCES] = self._first_jump, 1.0
        numbers = self._backend.upload(numbers)
        self._report = numbers[: NOTE_WORDS + AT_TOTALS]
        self._state = CycleState(
            ranks=ranks,
            contrib=contrib,
            history=history,
            notes=numbers[:NOTE_WORDS],
            sums=numbers[NOTE_WORDS:].view(np.int64),
            out=matrix.out,
            teleport=self._teleport,
            even=matrix.even,
            damping=self.damping,
            sources=sources.contrib,
            first_source=sources.first_slot,
            source_share=sources.share,
            spare=matrix.spmv.spare,
        )
        if self._teleport is None:
            self._backend.assign(ranks, matrix.even)
        else:
            ranks[:-1] = self._teleport
        self._cycles = {rows: rows.cycle(self._state) for rows in matrix.spmv.matrices}
        for cycle in self._cycles.values():
            cycle.add(0)

    def _measured_step(self) -> tuple[float, float, float]:
        """Its L1 change and its rank where there are out-links, and its dangling rank."""
        self._multiply(self._state.contrib, methodcaller("step"))
        self.products += 1
        notes, sources = download(self._report), self._sources
        sums = notes[NOTE_WORDS:].view(np.int64)
        plan = taken_plan(notes, sums)
        self.took_mixture = plan == AT_MIXED
        self._jump = notes.item(plan + PLAN_JUMP)
        self._source_rank = notes.item(plan + PLAN_SOURCES)
        limbs = self._cluster.allreduce(sums[:STEP_LIMBS]).tolist()
        change, live, dangling = (
            ((((high << LOW_BITS) + middle) << LOW_BITS) + low) / FIXED_ONE
            for high, middle, low in (limbs[:3], limbs[3:6], limbs[6:])
        )
        return (
            change + sources.share * abs(self._jump - self._source_rank),
            live + sources.share * self._jump,
            dangling + sources.isolated_share * self._jump,
        )

    def _sweep(self, rows: range, scale: float) -> None:
        """A lone shard makes them all at once. Several join each one's total, for the next."""
        state, factors = self._state, (self._feedback, scale)
        some = rows if self._cluster.shards == 1 else rows[:1]
        if some:
            sweep = methodcaller("sweep", some, self._jump_change, *factors)
            self._multiply(state.history[0], sweep)
        for row in rows[len(some) :]:
            sweep = methodcaller("sweep", range(row, row + 1), None, *factors)
            self._multiply(state.history[row], sweep, state.sums[AT_TOTALS + row - 1 :][:1])
        self.products += len(rows)

    def _multiply(self, vector: Array, start: Callable[[Cycle], None], sums: Array = None) -> None:
        self.matrix.spmv.start(vector, lambda rows: start(self._cycles[rows]), sums)
