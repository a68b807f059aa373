"""`rankd follow`: keeps the follower running, and says how it is doing."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from rankd.base.errors import InputError, RankdError
from rankd.chain.errors import NodeError, UnreadableError
from rankd.chain.follow.follower import Follower
from rankd.chain.follow.progress import CatchUpLog
from rankd.chain.follow.report import audit_document
from rankd.chain.history import History
from rankd.chain.node.client import NodeClient
from rankd.chain.query.sources import Standing
from rankd.chain.v1 import chain_pb2 as pb
from rankd.chain.v1.graph_pb2 import QueryBurnStatsResponse
from rankd.native import threads
from rankd.service.errors import DiskError, LimitError, StoppingError
from rankd.service.metrics import Metrics
from rankd.service.store.database import Store
from rankd.v1 import limits

log = logging.getLogger("rankd")

POLL_SECONDS = 0.25
LONGEST_PAUSE = 2.0  # between attempts, while the node is away
UNREADABLE_ATTEMPTS = 4  # in a row, at one reply, before the follower stops: about six seconds
AWAY_SECONDS = 5.0  # for which the ranks pass for current while requests fail
SILENT_SECONDS = 20.0  # and while the node is only slow
LOOK_UP_RATE = 20.0  # queries a second that clients may cause
PAGE_WINDOWS = 50  # of the audit, on the status page
NICENESS = 5


def make_way() -> None:
    """Leaves half the cores to the node, and gives way to it on the rest."""
    os.nice(NICENESS)
    if not os.environ.get("RANKD_THREADS"):
        threads.limit(max(threads.count() // 2, 1))
    pa.set_cpu_count(threads.count())


class Sidecar:
    """Steps the follower on one thread, `run`'s, and tells clients on the others how it stands.

    They see `_shown`: the last checkpoint of a finished step, whose windows are all published.
    """

    def __init__(
        self, follower: Follower, history: History, node: NodeClient, stall: float
    ) -> None:
        self._follower, self._history, self._rpc, self._stall = follower, history, node.rpc, stall
        self._look_ups, self._asking = NodeClient(node.rpc.another(LOOK_UP_RATE)), threading.Lock()
        self._shown, self._heard_at = history.last, -math.inf
        self._progress = CatchUpLog()
        self.stopped = self.failure = ""
        self._attempts = 0  # that ended in this failure

    def report_to(self, metrics: Metrics, store: Store) -> None:
        watch = metrics.watch
        watch("chain_height", "The last block applied", lambda: self._history.last.height)
        watch("chain_node_height", "The node's last block", lambda: self._follower.tip)
        watch("chain_stopped", "1 once the follower has given up", lambda: bool(self.stopped))
        watch("chain_node_up", "0 while the follower cannot go on", lambda: not self.failure)
        watch("chain_rewinds_total", "Returns to a checkpoint", lambda: store.state.rewinds)
        watch("node_calls_total", "Calls to the node", lambda: self._rpc.calls)
        watch("node_failures_total", "Requests with no usable reply", lambda: self._rpc.failures)

    def begin(self) -> None:
        """What is wrong from the start, but for the node's absence, ends the command."""
        with suppress(NodeError):
            self._follower.look()
            self._shown, self._heard_at = self._history.last, time.monotonic()

    def run(self) -> None:
        pause = 0.0
        with suppress(StoppingError):
            while not self.stopped:
                self._rpc.pause(pause)
                busy = self._step()
                waiting = min(2 * pause + POLL_SECONDS, LONGEST_PAUSE)
                pause = waiting if self.failure else 0 if busy else POLL_SECONDS
            while True:
                self._rpc.pause(3600)

    def trouble(self) -> str:
        """Why the ranks may not be the chain's present ones, or nothing."""
        shown, tip, status = self._shown, self._follower.tip, self._follower.status
        patience = self._stall if self._history.last.due else SILENT_SECONDS
        patience = AWAY_SECONDS if self.failure else patience
        if self.stopped:
            return f"the follower has stopped: {self.stopped}"
        if status is None or time.monotonic() - self._heard_at > patience:
            return self.failure or "the follower is waiting for the node, or for a window"
        if tip < self._follower.start_height:
            return f"the node is at height {tip}: waiting for {self._follower.start_height}"
        if not shown.params or tip - shown.height > 2 * shown.params.period:
            return f"catching up: at height {shown.height} of {tip}"
        if status.syncing:
            return "the node itself is catching up"
        if shown.newest and not self._history.windows.kept(shown.newest):
            return "going back to an earlier height"
        if shown.particles and not (shown.boundary or shown.newest):
            return "waiting for the first window"
        return ""

    def standing(self) -> Standing:
        shown = self._shown
        if cause := self.trouble():
            raise StoppingError(f"the ranks are not current: {cause}")
        assert shown.params is not None
        window = self._history.windows.kept(shown.in_effect)
        return Standing(window, shown.params, shown.counter)

    def has_account(self, address: str) -> bool:
        with self._node_for_a_client() as node:
            return node.has_account(address)

    def burned(self) -> QueryBurnStatsResponse | None:
        with self._node_for_a_client() as node:
            return node.burned()

    def report(self) -> dict[str, Any]:
        return audit_document(self._audit(PAGE_WINDOWS, 0))

    def GetAudit(self, request: pb.GetAuditRequest) -> pb.AuditReport:
        if request.limit > limits.PAGE:
            raise InputError(f"a page holds at most {limits.PAGE} windows, not {request.limit}")
        return self._audit(request.limit or limits.PAGE, request.before)

    @contextmanager
    def _node_for_a_client(self) -> Iterator[NodeClient]:
        """One at a time and slowly, or clients could load the node through rankd."""
        if not self._asking.acquire(timeout=1):
            raise LimitError("too many queries are waiting for the node: ask again")
        try:
            yield self._look_ups
        except NodeError as error:
            raise StoppingError("only the node can say, and it does not answer") from error
        finally:
            self._asking.release()

    def _audit(self, limit: int, before: int) -> pb.AuditReport:
        return pb.AuditReport(
            chain_id=self._history.chain,
            height=self._shown.height,
            node_height=self._follower.tip,
            trouble=self.trouble(),
            windows=self._history.entries(limit, before),
        )

    def _step(self) -> bool:
        try:
            busy = self._follower.step()
        except StoppingError:
            raise
        except (NodeError, DiskError) as error:
            if not self.failure:
                log.warning("waiting", extra={"cause": str(error)})
            self._attempts = self._attempts + 1 if str(error) == self.failure else 1
            self.failure = str(error)
            if isinstance(error, UnreadableError) and self._attempts >= UNREADABLE_ATTEMPTS:
                self._stop(error)
            return False
        except RankdError as error:
            self._stop(error)
            return False
        if self.failure:
            log.info("following again")
        self._shown, self._heard_at, self.failure = self._history.last, time.monotonic(), ""
        self._progress.show(self._shown.height, self._follower.tip)
        return busy

    def _stop(self, error: RankdError) -> None:
        log.error("stopped following", extra={"cause": str(error)})
        self.stopped = str(error)
