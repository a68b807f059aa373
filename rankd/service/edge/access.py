"""Who may reach the daemon. The gRPC and HTTP ports follow the same rules."""

import hmac
import os
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from rankd.base.errors import InputError
from rankd.base.flag import EnvFlag
from rankd.service.edge import peers
from rankd.service.errors import DeniedError
from rankd.v1.access import TOKEN_FILE, Address, is_loopback

ROOT = 0


def read_users(given: list[str]) -> frozenset[int]:
    return frozenset(map(_uid, " ".join(given).replace(",", " ").split()))


def _uid(user: str) -> int:
    import pwd  # here, since every command loads this module, and Windows has no pwd

    try:
        uid = int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        raise InputError(f"--allow-user: this host has no user {user!r}") from None
    if not peers.is_visible(uid):
        raise InputError(
            f"--allow-user: the daemon's user namespace hides user {user}: "
            "run it outside one (PrivateUsers=no under systemd), or use --token-file"
        )
    return uid


USERS = EnvFlag(
    "Let this user of the host in too.",
    "NAME|UID",
    "--allow-user",
    parse=read_users,
    kind=list[str],
)
CLIENT_CA = EnvFlag("Admit only certificates that this signed.", "FILE")


@dataclass(frozen=True)
class Access:
    """A caller is known by a token, by a certificate, or else as a user of this host."""

    certificate: Annotated[Path | None, EnvFlag("Serve TLS.", "FILE", "--tls-cert")] = None
    key: Annotated[Path | None, EnvFlag("The certificate's key.", "FILE", "--tls-key")] = None
    client_ca: Annotated[Path | None, CLIENT_CA] = None
    token: Annotated[str | None, TOKEN_FILE] = field(default=None, repr=False)
    allow_plaintext: Annotated[bool, EnvFlag("No TLS beyond loopback.")] = False
    allow_anonymous: Annotated[str | None, EnvFlag("What anyone may do.", "reads|all")] = None
    users: Annotated[frozenset[int], USERS] = frozenset()  # besides the daemon's own and root

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise InputError("give --tls-cert and --tls-key together")
        if self.client_ca and not self.certificate:
            raise InputError("--client-ca needs --tls-cert and --tls-key")
        if self.allow_anonymous not in (None, "reads", "all"):
            raise InputError(f"--allow-anonymous is reads or all, not {self.allow_anonymous!r}")
        if self.allow_anonymous and self.client_ca:
            raise InputError("--client-ca admits no caller without a certificate: use a token")
        if self.allow_anonymous == "all" and self.token:
            raise InputError("--allow-anonymous all would ignore --token-file: give one of them")
        if self.users and not self.by_user:
            raise InputError(
                "--allow-user has no effect with --token-file, --client-ca or "
                "--allow-anonymous all: give one of them"
            )
        self.tls_context()

    @property
    def by_user(self) -> bool:
        return not (self.token or self.client_ca or self.allow_anonymous == "all")

    def for_followers(self) -> "Access":
        """A chain is public, so all users may read, unless a token or certificate is asked for."""
        return replace(self, allow_anonymous="reads") if self.by_user else self

    def check(self, address: Address, flag: str) -> None:
        """Refuses an address that would be more open than the flags say."""
        if is_loopback(address.host):
            if self.by_user and not peers.working_lookup():
                raise InputError(
                    "this system cannot tell the daemon which user calls: "
                    "give --token-file, or --allow-anonymous all to let every user in"
                )
            return
        exposed = f"{flag} {address} can be reached from other hosts"
        if not (self.certificate or self.allow_plaintext):
            raise InputError(f"{exposed}: give --tls-cert and --tls-key, or --allow-plaintext")
        if self.by_user:
            raise InputError(
                f"{exposed}: give --token-file or --client-ca, or --allow-anonymous all"
            )

    def admits(self, authorization: str, reading: bool) -> bool:
        """Certificates are checked by TLS, before any call."""
        if self.token is None or (reading and self.allow_anonymous):
            return True
        expected = f"Bearer {self.token}".encode()
        return hmac.compare_digest(authorization.encode(errors="replace"), expected)

    def asks_user(self, reading: bool) -> bool:
        return self.by_user and not (reading and self.allow_anonymous)

    def check_user(self, client: peers.Endpoint, server: peers.Endpoint) -> None:
        """Root is let in, since it can read and change the store anyway."""
        uid = peers.user_of(client, server)
        if uid is None:
            raise DeniedError(
                "the daemon cannot tell which user calls: "
                "call as its own user or as root, or start it with --token-file"
            )
        if uid not in (os.geteuid(), ROOT, *self.users):
            raise DeniedError(
                f"the daemon belongs to another user: start it with --allow-user {uid} to be let in"
            )

    def tls_context(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
            if self.client_ca:
                context.load_verify_locations(self.client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except OSError as error:
            files = ", ".join(map(str, filter(None, [self.certificate, self.key, self.client_ca])))
            raise InputError(f"cannot use {files} for TLS: {error.strerror}") from error
        return context
