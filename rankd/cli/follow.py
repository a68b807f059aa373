"""The commands for a go-cyber validator: follow, audit and delegate."""

from dataclasses import replace
from typing import Annotated

from rankd.base.display import printable
from rankd.base.errors import InputError
from rankd.base.flag import Flag
from rankd.chain.follow.config import Following, for_chain
from rankd.cli.flags import AsJson
from rankd.cli.remote import Remote
from rankd.cli.serve import DaemonShards
from rankd.cli.startup import quick_imports
from rankd.cli.terminal import answer
from rankd.service.config import Config
from rankd.v1 import limits

SHOWN = 20  # windows, without --json
ChainConfig = Annotated[Config, for_chain]


def follow(asked: Following, config: ChainConfig, cluster: DaemonShards) -> None:
    """Audit a go-cyber node's rank, and answer its queries."""
    with quick_imports():
        from rankd import daemon
        from rankd.chain.follow import sidecar

    sidecar.make_way()
    config = replace(config, backend=config.backend or "cpu", access=config.access.for_followers())
    daemon.run(daemon.follow, config, cluster, asked)


def delegate(config: ChainConfig, cluster: DaemonShards) -> None:
    """Rank what a modified go-cyber node hands over."""
    with quick_imports():
        from rankd import daemon

    daemon.run(daemon.delegate, config, cluster)


def audit(
    client: Remote,
    last: Annotated[int | None, Flag("Windows. Default: 20; 1000 with --json.", "N")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a follower's windows compare with its node's."""
    from rankd.chain.follow.report import audit_document, audit_lines
    from rankd.cli.audit import fetch_audit

    if last is not None and last < 1:
        raise InputError(f"--last must be 1 or more, not {last}")
    report = fetch_audit(client, last or (limits.PAGE if as_json else SHOWN))
    answer(audit_document(report), as_json, map(printable, audit_lines(report)))
