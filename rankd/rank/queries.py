"""Personalised PageRank for many seed sets at once.

The queries are the columns of one dense matrix, so the links are read once a step for all. A
column's arithmetic is exactly that of power iteration by itself, and it is read off at the step
where that would stop: a query has the same bits alone or in any batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankd.backend.base import BATCH, BatchState, Matrix, Totals
from rankd.errors import InputError
from rankd.graph.input import Array
from rankd.rank import order, weights
from rankd.rank.power import Power, Walk, from_limbs, teleported
from rankd.rank.settings import Progress, Settings, check_top, quiet
from rankd.rank.watch import Watch

Seeds = tuple[Array, Array]  # particle numbers, and their weights


@dataclass(frozen=True)
class Answer:
    """The best particles of one query. With several shards, only the leader has them."""

    numbers: Array
    values: Array
    iterations: int
    bound: float


def answer(
    walk: Walk, queries: Sequence[Seeds], top: int, settings: Settings, progress: Progress = quiet
) -> list[Answer]:
    """`progress` is called after each query's every step, in the same order on all shards."""
    if settings.solver == "fgmres":
        raise InputError("batches of queries use power iteration: drop --solver fgmres")
    check_top(top)
    answers: dict[int, Answer] = {}
    with walk.plan.backend.active():
        teleports = [_teleport(walk, seeds, place) for place, seeds in enumerate(queries)]
        for first in range(0, len(queries), BATCH):
            batch = teleports[first : first + BATCH]
            watches = [Watch(settings, progress) for _ in batch]
            iterate = _iterate_together if len(batch) > 1 else _iterate_alone
            for query, rank in iterate(walk, batch, watches, settings.damping):
                answers[first + query] = _best(walk, rank, top, watches[query])
    return [answers[place] for place in range(len(queries))]


def _teleport(walk: Walk, seeds: Seeds, place: int) -> Seeds:
    try:
        return weights.seed_shares(walk.plan, seeds)
    except InputError as error:
        raise InputError(f"query {place}: {error}") from None


def _iterate_alone(
    walk: Walk, teleports: list[Seeds], watches: list[Watch], damping: float
) -> Iterator[tuple[int, Array]]:
    power = Power(walk, damping, weights.spread(walk.plan, *teleports[0]))
    while not watches[0].done():
        watches[0].record(power.step())
    yield 0, power.rank


def _iterate_together(
    walk: Walk, teleports: list[Seeds], watches: list[Watch], damping: float
) -> Iterator[tuple[int, Array]]:
    """Gives each query's ranks, by slot, when it is done."""
    plan, xp, width = walk.plan, walk.plan.backend.xp, len(teleports)
    rank = xp.full((plan.moving, width), walk.even)
    state = BatchState(rank, walk.out, *_teleport_table(walk, teleports), damping)
    flow, new = xp.zeros((2, plan.live + 1, width))
    flow[: plan.moving] = (walk.even / walk.divisors)[:, None]
    dangling, running = [walk.even_dangling] * width, list(range(width))
    while True:
        for query in [query for query in running if watches[query].done()]:
            running.remove(query)
            yield query, xp.ascontiguousarray(rank[:, query])
        if not running:
            return
        jumps = plan.backend.upload(np.array([teleported(damping, mass) for mass in dangling]))
        totals = plan.sweep(flow, partial(_step, flow, new, state, jumps), sum)()
        flow, new = new, flow
        dangling = [from_limbs(*totals[4 * query + 2 : 4 * query + 4]) for query in range(width)]
        for query in running:
            steps = watches[query].steps + 1
            watches[query].record(walk.bound(totals[4 * query : 4 * query + 4], damping, steps))


def _step(flow: Array, new: Array, state: BatchState, jumps: Array, rows: Matrix) -> Totals:
    return rows.batch_step(flow, new, state, jumps)


def _teleport_table(walk: Walk, teleports: list[Seeds]) -> tuple[Array, Array]:
    """Each slot's row in a table of teleport shares by query. Row 0, of zeros, is for the rest."""
    backend = walk.plan.backend
    seeded = np.unique(np.concatenate([slots for slots, _ in teleports]))
    table = np.zeros((len(seeded) + 1, len(teleports)))
    for query, (slots, shares) in enumerate(teleports):
        table[np.searchsorted(seeded, slots) + 1, query] = shares
    rows = backend.xp.zeros(walk.plan.moving, np.uint32)
    rows[backend.upload(seeded)] = backend.xp.arange(1, len(table), dtype=np.uint32)
    return rows, backend.xp.asarray(table)


def _best(walk: Walk, rank: Array, top: int, watch: Watch) -> Answer:
    plan = walk.plan
    values = plan.backend.take(rank, plan.slots).view(np.uint64)
    numbers, bits = order.top(plan.backend, plan.cluster, values, plan.owned.start, top)
    return Answer(numbers, bits.view(np.float64), watch.steps, watch.bound)
