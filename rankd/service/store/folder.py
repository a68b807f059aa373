"""The data folder: its lock, and how a store comes to be in it."""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rankd.base.atomic import PendingWrite, pending_write, sync
from rankd.service.errors import StoreError
from rankd.service.store import schema, witness

STORE = "rankd.db"
DRAFTS = "draft-*"


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Makes the folder and keeps other daemons out. Gives the path of its store."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise StoreError(f"cannot use {folder} as the data folder: {error.strerror}") from error
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(f"another rankd is using {folder}: stop it first") from None
        for draft in folder.glob(f"{STORE}.{DRAFTS}"):
            draft.unlink()
        yield folder / STORE
    finally:
        os.close(handle)


def draft_beside(path: Path) -> AbstractContextManager[PendingWrite]:
    """An empty file that only its owner can read. SQLite gives its side files the same mode."""
    return pending_write(path, f"{path.name}.{DRAFTS}", 0o600)


def install(path: Path, fill: Callable[[Path], object]) -> None:
    """The store appears whole or not at all, so a short or empty file is always a damaged one."""
    if Path(f"{path}-wal").exists():
        raise StoreError(f"{path} is missing, though its log is there: {schema.REMEDY}")
    try:
        with draft_beside(path) as draft:
            fill(draft.path)
            draft.commit()
        sync(path.parent)
        sync(path.resolve().parent.parent)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"cannot create {path}: {getattr(error, 'strerror', error)}") from error


def mark_as_backup(path: Path, reached: witness.Mark | None = None) -> None:
    """However the file then gets into a data folder, the daemon knows that time has gone back."""
    with closing(sqlite3.connect(path)) as database, database:
        state = schema.read_state(database)
        floor = max(state.floor, reached.sequence, reached.window) if reached else state.floor
        schema.write_state(database, replace(state, backup=True, running=False, floor=floor))
        schema.stamp(database)


def restore(backup: Path, folder: Path) -> None:
    if not backup.is_file():
        raise StoreError(f"there is no file {backup}")
    if Path(f"{backup}-wal").exists():
        raise StoreError(
            f"{backup} is a store in use, not a backup: make one with `rankd backup`, "
            "or if its daemon is gone, run `rankd recover` on its folder"
        )
    schema.verify(backup, "give a whole file from `rankd backup`")
    with locked(folder) as path:
        if path.exists():
            raise StoreError(f"{folder} already holds a store: restore into a new folder")
        reached = witness.read(path)
        install(path, lambda draft: mark_as_backup(shutil.copyfile(backup, draft), reached))


def recover(folder: Path) -> tuple[schema.State, witness.Mark | None]:
    """Treats what is left of a store as a backup. Gives its state, and how far it had got."""
    if not (folder / STORE).is_file():
        raise StoreError(f"there is no store in {folder}: {schema.REMEDY}")
    with locked(folder) as path:
        state, reached = schema.verify(path), witness.read(path)
        with schema.damage_named(path):
            mark_as_backup(path, reached)
    return state, reached
