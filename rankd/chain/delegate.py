"""`rankd delegate`: ranks what a node hands over. Each answer depends on its input alone."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from rankd.base.algorithm import Algorithm
from rankd.base.arrays import Array
from rankd.base.errors import ConvergenceError, InputError
from rankd.chain.checkpoint import Checkpoint, Freeze
from rankd.chain.errors import ChainError
from rankd.chain.history import History, Holding
from rankd.chain.v1 import chain_pb2 as pb
from rankd.formats.labels import Counted
from rankd.graph import checks
from rankd.rank.settings import Settings
from rankd.service.errors import PreconditionError
from rankd.service.ingest.decode import numbers, parsed
from rankd.service.ingest.ledger import Ledger
from rankd.service.ingest.spool import Spool, received
from rankd.service.quota import Quota
from rankd.service.store.database import Store

log = logging.getLogger("rankd")

DELEGATE = pb.DESCRIPTOR.services_by_name["Delegate"]
COLUMNS = ("sources", "<u4"), ("targets", "<u4"), ("accounts", "<u8")


@dataclass(frozen=True)
class HeightInput:
    """All that the node sent for one height, joined and checked."""

    input: pb.Input
    sources: Array
    targets: Array
    accounts: list[str]  # of the links, each once
    owners: Array  # each link's place in `accounts`
    holdings: dict[str, Holding]
    digest: str


class IncomingHeight:
    """A node's stream on its way in. The message with the input commits it."""

    ending = "input"

    def __init__(self, file: IO[bytes]) -> None:
        self._spool, self._digest = Spool[list[Array]](file), hashlib.sha256()
        self._holdings: dict[str, Holding] = {}
        self._input = pb.Input()
        self.committed = False

    def take(self, message: bytes) -> None:
        request = parsed(pb.RankHeightRequest, message)
        self._digest.update(hashlib.sha256(message).digest())
        self._spool.append([numbers(getattr(request, name), kind, name) for name, kind in COLUMNS])
        self._holdings |= {str(n.account): Holding(n.stake, n.degree) for n in request.neurons}
        if request.HasField("input"):
            self._input.CopyFrom(_checked(request.input))
            self.committed = True

    def joined(self) -> HeightInput:
        asked, held = self._input, self._holdings
        sources, targets, accounts = map(np.concatenate, zip(*self._spool, strict=True))
        checks.same_length(sources=sources, targets=targets, accounts=accounts)
        if len(sources) and (highest := max(sources.max(), targets.max())) >= asked.particles:
            raise InputError(f"a link has particle {highest}, but there are {asked.particles:,}")
        accounts, owners = np.unique(accounts, return_inverse=True)
        names = [str(account) for account in accounts.tolist()]
        if missing := [name for name in names if name not in held]:
            raise InputError(f"account {missing[0]} has a new link, so give its stake and degree")
        return HeightInput(asked, sources, targets, names, owners, held, self._digest.hexdigest())


class Delegate:
    """The calls of the Delegate service."""

    def __init__(self, store: Store, ledger: Ledger, history: History, queued: Quota) -> None:
        self._store, self._ledger, self._history = store, ledger, history
        self._queued, self._lock = queued, threading.Lock()

    def RankHeight(self, messages: Iterator[bytes]) -> pb.RankHeightResponse:
        with received(messages, self._store, self._queued, IncomingHeight) as incoming:
            given = incoming.joined()
            with self._lock:
                try:
                    record = self._store.window(self._ranked(given).newest)
                except (ChainError, ConvergenceError) as error:
                    raise PreconditionError(str(error)) from error
        assert record is not None
        return pb.RankHeightResponse(
            subtree_roots=record.subtree_roots,
            root=record.head.root,
            window=record.head.number,
            links=record.links,
        )

    def GetHeights(self, request: pb.GetHeightsRequest) -> pb.Heights:
        heights = [checkpoint.height for checkpoint in self._history.since(1)]
        return pb.Heights(chain_id=self._history.chain, heights=heights)

    def _ranked(self, given: HeightInput) -> Checkpoint:
        history, asked = self._history, given.input
        history.claim(asked.chain_id)
        before = self._at(asked.height)
        if not (before and before.digest == given.digest):
            self._apply(given, self._base(asked))
        elif not before.due:
            return before
        history.rank_if_due()
        return history.last

    def _at(self, height: int) -> Checkpoint | None:
        found = self._history.before(height + 1)
        return found if found and found.height == height else None

    def _base(self, asked: pb.Input) -> Checkpoint:
        base = self._at(asked.base_height) if asked.base_height else Checkpoint()
        if base is None:
            raise PreconditionError(
                f"there is no input of height {asked.base_height} to build on: "
                "choose one from GetHeights, or send the whole graph"
            )
        if asked.particles < base.particles:
            raise InputError(f"height {base.height} already had {base.particles:,} particles")
        self._ledger.check_fit(Algorithm.CYBERRANK, 0, asked.particles, 0)
        return base

    def _apply(self, given: HeightInput, base: Checkpoint) -> None:
        history, asked = self._history, given.input
        if base.height != history.last.height:
            log.warning("going back", extra={"height": history.last.height, "to": base.height})
            history.rewind(base)
        with history.step() as step:
            step.number(Counted().take(np.arange(step.particles, asked.particles)))
            step.add_links(given.sources, given.targets, given.accounts, given.owners)
            step.set_holdings(given.holdings)
            due = Freeze(0, asked.damping, asked.tolerance)
            step.result = replace(
                base, height=asked.height, digest=given.digest, due=due, in_effect=base.newest
            )


def _checked(asked: pb.Input) -> pb.Input:
    if not (asked.chain_id.isprintable() and 1 <= len(asked.chain_id) <= 128):
        raise InputError("give a chain_id of 1 to 128 characters")
    if not asked.base_height < asked.height < 2**62:
        raise InputError(f"height {asked.height} cannot follow height {asked.base_height}")
    Settings(asked.damping, asked.tolerance)
    return asked
