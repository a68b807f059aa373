"""The commands that work on a data folder: serve, restore and recover."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rankd.base.flag import EnvFlag, Positional
from rankd.cli.shards import TRANSPORT, on_shards
from rankd.cli.startup import quick_imports
from rankd.service.config import DATA, Config

if TYPE_CHECKING:
    from rankd.cluster.collectives import Cluster


def shard_flags(
    shards: Annotated[int | None, EnvFlag("Run as N processes here.", "N")] = None,
    transport: Annotated[str, TRANSPORT._replace(env=True)] = "auto",
) -> AbstractContextManager["Cluster"]:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its lines are not JSON, and repeat ours
    return on_shards(shards, transport)


DaemonShards = Annotated["Cluster", shard_flags]
Data = Annotated[Path, DATA]


def serve(config: Config, cluster: DaemonShards) -> None:
    """Run the daemon. It takes links, ranks every window, and publishes its root."""
    with quick_imports():
        from rankd import daemon

    daemon.run(daemon.serve, config, cluster)


def restore(
    file: Annotated[Path, Positional("What `rankd backup` wrote.", "FILE")], data: Data
) -> None:
    """Check a backup, and make it the store of a new data folder."""
    from rankd.service.store import folder

    folder.restore(file, data)
    print(f"restored {file} into {data}")


def recover(data: Data) -> None:
    """Let a store that has lost writes go on, under new numbers."""
    from rankd.service.store import folder

    state, reached = folder.recover(data)
    print(f"{data} keeps all up to write {state.sequence} and window {state.window}")
    if reached and reached.commits > state.commits:
        print(f"it had reached write {reached.sequence} and window {reached.window}")
    print("start the daemon, and send again any later links, stakes and vectors")
