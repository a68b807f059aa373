"""Addresses and credentials, which the client and the daemon read alike."""

import ipaddress
from pathlib import Path
from typing import NamedTuple

from rankd.base.errors import InputError
from rankd.base.flag import EnvFlag

DEFAULT_ADDRESS = "127.0.0.1:7265"
SHORTEST_TOKEN = 16


class Address(NamedTuple):
    """Where a daemon listens. As text it is HOST:PORT, with an IPv6 host in brackets."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, flag: str) -> "Address":
        host, _, port = text.rpartition(":")
        is_port = port.isascii() and port.isdecimal() and int(port) < 1 << 16
        if not (host and is_port) or "/" in host:
            raise InputError(f"{flag} must be HOST:PORT, such as {DEFAULT_ADDRESS}, not {text!r}")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    """By the text alone: what another name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_file(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_token(path: str | Path) -> str:
    token = read_file(path).strip().decode("latin-1")
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"{path} must hold one line of at least {SHORTEST_TOKEN} ASCII characters: "
            "make it with `openssl rand -hex 32`"
        )
    return token


TOKEN_FILE = EnvFlag("Holds the bearer token.", "FILE", "--token-file", parse=read_token)
