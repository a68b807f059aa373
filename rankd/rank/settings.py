"""What a ranking is asked for, and what a solver gives back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias

from rankd.base.arrays import Array
from rankd.base.errors import InputError
from rankd.base.flag import Flag
from rankd.base.spelling import spell

MAX_ITERATIONS = 100_000  # damping 0.999 takes about 28,000
FAR = 4  # from this many times the tolerance, one step seldom gets within it

# Told the number of each finished iteration, and the figure that must fall to the tolerance.
Progress: TypeAlias = Callable[[int, float], None]


@dataclass(frozen=True)
class Settings:
    """The solver's parameters, checked. The library, the command and the daemon all use these."""

    damping: Annotated[float, Flag("Between 0 and 1. Default: 0.85.", "X")] = 0.85
    tolerance: Annotated[
        float | None,
        Flag("PageRank: the L1 error allowed (1e-9). Cyberrank: the last change (1e-3).", "X"),
    ] = None
    iterations: Annotated[int | None, Flag("Make exactly N steps.", "N")] = None
    max_iterations: Annotated[int | None, Flag("Fail after N steps (100000).", "N")] = None
    solver: Annotated[str, Flag("How PageRank is solved.", "auto|power|fgmres")] = "auto"

    def __post_init__(self) -> None:
        if not 0 < self.damping < 1:
            raise _refusal("damping", "lie between 0 and 1", self.damping)
        object.__setattr__(self, "damping", float(self.damping))  # an f32 would change the bits
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise _refusal("tolerance", "be a number above 0", self.tolerance)
        if self.iterations is not None and not _is_count(self.iterations, 0):
            raise _refusal("iterations", "be a whole number from 0", self.iterations)
        if self.max_iterations is not None and not _is_count(self.max_iterations, 1):
            raise _refusal("max_iterations", "be a whole number from 1", self.max_iterations)
        if self.solver not in ("auto", "power", "fgmres"):
            raise _refusal("solver", "be auto, power or fgmres", repr(self.solver))
        if self.solver == "fgmres" and self.iterations is not None:
            raise InputError(
                f"{spell('iterations')} counts power steps: drop it, or {spell('solver', 'fgmres')}"
            )

    @property
    def starts_even(self) -> bool:
        """A count of steps starts from the even vector, as in LDBC's and cuGraph's results.

        Other runs start from the teleport vector, so what no seed reaches has exactly 0.
        """
        return self.iterations is not None

    @property
    def limit(self) -> int:
        """The most steps to make."""
        if self.iterations is not None:
            return self.iterations
        return self.max_iterations or MAX_ITERATIONS


@dataclass(frozen=True)
class Solution:
    """One shard's part of a finished ranking, and what the solver did to reach it."""

    values: Array  # the published u64 of this shard's particles, on the device
    iterations: int
    products: int
    bound: float | None = None  # PageRank's L1 distance to the exact answer is at most this
    solver: str = "power"


def check_top(count: int) -> None:
    if not _is_count(count, 0):
        raise _refusal("top", "be 0 or more", count)


def quiet(iteration: int, distance: float) -> None:
    """Progress that nobody follows."""


def _refusal(keyword: str, rule: str, value: object) -> InputError:
    return InputError(f"{spell(keyword)} must {rule}, not {value}")


def _is_count(value: int, least: int) -> bool:
    return hasattr(value, "__index__") and value >= least
