"""Personalised PageRank on the newest window.

A query is pushed on its caller's thread, beside any window under way. Only one that does not stay
local waits for the shards, and is swept with others in the time that windows leave.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rankd.backend.interface import BATCH
from rankd.base.algorithm import Algorithm
from rankd.base.errors import ConvergenceError
from rankd.native import threads
from rankd.rank.queries.answers import Pushed, pushed
from rankd.rank.queries.out_links import OutLinks
from rankd.rank.queries.query import Answer, Query
from rankd.service.errors import NotFoundError, PreconditionError
from rankd.service.queries.batcher import Batcher, Gone, Take
from rankd.service.queries.explain import add_entries
from rankd.service.queries.requests import NearRequest
from rankd.service.windows.driver import Driver
from rankd.service.windows.published import Published
from rankd.service.workers.shards import Shards, Worker
from rankd.v1 import rankd_pb2 as pb

PUSHES_A_CORE = 4  # each holds memory, and a short one should seldom wait for long ones


@dataclass(frozen=True)
class Attempt:
    """How far pushing took a request on one window."""

    request: NearRequest
    window: Published
    query: Query
    skipped: int  # seeds
    result: Pushed


class NearQueries:
    """Answers queries. Those that wait for sweeps at the same time are one batch."""

    def __init__(self, driver: Driver, shards: Shards) -> None:
        self._driver, self._shards = driver, shards
        self._batcher = Batcher(self._sweep, BATCH)
        self._building = threading.Lock()
        self._pushing = threading.Semaphore(PUSHES_A_CORE * threads.count())

    def answer(self, request: NearRequest, limit: int) -> pb.Near:
        at = request.first.at
        while True:  # the newest may be overtaken before it has its links
            window = self._driver.at(at)
            if window.head.algorithm != Algorithm.PAGERANK:
                raise PreconditionError(
                    "personalised queries are for PageRank, and this daemon has cyberrank"
                )
            self._driver.windows.prepare_with(self._build)
            _require_window(at, self._driver.windows.find(0).number)
            kept = self._driver.windows.out_links
            number, links = kept if kept[0] == window.number else self._build(window)
            if number == window.number:
                break
        with self._pushing:
            attempt = _attempt(request, limit, window, links)
        if isinstance(attempt.result, Answer):
            return _reply(attempt, attempt.result, 1)
        try:
            reply = self._batcher.answer(attempt)
        except ConvergenceError as error:
            raise PreconditionError(f"the query did not converge: {error}") from None
        _require_window(at, reply.window.number)
        return reply

    def _build(self, window: Published) -> tuple[int, OutLinks | None]:
        window.arrival.result()
        with self._building:
            return self._links_of(window, self._shards.call_beside)

    def _links_of(self, window: Published, call: Callable[..., Any]) -> tuple[int, OutLinks | None]:
        """The newest window's number and, if that is this one, its links by source."""
        if (found := self._driver.windows.out_links)[0] != window.number:
            found = call(Worker.out_links, window.number)
            if found[0] == window.number:
                self._driver.windows.out_links = found
        return found

    def _sweep(self, take: Take[Attempt], gone: Gone) -> list[pb.Near]:
        """A request that was pushed on an earlier window starts again on the newest."""
        call = self._shards.call_in_turn
        with self._shards.turns.preemptible():
            window = self._driver.windows.find(0)
            batch = [
                old
                if old.window is window
                else _attempt(old.request, old.query.top, window, self._links_of(window, call)[1])
                for old in take()
            ]
            answers = {p: a.result for p, a in enumerate(batch) if isinstance(a.result, Answer)}
            left = {p: (a.query, a.result) for p, a in enumerate(batch) if p not in answers}
            answers |= call(Worker.near, left, own=(gone, self._shards.give_way))
        return [
            _reply(batch[place], answers[place], len(batch)) if place in answers else pb.Near()
            for place in range(len(batch))
        ]


def _attempt(
    request: NearRequest, limit: int, window: Published, links: OutLinks | None
) -> Attempt:
    query, skipped = request.on(window, limit)
    return Attempt(request, window, query, skipped, pushed(links, query))


def _require_window(at: pb.At, newest: int) -> None:
    if at.window not in (0, newest):
        raise NotFoundError(f"window {at.window} takes no more queries: ask the newest, {newest}")


def _reply(attempt: Attempt, answer: Answer, batch: int) -> pb.Near:
    reply = pb.Near(
        window=attempt.window.head,
        iterations=answer.iterations,
        error_bound=answer.bound,
        batch=batch,
        method=answer.method,
        swept=answer.swept,
        skipped=attempt.skipped,
    )
    add_entries(reply, attempt.window, answer.numbers, answer.values)
    return reply
