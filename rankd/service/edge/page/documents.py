"""What the status page shows, read through the same calls as any client's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, TypeAlias

from rankd.base.errors import InputError
from rankd.service.config import Config
from rankd.service.edge.api import Api
from rankd.service.edge.web import Response, json_page
from rankd.service.errors import NotFoundError, PreconditionError, ServiceError
from rankd.service.store.database import Store
from rankd.v1 import answers, limits
from rankd.v1 import rankd_pb2 as pb
from rankd.v1.access import is_loopback

Document: TypeAlias = dict[str, Any]

WINDOWS = 60  # in the chart
EVERYWHERE = "0.0.0.0", "::"  # hosts that a server listens on, and no client can call


@dataclass(frozen=True)
class Documents:
    """The JSON that the page fetches: the daemon's status, and panels from the newest window."""

    api: Api
    store: Store
    config: Config
    audit: Callable[[], Document] | None  # of a followed chain, as `rankd audit --json`

    def status(self) -> Response:
        status = self.api.GetStatus(pb.GetStatusRequest())
        newest = status.window.number
        records = self.store.windows(max(newest - WINDOWS, 0), newest)
        windows = [answers.Window.read(record) for record in records]
        document = {
            "command": self.store.state.command,
            "server": _server(self.config),
            "algorithm": status.algorithm,
            "every": self.config.every,
            "sequence": status.sequence,
            "particles": status.particles,
            "trouble": status.trouble,
            "window": windows[-1].document() if windows else None,
            "times": [{"window": each.head.number, "seconds": each.seconds} for each in windows],
            "audit": self.audit() if self.audit else None,
        }
        return json_page(document)

    def panel(self, given: Mapping[str, str]) -> Response:
        """The `kind` of panel about a `text`, and for a list, `limit` rows from `offset` on."""
        try:
            page = {name: _count(given.get(name, "0")) for name in ("offset", "limit")}
            return json_page(self._panel(given["kind"], given.get("text", ""), page))
        except InputError as error:
            return json_page({"error": str(error)}, HTTPStatus.BAD_REQUEST)
        except NotFoundError as error:
            return json_page({"error": str(error)}, HTTPStatus.NOT_FOUND)
        except PreconditionError as error:  # not a 503, for which the page would ask again
            return json_page({"error": str(error)}, HTTPStatus.CONFLICT)
        except ServiceError as error:
            return json_page({"error": str(error)}, HTTPStatus.SERVICE_UNAVAILABLE)

    def _panel(self, kind: str, text: str, page: Document) -> Document:
        links = partial(pb.GetLinksRequest, particle=text, **page)
        match kind:
            case "top":
                return _list(self.api.GetTop(pb.GetTopRequest(**page)))
            case "found":
                return _list(self.api.FindNames(pb.FindNamesRequest(text=text, **page)))
            case "links" | "backlinks":
                return _list(self.api.GetLinks(links(backlinks=kind == "backlinks")))
            case "particle":
                return self._particle(text, pb.At())
            case "inflow":
                return self._inflow(pb.ExplainRequest(particle=text, **page))
            case "near":
                return self._near(text, **page)
        raise NotFoundError("there is no such panel")

    def _particle(self, name: str, at: pb.At) -> Document:
        wanted = pb.GetValuesRequest(at=at, particles=[name], proofs=True)
        page = answers.Page.read(self.api.GetValues(wanted))
        head = page.window
        roots = {"root": head.root.hex(), "names_root": head.names_root.hex()}
        return {"window": head.number, "proof": page.entries[0].document(head.number), **roots}

    def _inflow(self, request: pb.ExplainRequest) -> Document:
        reply = self.api.Explain(request)
        proof = self._particle(request.particle, pb.At(window=reply.window.number))["proof"]
        return _list(reply) | {"inflow": reply.inflow, "value": proof["value"]}

    def _near(self, name: str, offset: int, limit: int) -> Document:
        """A query has no offset and no total, so one more row tells whether the list goes on."""
        request = pb.GetNearRequest(seeds=[pb.Seed(particle=name)])
        request.limit = min(offset + limit + 1, limits.PAGE)
        near = answers.Near.read(self.api.GetNear(request))
        rows = [entry.row() for entry in near.entries[offset:]]
        return {"window": near.window.number, "rows": rows[:limit], "more": len(rows) > limit}


def _list(reply: pb.Entries) -> Document:
    page = answers.Page.read(reply)
    rows = [entry.row() for entry in page.entries]
    return {"window": page.window.number, "rows": rows, "total": page.total}


def _server(config: Config) -> Document:
    """What a command needs to call this daemon. With no host, the page takes its own."""
    (host, port), access = config.listen, config.access
    flags = {
        "--token-file FILE": access.token,
        "--tls": access.certificate,
        "--cert FILE --key FILE": access.client_ca,
        "--allow-plaintext": not (access.certificate or is_loopback(host)),
    }
    address = None if host in EVERYWHERE else str(config.listen)
    return {"address": address, "port": port, "flags": [flag for flag in flags if flags[flag]]}


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError("an offset or a limit is a whole number of up to 9 digits")
    return int(text)
