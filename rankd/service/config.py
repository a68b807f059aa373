"""What the daemon is asked for. Standard library only, so that bad flags are refused at once."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from rankd.base.algorithm import Algorithm
from rankd.base.errors import InputError
from rankd.base.flag import EnvFlag
from rankd.rank.settings import Settings
from rankd.service.edge.access import Access
from rankd.v1.access import DEFAULT_ADDRESS, Address


def _listen(text: str) -> Address:
    return Address.parse(text, "--listen")


def _http(text: str) -> Address | None:
    return Address.parse(text, "--http") if text else None


DATA = EnvFlag("The folder that holds the store.", "DIR")
LISTEN = EnvFlag(f"For gRPC. Default: {DEFAULT_ADDRESS}.", "HOST:PORT", parse=_listen)
HTTP = EnvFlag("For the status page, REST, /metrics and /readyz.", "HOST:PORT", parse=_http)
EVERY = EnvFlag("Between windows; 0 for on request. Default: 5.", "SECONDS")
ALGORITHM = EnvFlag("Default: the first write's.", "cyberrank|pagerank")
SOLVER = EnvFlag("Default: the store's, at first auto.", "auto|power|fgmres")
MAX_ITERATIONS = EnvFlag("Fail a window after N steps (100000).", "N")
BACKEND = EnvFlag("Default: a GPU if one works; cpu for follow.", "auto|cpu|cuda")
STALL = EnvFlag("A longer window means not ready. Default: 300.", "SECONDS")
LOOPBACK = _listen(DEFAULT_ADDRESS)


@dataclass(frozen=True)
class Config:
    """The flags that `serve`, `follow` and `delegate` share."""

    access: Access
    data: Annotated[Path, DATA]
    listen: Annotated[Address, LISTEN] = LOOPBACK
    http: Annotated[Address | None, HTTP] = None
    every: Annotated[float, EVERY] = 5.0
    algorithm: Annotated[str | None, ALGORITHM] = None
    damping: Annotated[float | None, EnvFlag("Default: the store's, at first 0.85.", "X")] = None
    tolerance: Annotated[float | None, EnvFlag("Default: the store's, or as in rank.", "X")] = None
    solver: Annotated[str | None, SOLVER] = None
    change_parameters: Annotated[bool, EnvFlag("Let those three differ from the store's.")] = False
    max_iterations: Annotated[int | None, MAX_ITERATIONS] = None
    backend: Annotated[str | None, BACKEND] = None
    keep: Annotated[int, EnvFlag("Windows whose values stay. Default: 3.", "N")] = 3
    stall: Annotated[float, STALL] = 300.0
    memory: Annotated[float | None, EnvFlag("What the graph may take. Default: all.", "GIB")] = None
    max_queued: Annotated[float, EnvFlag("Of writes not yet stored. Default: 8.", "GIB")] = 8.0

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of the Settings that were given in place of the store's."""
        flags = {"damping": self.damping, "tolerance": self.tolerance, "solver": self.solver}
        return {name: value for name, value in flags.items() if value is not None}

    def __post_init__(self) -> None:
        if self.algorithm not in (None, *Algorithm):
            raise InputError(f"--algorithm is cyberrank or pagerank, not {self.algorithm!r}")
        Settings(**self.parameters, max_iterations=self.max_iterations)  # which checks them
        if not 0 <= self.every < math.inf:
            raise InputError(f"--every must be 0 or more seconds, not {self.every}")
        for name in ("keep", "stall", "memory", "max_queued"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}")
        self.access.check(self.listen, "--listen")
        if self.http:
            self.access.check(self.http, "--http")
