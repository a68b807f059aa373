"""The store: logs of names, changes, receipts and windows in one SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from rankd.base.atomic import sync
from rankd.names.numbering import Names
from rankd.names.strings import Strings
from rankd.rank import methods
from rankd.service.changes import REMOVALS, Change, Kind
from rankd.service.errors import DiskError, StoreError
from rankd.service.store import folder, schema, witness
from rankd.service.store.schema import State
from rankd.v1 import rankd_pb2 as pb

ROW_LINKS = 1 << 18
ROW_NAMES = 1 << 16
TIDY_BYTES = 4 << 20  # a write-ahead log of this size is folded into the file when there is time
FORCED_TIDY_BYTES = 256 << 20  # and one of this size before the next write


class StoredReceipt(NamedTuple):
    """What the store remembers of a batch, so that a retry is not applied twice."""

    sequence: int
    batch: str
    digest: int
    links: int


class Transaction:
    """The rows and the state of one commit. It keeps the state's sum of checksums up to date."""

    def __init__(self, database: sqlite3.Connection, state: State) -> None:
        self._database, self.state, self._parts = database, state, 0

    def update(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)

    def add_change(self, sequence: int, change: Change) -> None:
        if change.kind in REMOVALS:
            self.update(removed=max(sequence, self.state.removed))
        # Seeds replace all before them, and an empty change to a set counts too: neither is cut.
        whole = change.kind == Kind.SET_SEEDS or (change.name and not len(change))
        for piece in [change] if whole else change.pieces(ROW_LINKS):
            self.insert("changes", sequence, self._parts, piece.encode())
            self._parts += 1

    def add_names(self, kind: str, names: Names) -> None:
        """Stores the new ones. `kind` is particles or neurons."""
        for first in range(getattr(self.state, kind), len(names), ROW_NAMES):
            text, offsets = names.packed(first, min(first + ROW_NAMES, len(names)))
            lengths = np.diff(offsets).astype("<u2")
            self.insert("names", kind, first, lengths.tobytes(), text.tobytes())
        self.update(**{kind: len(names)})

    def drop_names(self, kind: str) -> None:
        self.delete("names", f"kind = '{kind}'")
        self.update(**{kind: 0})

    def add_receipt(self, receipt: StoredReceipt) -> None:
        self.insert("receipts", *receipt)
        self.update(sequence=receipt.sequence, added=self.state.added + receipt.links)

    def add_window(self, window: pb.Window) -> None:
        self.insert("windows", window.head.number, window.SerializeToString())
        self.update(window=window.head.number)

    def replace_changes(self, sequence: int, changes: Iterable[Change]) -> None:
        """Puts `changes` in the place of all up to `sequence`."""
        self.delete("changes", f"sequence <= {sequence:d}")
        for change in changes:
            self.add_change(sequence, change)

    def delete(self, table: str, condition: str) -> None:
        dropped = schema.sum_of_checksums(self._database, table, f"WHERE {condition}")
        self._database.execute(f"DELETE FROM {table} WHERE {condition}")
        self.update(seal=self.state.seal - dropped)

    def insert(self, table: str, *row: Any) -> None:
        self.update(seal=self.state.seal + schema.insert(self._database, table, *row))


