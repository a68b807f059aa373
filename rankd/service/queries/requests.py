"""A personalised query as a client sent it, and what it means on a given window."""

import math
from collections.abc import Iterable

import numpy as np

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.graph import checks
from rankd.names.strings import Strings
from rankd.rank.queries.query import Query, teleport
from rankd.rank.settings import Settings
from rankd.service.ingest import decode
from rankd.service.windows.published import Published
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb


class NearRequest:
    """A checked query. Its seeds stay names, as it may have to start again on a later window."""

    def __init__(self, messages: Iterable[pb.GetNearRequest]) -> None:
        """Every message gives seeds. All other fields come from the first."""
        self.first, self._pieces, count = pb.GetNearRequest(), list[tuple[Strings, Array]](), 0
        for place, message in enumerate(messages):
            self.first = self.first if place else message
            self._pieces += _seeds(message)
            added = len(message.seeds) + len(message.packed_seeds.lengths) // 4
            if place and not added:
                raise InputError("each message after the first must give seeds")
            if (count := count + added) > limits.SEEDS:
                break
        if not 1 <= count <= limits.SEEDS:
            raise InputError(f"give 1 to {limits.SEEDS:,} seeds, not {count:,}")
        if not any(weights.any() for _, weights in self._pieces):
            names = self._pieces[0][0]
            shown = ", ".join(quote(names[k]) for k in range(min(len(names), 5)))
            shown += ", ..." if count > 5 else ""
            raise InputError(f"every seed has weight 0 ({shown}): give one a weight above 0")

    def on(self, window: Published, top: int) -> tuple[Query, int]:
        """The query, and how many seeds it skips."""
        numbers = np.concatenate([self._numbers(names, window) for names, _ in self._pieces])
        known = numbers < window.particles
        weights = np.concatenate([weights for _, weights in self._pieces])[known]
        seeds = teleport((numbers[known], weights) if weights.any() else None, window.particles)
        first, record = self.first, window.record
        epsilon = first.epsilon if first.HasField("epsilon") else None
        usual = record.tolerance if epsilon is None else None
        settings = Settings(
            first.damping if first.HasField("damping") else record.damping,
            first.tolerance if first.HasField("tolerance") else usual,
            max_iterations=record.max_iterations,
        )
        among = window.members(first.among) if first.HasField("among") else None
        return Query(*seeds, top, settings, epsilon, among), len(numbers) - len(weights)

    def _numbers(self, names: Strings, window: Published) -> Array:
        if len(names) == 1 and not self.first.skip_missing:
            return np.array([window.find(names[0])], np.uint32)
        numbers = window.names.find(names)
        if not self.first.skip_missing and (unknown := numbers >= window.particles).any():
            window.find(names[int(unknown.argmax())])  # which says that there is none
        return numbers


def _seeds(message: pb.GetNearRequest) -> list[tuple[Strings, Array]]:
    """The names and weights of its rows and of its columns, of which either may be empty."""
    pieces = []
    if rows := message.seeds:
        weights = np.array(decode.row_weights(rows))
        pieces.append((Strings.of([seed.particle for seed in rows]), weights))
    if message.packed_seeds.lengths or message.packed_weights:
        names = decode.packed_names(message.packed_seeds, "seeds")
        weights = decode.numbers(message.packed_weights, "<f8", "weights")
        pieces.append((names, weights if len(weights) else np.ones(len(names))))
    for names, weights in pieces:
        checks.same_length(seeds=names, weights=weights)
        if len(wrong := np.flatnonzero(~((weights >= 0) & (weights < math.inf)))):
            name, weight = quote(names[int(wrong[0])]), weights[wrong[0]]
            raise InputError(f"the weight of {name} must be finite and not negative, not {weight}")
    return pieces
