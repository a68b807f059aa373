"""The HTTP port: who is let in, and which page a path means. It answers GET and HEAD alone."""

import base64
import json
import logging
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from rankd.base.errors import RankdError, explain
from rankd.service.edge import stalls
from rankd.service.edge.access import Access
from rankd.service.errors import DeniedError
from rankd.v1.access import Address, is_loopback

log = logging.getLogger("rankd")

CONNECTIONS = stalls.ROOM
REQUEST_SECONDS = 10.0  # for the handshake and the whole request
PIECE_BYTES = 64 << 10
OPEN_PATH = "/readyz"  # probes need no token
UNOWNED_PATHS = OPEN_PATH, "/metrics"  # any user of the host may read them
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
CHALLENGES = "Bearer", 'Basic realm="rankd: the password is the token"'


class Response(NamedTuple):
    """The answer to an HTTP request."""

    body: bytes
    status: int = HTTPStatus.OK
    type: str = "text/plain; charset=utf-8"


Route: TypeAlias = Callable[[Mapping[str, str]], Response]  # takes the request's parameters


def json_page(document: Any, status: int = HTTPStatus.OK) -> Response:
    body = json.dumps(document, separators=(",", ":")).encode()
    return Response(body, status, "application/json")


class WebServer(ThreadingTCPServer):
    """The HTTP port. Other parts add their pages and routes before it starts."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = CONNECTIONS

    def __init__(self, address: Address, access: Access) -> None:
        self.pages: dict[str, Callable[[], Response]] = {}
        self.routes: dict[str, Route] = {}  # a path may end in a {parameter}
        self.access, self._tls = access, access.tls_context()
        self._slots = threading.BoundedSemaphore(CONNECTIONS)
        self._watch = stalls.StallWatch()
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            super().__init__(address, BaseHTTPRequestHandler)  # `finish_request` makes its own
        except OSError as error:
            raise RankdError(f"cannot listen on {address}: {error.strerror}") from error
        self.address = address._replace(port=self.server_address[1])

    def add_probes(self, shown: CollectorRegistry, trouble: Callable[[], str]) -> None:
        """The pages that machines read: readiness, and Prometheus's metrics."""
        not_ready = Response(b"not ready\n", HTTPStatus.SERVICE_UNAVAILABLE)
        self.pages[OPEN_PATH] = lambda: not_ready if trouble() else Response(b"ready\n")
        self.pages["/metrics"] = lambda: Response(generate_latest(shown), type=CONTENT_TYPE_LATEST)

    def start(self) -> None:
        self._watch.start()
        threading.Thread(target=self.serve_forever, name="rankd-http", daemon=True).start()

    def page(self, path: str, query: str) -> Response:
        if path in self.pages:
            return self.pages[path]()
        given = dict(parse_qsl(query, keep_blank_values=True))
        for pattern, route in self.routes.items():
            start, _, parameter = pattern.removesuffix("}").partition("{")
            if parameter and path.startswith(start):
                return route(given | {parameter: unquote(path.removeprefix(start))})
            if path == pattern:
                return route(given)
        return Response(b"there is no such page\n", HTTPStatus.NOT_FOUND)

    def server_close(self) -> None:
        self._watch.stop()
        super().server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Waits for a place. Stalled clients lose theirs within a second or so."""
        return self._slots.acquire()

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        self._slots.release()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The handshake comes with the first read, on this thread, where it holds up no other."""
        with suppress(OSError), self._secured(request) as connection:
            facts = {"port": "http", "peer": str(Address(*client_address[:2]))}
            caller = stalls.Caller(lambda: _hang_up(connection), lambda: facts)
            self._watch.callers.add(caller)
            try:
                _Handler(connection, client_address, self, caller)
            finally:
                self._watch.callers.discard(caller)

    def _secured(self, connection: socket.socket) -> socket.socket:
        if not self._tls:
            return connection
        return self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)


def _hang_up(connection: socket.socket) -> None:
    """Beneath any TLS, whose own shutdown is not safe while another thread reads or writes."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    disable_nagle_algorithm = True

    def __init__(
        self, connection: socket.socket, address: Any, server: WebServer, caller: stalls.Caller
    ) -> None:
        self._caller = caller
        caller.wait(REQUEST_SECONDS)
        super().__init__(connection, address, server)

    def do_GET(self) -> None:
        path, _, query = self.path.encode("latin-1").decode(errors="replace").partition("?")
        self._caller.resume()
        page = self._page(path, query)
        self.send_response_only(page.status)
        content = {"Content-Type": page.type, "Content-Length": str(len(page.body))}
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        for challenge in CHALLENGES if page.status == HTTPStatus.UNAUTHORIZED else ():
            self.send_header("WWW-Authenticate", challenge)
        with self._caller:
            self.end_headers()
        for start in range(0, len(page.body) if self.command == "GET" else 0, PIECE_BYTES):
            with self._caller:
                self.wfile.write(page.body[start : start + PIECE_BYTES])
            self._caller.moved(PIECE_BYTES)

    do_HEAD = do_GET

    def _page(self, path: str, query: str) -> Response:
        if path != OPEN_PATH and not self.server.access.admits(self._authorization(), reading=True):
            return Response(b"the token is missing or wrong\n", HTTPStatus.UNAUTHORIZED)
        if self._misdirected():
            return Response(b"ask for this page by a loopback address\n", HTTPStatus.FORBIDDEN)
        try:
            if path not in UNOWNED_PATHS and self.server.access.asks_user(reading=True):
                self.server.access.check_user(self.client_address, self.connection.getsockname())
            return self.server.page(path, query)
        except DeniedError as error:
            return Response(f"{error}\n".encode(), HTTPStatus.FORBIDDEN)
        except Exception as error:
            log.exception("page failed", extra={"cause": explain(error)})
            return Response(f"{explain(error)}\n".encode(), HTTPStatus.INTERNAL_SERVER_ERROR)

    def _authorization(self) -> str:
        """A browser can send the token only as a password."""
        header = self.headers.get("Authorization", "")
        if header.startswith("Basic "):
            with suppress(ValueError):
                _, _, password = base64.b64decode(header.removeprefix("Basic ")).partition(b":")
                return f"Bearer {password.decode()}"
        return header

    def _misdirected(self) -> bool:
        """A web page can point its own name at loopback, and so read a port that trusts it."""
        server, host = self.server, self.headers.get("Host", "localhost")
        if server.access.token or server.access.certificate or not is_loopback(server.address.host):
            return False
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return not is_loopback(name)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not worth a line each."""
