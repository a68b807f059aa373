"""go-cyber's query services, over gRPC and REST."""

from rankd.cyber import graph_pb2, out_links, rank_pb2, rest
from rankd.cyber.queries import Queries
from rankd.cyber.sources import Sources
from rankd.service.rpc import RpcServer
from rankd.service.web import WebServer

__all__ = ["Sources", "serve"]


def serve(rpc: RpcServer, web: WebServer | None, sources: Sources) -> None:
    out_links.load_kernels()
    queries = Queries(sources)
    for messages in rank_pb2, graph_pb2:
        calls = rpc.add(messages.DESCRIPTOR.services_by_name["Query"], queries, guarded=())
        if web:
            web.routes |= rest.routes(calls)
