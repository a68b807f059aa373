"""The daemon's searches by vector or by particle, and their blend with the published rank."""

import math
from typing import NamedTuple

import numpy as np

from rankd.backend.nearest import Vectors
from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError, RankdError
from rankd.names.numbering import ABSENT, Names
from rankd.service.errors import NotFoundError
from rankd.service.queries.batcher import Batcher, Gone, Take
from rankd.service.vectors.store import VectorStore
from rankd.service.windows.driver import Driver
from rankd.service.windows.published import Published
from rankd.similar.space import Space
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb

CANDIDATES = 10  # for each result, unless the request says


class Search(NamedTuple):
    """One caller's request, and how many neighbours to fetch for it."""

    request: pb.GetSimilarRequest
    wanted: int


class VectorQuery(NamedTuple):
    """A search's vector, ready for the shards."""

    vector: Vectors
    own: int  # the particle to leave out, or ABSENT


class Found(NamedTuple):
    """One search's neighbours, and the size of the batch that it ran in."""

    names: Names  # that the numbers stood for
    numbers: Array
    scores: Array
    metric: str
    batch: int


class Searches:
    """Runs the searches that wait at the same time as one batch."""

    def __init__(self, vectors: VectorStore, driver: Driver) -> None:
        self._vectors, self._driver = vectors, driver
        self._batcher = Batcher(self._search, limits.QUERIES)
        self._mean = 0, 0.0  # a window's number, and its mean value

    def answer(self, request: pb.GetSimilarRequest, limit: int) -> pb.Similar:
        count = _candidates(request, limit)
        window = self._driver.at(request.at) if request.rank_weight else None
        found = self._batcher.answer(Search(request, count))
        if isinstance(found, RankdError):
            raise found
        columns = {"number": found.numbers, "score": found.scores}
        if window:
            ranks = self._relative_ranks(window, found)
            nearness = -found.scores if found.metric == "l2" else found.scores
            blended = nearness + request.rank_weight * np.log1p(ranks)
            order = np.lexsort((found.numbers, -blended))[:limit]
            columns |= {"relative_rank": ranks, "blended": blended}
            columns = {name: column[order] for name, column in columns.items()}
        reply = pb.Similar(window=window.head if window else None, batch=found.batch)
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            reply.matches.add(
                particle=found.names.name(row[0]), **dict(zip(columns, row, strict=True))
            )
        return reply

    def _search(self, take: Take[Search], gone: Gone) -> list[Found | RankdError]:
        """A bad request gets its error for an answer, and the rest go on."""
        with self._vectors.lock:
            batch, space, names = take(), self._vectors.space, self._vectors.names
            if space is None or not self._vectors.count:
                raise NotFoundError("the daemon has no vectors: send some with `rankd embed`")
            queries = [self._query(search.request, space) for search in batch]
            good = [query.vector for query in queries if isinstance(query, VectorQuery)]
            k = max(search.wanted for search in batch) + 1  # one may be the particle itself
            rows = zip(*self._vectors.search(_joined(good), k), strict=True) if good else iter(())
        replies: list[Found | RankdError] = []
        for search, query in zip(batch, queries, strict=True):
            if isinstance(query, VectorQuery):
                numbers, scores = next(rows)
                kept = np.flatnonzero(numbers != query.own)[: search.wanted]
                replies.append(Found(names, numbers[kept], scores[kept], space.metric, len(good)))
            else:
                replies.append(query)
        return replies

    def _query(self, request: pb.GetSimilarRequest, space: Space) -> VectorQuery | RankdError:
        own = int(ABSENT)
        if request.HasField("particle"):
            own = int(self._vectors.find([request.particle])[0])
            if (rows := self._vectors.vector_of(own, space)) is None:
                return NotFoundError(f"there is no vector for {quote(request.particle)}")
        elif not request.vector or len(request.vector) % 4:
            return InputError("give a particle, or a vector of f32 values")
        else:
            rows = np.frombuffer(request.vector, "<f4")[None]
        try:
            return VectorQuery(space.prepare(rows, "the query"), own)
        except InputError as error:
            return error

    def _relative_ranks(self, window: Published, found: Found) -> Array:
        values, numbers = window.values, found.numbers
        if window.names is not found.names:  # particles were removed in between
            numbers = window.names.find(found.names.take(numbers))
        values = values.view(np.float64) if window.head.algorithm == Algorithm.PAGERANK else values
        number, mean = self._mean
        if number != window.number:
            mean = float(values.sum(dtype=np.float64)) / max(len(values), 1)
            self._mean = window.number, mean
        ranks, known = np.zeros(len(numbers)), numbers < len(values)
        ranks[known] = values[numbers[known]] / (mean or 1)
        return ranks


def _candidates(request: pb.GetSimilarRequest, limit: int) -> int:
    if not 0 <= request.rank_weight < math.inf:
        raise InputError(f"the rank weight must be a number from 0, not {request.rank_weight}")
    if not request.rank_weight:
        if request.candidates or request.at.window or request.at.sequence:
            raise InputError("candidates and a window are for the rank: give a rank weight above 0")
        return limit
    count = request.candidates or min(CANDIDATES * limit, limits.PAGE)
    if not limit <= count <= limits.PAGE:
        raise InputError(f"the candidates must number {limit} to {limits.PAGE}, not {count}")
    return count


def _joined(parts: list[Vectors]) -> Vectors:
    return Vectors(np.vstack([p.values for p in parts]), np.vstack([p.terms for p in parts]))
