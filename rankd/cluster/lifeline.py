"""A shard's private socket to the `--shards` command that launched it.

Through it the leader gets the command's own input and output, so that pipes and terminals work as
with one process, and a failure gets back without the launcher's banners. A shard ends when the
socket closes, so none outlives the command.
"""

import os
import socket
import threading

VARIABLE = "RANKD_LIFELINE"


class Lifeline:
    def __init__(self, path: str, shard: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._socket.sendall(shard.to_bytes(4))
        _, streams, _, _ = socket.recv_fds(self._socket, 1, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        threading.Thread(target=self._end_with_command, name="rankd-lifeline", daemon=True).start()

    @classmethod
    def of_shard(cls, shard: int) -> "Lifeline | None":
        path = os.environ.get(VARIABLE)
        return cls(path, shard) if path else None

    def report(self, message: str) -> None:
        self._socket.sendall(message.encode(errors="backslashreplace"))

    def _end_with_command(self) -> None:
        try:
            self._socket.recv(1)
        finally:
            os._exit(1)
