"""The gRPC port: tokens, status codes, health and reflection."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from rankd.base.errors import InputError, RankdError, explain
from rankd.service.edge import stalls
from rankd.service.edge.access import Access
from rankd.service.edge.rpc_waits import TimedWaits
from rankd.service.errors import DeniedError, DiskError, ServiceError
from rankd.service.ingest.decode import parsed
from rankd.service.metrics import Metrics
from rankd.v1 import limits
from rankd.v1.access import Address, read_file

log = logging.getLogger("rankd")

THREADS = limits.WRITES + limits.SUBSCRIBERS + limits.WAITERS + limits.DOWNLOADS
THREADS += limits.QUERIES + limits.READERS + stalls.ROOM
CALLS = 4096  # under way or waiting for a thread
GRACE_SECONDS = 5.0
OPTIONS = (
    ("grpc.so_reuseport", 0),  # or two daemons would share a port unnoticed
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 30_000),  # frees what a vanished client holds
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)


class RpcServer:
    """One port for all the daemon's gRPC services."""

    def __init__(self, address: Address, access: Access, metrics: Metrics) -> None:
        self._metrics, self._access, self._gate = metrics, access, _Gate(access)
        self._pool = ThreadPoolExecutor(THREADS, "rankd-call")
        self._watch = stalls.StallWatch()
        waits = TimedWaits(self._watch, self._pool)
        self._server = grpc.server(
            self._pool,
            interceptors=[self._gate, waits] if access.token else [waits],
            options=OPTIONS,
            maximum_concurrent_rpcs=CALLS,
        )
        self._health, self._services = health.HealthServicer(), [""]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self._ready: bool | None = None
        self.address = address._replace(port=self._bind(address, access))

    def add(
        self, service: ServiceDescriptor, calls: object, guarded: Collection[str]
    ) -> dict[str, "RpcMethod"]:
        """As in any gRPC servicer, each method of `calls` has the name of its call in the proto."""
        served = {}
        for method in service.methods:
            admit = partial(self._admit, reading=method.name not in guarded)
            served[method.name] = RpcMethod(
                method, getattr(calls, method.name), self._metrics, admit
            )
        handlers = {name: call.handler() for name, call in served.items()}
        self._gate.guarded |= {f"/{service.full_name}/{name}" for name in guarded}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, handlers)]
        )
        self._services.append(service.full_name)
        return served

    def start(self) -> None:
        names = [*self._services[1:], health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        self.show_ready(True)
        self._watch.start()
        self._server.start()

    def show_ready(self, ready: bool) -> None:
        if ready != self._ready:
            self._ready, answers = ready, health_pb2.HealthCheckResponse
            for service in self._services:
                self._health.set(service, answers.SERVING if ready else answers.NOT_SERVING)

    def stop(self) -> None:
        """Takes no more calls, and lets those under way finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(GRACE_SECONDS).wait()
        self._watch.stop()
        self._pool.shutdown()

    def _admit(self, context: grpc.ServicerContext, reading: bool) -> None:
        """Not in the gate, since gRPC does not tell an interceptor who calls."""
        if self._access.asks_user(reading):
            self._access.check_user(_client(context.peer()), self.address)
            if not context.is_active():  # its port may have passed to the user just found
                raise DeniedError("the caller has gone")

    def _bind(self, address: Address, access: Access) -> int:
        try:
            if not (access.certificate and access.key):
                return self._server.add_insecure_port(str(address))
            pair = read_file(access.key), read_file(access.certificate)
            clients = read_file(access.client_ca) if access.client_ca else None
            credentials = grpc.ssl_server_credentials([pair], clients, clients is not None)
            return self._server.add_secure_port(str(address), credentials)
        except RuntimeError as error:
            raise RankdError(
                f"cannot listen on {address}: the port is taken, or the address is not this host's"
            ) from error


class Refusal(NamedTuple):
    """What a failed call tells its caller."""

    code: grpc.StatusCode
    cause: str


class RpcMethod:
    """One method. It parses its own request, since gRPC would call a malformed one INTERNAL."""

    def __init__(
        self,
        method: MethodDescriptor,
        run: Callable[..., Any],
        metrics: Metrics,
        admit: Callable[[grpc.ServicerContext], None],
    ) -> None:
        self._method, self._run, self._calls, self._admit = method, run, metrics.calls, admit
        self._failed = metrics.failed_calls
        self.request_type = GetMessageClass(method.input_type)
        self._succeeded = metrics.calls.labels(method.name, "OK")

    def handler(self) -> Any:
        if self._method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(self._replies)
        if self._method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(self._reply)
        return grpc.unary_unary_rpc_method_handler(self._reply)

    def ask(self, request: Message) -> Message | Refusal:
        """For a caller on another port."""
        start = time.perf_counter()
        try:
            reply: Message = self._run(request)
        except Exception as error:
            return self._refusal(error, start)
        self._succeeded.observe(time.perf_counter() - start)
        return reply

    def _reply(self, request: Any, context: grpc.ServicerContext) -> bytes:
        (reply,) = self._replies(request, context)
        return reply

    def _replies(self, request: Any, context: grpc.ServicerContext) -> Iterator[bytes]:
        start, method = time.perf_counter(), self._method
        try:
            self._admit(context)
            request = request if method.client_streaming else parsed(self.request_type, request)
            result = self._run(request)
            for reply in result if method.server_streaming else [result]:
                yield reply.SerializeToString()
        except Exception as error:
            context.abort(*self._refusal(error, start))
        self._succeeded.observe(time.perf_counter() - start)

    def _refusal(self, error: Exception, start: float) -> Refusal:
        status = _status(error)
        facts = {"method": self._method.name, "cause": explain(error)}
        unforeseen = status == "INTERNAL" and not isinstance(error, ServiceError)
        if unforeseen or status == "DATA_LOSS" or isinstance(error, DiskError):
            log.error("call failed", extra=facts, exc_info=unforeseen)
            self._failed.inc()
        self._calls.labels(self._method.name, status).observe(time.perf_counter() - start)
        return Refusal(grpc.StatusCode[status], facts["cause"])


@lru_cache(256)
def _client(peer: str) -> Address:
    """From ipv4:127.0.0.1:50000 or ipv6:%5B::1%5D:50000."""
    return Address.parse(unquote(peer.partition(":")[2]), "a caller's address")


def _status(error: Exception) -> str:
    if isinstance(error, ServiceError):
        return error.status
    if isinstance(error, InputError):
        return "INVALID_ARGUMENT"
    if isinstance(error, MemoryError):
        return "RESOURCE_EXHAUSTED"
    return "CANCELLED" if isinstance(error, grpc.RpcError) else "INTERNAL"


class _Gate(grpc.ServerInterceptor):
    """Checks the token before any of a request is read. Probes of health need none."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self.guarded: set[str] = set()

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        authorization = dict(details.invocation_metadata).get("authorization", "")
        admitted = self._access.admits(authorization, reading=details.method not in self.guarded)
        if admitted or details.method.startswith(f"/{health.SERVICE_NAME}/"):
            return continuation(details)
        return grpc.stream_stream_rpc_method_handler(_turn_away)


def _turn_away(requests: Any, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
