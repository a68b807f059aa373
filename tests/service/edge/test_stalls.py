"""Clients that stall, on real ports. The tests move the clock, so the machine's speed is moot."""

import queue
import socket
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from rankd.client import Client
from rankd.service.edge import api, stalls, web
from rankd.service.edge.access import Access
from rankd.service.edge.rpc import RpcServer
from rankd.service.metrics import Metrics
from rankd.service.quota import Quota
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb
from rankd.v1.access import Address
from tests.support.daemons import get
from tests.support.serving import refused, until

LOOPBACK = Address("127.0.0.1", 0)
PATH = "/rankd.v1.Rankd/"
WATCH = "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
PIECE = bytes(limits.PIECE_BYTES)
SERVING, NOT_SERVING = 1, 2
NARROW = ("grpc.http2.bdp_probe", 0), ("grpc.use_local_subchannel_pool", 1)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(stalls, "monotonic", lambda: clock.now)
    monkeypatch.setattr(stalls, "TICK_SECONDS", 0.01)
    return clock


class Calls:
    """The daemon's streams, with two places for them all."""

    def __init__(self):
        self.places, self.messages = Quota(2, "places"), 0

    def Write(self, messages):
        with self.places.taken():
            for _ in messages:
                self.messages += 1
        return pb.WriteResponse()

    def Backup(self, request):
        with self.places.taken():
            yield from [pb.BackupPiece(data=PIECE)] * 20

    def Subscribe(self, request):
        for number in range(request.after + 1, 21):
            yield pb.Window(head={"number": number}, subtree_roots=PIECE)

    def GetWindow(self, request):
        return pb.Window(subtree_roots=PIECE)

    def __getattr__(self, name):
        return None


@pytest.fixture
def port():
    server, calls, feeds = RpcServer(LOOPBACK, Access(), Metrics()), Calls(), []
    server.add(api.SERVICE, calls, ())
    server.start()

    def open_call(path):
        """A call that sends only what is put in its feed, and reads nothing unasked."""
        feeds.append(feed := queue.Queue())
        return channel.stream_stream(path)(iter(feed.get, None)), feed

    address = str(server.address)
    with grpc.insecure_channel(address, NARROW) as channel, Client(address) as client:
        yield SimpleNamespace(
            server=server, calls=calls, channel=channel, client=client, open=open_call
        )
    for feed in feeds:
        feed.put(None)
    server.stop()


def waiting(server):
    return sum(line._since is not None for line in server._watch.callers.copy())


def causes(caplog):
    return [r.cause for r in caplog.records if r.message == "stalled client cut off"]


def health(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60).status


def stall(port, method):
    call, feed = port.open(PATH + method)
    feed.put(b"")
    return call


def pass_time(clock, seconds, condition):
    """In steps, for where a wait may not have begun yet."""

    def step():
        clock.now += seconds
        return condition()

    until(step)


@pytest.mark.parametrize("method", ["Write", "Backup"])
def test_a_stalled_stream_loses_its_place_to_a_client_that_needs_it(port, clock, caplog, method):
    def backup():
        clock.now += stalls.BEHIND_SECONDS
        call = port.channel.unary_stream(PATH + "Backup")(b"")
        with suppress(grpc.RpcError):
            return len(list(call)) == 20

    stalled = [stall(port, method) for _ in range(2)]
    until(lambda: port.calls.places.used == 2)
    with refused("RESOURCE_EXHAUSTED", "2 places"):
        list(port.client.backup())
    until(backup)
    assert causes(caplog) == ["another client needs its share of the 2 places"]
    assert (caplog.records[-1].method, port.calls.places.used) == (PATH + method, 1)
    until(lambda: sum(call.done() for call in stalled) == (method == "Write"))


@pytest.mark.parametrize(("message", "kept"), [(b".", False), (PIECE, True)], ids=["drip", "slow"])
def test_a_drip_falls_behind_and_a_slow_link_does_not(port, clock, message, kept):
    feeds = [port.open(PATH + "Write") for _ in range(2)]
    for sent in range(0, 10, 2):
        until(lambda sent=sent: port.calls.messages == sent and waiting(port.server) == 2)
        clock.now += stalls.BEHIND_SECONDS / 2
        for _, feed in feeds:
            feed.put(message)
    until(lambda: port.calls.messages == 10 and waiting(port.server) == 2)
    if kept:
        with refused("RESOURCE_EXHAUSTED", "2 places"):
            list(port.client.backup())
    else:
        assert len(list(port.client.backup())) == 20


def test_slow_streams_take_as_long_as_they_like_while_there_is_room(port, clock, caplog):
    (call, feed), pieces = port.open(PATH + "Write"), port.channel.unary_stream(PATH + "Backup")
    for sent, _ in enumerate(pieces(b""), 1):
        clock.now += stalls.DEADLINE_SECONDS / 4
        feed.put(b".")
        until(lambda sent=sent: port.calls.messages == sent)
    feed.put(None)
    assert (sent, list(call), causes(caplog)) == (20, [b""], [])


