"""The client itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from rankd.base.errors import InputError
from rankd.base.missing import skips
from rankd.client.batch import Batch, in_pieces
from rankd.client.connection import CUT_OFF, CallError, Connection, message
from rankd.v1 import rankd_pb2 as pb
from rankd.v1.access import DEFAULT_ADDRESS
from rankd.v1.answers import (
    Entry,
    Head,
    Near,
    Page,
    Receipt,
    Similar,
    Status,
    VectorStatus,
    VerificationError,
    Window,
)


class Reading(TypedDict, total=False):
    """Which window a read is from: the newest, unless one of the first three says otherwise."""

    window: int | None
    after: int | None  # the sequence number of a write to wait for
    trusted: Head | None  # read this window, and check the answer against these roots
    verify: bool  # check the answer against the roots that come with it


class Client:
    """Calls a daemon, from any thread. Beyond loopback it uses TLS, unless `allow_plaintext`."""

    def __init__(
        self,
        server: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        tls: bool = False,
        ca: str | Path | None = None,
        identity: tuple[str | Path, str | Path] | None = None,  # a client certificate, and its key
        allow_plaintext: bool = False,
        timeout: float = 30.0,  # seconds, for a read
        long_timeout: float = 3600.0,  # for a write, a download, or a wait for a window
        patience: float = 10.0,  # for which a daemon that is away is tried again
    ) -> None:
        self.connection = Connection(server, token, tls, ca, identity, allow_plaintext, patience)
        self._timeout, self._long_timeout = timeout, long_timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.channel.close()

    def status(self) -> Status:
        return Status.read(self.connection.call("GetStatus", pb.GetStatusRequest, self._timeout))

    def write(self, batch: Batch) -> Receipt:
        """Returns once the batch is on disk. After any error, the same batch may be sent again."""
        return Receipt.of(self._long_call("Write", batch.messages))

    def close_window(self) -> Window:
        """A window with every write so far."""
        return Window.read(self._long_call("CloseWindow", pb.CloseWindowRequest))

    def window(self, number: int | None = None, *, after: int | None = None) -> Window:
        at = _at(Reading(window=number, after=after))
        return Window.read(self._read("GetWindow", pb.GetWindowRequest(at=at)))

    def subscribe(self, after: int | None = None) -> Iterator[Window]:
        """Every window after that number, or from the newest on, across restarts of the daemon."""
        if after is None:
            newest = self.status().window
            after = 0
            if newest:
                yield self.window(after := newest.number)
        retry = self.connection.retries(None)
        while True:
            request = message(pb.SubscribeRequest, after=after)
            try:
                for record in self.connection.stream("Subscribe", request, None):
                    after, retry = record.head.number, self.connection.retries(None)
                    yield Window.read(record)
            except CallError as error:
                retry(CallError("UNAVAILABLE", CUT_OFF) if str(error) == CUT_OFF else error)

    def value(self, particle: str, **reading: Unpack[Reading]) -> Entry:
        return self.values([particle], **reading).entries[0]

    def values(
        self, particles: Sequence[str] = (), numbers: Sequence[int] = (), **reading: Unpack[Reading]
    ) -> Page:
        """The named particles in order, then the numbered ones."""
        if isinstance(particles, str):
            raise InputError("give a list of particles, or call `value`")
        page = self._page("GetValues", reading, particles=particles, numbers=numbers)
        named, numbered = page.entries[: len(particles)], page.entries[len(particles) :]
        if [e.particle for e in named] + [e.number for e in numbered] != [*particles, *numbers]:
            raise VerificationError("the answer is about other particles than those asked for")
        return page

    def top(
        self,
        limit: int = 10,
        offset: int = 0,
        *,
        among: str | None = None,
        **reading: Unpack[Reading],
    ) -> Page:
        """The best particles, or the best of the stored set that `among` names."""
        return self._page("GetTop", reading, limit=limit, offset=offset, among=_set(among))

    def find(self, text: str, limit: int = 10, offset: int = 0, **reading: Unpack[Reading]) -> Page:
        """Particles whose names hold the text, in any case: whole names, prefixes, then parts."""
        return self._page("FindNames", reading, text=text, limit=limit, offset=offset)

    def out_links(
        self, particle: str, limit: int = 10, offset: int = 0, **reading: Unpack[Reading]
    ) -> Page:
        return self._page("GetLinks", reading, particle=particle, limit=limit, offset=offset)

    def backlinks(
        self, particle: str, limit: int = 10, offset: int = 0, **reading: Unpack[Reading]
    ) -> Page:
        page = {"limit": limit, "offset": offset}
        return self._page("GetLinks", reading, particle=particle, backlinks=True, **page)

    def near(
        self,
        seeds: str | Sequence[str] | Mapping[str, float],
        limit: int = 10,
        *,
        among: str | None = None,  # the name of a stored set, to which the answer is limited
        missing: str = "error",  # or "ignore", to skip seeds that are no particles
        damping: float | None = None,  # these two default to the window's
        tolerance: float | None = None,
        epsilon: float | None = None,
        window: int | None = None,
        after: int | None = None,
    ) -> Near:
        """Personalised PageRank. `seeds` is a particle, a list, or a mapping to weights."""
        at, among = _at(Reading(window=window, after=after)), _set(among)
        how = {"damping": damping, "tolerance": tolerance, "epsilon": epsilon}
        first = message(pb.GetNearRequest, at=at, limit=limit, among=among, **how)
        first.skip_missing = skips(missing)
        messages = _seed_messages(seeds)
        messages[0].MergeFrom(first)
        if len(messages) == 1:
            return Near.read(self._long_call("GetNear", lambda: messages[0]))
        stream = [each.SerializeToString() for each in messages]
        return Near.read(self._long_call("StreamNear", lambda: iter(stream)))

    def explain(
        self,
        particle: str,
        limit: int = 10,
        offset: int = 0,
        *,
        window: int | None = None,
        after: int | None = None,
    ) -> Page:
        """Those that link to the particle, each with the rank that it passes on, largest first."""
        at = _at(Reading(window=window, after=after))
        request = message(pb.ExplainRequest, at=at, particle=particle, limit=limit, offset=offset)
        return Page.read(self._read("Explain", request))

    def write_vectors(
        self,
        particles: Sequence[str],
        vectors: Any,
        *,
        metric: str | None = None,
        dtype: str | None = None,
        replace: bool = False,  # drop all stored vectors, so that metric and dtype may change
    ) -> VectorStatus:
        """Gives each particle its row of `vectors`: all of them durably, or none."""
        from rankd.client.vectors import put_messages

        options = {"metric": metric, "dtype": dtype, "replace": replace}
        messages = put_messages(particles, vectors, options)
        return VectorStatus.of(self._long_call("WriteVectors", messages))

    def remove_vectors(self, particles: Sequence[str]) -> VectorStatus:
        from rankd.client.vectors import removal_messages

        return VectorStatus.of(self._long_call("WriteVectors", removal_messages(particles)))

    def similar(
        self,
        query: Any,  # a particle's name, or a vector
        limit: int = 10,
        *,
        rank_weight: float = 0.0,
        candidates: int | None = None,
        window: int | None = None,
        after: int | None = None,
    ) -> Similar:
        """The nearest particles, or with a `rank_weight`, the best blend of nearness and rank."""
        from rankd.client.vectors import query_field

        options = {"limit": limit, "rank_weight": rank_weight, "candidates": candidates}
        at = _at(Reading(window=window, after=after))
        request = message(pb.GetSimilarRequest, at=at, **query_field(query), **options)
        return Similar.read(self._long_call("GetSimilar", lambda: request))

    def all_values(self, names: bool = False, **reading: Unpack[Reading]) -> tuple[Head, Any, Any]:
        """A NumPy array of the values in particle order, and if asked for, Arrow's of the names."""
        from rankd.client import bulk

        pieces = list(self._download("StreamValues", at=_at(reading), names=names))
        head = Head.of(pieces[0].window)
        return head, *bulk.joined_values(pieces, head, names, _roots(reading, head))

    def export(self) -> tuple[Window, dict[str, Any]]:
        """The newest window, and its numbered graph as the arrays of an .npz file."""
        from rankd.client import bulk

        first, *pieces = self._download("Export")
        return Window.read(first.window), bulk.joined_graph(first.window, pieces)

    def backup(self) -> Iterator[bytes]:
        """The bytes of a file for `rankd restore`."""
        return (piece.data for piece in self._download("Backup"))

    def _long_call(self, name: str, request: Callable[[], Any]) -> Any:
        return self.connection.call(name, request, self._long_timeout)

    def _download(self, name: str, **fields: Any) -> Iterator[Any]:
        request = getattr(pb, f"{name}Request")(**fields)
        return self.connection.stream(name, request, self._long_timeout)

    def _read(self, name: str, request: Any) -> Any:
        timeout = self._long_timeout if request.at.sequence else self._timeout
        return self.connection.call(name, lambda: request, timeout)

    def _page(self, name: str, reading: Reading, **fields: Any) -> Page:
        proofs = bool(reading.get("verify") or reading.get("trusted"))
        request = message(getattr(pb, f"{name}Request"), at=_at(reading), proofs=proofs, **fields)
        page = Page.read(self._read(name, request))
        if roots := _roots(reading, page.window):
            for entry in page.entries:
                entry.verify(roots)
        return page


