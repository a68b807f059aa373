"""Answers go-cyber's queries as a node would, to its limits and its refusals."""

from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from rankd.backend.cpu.backend import CpuBackend
from rankd.base.arrays import Array
from rankd.chain.query import entropy, errors, spelling
from rankd.chain.query.sources import Sources
from rankd.chain.v1 import graph_pb2
from rankd.chain.v1 import rank_pb2 as pb
from rankd.rank import top_k
from rankd.service.errors import LimitError
from rankd.service.windows.published import Published

TOP = 1000  # with more particles than this, the node's top list is one shorter
FIRST_PAGE = pb.PageRequest(page=0, per_page=10)
PAGE_ROWS = 50_000  # so many CIDs still fit a message
DECIMAL_PLACES = 18

Call = TypeVar("Call", bound=Callable[..., Any])


def _in_one_numbering(call: Call) -> Call:
    """Makes a call again if a removal of particles renumbered them under it."""

    @wraps(call)
    def repeated(self: "Queries", *arguments: Any) -> Any:
        while True:
            before = self._sources.numbering()
            try:
                reply = call(self, *arguments)
                if before == self._sources.numbering():
                    return reply
            except Exception:
                if before == self._sources.numbering():
                    raise

    return cast(Call, repeated)


class Queries:
    """The calls of go-cyber's rank and graph Query services. Each method is named after one."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def Params(self, request: pb.QueryParamsRequest) -> pb.QueryParamsResponse:
        period, damping, tolerance = self._sources.standing().params
        params = pb.Params(
            calculation_period=period, damping_factor=_digits(damping), tolerance=_digits(tolerance)
        )
        return pb.QueryParamsResponse(params=params)

    @_in_one_numbering
    def Rank(self, request: pb.QueryRankRequest) -> pb.QueryRankResponse:
        window, name = self._sources.standing().window, request.particle
        if self._sources.particle(name) is None and (version := spelling.cid_version(name)) != 0:
            raise errors.unsupported_cid_version() if version else errors.invalid_particle()
        return pb.QueryRankResponse(rank=_values(window, np.array([self._find(name)])).item())

    @_in_one_numbering
    def Search(self, request: pb.QuerySearchRequest) -> pb.QuerySearchResponse:
        return self._neighbours(request, backlinks=False)

    @_in_one_numbering
    def Backlinks(self, request: pb.QuerySearchRequest) -> pb.QuerySearchResponse:
        return self._neighbours(request, backlinks=True)

    @_in_one_numbering
    def Top(self, request: pb.QueryTopRequest) -> pb.QuerySearchResponse:
        window, page = self._sources.standing().window, request.pagination
        if not request.HasField("pagination"):  # the old form, kept by the parser as unknown fields
            page = pb.PageRequest.FromString(request.SerializeToString())
        if page.per_page > TOP:
            raise errors.invalid_request()
        if window is None:
            raise errors.PageError
        numbers = window.best(TOP - 1 if window.particles > TOP else TOP)
        values = window.values[numbers]
        total = int(np.count_nonzero(values))
        rows = _rows(page, total)
        return self._list(numbers[rows], values[rows], total)

    @_in_one_numbering
    def IsLinkExist(self, request: pb.QueryIsLinkExistRequest) -> pb.QueryLinkExistResponse:
        self._sources.standing()
        neuron = self._sources.neuron(request.address)
        linking = self._linking(getattr(request, "from"), request.to)
        return pb.QueryLinkExistResponse(exist=neuron is not None and neuron in linking)

    @_in_one_numbering
    def IsAnyLinkExist(self, request: pb.QueryIsAnyLinkExistRequest) -> pb.QueryLinkExistResponse:
        self._sources.standing()
        linking = self._linking(getattr(request, "from"), request.to)
        return pb.QueryLinkExistResponse(exist=len(linking) > 0)

    @_in_one_numbering
    def ParticleNegentropy(
        self, request: pb.QueryNegentropyParticleRequest
    ) -> pb.QueryNegentropyParticleResponse:
        self._sources.standing()
        number = self._find(request.particle)
        value = entropy.published(self._sources.measures().entropy, number)
        return pb.QueryNegentropyParticleResponse(entropy=value)

    def Negentropy(self, request: pb.QueryNegentropyRequest) -> pb.QueryNegentropyResponse:
        return pb.QueryNegentropyResponse(negentropy=self._sources.measures().negentropy)

    def Karma(self, request: pb.QueryKarmaRequest) -> pb.QueryKarmaResponse:
        self._sources.standing()
        neuron = self._sources.neuron(request.neuron)
        value = entropy.published(self._sources.measures().karma, neuron)
        return pb.QueryKarmaResponse(karma=value)

    def GraphStats(
        self, request: graph_pb2.QueryGraphStatsRequest
    ) -> graph_pb2.QueryGraphStatsResponse:
        links, particles = self._sources.standing().links, self._sources.particles
        return graph_pb2.QueryGraphStatsResponse(cyberlinks=links, particles=particles)

    def BurnStats(
        self, request: graph_pb2.QueryBurnStatsRequest
    ) -> graph_pb2.QueryBurnStatsResponse:
        return self._sources.burned()

    def _find(self, name: str, named: bool = True) -> int:
        if (number := self._sources.particle(name)) is None:
            raise errors.particle_not_found(name if named else "")
        return number

    def _linking(self, source: str, target: str) -> Array:
        ends = self._find(source), self._find(target)
        return self._sources.links.now().neurons(*ends)

    def _neighbours(
        self, request: pb.QuerySearchRequest, backlinks: bool
    ) -> pb.QuerySearchResponse:
        window = self._sources.standing().window
        number = self._find(request.particle, named=backlinks)
        numbers = self._sources.links.now().neighbours(number, backlinks)
        values = _values(window, numbers)
        if not len(numbers):
            return self._list(numbers, values, 0)
        page = request.pagination if request.HasField("pagination") else FIRST_PAGE
        rows = _rows(page, len(numbers))
        chosen = top_k.best(CpuBackend(), values, rows.stop)[rows]
        return self._list(numbers[chosen], values[chosen], len(numbers))

    def _list(self, numbers: Array, values: Array, total: int) -> pb.QuerySearchResponse:
        reply = pb.QuerySearchResponse(pagination=pb.PageResponse(total=total))
        for number, value in zip(numbers.tolist(), values.tolist(), strict=True):
            reply.result.add(particle=self._sources.names.name(number), rank=value)
        return reply


def _values(window: Published | None, numbers: Array) -> Array:
    """Particles that came after the window was frozen have rank 0."""
    values = np.zeros(len(numbers), np.uint64)
    if window:
        ranked = numbers < window.particles
        values[ranked] = window.values[numbers[ranked]]
    return values


def _rows(page: pb.PageRequest, total: int) -> slice:
    start = page.page * page.per_page
    if start >= total:
        raise errors.PageError
    stop = min(start + page.per_page, total)
    if stop - start > PAGE_ROWS:
        raise LimitError(f"a page holds at most {PAGE_ROWS:,} rows: lower per_page")
    return slice(start, stop)


def _digits(value: float) -> str:
    """By the shortest decimal that gives the float, so that 0.85 does not end in 977."""
    return str(round(Decimal(repr(value)).scaleb(DECIMAL_PLACES)))
