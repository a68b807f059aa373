"""At each boundary, holds the node's tree against the last window, and looks into a mismatch."""

import logging
from typing import NamedTuple

from prometheus_client import Counter

from rankd.chain.errors import PrunedError
from rankd.chain.follow import boundaries, holdings, sample, verdict
from rankd.chain.follow.verdict import COUNT_ONLY, MISMATCH, VERDICTS
from rankd.chain.history import PENDING, History
from rankd.chain.node.client import NodeClient
from rankd.chain.v1.chain_pb2 import AuditedWindow
from rankd.service.metrics import Metrics

log = logging.getLogger("rankd")

REREAD_BLOCKS = 200  # while mismatches last, all stakes are read again only this often
LAGGING = "the node's stake cache may lag until it restarts; compare with another node"


class Finding(NamedTuple):
    """What came of comparing one boundary's trees."""

    entry: AuditedWindow | None = None  # with its verdict
    missed: str = ""  # what the events did not show, so that the last boundary must be done again
    params: tuple[float, float] | None = None  # the damping and tolerance to rank it with instead


class Auditor:
    """Gives each window its verdict, and shows it in the log and the metrics."""

    def __init__(self, node: NodeClient, history: History, metrics: Metrics) -> None:
        self._node, self._history, self._next_reread = node, history, 0
        self._verdicts = Counter(
            "audit_windows", "Verdicts", ["verdict"], namespace="rankd", registry=metrics.registry
        )
        for name in VERDICTS:
            self._verdicts.labels(name)
        metrics.watch("audit_height", "Of the last window judged", lambda: self._judged().height)
        metrics.watch("audit_mismatch", "1 if it is a mismatch", self._is_mismatch)

    @property
    def waits(self) -> bool:
        """Whether the node's result at the next boundary is still to be judged."""
        entry = self._entry()
        return entry is not None and entry.verdict == PENDING

    def examine(self, boundary: int, recent: bool) -> Finding:
        entry, window = self._entry(), self._history.newest
        if not (entry and window):
            return Finding()
        trees = self._node.trees(boundary)
        # Looking further pays only if the last boundary can still be done again.
        thorough = recent and self._history.before(self._history.last.boundary) is not None
        if entry.verdict != PENDING:
            unforeseen = thorough and verdict.root(trees.frozen) != entry.node_root
            return Finding(missed="the node froze an input with no event" if unforeseen else "")
        entry = verdict.judged(entry, window.record.subtree_roots, trees)
        if (zeros := entry.verdict == COUNT_ONLY) and recent:
            period = self._node.params(boundary).period
            sample.compare(self._node, window, entry, boundary - boundary % period + period)
        if entry.verdict != MISMATCH:
            return Finding(entry)
        try:
            params = self._kept_params(trees.frozen)
        except PrunedError:
            return Finding()  # a vote may lie between, so this is no proof of a mismatch
        if params and params != (window.record.damping, window.record.tolerance):
            return Finding(params=params)
        if entry.node_root == self._judged().node_root and not zeros:
            entry.differs.append("the node kept the tree of the window before")
        return self._after_rereading_stakes(entry, boundary) if thorough else Finding(entry)

    def announce(self, entry: AuditedWindow) -> None:
        self._verdicts.labels(entry.verdict).inc()
        facts = {"height": entry.height, "verdict": entry.verdict, "root": entry.root.hex()}
        if entry.verdict == MISMATCH:
            sides = {"agrees": [*entry.agrees], "differs": [*entry.differs], "hint": LAGGING}
            log.error("audit", extra=facts | {"node_root": entry.node_root.hex()} | sides)
        else:
            self._next_reread = 0
            log.info("audit", extra=facts)

    def _kept_params(self, tree: bytes) -> tuple[float, float] | None:
        """Those of an older result that the node has kept: a vote alone does not make it rank."""
        before, boundary = self._judged(), self._history.last.boundary
        record = self._history.record(before.window)
        if record and verdict.root(tree) == before.node_root:
            return record.damping, record.tolerance
        if self._node.trees(boundary).frozen != tree:
            return None
        return boundaries.params_behind(self._node, tree, boundary)[1:]

    def _after_rereading_stakes(self, entry: AuditedWindow, boundary: int) -> Finding:
        """Before v4 some transfers emit no event, so the fault may be on this side."""
        history = self._history
        if boundary < self._next_reread:
            return Finding(entry)
        try:
            held = holdings.read_all(self._node, history.neurons(), history.last.boundary)
        except PrunedError:
            return Finding(entry)
        self._next_reread = boundary + REREAD_BLOCKS
        if any(history.holding(name) != holding for name, holding in held.items()):
            return Finding(missed="a stake changed with no event")
        entry.agrees.append("every stake and degree in the node's store, read again")
        return Finding(entry)

    def _entry(self) -> AuditedWindow | None:
        """That of the last freeze, unless boundaries were passed over since."""
        last = self._history.last
        found = self._history.entries(1) if last.boundary else []
        return found[0] if found and found[0].window == last.newest else None

    def _judged(self) -> AuditedWindow:
        judged = (entry for entry in self._history.entries(2)[::-1] if entry.verdict != PENDING)
        return next(judged, AuditedWindow())

    def _is_mismatch(self) -> bool:
        return self._judged().verdict == MISMATCH
