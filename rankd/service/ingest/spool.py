"""Where a write waits until all of it has come, so that a slow sender holds up no other."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, Protocol, TypeVar

from rankd.base.errors import InputError
from rankd.service.quota import Quota
from rankd.service.store.database import Store

IN_MEMORY = 8 << 20  # bytes of a write; the rest goes to a nameless file beside the store

Piece = TypeVar("Piece")


class Spool(Generic[Piece]):
    """A list whose items are in a temporary file, which other spools may share.

    Pickles are safe here: this process wrote them, to a file that has no name.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: list[int] = []

    def append(self, piece: Piece) -> None:
        """All of a file's pieces go in before any is read."""
        self._places.append(self._file.tell())
        pickle.dump(piece, self._file, protocol=5)

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Piece]:
        for place in self._places:
            self._file.seek(place)
            yield pickle.load(self._file)


class Incoming(Protocol):
    """A write that checks each message, and keeps what it holds in spools."""

    ending: str  # the field that its last message must have
    committed: bool  # once that has come

    def take(self, message: bytes) -> None: ...


Write = TypeVar("Write", bound=Incoming)


@contextmanager
def received(
    messages: Iterable[bytes], store: Store, queued: Quota, begin: Callable[[IO[bytes]], Write]
) -> Iterator[Write]:
    """The whole of a write, which counts against `queued` until the block ends."""
    folder = str(store.path.parent)
    with store.disk_errors(), ExitStack() as stack:
        file = stack.enter_context(SpooledTemporaryFile(IN_MEMORY, dir=folder))
        write = begin(file)
        for message in messages:
            if write.committed:
                raise InputError(f"a message follows the {write.ending}")
            stack.enter_context(queued.taken(len(message)))
            write.take(message)
        if not write.committed:  # gRPC may report a broken stream as one that ended
            raise InputError(f"the stream ended with no {write.ending}, so nothing was stored")
        file.flush()  # a full disk shows here, before the store is touched
        yield write
