"""The HTTP port: metrics and readiness."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from rankd.errors import RankdError
from rankd.service.access import Access, Address, is_loopback

CONNECTIONS = 32
OPEN_PATH = "/readyz"  # probes need no token


class Page(NamedTuple):
    body: bytes
    status: int = HTTPStatus.OK
    type: str = "text/plain; charset=utf-8"


class WebServer(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, address: Address, access: Access) -> None:
        self.pages: dict[str, Callable[[], Page]] = {}
        self.access, self._tls = access, access.tls_context()
        self._slots = threading.BoundedSemaphore(CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise RankdError(f"cannot listen on {address}: {error.strerror}") from error
        self.address = address._replace(port=self.server_address[1])

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="rankd-http", daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The handshake is made here, on the connection's thread, where it holds up no other."""
        if not self._slots.acquire(blocking=False):
            return
        try:
            request.settimeout(10)
            with suppress(ssl.SSLError, ConnectionError, TimeoutError):
                line = self._tls.wrap_socket(request, server_side=True) if self._tls else request
                with line:
                    _Handler(line, client_address, self)
        finally:
            self._slots.release()


class _Handler(BaseHTTPRequestHandler):
    server: WebServer

    def do_GET(self) -> None:
        page = self._page(self.path.partition("?")[0])
        self.send_response_only(page.status)
        self.send_header("Content-Type", page.type)
        self.send_header("Content-Length", str(len(page.body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        if page.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        self.end_headers()
        self.wfile.write(page.body)

    def _page(self, path: str) -> Page:
        server, authorization = self.server, self.headers.get("Authorization", "")
        if path != OPEN_PATH and not server.access.admits(authorization, reading=True):
            return Page(b"the token is missing or wrong\n", HTTPStatus.UNAUTHORIZED)
        if self._misdirected():
            return Page(b"ask for this page by a loopback address\n", HTTPStatus.FORBIDDEN)
        if path not in server.pages:
            return Page(f"there are {', '.join(server.pages)}\n".encode(), HTTPStatus.NOT_FOUND)
        return server.pages[path]()

    def _misdirected(self) -> bool:
        """A web page can point its own name at loopback, and so read a port that trusts it."""
        server, host = self.server, self.headers.get("Host", "localhost")
        if server.access.token or server.access.certificate or not is_loopback(server.address.host):
            return False
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return not is_loopback(name)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not worth a line each."""
