"""Shows the StallWatch each wait for a client in any gRPC call, even of health or reflection."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from rankd.service.edge.stalls import CALLER, DEADLINE_SECONDS, Caller, StallWatch


class TimedWaits(grpc.ServerInterceptor):
    """Makes every request a stream, since gRPC itself waits for a single one, with no deadline."""

    def __init__(self, watch: StallWatch, pool: Executor) -> None:
        self._watch, self._pool = watch, pool

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        if (handler := continuation(details)) is None:
            return None
        run = handler.unary_unary or handler.stream_unary
        run = run or handler.unary_stream or handler.stream_stream
        encode = handler.response_serializer or bytes

        def begin(messages: Iterator[bytes], context: grpc.ServicerContext) -> tuple[Caller, Any]:
            caller = self._caller(details.method, context)
            return caller, _request(handler, _received(messages, caller), context)

        def answer(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            caller, request = begin(messages, context)
            try:
                return encode(run(request, context))
            finally:
                _leave(caller)

        def stream(messages: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            caller, request = begin(messages, context)
            try:
                for data in map(encode, run(request, context)):
                    with caller:
                        yield data
                    caller.moved(len(data))
            finally:
                _leave(caller)

        def notify(messages: Iterator[bytes], context: grpc.ServicerContext, send: Any) -> Any:
            caller, request = begin(messages, context)
            outbox = _Outbox(caller, lambda reply: send(encode(reply)), self._pool)
            run(request, context, outbox.put)

        if getattr(run, "experimental_non_blocking", False):  # health's Watch, which has no thread
            vars(notify).update(experimental_non_blocking=True)
            return grpc.stream_stream_rpc_method_handler(notify)
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(stream)
        return grpc.stream_unary_rpc_method_handler(answer)

    def _caller(self, method: str, context: grpc.ServicerContext) -> Caller:
        caller = Caller(
            context.cancel, lambda: {"method": method, "peer": context.peer()}, context.is_active
        )
        CALLER.set(caller)  # gRPC gives each call variables of its own
        self._watch.callers.add(caller)
        if not context.add_callback(lambda: self._watch.callers.discard(caller)):
            self._watch.callers.discard(caller)
        return caller


def _received(messages: Iterator[bytes], caller: Caller) -> Iterator[bytes]:
    while True:
        with caller:
            message = next(messages, None)
        if message is None:
            return
        caller.moved(len(message))
        yield message


def _request(handler: Any, messages: Iterator[bytes], context: grpc.ServicerContext) -> Any:
    """What the handler expects: one message, or all."""

    def decode(message: bytes) -> Any:
        try:
            return handler.request_deserializer(message)
        except DecodeError:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the request is malformed")

    requests = map(decode, messages) if handler.request_deserializer else messages
    if handler.request_streaming:
        return requests
    if (request := next(requests, None)) is None:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "the call needs a request")
    return request


def _leave(caller: Caller) -> None:
    """The last of a reply waits in memory, with no thread, until the client takes it."""
    caller.has_thread = False
    caller.wait(DEADLINE_SECONDS)


class _Outbox:
    """Sends in order, on another thread: health calls `put` under the lock that probes need."""

    def __init__(self, caller: Caller, send: Callable[[Any], None], pool: Executor) -> None:
        self._caller, self._send, self._pool = caller, send, pool
        self._lock = threading.Lock()
        self._replies: deque[Any] = deque()

    def put(self, reply: Any) -> None:
        if reply is not None:  # which only says that the call has ended
            with self._lock:
                self._replies.append(reply)
                if len(self._replies) == 1:
                    self._pool.submit(self._flush)

    def _flush(self) -> None:
        more = True
        while more:
            with self._caller:
                self._send(self._replies[0])
            with self._lock:
                self._replies.popleft()
                more = bool(self._replies)
