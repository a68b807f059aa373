"""Takes each query through pushes, then sweeps, then the general solver, until it is answered."""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from rankd.backend.interface import BATCH
from rankd.base.errors import InputError
from rankd.graph.memory import query_width
from rankd.native import threads
from rankd.rank import pagerank
from rankd.rank.queries import lists
from rankd.rank.queries.out_links import OutLinks
from rankd.rank.queries.query import Answer, Query, Start, teleport
from rankd.rank.queries.sweeps import SweptBatch
from rankd.rank.settings import Progress, Settings, quiet
from rankd.rank.transition import TransitionMatrix

NARROWEST_ON_CPU = 8  # a batch of fewer queries takes longer than they do in turn
SPARSEST_ON_CPU = 6  # and so does any batch, with fewer links than this for each particle
IN_FLIGHT = 5  # batches that are loaded at once
SWEEPERS = 3  # threads: the GPU sweeps for one while the others read their totals
PUSHED = 2 * BATCH  # queries at a time, as each then holds its start until it is swept
GROUP = 32 * BATCH  # queries after which others get a turn at the matrix

Pushed: TypeAlias = Answer | Start | None
Pending: TypeAlias = tuple[Query, Start | None]
Unfinished: TypeAlias = Iterable[tuple[int, Pending]]  # each with its place
Batch: TypeAlias = dict[int, Pending]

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
    """Pushes side by side, and has `finish` answer what is left. `share` tells the other shards.

    Queries are pushed only as `finish` asks for more, so a GPU can be sweeping the earlier ones.
    """
    answers: dict[int, Answer] = {}

    def unfinished(places: range) -> Iterator[tuple[int, Pending]]:
        for first in places[::PUSHED]:
            some = queries[first : first + PUSHED]
            for place, result in enumerate(share(threads.run(partial(pushed, links), some)), first):
                if isinstance(result, Answer):
                    answers[place] = result
                else:
                    yield place, (queries[place], result)

    places = range(len(queries))
    for first in places[::GROUP]:
        if head := next(left := unfinished(places[first : first + GROUP]), None):
            answers.update(finish(chain([head], left)))
    return [answers[place] for place in places]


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
    queries: dict[int, Query] = {}

    def to_sweep() -> Iterator[tuple[int, Pending]]:
        for place, (query, start) in left:
            queries[place] = query
            if query.pushes:
                yield place, (query, start)

    with matrix.layout.backend.active():
        matrix = matrix.unfolded()
        answers = _swept(matrix, _batches(matrix, to_sweep()), progress, dropped)
        for place, query in queries.items():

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


def _batches(matrix: TransitionMatrix, left: Iterator[tuple[int, Pending]]) -> Iterator[Batch]:
    layout, head = matrix.layout, list(islice(left, 2))
    narrowest = 1 if layout.queues_steps else NARROWEST_ON_CPU
    batched = head[1:] and (layout.queues_steps or _is_dense(matrix))
    fitting = query_width(layout.cluster, layout.backend, layout.size) if batched else 1
    left = chain(head, left)
    while batch := list(islice(left, 1 << fitting.bit_length() - 1)):
        yield from [dict(batch)] if len(batch) >= narrowest else (dict([one]) for one in batch)


def _is_dense(matrix: TransitionMatrix) -> bool:
    links = sum(matrix.layout.cluster.allgather(matrix.graph.csr.links))
    return links >= SPARSEST_ON_CPU * matrix.layout.particles


def _swept(
    matrix: TransitionMatrix, batches: Iterator[Batch], progress: Progress, dropped: Container[int]
) -> dict[int, Answer]:
    """A lone GPU sweeps some batches while this thread loads and lists others."""
    layout, answers = matrix.layout, dict[int, Answer]()
    overlap = layout.queues_steps and layout.cluster.shards == 1 and progress is quiet
    load = partial(SweptBatch, matrix, progress=progress, dropped=dropped)
    flying: deque[Future[SweptBatch]] = deque()

    def land() -> None:
        swept = flying.popleft().result()
        with layout.backend.overtaking():  # or each of its waits would be for other sweeps
            answers.update(swept.answers())

    with ThreadPoolExecutor(SWEEPERS) as pool:
        for batch in batches:
            if not overlap or len(batch) == 1:  # lone queries share the matrix's mailboxes
                answers.update(load(batch).sweep().answers())
                continue
            with layout.backend.overtaking():
                flying.append(pool.submit(load(batch).sweep))
            if len(flying) == IN_FLIGHT:
                land()
        while flying:
            land()
    return answers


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
