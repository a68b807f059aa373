"""Calls with deadlines and retries. Every call of the API is safe to make again."""

import random
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from rankd.base.errors import InputError, RankdError
from rankd.base.spelling import spell
from rankd.v1 import rankd_pb2 as pb
from rankd.v1.access import Address, is_loopback, read_file

SERVICE = pb.DESCRIPTOR.services_by_name["Rankd"]
OPTIONS = (
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.use_local_subchannel_pool", 1),
)
CUT_OFF = "the daemon cut this call off, since the client kept it waiting: see the daemon's log"


class CallError(RankdError):
    """The daemon refused a call, or could not be reached in time."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status  # gRPC's name for it, such as NOT_FOUND


class Connection:
    """A gRPC channel with its credentials. It tries a call again while the daemon is away."""

    def __init__(
        self,
        server: str,
        token: str | None,
        tls: bool,
        ca: str | Path | None,
        identity: tuple[str | Path, str | Path] | None,
        allow_plaintext: bool,
        patience: float,
    ) -> None:
        self._server, self._patience = server, patience
        self._metadata = (("authorization", _bearer(token)),) if token else None
        local = is_loopback(Address.parse(server, spell("server")).host)
        options = (*OPTIONS, ("grpc.enable_http_proxy", int(not local)))
        if tls or ca or identity or not (local or allow_plaintext):
            certificate, key = map(read_file, identity) if identity else (None, None)
            credentials = grpc.ssl_channel_credentials(
                read_file(ca) if ca else None, key, certificate
            )
            self.channel = grpc.secure_channel(server, credentials, options)
        else:
            self.channel = grpc.insecure_channel(server, options)
        self._stubs: dict[str, Any] = {}
        self.add_service(SERVICE)

    def add_service(self, service: Any) -> None:
        self._stubs |= {method.name: self._stub(method) for method in service.methods}

    def call(self, name: str, request: Callable[[], Any], timeout: float) -> Any:
        """`request` makes the message, or the stream of encoded ones, anew for each try."""
        deadline, retry = time.monotonic() + timeout, self.retries(timeout)
        while True:
            try:
                left = deadline - time.monotonic()
                return self._stubs[name](request(), timeout=left, metadata=self._metadata)
            except grpc.RpcError as error:
                retry(self._explained(error))

    def stream(self, name: str, request: Any, timeout: float | None) -> Iterator[Any]:
        """Tries again only until the first reply has come."""
        retry, begun = self.retries(timeout), False
        while True:
            replies = self._stubs[name](request, timeout=timeout, metadata=self._metadata)
            try:
                for reply in replies:
                    begun = True
                    yield reply
                return
            except grpc.RpcError as error:
                if begun:
                    raise self._explained(error) from None
                retry(self._explained(error))
            finally:
                replies.cancel()

    def retries(self, timeout: float | None) -> Callable[[CallError], None]:
        """What to do with each failure: wait a while if the daemon is away, or else raise it."""
        pause, waited = 0.05, 0.0
        patience = self._patience if timeout is None else min(self._patience, timeout)

        def retry(error: CallError) -> None:
            nonlocal pause, waited
            if error.status != "UNAVAILABLE" or waited + pause > patience:
                raise error from None
            time.sleep(pause * random.uniform(0.8, 1))
            pause, waited = min(2 * pause, 0.5), waited + pause

        return retry

    def _stub(self, method: Any) -> Any:
        path = f"/{method.containing_service.full_name}/{method.name}"
        parse = GetMessageClass(method.output_type).FromString
        if method.client_streaming:
            return self.channel.stream_unary(path, None, parse)
        make = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        return make(path, GetMessageClass(method.input_type).SerializeToString, parse)

    def _explained(self, error: Any) -> CallError:
        status, cause = error.code().name, error.details()
        if status == "UNAVAILABLE":
            cause = f"no daemon answers at {self._server}: {_why_away(cause)}"
        elif status == "DEADLINE_EXCEEDED":
            cause = f"the daemon at {self._server} did not answer in time: raise the timeout"
        elif status == "UNIMPLEMENTED":
            cause = f"the daemon at {self._server} has no such call: upgrade it"
        elif status == cause == "CANCELLED":  # by the daemon, which cannot add a word to that
            cause = CUT_OFF
        return CallError(status, cause)


def _bearer(token: str) -> str:
    """A token that was read from a file may still have its line's end."""
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("a token is one line of ASCII characters")
    return f"Bearer {token}"


def _why_away(details: str) -> str:
    """gRPC's last error, less the status and the address that it starts with."""
    return re.sub(r"^[A-Z_]+: ipv[46]:\S+ ", "", details.rpartition("last error: ")[2])


def message(kind: Any, **fields: Any) -> Any:
    """A request, or the reason why these values cannot make one."""
    try:
        return kind(**fields)
    except (TypeError, ValueError) as error:
        raise InputError(f"a value does not fit a {kind.__name__}: {error}") from None
