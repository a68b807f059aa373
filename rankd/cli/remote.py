"""What the commands that call a daemon have in common."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rankd.base.errors import InputError
from rankd.base.flag import EnvFlag, Flag
from rankd.v1.access import DEFAULT_ADDRESS, TOKEN_FILE

if TYPE_CHECKING:
    from rankd.client import Client

PATIENCE = 3.0  # seconds for which a daemon that is away is tried again


def client_flags(
    server: Annotated[str, EnvFlag(f"Default: {DEFAULT_ADDRESS}.", "HOST:PORT")] = DEFAULT_ADDRESS,
    token: Annotated[str | None, TOKEN_FILE] = None,
    tls: Annotated[bool, EnvFlag("Use TLS on loopback too.")] = False,
    ca: Annotated[Path | None, EnvFlag("Who signed the daemon's key.", "FILE")] = None,
    cert: Annotated[Path | None, EnvFlag("A client certificate.", "FILE")] = None,
    key: Annotated[Path | None, EnvFlag("Its key.", "FILE")] = None,
    allow_plaintext: Annotated[bool, EnvFlag("No TLS beyond loopback.")] = False,
    timeout: Annotated[
        float | None, Flag("Default: 30 to read, else 3600.", "SECONDS", env="RANKD_CALL_TIMEOUT")
    ] = None,
) -> "Client":
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # a failure gets one message
    from rankd.client import Client

    if (cert is None) != (key is None):
        raise InputError("give --cert and --key together")
    if timeout is not None and not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be above 0, not {timeout}")
    return Client(
        server,
        token=token,
        tls=tls,
        ca=ca,
        identity=(cert, key) if cert and key else None,
        allow_plaintext=allow_plaintext,
        timeout=timeout or 30.0,
        long_timeout=timeout or 3600.0,
        patience=PATIENCE,
    )


Remote = Annotated["Client", client_flags]
