"""The status page: a few static files, and the two documents that they fetch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from rankd.cyber.chain import Chain
from rankd.page.documents import Documents
from rankd.service.api import Api
from rankd.service.store import Store
from rankd.service.web import Page, WebServer

TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def serve(
    web: WebServer, api: Api, store: Store, trouble: Callable[[], str], chain: Chain | None
) -> None:
    for file in Path(__file__).parent.iterdir():
        if file.suffix in TYPES:
            path = "/" if file.name == "index.html" else f"/page/{file.name}"
            kind = f"{TYPES[file.suffix]}; charset=utf-8"
            web.pages[path] = partial(Page, file.read_bytes(), type=kind)
    documents = Documents(api, store, trouble, chain)
    web.pages["/page/status.json"] = documents.status
    web.routes["/page/particle.json"] = documents.particle
