"""What the follower is asked for. Standard library only, so that bad flags are refused at once."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from rankd.base.algorithm import Algorithm
from rankd.base.errors import InputError
from rankd.base.flag import EnvFlag
from rankd.chain.node.url import NodeUrl
from rankd.service.config import Config


@dataclass(frozen=True)
class Following:
    """Which node to follow, from where, and how fast."""

    node: Annotated[
        NodeUrl, EnvFlag("Its RPC port: http://127.0.0.1:26657.", "URL", parse=NodeUrl.parse)
    ]
    export: Annotated[Path | None, EnvFlag("Start from a file of `cyber export`.", "FILE")] = None
    height: Annotated[int | None, EnvFlag("The export's height.", "N")] = None
    node_rate: Annotated[float, EnvFlag("Queries a second, at most. Default: 2000.", "N")] = 2000.0

    def __post_init__(self) -> None:
        if (self.export is None) != (self.height is None):
            raise InputError("give --export and --height together")
        if self.height is not None and not 0 <= self.height < 2**62:
            raise InputError(f"--height must be a block's height, or 0, not {self.height}")
        if not 0 < self.node_rate < math.inf:
            raise InputError(f"--node-rate must be above 0, not {self.node_rate}")


def for_chain(config: Config) -> Config:
    """Refuses the flags of `serve` that would change a chain's roots."""
    if config.algorithm == Algorithm.PAGERANK:
        raise InputError("a chain is ranked with cyberrank: drop --algorithm")
    if given := list(config.parameters):
        raise InputError(f"the chain sets the rank's parameters: drop --{given[0]}")
    return config
