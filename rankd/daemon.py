"""Puts `serve`, `follow` and `delegate` together from parts, on the leader.

A write's way to a window: the Api spools it, and the Ledger numbers it and commits it to the Store.
When the driver calls for a window, the Ranker plays the new changes to the Shards and ranks, and
the Publisher adds the result to the Windows, where readers find it. With `follow` and `delegate`,
a chain's History takes the place of both the clients' writes and the timer.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from rankd.base import memory
from rankd.base.errors import InputError
from rankd.chain import query
from rankd.chain.delegate import DELEGATE, Delegate
from rankd.chain.follow.auditor import Auditor
from rankd.chain.follow.config import Following
from rankd.chain.follow.follower import Follower
from rankd.chain.follow.report import AUDIT
from rankd.chain.follow.sidecar import Sidecar
from rankd.chain.history import History
from rankd.chain.node.client import NodeClient
from rankd.chain.node.jsonrpc import JsonRpc
from rankd.chain.windows import LEAST_KEPT, ChainDriver, ChainWindows
from rankd.cluster.collectives import Cluster
from rankd.graph.memory import overhead
from rankd.service import logs
from rankd.service.config import Config
from rankd.service.edge import api, page
from rankd.service.edge.page.documents import Documents
from rankd.service.edge.rpc import RpcServer
from rankd.service.edge.web import WebServer
from rankd.service.errors import StoppingError
from rankd.service.ingest.capacity import Capacity
from rankd.service.ingest.ledger import Ledger
from rankd.service.metrics import Metrics
from rankd.service.quota import Quota
from rankd.service.store.database import Store
from rankd.service.windows.driver import Driver, TimerDriver
from rankd.service.windows.publisher import Publisher, Windows
from rankd.service.windows.ranker import Ranker, settings_of
from rankd.service.windows.schedule import Schedule
from rankd.service.workers.shards import Shards, Worker

log = logging.getLogger("rankd")

TICK_SECONDS = 0.1
DISMISSAL_SECONDS = 8.0  # that a shard which got a stop signal waits for the leader
STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
GIB = 1 << 30


def serve(daemon: "Daemon") -> None:
    """Clients write the graph, and a timer or a request closes each window."""
    config = daemon.config
    _settle_parameters(daemon.store, config)
    schedule = Schedule(config.every, config.stall, time.monotonic() + config.every)
    driver = TimerDriver(daemon.publisher, daemon.ledger, daemon.shards, schedule)
    daemon.ledger.resume(daemon.ranker.stakes, daemon.ranker.sequence)
    daemon.run(driver, work=driver.run)


def follow(daemon: "Daemon", asked: Following) -> None:
    """A node's blocks write the graph and close the windows, whose roots are then audited."""
    history = daemon.history()
    node = NodeClient(JsonRpc(asked.node, asked.node_rate, lambda: daemon.shards.interrupted))
    follower = Follower(node, history, Auditor(node, history, daemon.metrics), asked)
    sidecar = Sidecar(follower, history, node, daemon.config.stall)
    sidecar.report_to(daemon.metrics, daemon.store)
    sidecar.begin()
    daemon.rpc.add(AUDIT, sidecar, guarded=())
    driver = ChainDriver(daemon.windows, sidecar.trouble)
    daemon.run(driver, work=sidecar.run, interrupt=node.rpc.interrupt, chain=sidecar)


def delegate(daemon: "Daemon") -> None:
    """A node hands over each window's input, and waits for the root."""
    history = daemon.history()
    calls = Delegate(daemon.store, daemon.ledger, history, daemon.queued)
    daemon.rpc.add(DELEGATE, calls, guarded={"RankHeight"})
    daemon.metrics.watch("chain_height", "The last input's", lambda: history.last.height)
    daemon.run(ChainDriver(daemon.windows, trouble=lambda: ""), work=daemon.windows.await_stop)


def run(command: Callable[..., None], config: Config, cluster: Cluster, *more: object) -> None:
    """The leader runs one of the three, and the other shards obey it, until SIGTERM or SIGINT."""
    memory.share_one_heap()
    worker = Worker(cluster, config.backend or "auto")
    if not cluster.leads:
        for number in STOP_SIGNALS:
            signal.signal(number, _leave_soon)
        return worker.follow()
    logs.start()
    shards = Shards(cluster, worker)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: shards.interrupt())
    with suppress(StoppingError), ExitStack() as stack:
        command(Daemon(command.__name__, config, shards, stack), *more)
    shards.dismiss()
    return log.info("stopped")


