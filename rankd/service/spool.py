"""Where a write waits until all of it has come, so that a slow sender holds up no other."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from rankd.service.limits import Quota
from rankd.service.store import Store

IN_MEMORY = 8 << 20  # bytes of a write; the rest goes to a nameless file beside the store


@contextmanager
def spooled(
    messages: Iterable[bytes], store: Store, queued: Quota
) -> Iterator[tuple[IO[bytes], Iterator[bytes]]]:
    """A file, and the messages, each of which counts against `queued` until the block ends."""

    def counted() -> Iterator[bytes]:
        for message in messages:
            stack.enter_context(queued.taken(len(message)))
            yield message

    folder = str(store.path.parent)
    with store.disk_errors(), ExitStack() as stack:
        yield stack.enter_context(SpooledTemporaryFile(IN_MEMORY, dir=folder)), counted()