def test_every_wait_has_a_deadline(port, clock, caplog):
    calls = [stall(port, method) for method in ("Write", "Backup", "GetWindow")]
    calls += [port.open(path)[0] for path in (PATH + "GetStatus", WATCH, REFLECTION)]
    until(lambda: len(port.server._watch.callers) == len(calls))
    pass_time(clock, stalls.DEADLINE_SECONDS, lambda: not port.server._watch.callers)
    assert causes(caplog) == ["it kept the daemon waiting for 300 s"] * len(calls)
    until(lambda: port.calls.places.used == 0)


def test_a_client_that_is_cut_off_is_told_why_and_a_subscriber_goes_on(port, clock, caplog):
    pieces, windows = port.client.backup(), port.client.subscribe(after=0)
    next(pieces), next(windows)
    pass_time(clock, stalls.DEADLINE_SECONDS, lambda: len(causes(caplog)) == 2)
    with refused("CANCELLED", "kept it waiting"):
        list(pieces)
    assert [next(windows).head.number for _ in range(19)] == list(range(2, 21))


@pytest.mark.parametrize("path", [REFLECTION, "/grpc.health.v1.Health/Check"])
def test_a_crowd_holds_up_no_probe_and_is_thinned_before_any_write(port, clock, caplog, path):
    write, feed = port.open(PATH + "Write")
    until(lambda: port.calls.places.used == 1)
    crowd = [port.open(path)[0] for _ in range(320)]
    until(lambda: waiting(port.server) == 1 + len(crowd))
    assert health(port.channel) == SERVING
    clock.now += 2 * stalls.CROWD_SECONDS
    until(lambda: waiting(port.server) == stalls.CROWD)
    assert set(causes(caplog)) == {"more than 128 clients keep the daemon waiting"}
    feed.put(None)
    assert list(write) == [b""]


def test_a_watcher_that_takes_no_data_holds_up_no_probe_and_no_other_watcher(port, clock, caplog):
    shut = ("grpc.http2.lookahead_bytes", 0), *NARROW
    with grpc.insecure_channel(str(port.server.address), shut) as channel:
        deaf = channel.unary_stream(WATCH)(b"")
        watch = health_pb2_grpc.HealthStub(port.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == SERVING
        until(lambda: waiting(port.server) == 1 and len(port.server._watch.callers) == 2)
        for status in NOT_SERVING, SERVING:
            port.server.show_ready(status == SERVING)
            assert health(port.channel) == next(watch).status == status
        until(lambda: waiting(port.server) == 1)
        clock.now += 2 * stalls.DEADLINE_SECONDS
        until(lambda: len(port.server._watch.callers) == 1)
        assert (len(causes(caplog)), watch.done()) == (1, False)
        deaf.cancel()


@contextmanager
def http_clients(count, request):
    with web.WebServer(LOOPBACK, Access()) as server, ExitStack() as stack:
        server.pages = {
            "/readyz": lambda: web.Response(b"ready"),
            "/big": lambda: web.Response(PIECE * 32),
        }
        server.start()
        stack.callback(server.shutdown)
        clients = [
            stack.enter_context(socket.create_connection(server.address)) for _ in range(count)
        ]
        for client in clients:
            client.sendall(request)
        until(lambda: waiting(server) == count)
        yield server, clients


def test_http_clients_that_drip_hold_up_no_probe_and_all_go_in_time(clock, caplog):
    with http_clients(140, b"GET /readyz HTTP/1.0\r\nX: ") as (server, clients):
        assert get(f"http://{server.address}/readyz") == (200, "ready")
        until(lambda: len(server._watch.callers) == 140)
        clock.now += web.REQUEST_SECONDS * 0.6
        for client in clients:
            with suppress(ConnectionError):
                client.send(b"x")
        until(lambda: len(server._watch.callers) == stalls.CROWD)
        clock.now += web.REQUEST_SECONDS * 0.6
        until(lambda: not server._watch.callers)
        assert len(causes(caplog)) == 140


def test_an_http_client_may_read_slowly_but_must_read(clock, caplog):
    with http_clients(2, b"GET /big HTTP/1.0\r\n\r\n") as (server, (slow, _)):
        with slow.makefile("rb") as reply:
            size = 0
            while data := reply.read(8 << 20):
                size, clock.now = size + len(data), clock.now + 2 * web.REQUEST_SECONDS
        assert (size > 32 << 20, causes(caplog)) == (True, [])
        pass_time(clock, stalls.DEADLINE_SECONDS, lambda: not server._watch.callers)
        assert causes(caplog) == ["it kept the daemon waiting for 300 s"]
