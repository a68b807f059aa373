"""What the command shows. Results go to standard output, and all else to standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rankd.formats.display import printable


def report_failure(message: str) -> None:
    print("rankd:", *map(printable, message.splitlines()), file=sys.stderr, flush=True)


@contextmanager
def progress(shown: bool) -> Iterator[Callable[[str], None]]:
    """A way to say what is going on, which on a terminal is a line with a spinner."""
    if shown:
        _show_log()
    if not (shown and sys.stderr.isatty()):
        yield lambda text: None
        return
    from rich.console import Console

    with Console(stderr=True).status("starting") as status:
        yield status.update


def show(result: dict[str, Any], as_json: bool) -> None:
    for note in result["notes"]:
        print("rankd:", printable(note), file=sys.stderr)
    print(json.dumps(result) if as_json else "\n".join(_lines(result)), flush=True)


def _lines(result: dict[str, Any]) -> Iterator[str]:
    best = [(repr(entry["value"]), printable(entry["particle"])) for entry in result["top"]]
    if best:
        width = max(len(value) for value, _ in best)
        align = "<" if result["algorithm"] == "pagerank" else ">"
        for value, name in [("rank", "particle"), *best]:
            yield f"{value:{align}{width}}  {name}"
        yield ""
    bound = (
        "" if result["error_bound"] is None else f", L1 error at most {result['error_bound']:.2g}"
    )
    shards = f"; {result['shards']} shards on {result['backend']}, {result['transport']} transport"
    times = (f"{phase} {_duration(seconds)}" for phase, seconds in result["seconds"].items())
    yield f"root     {result['root']}"
    yield f"graph    {result['particles']:,} particles, {result['links']:,} links"
    yield f"method   {result['algorithm']}, {result['iterations']:,} iterations{bound}"
    yield f"backend  {result['device']}{shards if result['shards'] > 1 else ''}"
    yield f"time     {', '.join(times)}"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.1f} ms"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print("rankd:", record.getMessage(), file=sys.stderr, flush=True)


def _show_log() -> None:
    logger = logging.getLogger("rankd")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Notes()]
