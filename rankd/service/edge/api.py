"""The calls of rankd.v1.Rankd. Each method is named after its call."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import islice

import numpy as np

from rankd.base.errors import InputError
from rankd.service.changes import Kind
from rankd.service.errors import NotFoundError
from rankd.service.ingest.decode import parsed
from rankd.service.ingest.incoming import IncomingBatch
from rankd.service.ingest.ledger import Ledger
from rankd.service.ingest.spool import received
from rankd.service.metrics import Metrics
from rankd.service.queries.explain import explanation
from rankd.service.queries.find import found
from rankd.service.queries.near import NearQueries
from rankd.service.queries.requests import NearRequest
from rankd.service.quota import Quota
from rankd.service.store.database import Store
from rankd.service.vectors.searches import Searches
from rankd.service.vectors.store import VectorStore
from rankd.service.windows.driver import Driver
from rankd.service.windows.host_graph import HostGraph
from rankd.service.windows.published import Published
from rankd.service.workers.shards import Shards
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Rankd"]
GUARDED = {"Write", "WriteVectors", "CloseWindow", "Backup"}  # closed to those who may only read
PIECE_ROWS = limits.PIECE_BYTES // 16

PagedRequest = pb.GetTopRequest | pb.FindNamesRequest | pb.GetLinksRequest | pb.ExplainRequest


class Api:
    """Answers clients. A call that may hold its thread for long first takes a quota."""

    def __init__(
        self,
        store: Store,
        ledger: Ledger,
        driver: Driver,
        shards: Shards,
        metrics: Metrics,
        queued: Quota,
    ) -> None:
        self._store, self._ledger, self._driver = store, ledger, driver
        self._windows = driver.windows
        self._shards, self._metrics = shards, metrics
        self._writes = Quota(limits.WRITES, "writes at a time")
        self._queued = queued
        self._subscribers = Quota(limits.SUBSCRIBERS, "subscribers")
        self._downloads = Quota(limits.DOWNLOADS, "downloads at a time")
        self._queries = Quota(limits.QUERIES, "queries at a time")
        self._seed_bytes = Quota(limits.SEED_BYTES, "bytes of seeds at a time")
        self._near = NearQueries(driver, shards)
        self._vectors = VectorStore(store, ledger, shards)
        self._searches = Searches(self._vectors, driver)
        metrics.watch("vectors", "Particles that have one", lambda: self._vectors.count)
        metrics.watch("queries", "Queries running or waiting", lambda: self._queries.used)
        metrics.watch("queued_bytes", "Of writes not yet stored", lambda: self._queued.used)
        metrics.watch("subscribers", "Open subscriptions", lambda: self._subscribers.used)

    def Write(self, messages: Iterator[bytes]) -> pb.WriteResponse:
        self._driver.check_writable("other writes")
        with (
            self._writes.taken(),
            received(messages, self._store, self._queued, IncomingBatch) as incoming,
            self._renumbering() if incoming.unwanted else nullcontext(),
        ):
            reply = self._ledger.write(incoming)
        self._metrics.links_written.inc(0 if reply.repeat else reply.links)
        return reply

    def CloseWindow(self, request: pb.CloseWindowRequest) -> pb.Window:
        return self._driver.close().record

    def GetWindow(self, request: pb.GetWindowRequest) -> pb.Window:
        if request.at.window:
            return self._windows.record(request.at.window)
        return self._driver.at(request.at).record

    def Subscribe(self, request: pb.SubscribeRequest) -> Iterator[pb.Window]:
        with self._subscribers.taken():
            after = request.after if request.HasField("after") else None
            yield from self._windows.following(after)

    def GetValues(self, request: pb.GetValuesRequest) -> pb.Entries:
        count = len(request.particles) + len(request.numbers)
        if not 1 <= count <= limits.PAGE:
            raise InputError(f"ask for 1 to {limits.PAGE} particles at a time, not {count}")
        window = self._driver.at(request.at)
        numbers = [*map(window.find, request.particles), *request.numbers]
        return window.entries(numbers, request.proofs, count)

    def GetTop(self, request: pb.GetTopRequest) -> pb.Entries:
        page = _page(request)
        window = self._driver.at(request.at)
        best, total = window.top(page.stop, request.among if request.HasField("among") else None)
        return window.entries(best[page].tolist(), request.proofs, total)

    def FindNames(self, request: pb.FindNamesRequest) -> pb.Entries:
        page = _page(request)
        with self._queries.taken():
            return found(self._driver.at(request.at), request.text, page, request.proofs)

    def GetLinks(self, request: pb.GetLinksRequest) -> pb.Entries:
        page = _page(request)
        window, graph = self._graph(request.at)
        neighbours = graph.neighbours(window.find(request.particle), request.backlinks)
        numbers = window.by_rank(neighbours, page.stop)[page].tolist()
        return window.entries(numbers, request.proofs, len(neighbours))

    def GetNear(self, request: pb.GetNearRequest) -> pb.Near:
        with self._queries.taken():
            return self._near.answer(NearRequest([request]), _page_size(request.limit))

    def StreamNear(self, messages: Iterator[bytes]) -> pb.Near:
        with self._queries.taken(), ExitStack() as loans:

            def admitted(message: bytes) -> pb.GetNearRequest:
                loans.enter_context(self._seed_bytes.taken(len(message)))
                return parsed(pb.GetNearRequest, message)

            request = NearRequest(map(admitted, messages))
            return self._near.answer(request, _page_size(request.first.limit))

    def Explain(self, request: pb.ExplainRequest) -> pb.Entries:
        page = _page(request)
        return explanation(*self._graph(request.at), request.particle, page)

    def WriteVectors(self, messages: Iterator[bytes]) -> pb.VectorStatus:
        self._driver.check_writable("vectors")
        with self._writes.taken():
            return self._vectors.write(messages, self._queued)

    def GetSimilar(self, request: pb.GetSimilarRequest) -> pb.Similar:
        with self._queries.taken():
            return self._searches.answer(request, _page_size(request.limit))

    def StreamValues(self, request: pb.StreamValuesRequest) -> Iterator[pb.ValuesPiece]:
        with self._downloads.taken():
            window, first = self._driver.at(request.at), 0
            while True:
                piece = _values_piece(window, first, request.names)
                yield piece
                if (first := first + len(piece.values) // 8) == window.particles:
                    return

    def Export(self, request: pb.ExportRequest) -> Iterator[pb.GraphPiece]:
        with self._downloads.taken():
            window, graph = self._graph(pb.At())
            yield pb.GraphPiece(window=window.record)
            for change in window.as_changes(graph, PIECE_ROWS):
                columns = {name: column.tobytes() for name, column in change.columns.items()}
                if change.kind == Kind.SET_STAKES:
                    del columns["neurons"]
                yield pb.GraphPiece(window=None, **columns)
            for seeds in window.seeds.pieces(PIECE_ROWS):
                numbers, weights = (column.tobytes() for column in seeds.columns.values())
                yield pb.GraphPiece(seeds=numbers, seed_weights=weights)

    def Backup(self, request: pb.BackupRequest) -> Iterator[pb.BackupPiece]:
        with self._downloads.taken(), self._store.backup() as file:
            while data := file.read(limits.PIECE_BYTES):
                yield pb.BackupPiece(data=data)

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.Status:
        newest, state = self._windows.newest, self._store.state
        sets = islice(newest.sets.items(), limits.PAGE) if newest else ()
        return pb.Status(
            algorithm=state.algorithm,
            sequence=state.sequence,
            particles=state.particles,
            window=newest.head if newest else None,
            trouble=self._driver.trouble(),
            vectors=self._vectors.status,
            sets={name: len(members) for name, members in sets},
        )

    @contextmanager
    def _renumbering(self) -> Iterator[None]:
        """Waits for, and keeps out, all who use the store's numbers: windows, and vectors."""
        with self._shards.turns.exclusive(), self._vectors.renumbered(), self._ledger.renumbering:
            yield

    def _graph(self, at: pb.At) -> tuple[Published, HostGraph]:
        while True:  # the newest may be overtaken before its links are fetched
            window = self._driver.at(at)
            if graph := window.graph(self._shards):
                return window, graph
            if at.window:
                raise NotFoundError(f"the links of window {at.window} are gone: ask the newest")


def _page(request: PagedRequest) -> slice:
    return slice(request.offset, request.offset + _page_size(request.limit))


def _page_size(limit: int) -> int:
    if limit > limits.PAGE:
        raise InputError(f"a page holds at most {limits.PAGE} entries, not {limit}")
    return limit or 10


def _values_piece(window: Published, first: int, named: bool) -> pb.ValuesPiece:
    stop, names = min(first + PIECE_ROWS, window.particles), None
    if named:
        text, offsets = window.names.packed(first, stop)
        offsets = offsets[offsets <= limits.PIECE_BYTES]
        lengths, stop = np.diff(offsets).astype("<u4"), first + len(offsets) - 1
        names = pb.PackedNames(text=text[: offsets[-1]].tobytes(), lengths=lengths.tobytes())
    values = window.values[first:stop].tobytes()
    return pb.ValuesPiece(window=window.head, first=first, values=values, names=names)
