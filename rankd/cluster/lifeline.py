"""A shard's private socket to the `--shards` command that launched it.

Through it the leader gets the command's own input and output, so that pipes and terminals work as
with one process, and a failure gets back without the launcher's banners. A shard ends when the
socket closes, so none outlives the command.
"""

import math
import os
import selectors
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rankd.base import shutdown
from rankd.base.errors import MORE_MEMORY, RankdError

VARIABLE = "RANKD_LIFELINE"
GREETING = struct.Struct("II")  # the shard, and its process
STARTED, FINISHED = b"\1", b"\0"  # anything else that a shard sends is the cause of a failure
POLL_SECONDS = 0.02
STOP_SECONDS = 30.0  # for the leader to end the job when asked


class StartError(RankdError):
    """A shard ended before MPI had started, and only the launcher's output tells why."""


class Lifeline:
    """A shard's end of its socket."""

    def __init__(self, path: str, shard: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        with _address(Path(path)) as address:
            self._socket.connect(address)
        self._socket.sendall(GREETING.pack(shard, os.getpid()))
        _, self._streams, _, _ = socket.recv_fds(self._socket, 1, 3)
        threading.Thread(target=self._end_with_command, name="rankd-lifeline", daemon=True).start()

    def start(self) -> None:
        """Once MPI runs. What it says until then goes to the launcher."""
        self._socket.sendall(STARTED)
        for number, stream in enumerate(self._streams):
            os.dup2(stream, number)
            os.close(stream)

    def report(self, message: str) -> None:
        self._socket.sendall(message.encode(errors="backslashreplace"))

    def finish(self) -> None:
        self._socket.sendall(FINISHED)

    def _end_with_command(self) -> None:
        try:
            self._socket.recv(1)
        finally:
            shutdown.leave(1)


class Lifelines:
    """The launching command's ends of all shards' sockets."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._stack, self._selector = stack, stack.enter_context(selectors.DefaultSelector())
        with _address(path) as address:
            self._listener = socket.create_server(address, family=socket.AF_UNIX)
        self._selector.register(stack.enter_context(self._listener), selectors.EVENT_READ)
        self._processes: dict[int, int] = {}  # by shard, of those whose line is open
        self._deadline = math.inf
        self._started: set[int] = set()
        self.finished: set[int] = set()

    def serve(self) -> bool:
        """Waits briefly, and says whether anything happened. Raises the first failure."""
        if time.monotonic() > self._deadline:
            raise RankdError("interrupted")
        ready = self._selector.select(POLL_SECONDS)
        for key, _ in ready:
            if key.fileobj is self._listener:
                self._welcome()
            else:
                self._listen(*key.data)
        return bool(ready)

    def ask_leader_to_stop(self, *signal_and_frame: object) -> None:
        """The leader gets time to end the job cleanly, unless this is the second request."""
        if 0 in self._processes and self._deadline == math.inf:
            self._deadline = time.monotonic() + STOP_SECONDS
            os.kill(self._processes[0], signal.SIGTERM)
        else:
            self._deadline = 0.0

    def kill_shards(self) -> None:
        """Their lines are closed by now, so they first get a moment to clean up and leave."""
        if self._processes:
            time.sleep(10 * POLL_SECONDS)
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)

    def _welcome(self) -> None:
        line = self._stack.enter_context(self._listener.accept()[0])
        with suppress(ConnectionError, struct.error):
            shard, process = GREETING.unpack(line.recv(GREETING.size))
            self._processes[shard] = process
            self._selector.register(line, selectors.EVENT_READ, (shard, line))
            socket.send_fds(line, [b"."], [0, 1, 2] if shard == 0 else [])

    def _listen(self, shard: int, line: socket.socket) -> None:
        message = b""
        with suppress(ConnectionError):
            message = line.recv(1 << 16)
        if not message:
            self._selector.unregister(line)
            del self._processes[shard]
            if shard not in self.finished:
                raise self._loss(shard)
        if message.startswith(STARTED):
            self._started.add(shard)
            message = message.removeprefix(STARTED)
        if message == FINISHED:
            self.finished.add(shard)
        elif message:
            raise RankdError(message.decode(errors="replace"))

    def _loss(self, shard: int) -> RankdError:
        if self._deadline != math.inf:
            return RankdError("interrupted")
        if not self._started:
            return StartError()
        return RankdError(f"shard {shard} was killed, or crashed: if memory ran out, {MORE_MEMORY}")


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's address holds about 100 bytes. On Linux, an open folder has a short path."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}" if sys.platform == "linux" else str(path)
    finally:
        os.close(folder)
