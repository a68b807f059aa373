"""What `--shards` does, for every command that has it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from rankd.base import shutdown
from rankd.base.errors import InputError
from rankd.base.flag import Flag
from rankd.cli import terminal
from rankd.cli.flags import ShardCount
from rankd.cluster import start

if TYPE_CHECKING:
    from rankd.cluster.collectives import Cluster

TRANSPORT = Flag("How shards exchange values.", "auto|ipc|nccl|host")


@contextmanager
def on_shards(
    shards: ShardCount = None, transport: Annotated[str, TRANSPORT] = "auto"
) -> Iterator["Cluster"]:
    """This shard's cluster. A process that launches the shards instead exits when they have."""
    if start.launched()[0] == 1 and shards not in (None, 1):
        from rankd.cluster.launch import run_shards

        run_shards(shards, sys.argv[1:])
        raise SystemExit
    with start.join(transport, terminal.report_failure) as cluster:
        shutdown.on_interrupt(cluster.interrupt)
        if shards not in (None, cluster.shards):
            raise InputError(
                f"--shards is {shards}, but the launcher started {cluster.shards}: drop it"
            )
        yield cluster


# The groups of flags after it are built within the cluster, so that one shard reports a bad flag.
OnShards = Annotated["Cluster", on_shards]
