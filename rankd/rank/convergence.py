"""When PageRank stops. Only the bounds reached decide.

Nothing here calls pow or log, whose last bit differs between C libraries.
"""

import math
from collections import deque

from rankd.base.errors import ConvergenceError
from rankd.base.spelling import spell
from rankd.rank.settings import FAR, Progress, Settings
from rankd.rank.transition import TransitionMatrix

TOLERANCE = 1e-9
FARTHEST = math.nextafter(2.0, 3.0)  # two vectors of ranks cannot differ by more

MEMORY = 100  # steps over which a failing run is judged
STILL = 1 - 1e-4  # a bound that shrinks less in those would need millions more


class Convergence:
    """The error bounds of one run so far, and what they say to do next."""

    def __init__(self, settings: Settings, matrix: TransitionMatrix, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self.tolerance = settings.tolerance or TOLERANCE
        self.steps, self.bound = 0, FARTHEST
        self._best, self._since_best = math.inf, 0
        self._bests: deque[float] = deque(maxlen=MEMORY)
        self._floor = matrix.bound(0, settings.damping, 0)  # what rounding alone adds to any bound
        # Without rounding every power step improves, and this many shrink the change e times.
        self._patience = 10 + 1 / (1 - settings.damping)

    @property
    def steps_left(self) -> int:
        return self._settings.limit - self.steps

    @property
    def far(self) -> bool:
        """Whether the coming step is unlikely to be the last."""
        unproven = self._settings.iterations is not None or self.bound > FAR * self.tolerance
        return unproven and self.steps_left > 1

    def record(self, bound: float) -> None:
        self.steps, self.bound = self.steps + 1, bound
        self._since_best = 0 if bound < self._best else self._since_best + 1
        self._best = min(self._best, bound)
        self._bests.append(self._best)
        self._progress(self.steps, bound)

    def done(self) -> bool:
        if self._settings.iterations is not None:
            return not self.steps_left
        if self.bound <= self.tolerance:
            return True
        if failure := self._failure():
            raise ConvergenceError(failure)
        return False

    def _failure(self) -> str | None:
        """Why to give up, if it is time to. More steps are advised only where they would help."""
        hopeless = self._floor > self.tolerance
        stalled = self._since_best > self._patience or (hopeless and self._gains_under(0.5))
        if self.steps_left and not stalled:
            return None
        wanted = f"above the tolerance of {self.tolerance:g}"
        reached = f"the error bound is {self._best:.3g} after {self.steps} iterations, {wanted}"
        loosen, damp = f"raise {spell('tolerance')}", f"lower {spell('damping')}"
        if hopeless:
            floor = f"at this damping, rounding alone adds {self._floor:.3g}"
            return f"{reached}, and {floor}: {loosen}, or {damp}"
        if stalled:
            return f"rounding holds the error bound at {self._best:.3g}, {wanted}: {loosen}"
        if self._gains_under(STILL):
            return f"{reached}, and has stopped moving: {damp}, or {loosen}"
        return f"{reached}: raise {spell('max_iterations')}"

    def _gains_under(self, factor: float) -> bool:
        """Whether the last MEMORY steps have failed to shrink the bound by this factor."""
        return len(self._bests) == MEMORY and self._best > factor * self._bests[0]


def raised(base: float, exponent: int) -> float:
    return math.prod([base] * exponent)
