"""A batch on its way in."""

import zlib
from typing import IO

from rankd.base.algorithm import Algorithm
from rankd.base.errors import InputError
from rankd.service import sets
from rankd.service.changes import REMOVALS, Change, Kind
from rankd.service.ingest.decode import Listing, Unwanted, decode, parsed
from rankd.service.ingest.spool import Spool
from rankd.v1 import limits
from rankd.v1 import rankd_pb2 as pb


class IncomingBatch:
    """A batch of changes, checked as it comes, whose names have no numbers yet."""

    ending = "commit"

    def __init__(self, file: IO[bytes]) -> None:
        # The ledger applies these in this order.
        self.unwanted, self.listings = Spool[Unwanted](file), Spool[Listing](file)
        self.changes, self.seed_changes = Spool[Change](file), Spool[Change](file)
        self.commit, self.committed = pb.Commit(), False
        self.digest = 0  # tells a retry from another batch under the same id
        self.links = 0  # that it adds
        self.members = 0  # the most that it adds to the cost of sets
        self.seeds: int | None = None  # how many, if it sets them
        self.listed = {"particles": 0, "neurons": 0}
        self._needs: dict[str, str] = {}  # by algorithm: what in the batch calls for it
        self._removes = self._has_sets = False

    def take(self, message: bytes) -> None:
        request = parsed(pb.WriteRequest, message)
        self.digest = zlib.crc32(message, self.digest)
        for item in map(decode, request.changes):
            if isinstance(item, Unwanted):
                self._keep_unwanted(item)
            elif isinstance(item, Listing):
                self._keep_listing(item)
            elif item.kind == Kind.SET_SEEDS:
                self._keep_seeds(item)
            elif len(item) or item.name:
                self._keep_change(item)
        if request.HasField("commit"):
            self._finish(request.commit)

    def algorithm(self, fixed: str | None) -> str | None:
        """The algorithm that would use all of this batch: `fixed`, if there is one.

        A batch that only removes, from a daemon that has none yet, leaves the choice open.
        """
        default = Algorithm.PAGERANK if self.listings else None
        algorithm = fixed or next(iter(self._needs), default)
        for needed, reason in self._needs.items():
            if needed != algorithm:
                mine = "this daemon runs" if fixed else "the rest of it is for"
                raise InputError(f"the batch {reason}, which is for {needed}: {mine} {algorithm}")
        return algorithm

    def _keep_unwanted(self, item: Unwanted) -> None:
        if self.listings or self.changes or self.seeds is not None:
            raise InputError("a batch must remove its particles first, before any other change")
        self.unwanted.append(item)

    def _keep_seeds(self, change: Change) -> None:
        self._needs.setdefault(Algorithm.PAGERANK, "has seeds")
        self.seeds = (self.seeds or 0) + len(change)
        if self.seeds > limits.WINDOW_SEEDS:
            raise InputError(f"windows take at most {limits.WINDOW_SEEDS:,} seeds")
        if len(change):
            self.seed_changes.append(change)

    def _keep_listing(self, listing: Listing) -> None:
        self.listings.append(listing)
        self.listed[listing.kind] += len(listing.ids)
        if listing.kind == "neurons":
            self._needs.setdefault(Algorithm.CYBERRANK, "lists neurons")

    def _keep_change(self, change: Change) -> None:
        self.changes.append(change)
        if change.neurons is not None:
            self._needs.setdefault(Algorithm.CYBERRANK, "has neurons or stakes")
        if change.weights is not None:
            self._needs.setdefault(Algorithm.PAGERANK, "has weights")
        if change.name:
            self._needs.setdefault(Algorithm.PAGERANK, "has a named set")
            self.members += sets.cost([change])
            self._has_sets = True
        self._removes |= change.kind in REMOVALS
        if change.kind == Kind.ADD:
            self.links += len(change)
            if change.neurons is None:
                self._needs.setdefault(Algorithm.PAGERANK, "adds links with no neuron")

    def _finish(self, commit: pb.Commit) -> None:
        if not 1 <= len(commit.batch_id.encode()) <= limits.BATCH_ID_BYTES:
            raise InputError(f"a batch_id takes 1 to {limits.BATCH_ID_BYTES} bytes")
        if commit.algorithm not in ("", *Algorithm):
            raise InputError("the commit's algorithm must be cyberrank, pagerank or empty")
        if commit.algorithm:
            self._needs.setdefault(commit.algorithm, "names its algorithm")
        if commit.only_missing:
            if self._removes or self.unwanted:
                raise InputError("a batch with only_missing may add links, and not remove any")
            if self._has_sets:
                raise InputError("a batch with only_missing may add links, and not change sets")
            self._needs.setdefault(Algorithm.PAGERANK, "has only_missing")
        self.commit, self.committed = commit, True
