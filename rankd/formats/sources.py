"""Where bytes come from: files, folders of parts and pipes, compressed or not."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from rankd.base.display import printable
from rankd.base.errors import InputError

STDIN = Path("-")
HEAD = 1024  # enough bytes to tell formats apart

COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9]1AY&SY",
    "lz4": rb"\x04\x22\x4d\x18",
}
PACKED = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".lz4"}


def expand(paths: Sequence[Path]) -> list[Path]:
    """`paths`, with each folder replaced by its parts in sorted order."""
    files = []
    for path in map(Path, paths):
        with explained(str(path)):
            found = _parts(path) if path != STDIN and path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} is a folder with no files to read")
        files += found
    return files


def _parts(folder: Path) -> list[Path]:
    shown = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))
    return [part for path in shown for part in (_parts(path) if path.is_dir() else [path])]


def is_pipe(path: object) -> bool:
    """Whether `path` can be read only once, and so by only one shard."""
    if not isinstance(path, Path):
        return False
    return path == STDIN or path.is_fifo() or path.is_char_device() or path.parent == Path("/dev")


@contextmanager
def explained(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Turn what the system and Arrow raise while reading `name` into a message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (OSError, pa.ArrowException, *damage) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read {name}: {os.strerror(error.errno)}") from error
        detail = printable(str(error).partition("\n")[0][:200])
        raise InputError(f"{name} is damaged or cut off: {detail}") from error


class Source(io.RawIOBase):
    """The bytes of one file or pipe, decompressed, with `head` to look at beforehand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = "standard input" if path == STDIN else str(path)
        bare = path.with_suffix("") if path.suffix.lower() in PACKED else path
        self.ending = bare.suffix.lower()  # under any compression
        self.head = b""
        self._file: Any = None
        with explained(self.name):
            # Unbuffered: a thread waiting on a buffered pipe would hold its lock at exit.
            stdin = getattr(sys.stdin, "buffer", None)
            self._file = getattr(stdin, "raw", stdin) if path == STDIN else path.open("rb", 0)
            if self._file is None:
                raise InputError("standard input is closed")
            self.direct = not is_pipe(path)  # whether positions here are positions in the file
            self._read_from(self._file)
            for codec, magic in COMPRESSIONS.items():
                if re.match(magic, self.head):
                    self._read_from(pa.CompressedInputStream(io.BufferedReader(self._rest), codec))
                    break

    def transcode(self, encoding: str) -> None:
        """From here on, give as UTF-8 what is stored in `encoding`."""
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            raw = pa.PythonFile(io.BufferedReader(self._rest), "r")
            self._read_from(pa.transcoding_input_stream(raw, encoding, "utf-8"))

    def _read_from(self, stream: Any) -> None:
        """Go on with `stream`: the file itself, or a decoder of what was read until now."""
        self.direct &= stream is self._file
        self._rest, head = stream, bytearray(HEAD)
        self.head = bytes(head[: self.readinto(head)])
        self._rest = _Resumed(self.head, stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer`, unless the bytes end first."""
        view, size = memoryview(buffer), 0
        with explained(self.name):
            while size < len(view) and (count := self._rest.readinto(view[size:])):
                size += count
        return size

    def readall(self) -> bytes:
        """All the bytes, of which none may have been read yet."""
        if not self.direct:
            return super().readall()
        with explained(self.name):  # at once, which is several times as fast
            self.jump(0)
            return bytes(self._file.readall())

    def jump(self, position: int) -> None:
        """Go to `position` of a direct source."""
        self._rest = self._file
        self._file.seek(position)

    def close(self) -> None:
        if self._file is not None and self.path != STDIN:
            self._file.close()
        super().close()


class _Resumed(io.RawIOBase):
    """A stream with the bytes already taken from it put back in front."""

    def __init__(self, unread: bytes, stream: Any) -> None:
        self._unread, self._stream = unread, stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            return int(self._stream.readinto(buffer))
        taken, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)
