"""The store's file format, and the check that a file is a sound one."""

import json
import secrets
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rankd.service.errors import StoreError

APPLICATION = int.from_bytes(b"rnkd")
# rankd 0.1.0 wrote format 1, which has no seeds or sets, and whose state ends at `rewinds`. Such a
# store is read as it is, and stamped anew at its first commit.
VERSION = 4
REMEDY = "put a backup into a new folder with `rankd restore`"

# A row's checksum covers all its other columns. Blobs come last, where SQLite can skip them.
TABLES = {
    "state": "id INTEGER PRIMARY KEY, body BLOB",
    "names": "kind TEXT, first INTEGER, lengths BLOB, text BLOB, PRIMARY KEY (kind, first)",
    "changes": "sequence INTEGER, part INTEGER, body BLOB, PRIMARY KEY (sequence, part)",
    "receipts": "sequence INTEGER PRIMARY KEY, batch TEXT UNIQUE, digest INTEGER, links INTEGER",
    "windows": "number INTEGER PRIMARY KEY, body BLOB",
    "vector_space": "dimension INTEGER, metric TEXT, dtype TEXT",
    "vectors": "particle INTEGER PRIMARY KEY, body BLOB",
    "checkpoints": "height INTEGER PRIMARY KEY, body BLOB",  # these two for a chain alone
    "audit": "height INTEGER PRIMARY KEY, body BLOB",
}


@dataclass(frozen=True)
class State:
    """The store's counters and parameters: one row, which every transaction writes anew."""

    store: str = field(default_factory=lambda: secrets.token_hex(8))
    algorithm: str | None = None
    damping: float = 0.85
    tolerance: float | None = None
    solver: str = "auto"
    sequence: int = 0  # of the last write
    window: int = 0  # the last published
    floor: int = 0  # a restore raises it: new sequence and window numbers lie above this
    particles: int = 0
    neurons: int = 0
    added: int = 0  # links, ever
    gone: int = 0  # of those, how many the last window found removed or repeated
    seal: int = 0  # the sum of the logs' checksums, which shows a missing row
    backup: bool = False  # a copy that no daemon has started on yet
    command: str = "serve"  # that feeds this store: serve, follow or delegate
    chain: str | None = None  # its id
    rewinds: int = 0  # how often a chain has taken back changes and names
    commits: int = 0  # transactions, ever
    running: bool = False  # until a clean stop, so the log and the witness must be there
    removed: int = 0  # no write after this one has removed links
    numbering: int = 0  # the last write that removed particles. All rows have its numbers
    members: int = 0  # the most that the named sets can cost

    @property
    def links(self) -> int:
        """The most that the graph can hold."""
        return self.added - self.gone

    def after(self, number: int) -> int:
        """The sequence or window number that follows this one."""
        return max(number, self.floor) + 1


def checksum(row: Sequence[Any]) -> int:
    total = 0
    for value in row:
        total = zlib.crc32(value if isinstance(value, bytes) else f"{value},".encode(), total)
    return total


def insert(database: sqlite3.Connection, table: str, *row: Any) -> int:
    """Adds a row, and gives its checksum."""
    total = checksum(row)
    database.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(row)})", (total, *row))
    return total


def rows(database: sqlite3.Connection, table: str, clause: str = "", *values: Any) -> Iterator[Any]:
    """Checked rows, without their checksums."""
    with closing(database.execute(f"SELECT * FROM {table} {clause}", values)) as cursor:
        for total, *row in cursor:
            if total != checksum(row):
                raise sqlite3.DatabaseError(f"a row of its {table} fails its checksum")
            yield row


def write_state(database: sqlite3.Connection, state: State) -> None:
    database.execute("DELETE FROM state")
    insert(database, "state", 1, json.dumps(asdict(state)).encode())


def read_state(database: sqlite3.Connection) -> State:
    for _, body in rows(database, "state"):
        fields = json.loads(body)
        # Format 1 does not say when links were last removed, so any write may have.
        return State(**{"removed": fields["sequence"]} | fields)
    raise sqlite3.DatabaseError("its state is missing")


def stamp(database: sqlite3.Connection) -> None:
    """Keeps out any rankd that could not read the state as it is written now."""
    database.execute(f"PRAGMA user_version = {VERSION}")


def create(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
            f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}; BEGIN;"
            + "".join(f"CREATE TABLE {t} (checksum INTEGER, {c});" for t, c in TABLES.items())
        )
        write_state(database, State())
        database.commit()


@contextmanager
def damage_named(path: Path, remedy: str = REMEDY) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")):
            raise StoreError(f"cannot read {path}: {error}: check the disk's room") from error
        raise StoreError(f"{path} is damaged ({error}): {remedy}") from error


def verify(path: Path, remedy: str = REMEDY) -> State:
    """Reads all of a store, and changes none of it."""
    # A writer would fold the write-ahead log into the file, and a plain reader would make one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    address = f"{path.resolve().as_uri()}?{mode}"
    with damage_named(path, remedy), closing(sqlite3.connect(address, uri=True)) as database:
        if _one(database, "PRAGMA application_id") != APPLICATION:
            raise sqlite3.DatabaseError("it is not a rankd store")
        if not 1 <= (version := _one(database, "PRAGMA user_version")) <= VERSION:
            raise StoreError(
                f"{path} has format version {version}, and this rankd reads up to {VERSION}: "
                "run the newer rankd that wrote it"
            )
        if (verdict := _one(database, "PRAGMA integrity_check(1)")) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        seal = 0
        for table in TABLES.keys() - {"state"}:
            for _ in rows(database, table):
                pass
            seal += sum_of_checksums(database, table)
        if seal != (state := read_state(database)).seal:
            raise sqlite3.DatabaseError("rows are missing")
        return state


def sum_of_checksums(database: sqlite3.Connection, table: str, clause: str = "") -> int:
    return int(_one(database, f"SELECT sum(checksum) FROM {table} {clause}") or 0)


def _one(database: sqlite3.Connection, query: str) -> Any:
    return database.execute(query).fetchall()[0][0]
