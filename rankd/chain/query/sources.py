"""Where the queries get their answers, with or without a chain."""

import threading
from contextlib import nullcontext
from typing import NamedTuple, Protocol

from rankd.base.algorithm import Algorithm
from rankd.chain.node.replies import Params
from rankd.chain.query import entropy, errors, spelling
from rankd.chain.query.links import LiveLinks
from rankd.chain.v1.graph_pb2 import QueryBurnStatsResponse
from rankd.formats.binary.chain_names import shown
from rankd.names.numbering import Names
from rankd.rank.cyberrank import TOLERANCE
from rankd.service.errors import PreconditionError, StoppingError
from rankd.service.ingest.ledger import Ledger
from rankd.service.store.database import Store
from rankd.service.windows.published import Published
from rankd.service.windows.publisher import Windows
from rankd.service.workers.shards import Shards

DEFAULT_PERIOD = 5  # the node's; a daemon that follows no chain has no blocks to count


class Standing(NamedTuple):
    """How things stand after the last block."""

    window: Published | None  # the result in effect; with none, every rank is 0
    params: Params
    links: int  # the link counter, repeats included


class FollowedChain(Protocol):
    """A followed chain. Without one, the queries answer from the newest window."""

    def standing(self) -> Standing:
        """Raises a ServiceError if the ranks are too old to pass for current."""

    def has_account(self, address: str) -> bool:
        """Asked of well-formed addresses that have made no link."""

    def burned(self) -> QueryBurnStatsResponse | None:
        """The node's own answer, if it has one."""


class Sources:
    """The ranks in effect, the names and the links, as a query should see them now.

    From a removal of particles until the next window, all three are the last window's.
    """

    def __init__(
        self,
        store: Store,
        ledger: Ledger,
        windows: Windows,
        shards: Shards,
        chain: FollowedChain | None,
    ) -> None:
        self._store, self._ledger, self._windows = store, ledger, windows
        self._shards, self._chain = shards, chain
        self.links = LiveLinks(store, windows, shards)
        self._measured: tuple[Published | None, entropy.Measures] = None, entropy.NO_MEASURES
        self._measuring = threading.Lock()

    def standing(self) -> Standing:
        """Every query asks this first, since it refuses those that must not be answered."""
        if self._chain:
            return self._chain.standing()
        state = self._store.state
        if state.algorithm != Algorithm.CYBERRANK:
            runs = state.algorithm or "no algorithm yet"
            raise PreconditionError(f"these queries need cyberrank, and this daemon runs {runs}")
        params = Params(DEFAULT_PERIOD, state.damping, state.tolerance or TOLERANCE)
        return Standing(self._windows.newest, params, state.links)

    def numbering(self) -> tuple[Names, int]:
        """An answer stands if this is the same before it and after."""
        with nullcontext() if self._windows.newest else self._ledger.renumbering:
            return self.names, self._store.state.numbering

    @property
    def names(self) -> Names:
        return newest.names if (newest := self._windows.newest) else self._ledger.particles

    @property
    def particles(self) -> int:
        state, newest = self._store.state, self._windows.newest
        behind = newest and newest.head.numbering != state.numbering
        return newest.particles if newest and behind else state.particles

    def particle(self, name: str) -> int | None:
        """Names past the store's count belong to a batch that may yet be refused."""
        count = self.particles
        number = self.names.number(shown(name.encode()))
        return number if number is not None and number < count else None

    def neuron(self, address: str) -> int | None:
        """None for an account of the chain that has made no link."""
        count, neurons = self._store.state.neurons, self._ledger.neurons
        number = neurons.number(address)
        if number is None:
            if fault := spelling.address_fault(address):
                raise errors.invalid_address(fault)
            number = neurons.number(address.lower())  # bech32 may be written in capitals
        if number is not None and number < count:
            return number
        if self._chain and self._chain.has_account(address.lower()):
            return None
        raise errors.invalid_address("Invalid neuron address")

    def burned(self) -> QueryBurnStatsResponse:
        if reply := self._chain and self._chain.burned():
            return reply
        raise errors.NoBurnsError

    def measures(self) -> entropy.Measures:
        """Of the result in effect, computed when first asked for."""
        with self._measuring:
            while (window := self.standing().window) is not self._measured[0]:
                if window is None:
                    return entropy.NO_MEASURES
                if graph := window.graph(self._shards):
                    links, record = (graph.offsets, graph.sources, graph.tags), window.record
                    stakes, steps = (window.stakes, window.degrees), record.iterations
                    ranked = entropy.Input(*links, *stakes, record.damping, steps)
                    self._measured = window, entropy.measure(ranked)
                    break
                if window is self.standing().window:
                    raise StoppingError("the links of the ranks in effect are gone: ask later")
            return self._measured[1]