class Daemon:
    """The parts that all three commands have."""

    def __init__(self, command: str, config: Config, shards: Shards, stack: ExitStack) -> None:
        self.config, self.shards, self._stack = config, shards, stack
        self.metrics = Metrics()
        self.rpc = RpcServer(config.listen, config.access, self.metrics)
        self._web = config.http and stack.enter_context(WebServer(config.http, config.access))
        self.store = store = stack.enter_context(closing(Store(config.data)))
        _claim(store, command)
        self.ledger = Ledger(store, _capacity(shards, config))
        particles, neurons = self.ledger.particles, self.ledger.neurons
        self.ranker = Ranker(store, shards, particles, neurons, config.max_iterations)
        self.windows = Windows(store, max(config.keep, 1 if command == "serve" else LEAST_KEPT))
        self.publisher = Publisher(store, self.ranker, self.windows, self.metrics)
        self.queued = Quota(int(config.max_queued * GIB), "bytes not yet stored (--max-queued)")

    def history(self) -> History:
        return History(self.store, self.ledger, ChainWindows(self.publisher, self.shards))

    def run(
        self,
        driver: Driver,
        work: Callable[[], None],
        interrupt: Callable[[], None] | None = None,
        chain: Sidecar | None = None,
    ) -> None:
        """Answers calls until a signal comes, or `work`, which has a thread of its own, ends."""
        self._add_calls(driver, chain)
        memory.give_back()
        gc.freeze()  # or each full collection would stall the readers
        with ThreadPoolExecutor(1, "rankd-windows") as thread:
            working = thread.submit(work)
            try:
                self._open_ports(driver)
                while not self.shards.interrupted and not wait([working], TICK_SECONDS).done:
                    self.rpc.show_ready(not driver.trouble())
                    self.store.tidy()
            finally:
                self.shards.interrupt()
                self.windows.stop()
                if interrupt:
                    interrupt()
                self.rpc.stop()
            working.result()

    def _add_calls(self, driver: Driver, chain: Sidecar | None) -> None:
        store, ledger, shards, metrics = self.store, self.ledger, self.shards, self.metrics
        calls = api.Api(store, ledger, driver, shards, metrics, self.queued)
        self.rpc.add(api.SERVICE, calls, api.GUARDED)
        query.serve(self.rpc, self._web, query.Sources(store, ledger, self.windows, shards, chain))
        if self._web:
            audit = chain.report if chain else None
            config = replace(self.config, listen=self.rpc.address)  # with the port chosen
            page.serve(self._web, Documents(calls, store, config, audit))
            self._web.add_probes(metrics.registry, driver.trouble)
        metrics.watch("sequence", "The last write stored", lambda: store.state.sequence)
        metrics.watch("store_bytes", "The store's size on disk", lambda: store.size)
        metrics.watch("ready", "1 when ranks are current", lambda: not driver.trouble())

    def _open_ports(self, driver: Driver) -> None:
        self.rpc.start()
        self.rpc.show_ready(not driver.trouble())
        line = f"rankd listening on {self.rpc.address}"
        if web := self._web:
            web.start()
            self._stack.callback(web.shutdown)
            line += f", http on {web.address}"
        state = self.store.state
        log.info("started", extra={"window": state.window, "sequence": state.sequence})
        print(line, flush=True)


def _claim(store: Store, command: str) -> None:
    """A store that holds anything stays with the command that filled it."""
    state = store.state
    if state.command == command:
        return
    if state.sequence or state.window or state.chain:
        raise InputError(
            f"{store.path.parent} holds the store of `rankd {state.command}`: "
            f"give `rankd {command}` a folder of its own"
        )
    with store.transaction() as transaction:
        transaction.update(command=command, algorithm=None)


def _settle_parameters(store: Store, config: Config) -> None:
    """A flag left out means what the store has. One that differs must be meant."""
    state = store.state
    if state.algorithm and config.algorithm not in (None, state.algorithm):
        raise InputError(f"{config.data} holds a {state.algorithm} graph: drop --algorithm")
    given: dict[str, Any] = config.parameters | {"algorithm": config.algorithm or state.algorithm}
    had, wanted = settings_of(state), settings_of(replace(state, **given))
    if state.window and state.sequence and had != wanted and not config.change_parameters:
        raise InputError(
            f"the roots in {config.data} were made with --damping {had.damping} --tolerance "
            f"{had.tolerance} --solver {had.solver}: keep to those, or give --change-parameters"
        )
    if replace(state, **given) != state:
        with store.transaction() as transaction:
            transaction.update(**given)


def _capacity(shards: Shards, config: Config) -> Capacity:
    """What the idle processes leave. --memory can lower that, but not raise it."""
    total, shared = shards.call(Worker.spare_memory)
    leader = memory.usable_memory() - overhead()
    if config.memory:
        allowed = int(config.memory * GIB)
        total, leader = min(total, allowed), min(leader, allowed)
    return Capacity(max(total, 0), max(leader, 0), shared, config.keep)


def _leave_soon(*_: object) -> None:
    """A supervisor signals all shards, and the leader dismisses them. If not, the job fails."""
    timer = threading.Timer(DISMISSAL_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()
