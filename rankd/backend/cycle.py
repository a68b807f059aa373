"""What a back end provides for the cycles of rank/anderson.py, which explains them.

Only rows with terms are visited. The particles without in-links, the sources, hold a multiple of
the teleport vector, so one number says what a vector has there.

The operations hand their numbers on in `notes` and `sums`, on the device: a GPU that waited for the
host between them would be slower than with power steps. constants.py has the places.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rankd.backend.constants import AT_EXCESS, AT_MEASURED, AT_MIXED, AT_PLAIN
from rankd.base.arrays import Array


def taken_plan(notes: Array, sums: Array) -> int:
    """The place of the mixed plan if its excess is negative, and else that of the plain one."""
    return AT_MIXED if notes.item(AT_EXCESS) + sums.item(AT_MEASURED) < 0 else AT_PLAIN


@dataclass(frozen=True)
class CycleState:
    """The vectors of one run, by slot."""

    ranks: Array  # after the last step
    contrib: Array  # what the next step multiplies
    history: Array  # f32 contributions: the residual, and then its sweeps
    notes: Array
    sums: Array  # the operations add to these, and `Loops.fit_mixture` clears them
    out: Array
    teleport: Array | None  # None: `even` everywhere
    even: float
    damping: float
    sources: Array  # their contributions for a multiple of 1
    first_source: int  # the slot of sources[0]
    source_share: float  # the teleport vector's sum over all shards' sources that have out-links
    spare: int  # the slot that padding reads, which must hold 0


class Cycle(ABC):
    """The operations of a cycle on one matrix's rows. They run in the order started.

    All but `step` ignore dangling rows. An f32 below FAINTEST is stored as 0.
    """

    @abstractmethod
    def step(self) -> None:
        """ranks = (the terms of contrib) * damping + teleport * jump, and the residual is
        history[0] = (ranks - contrib * out) / out.

        The totals have three limbs each: the L1 change and the ranks where there are out-links, and
        the dangling ranks. No term counts for more than HEAVIEST.
        """

    @abstractmethod
    def sweep(self, rows: range, jump: float | None, feedback: float, scale: float) -> None:
        """history[row + 1] = ((the terms of history[row]) * damping + teleport * jump) / out.

        Runs of terms are added in f32. The last row's total is the sum of its new values before
        the division, times `scale` and truncated.

        A residual sums to 0, so the dangling particles hold the opposite of what the others do.
        The jump of a later row, or of the first if none is given, thus follows from the row before:
        -feedback * (its total / scale + source_share * its jump).
        """

    @abstractmethod
    def sketch(self, rows: int, first_number: int, scale: float) -> None:
        """Sums each of the history's first `rows` rows into buckets.

        A term is the value * out * scale, truncated. Its bucket is a hash of `first_number` plus
        its CSR row.
        """

    @abstractmethod
    def mix(self, rows: int, worth: float, scale: float) -> None:
        """Carries out the mixed plan, if there is one, on the history's first `rows` rows:

        contrib = (ranks + out * the sum of each sweep times its factor, within 0 to 1) / out.

        It also sums the excess: how far the mixed residual's L1 size is above `worth` times that
        of the last row. A term is times `scale`, truncated, and FULL_SCALE at most.
        """

    @abstractmethod
    def add(self, rows: int) -> None:
        """Carries out the plain plan instead, if that is the `taken_plan`."""