class Store:
    """An open store. Any thread may call any method. `state` is that of the last commit."""

    def __init__(self, data: Path) -> None:
        self._write_lock, self._read_lock = threading.RLock(), threading.Lock()
        self._witness: witness.Witness | None = None  # from the first commit on
        with ExitStack() as stack:
            self.path = stack.enter_context(folder.locked(data))
            if not self.path.exists():
                if witness.beside(self.path).exists():
                    raise StoreError(
                        f"{self.path} is missing, though it was in use: {schema.REMEDY}"
                    )
                folder.install(self.path, schema.create)
            self.state = schema.verify(self.path)
            if not self.state.backup:
                witness.check(self.path, self.state)
            stack.callback(self._dismiss_witness)
            with schema.damage_named(self.path):
                self._writer = stack.enter_context(self._connect(patience=0))
                self._reader = stack.enter_context(self._connect())
            if self.state.backup:
                self._start_new_history()
            self._stack = stack.pop_all()

    def close(self) -> None:
        with self._write_lock:
            if self.state.running:
                with suppress(DiskError, StoreError), self.transaction() as transaction:
                    transaction.update(running=False)
            with self._read_lock:
                self._stack.close()

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """When the block has ended, all of it is on disk, or with an exception, none."""
        self._checkpoint_wal(FORCED_TIDY_BYTES)
        with self._write_lock, schema.damage_named(self.path), self.disk_errors():
            if not self._witness:
                self._witness = witness.Witness(self.path, self.state)
                sync(self.path.parent)
            if not self.state.running:
                self._begin_running()
            with self._commit() as transaction:
                yield transaction

    def tidy(self) -> None:
        """Syncs the witness and checkpoints the write-ahead log, so that no write waits for it."""
        if self._witness:
            with suppress(OSError):
                self._witness.sync()
        self._checkpoint_wal(TIDY_BYTES)

    def _checkpoint_wal(self, least: int) -> None:
        """Folds the write-ahead log in. If a reader or a full disk prevents it, nothing is lost."""
        if _size(f"{self.path}-wal") >= least:
            with self._write_lock, suppress(sqlite3.OperationalError):
                self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                with self._read_lock:
                    self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    @property
    def size(self) -> int:
        return _size(self.path) + _size(f"{self.path}-wal")

    def select(self, table: str, clause: str, *values: Any) -> list[Any]:
        with self._read_lock, schema.damage_named(self.path):
            return list(schema.rows(self._reader, table, clause, *values))

    def receipt(self, batch: str) -> StoredReceipt | None:
        found = self.select("receipts", "WHERE batch = ?", batch)
        return StoredReceipt(*found[0]) if found else None

    def has_write(self, sequence: int) -> bool:
        if sequence > self.state.floor:
            return sequence <= self.state.sequence
        return bool(self.select("receipts", "WHERE sequence = ?", sequence))

    def window(self, number: int) -> pb.Window | None:
        found = self.windows(number - 1, number) if number <= self.state.window else []
        return found[0] if found else None

    def windows(self, after: int, last: int) -> list[pb.Window]:
        """The first few in that range."""
        clause = "WHERE number > ? AND number <= ? ORDER BY number LIMIT 64"
        return [_record(row[1]) for row in self.select("windows", clause, after, last)]

    def changes(self, after: int, last: int) -> Iterator[Change]:
        """Those of a range of writes, in order. Short reads leave the log free to be folded in."""
        clause = "WHERE (sequence, part) > (?, ?) AND sequence <= ? ORDER BY sequence, part LIMIT 8"
        place = [after + 1, -1]
        while found := self.select("changes", clause, *place, last):
            yield from (Change.decode(body) for _, _, body in found)
            place = found[-1][:2]

    def names(self, kind: str) -> Iterator[Strings]:
        """All the names of particles or of neurons, in order and in large pieces."""
        lengths, text = bytearray(), bytearray()
        with schema.damage_named(self.path), self._connect() as database:
            for row in schema.rows(database, "names", "WHERE kind = ? ORDER BY first", kind):
                lengths += row[2]
                text += row[3]
                if len(lengths) >= ROW_NAMES:
                    yield Strings.of_lengths(text, np.frombuffer(lengths, "<u2"))
                    lengths, text = bytearray(), bytearray()
        yield Strings.of_lengths(text, np.frombuffer(lengths, "<u2"))

    @contextmanager
    def backup(self) -> Iterator[IO[bytes]]:
        """A copy of the store as of one commit. Writes go on meanwhile."""
        with self.disk_errors(), folder.draft_beside(self.path) as draft:
            with self._connect() as source, closing(sqlite3.connect(draft.path)) as target:
                source.backup(target)
            folder.mark_as_backup(draft.path)
            file = draft.path.open("rb")
        with file:
            yield file

    @contextmanager
    def disk_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise DiskError(
                f"the disk did not take the write ({cause}): make room for {self.path.parent}"
            ) from error

    @contextmanager
    def _commit(self) -> Iterator[Transaction]:
        assert self._witness is not None
        transaction = Transaction(self._writer, replace(self.state, commits=self.state.commits + 1))
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield transaction
            schema.write_state(self._writer, transaction.state)
        self._witness.note(transaction.state)
        self.state = transaction.state

    def _begin_running(self) -> None:
        """Marks the main file as in use, so that losing both its log and its witness shows."""
        with self._commit() as transaction:
            transaction.update(running=True)
            schema.stamp(self._writer)
        self._checkpoint_wal(0)

    def _dismiss_witness(self) -> None:
        """After a clean stop, the file stands alone."""
        if self._witness:
            self._witness.close()
        if not (self.state.running or _size(f"{self.path}-wal")):
            witness.beside(self.path).unlink(missing_ok=True)

    def _start_new_history(self) -> None:
        """After a restore, numbers jump to the time in microseconds: above any given out since."""
        with self.transaction() as transaction:
            state = transaction.state
            floor = max(time.time_ns() // 1000, state.sequence, state.window, state.floor)
            transaction.update(backup=False, store=State().store, floor=floor)

    def _connect(self, patience: float = 5.0) -> closing[sqlite3.Connection]:
        database = sqlite3.connect(
            self.path, patience, isolation_level=None, check_same_thread=False
        )
        database.executescript(
            "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 0; PRAGMA secure_delete = OFF"
        )
        return closing(database)


def _record(body: bytes) -> pb.Window:
    """A stored record is never written again, so fields that came after it are filled in here."""
    record = pb.Window.FromString(body)
    if not record.method:
        record.method = f"{methods.family(record.head.algorithm, record.asked_solver)}/1"
    return record


def _size(path: Path | str) -> int:
    try:
        return Path(path).stat().st_size
    except FileNotFoundError:
        return 0
