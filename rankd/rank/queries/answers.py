"""Takes each query through pushes, then sweeps, then the general solver, until it is answered."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from rankd.backend.interface import BATCH
from rankd.base.errors import InputError
from rankd.graph.memory import query_width
from rankd.native import threads
from rankd.rank import pagerank
from rankd.rank.queries import lists, sweeps
from rankd.rank.queries.out_links import OutLinks
from rankd.rank.queries.query import Answer, Query, Start, teleport
from rankd.rank.settings import Progress, Settings, quiet
from rankd.rank.transition import TransitionMatrix

NARROWEST_ON_CPU = 8  # a batch of fewer queries takes longer than they do in turn
IN_FLIGHT = 2  # batches on a lone GPU, which sweeps one while the host attends to the other
GROUP = 8 * BATCH  # queries pushed before any is swept, as each then holds its start

Pushed: TypeAlias = Answer | Start | None
Unfinished: TypeAlias = dict[int, tuple[Query, Start | None]]  # by place

_out_links: WeakKeyDictionary[TransitionMatrix, OutLinks | None] = WeakKeyDictionary()


class _DroppedError(Exception):
    """Ends a solver whose caller has gone."""


def queries_of(
    seed_sets: Iterable[tuple[Any, Any] | None], particles: int, *rest: Any
) -> list[Query]:
    """A query for each pair of numbers and weights. The other arguments are `Query`'s."""
    queries = []
    for place, seeds in enumerate(seed_sets):
        try:
            shares = teleport(seeds, particles)
        except InputError as error:
            raise InputError(f"query {place}: {error}") from None
        queries.append(Query(*shares, *rest))
    return queries


def answer(
    matrix: TransitionMatrix,
    seed_sets: Sequence[tuple[Any, Any]],
    top: int,
    settings: Settings,
) -> list[Answer]:
    """The best particles near each set of seeds. All shards make the same call."""
    return answer_all(matrix, queries_of(seed_sets, matrix.layout.particles, top, settings))


def answer_all(matrix: TransitionMatrix, queries: Sequence[Query]) -> list[Answer]:
    layout = matrix.layout
    if matrix not in _out_links and any(query.pushes for query in queries):
        _out_links[matrix] = OutLinks.of(matrix.graph.csr, layout.owned, layout.cluster)
    links = _out_links.get(matrix)
    return solve(queries, links, lambda left: finish(matrix, left), layout.cluster.broadcast)


def solve(
    queries: Sequence[Query],
    links: OutLinks | None,
    finish: Callable[[Unfinished], dict[int, Answer]],
    share: Callable[[list[Pushed]], list[Pushed]] = lambda results: results,
) -> list[Answer]:
    """Pushes side by side, and has `finish` answer what is left. `share` tells the other shards."""
    answers: list[Answer] = []
    for first in range(0, len(queries), GROUP):
        group = queries[first : first + GROUP]
        results = share(threads.run(lambda query: pushed(links, query), group))
        left = {
            place: (group[place], result)
            for place, result in enumerate(results)
            if not isinstance(result, Answer)
        }
        swept = finish(left) if left else {}
        answers += (r if isinstance(r, Answer) else swept[p] for p, r in enumerate(results))
    return answers


def pushed(links: OutLinks | None, query: Query) -> Pushed:
    """The part of a query that needs no shard. Any thread may call."""
    if not len(query.seeds):
        return Answer(query.seeds, query.shares, 0, 0.0, query.method)
    if links is None or not query.pushes:
        return None
    from rankd.rank.queries.push import push  # it loads Numba, which a GPU's ranking can do without

    return push(links, query)


def finish(
    matrix: TransitionMatrix,
    left: Unfinished,
    progress: Progress = quiet,
    dropped: Container[int] = (),
) -> dict[int, Answer]:
    """The answers that take all links. All shards make the same call.

    `progress` is called after each query's every step, in the same order on all shards. It may add
    the places of queries to `dropped`. Those then stop, and may have no answer.
    """
    answers: dict[int, Answer] = {}
    with matrix.layout.backend.active():
        matrix = matrix.unfolded()
        batches = list(_batches(matrix, [place for place in left if left[place][0].pushes]))

        def sweep(batch: list[int]) -> dict[int, Answer]:
            with matrix.layout.backend.active():
                return sweeps.sweep(matrix, {p: left[p] for p in batch}, progress, dropped)

        layout = matrix.layout
        overlap = layout.queues_steps and layout.cluster.shards == 1 and progress is quiet
        # Lone queries share the matrix's mailboxes, so two must not run at once.
        overlap = overlap and len(batches) > 1 and len(batches[0]) > 1
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            for found in (pool.map if overlap else map)(sweep, batches):
                answers |= found
        for place, (query, _) in left.items():

            def watch(step: int, bound: float, place: int = place) -> None:
                progress(step, bound)
                if place in dropped:
                    raise _DroppedError

            try:
                if place not in answers and place not in dropped:
                    answers[place] = _solved(matrix, query, watch)
            except _DroppedError:
                continue
    return answers


def _batches(matrix: TransitionMatrix, places: list[int]) -> Iterator[list[int]]:
    layout = matrix.layout
    narrowest = 1 if layout.queues_steps else NARROWEST_ON_CPU
    fitting = query_width(layout.cluster, layout.backend, layout.size) if places[1:] else 1
    widest = 1 << fitting.bit_length() - 1
    for first in range(0, len(places), widest):
        batch = places[first : first + widest]
        yield from [batch] if len(batch) >= narrowest else ([place] for place in batch)


def _solved(matrix: TransitionMatrix, query: Query, progress: Progress) -> Answer:
    """As a personalised ranking, whose solver copes with high damping, or says why it cannot."""
    layout, settings = matrix.layout, query.settings
    if query.epsilon:
        settings = replace(settings, tolerance=query.tolerance)
    solution = pagerank.solve(matrix, settings, progress, (query.seeds, query.shares))
    ranks = layout.backend.xp.empty(layout.rows)
    ranks[layout.slots] = solution.values.view(np.float64)
    (found,) = lists.best(layout, ranks[:, None], [1.0], [query])
    assert solution.bound is not None
    return Answer(*found, solution.iterations, solution.bound, query.method, swept=True)