def _seed_messages(seeds: str | Sequence[str] | Mapping[str, float]) -> list[pb.GetNearRequest]:
    """As few as hold the seeds, and at least one."""
    names = {"seeds": [seeds] if isinstance(seeds, str) else list(seeds)}
    weights = seeds.values() if isinstance(seeds, Mapping) else None
    return [
        pb.GetNearRequest(packed_seeds=piece["seeds"].names, packed_weights=piece.get("weights"))
        for piece in in_pieces(names, "weights", weights)
    ] or [pb.GetNearRequest()]


def _set(among: str | None) -> str | None:
    if not isinstance(among, str | None):
        raise InputError("among takes the name of a set: store one with Batch().add_to_set")
    return among


def _at(reading: Reading) -> pb.At:
    if unknown := reading.keys() - Reading.__optional_keys__:
        raise TypeError(f"a read takes no {', '.join(unknown)}")
    window, after, trusted = reading.get("window"), reading.get("after"), reading.get("trusted")
    if sum(choice is not None for choice in (window, after, trusted)) > 1:
        raise InputError("give only one of window, after and trusted")
    if window is not None and window < 1:
        raise InputError(f"windows are numbered from 1, so there is no window {window}")
    at: pb.At = message(pb.At, window=trusted.number if trusted else window, sequence=after)
    return at


def _roots(reading: Reading, claimed: Head) -> Head | None:
    """What to check an answer against, if anything."""
    return reading.get("trusted") or (claimed if reading.get("verify") else None)
