"""The commands that read from a daemon."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from rankd.base.display import printable
from rankd.base.errors import InputError
from rankd.base.flag import Flag, Positional
from rankd.cli import terminal
from rankd.cli.flags import AsJson, Epsilon, Missing
from rankd.cli.remote import Remote
from rankd.cli.terminal import answer
from rankd.rank.settings import check_top
from rankd.v1 import limits

if TYPE_CHECKING:
    from rankd.client import Near, Page, Window

Number = Annotated[int | None, Flag("Default: the newest.", "N", "--window")]
Count = Annotated[int, Flag("Show the N best. Default: 10.", "N", "--top")]
Particle = Annotated[str, Positional("Its name.", "PARTICLE")]


def window(client: Remote, as_json: AsJson = False) -> None:
    """Close a window now, and wait for its root."""
    _show_window(client.close_window(), as_json)


def root(client: Remote, number: Number = None, as_json: AsJson = False) -> None:
    """Show a published window."""
    _show_window(client.window(number), as_json)


def watch(
    client: Remote,
    after: Annotated[int | None, Flag("The last window seen; 0 for all.", "N")] = None,
    as_json: Annotated[bool, Flag("Print a JSON object a line.", name="--json")] = False,
) -> None:
    """Show each window as it is published."""
    for published in client.subscribe(after):
        line = f"{published.head.number}  {published.head.root.hex()}"
        answer(published.document(), as_json, [line])


def top(
    client: Remote,
    count: Count = 10,
    number: Number = None,
    near: Annotated[
        list[str] | None, Flag("Personalise by this seed. Repeat it for more.", "PARTICLE")
    ] = None,
    among: Annotated[str | None, Flag("List only the members of this set.", "SET")] = None,
    damping: Annotated[float | None, Flag("With --near. Default: the window's.", "X")] = None,
    tolerance: Annotated[float | None, Flag("With --near. Default: the window's.", "X")] = None,
    epsilon: Epsilon = None,
    missing: Missing = "error",
    as_json: AsJson = False,
) -> None:
    """Show the best particles."""
    check_top(count)
    how: dict[str, Any] = {"damping": damping, "tolerance": tolerance, "epsilon": epsilon}
    if near:
        found = client.near(near, count, among=among, missing=missing, window=number, **how)
        _show_near(found, count, as_json)
    elif missing != "error" or any(value is not None for value in how.values()):
        flag = next((name for name, value in how.items() if value is not None), "missing")
        raise InputError(f"--{flag} is for a personalised query: give --near too")
    else:
        _show_pages(partial(client.top, among=among), count, number, as_json)


def find(
    client: Remote,
    text: Annotated[str, Positional("All or part of a name.", "TEXT")],
    count: Count = 10,
    number: Number = None,
    as_json: AsJson = False,
) -> None:
    """Show the particles whose names hold a text, in any case."""
    check_top(count)
    _show_pages(partial(client.find, text), count, number, as_json)


def links(
    client: Remote,
    particle: Particle,
    back: Annotated[bool, Flag("Those that link to it.")] = False,
    count: Count = 10,
    as_json: AsJson = False,
) -> None:
    """Show the best particles that one links to."""
    check_top(count)
    read = client.backlinks if back else client.out_links
    _show_pages(partial(read, particle), count, None, as_json)


def explain(client: Remote, particle: Particle, count: Count = 10, as_json: AsJson = False) -> None:
    """Show which links give a particle its rank, and how much."""
    check_top(count)
    _show_pages(partial(client.explain, particle), count, None, as_json)


def prove(
    client: Remote, particle: Particle, number: Number = None, as_json: AsJson = False
) -> None:
    """Show a particle's value, with its proofs. They tie it to a window's roots."""
    page = client.values([particle], window=number, verify=True)
    document = page.entries[0].document(page.window.number)
    lines = [f"{key:<9}{printable(str(document[key]))}" for key in list(document)[:4]]
    lines += [f"root     {page.window.root.hex()}", "both proofs hold; --json prints them"]
    answer(document, as_json, lines)


def status(client: Remote, as_json: AsJson = False) -> None:
    """Show where a daemon stands. Fails if its windows fail or stall."""
    found = client.status()
    document = {
        "algorithm": found.algorithm or None,
        "sequence": found.sequence,
        "particles": found.particles,
        "window": found.window and found.window.number,
        "vectors": found.vectors.count if found.vectors else 0,
        "trouble": found.trouble or None,
    }
    lines = (f"{key:<11}{'none' if value is None else value}" for key, value in document.items())
    sets = (f"set        {printable(name)}: {size:,}" for name, size in found.sets.items())
    answer(document | {"sets": found.sets}, as_json, [*lines, *sets])
    if found.trouble:
        terminal.report_failure(found.trouble)
        raise SystemExit(1)


def _show_window(published: "Window", as_json: bool) -> None:
    document = published.document()
    lines = [f"window   {document['window']}, up to write {document['sequence']}"]
    if published.reason:
        lines.append(f"reason   {published.reason}")
    lines += [f"names    {document['names_root']}", *terminal.summary_lines(document)]
    answer(document, as_json, lines)


def _show_near(near: "Near", count: int, as_json: bool) -> None:
    best, number = [entry.row() for entry in near.entries[:count]], near.window.number
    how = {"iterations": near.iterations, "error_bound": near.error_bound, "method": near.method}
    document = {"window": number, "particles": best, **how, "skipped": near.skipped}
    answer(document, as_json, [*terminal.table(best, "pagerank"), f"window {number}"])


def _show_pages(read: Callable[..., "Page"], count: int, number: int | None, as_json: bool) -> None:
    first = read(min(count, limits.PAGE), window=number)
    head, pages = first.window, [first]
    for offset in range(limits.PAGE, min(count, first.total), limits.PAGE):  # all from one window
        pages.append(read(min(count - offset, limits.PAGE), offset, window=head.number))
    best = [entry.row() for page in pages for entry in page.entries][:count]
    document = {"window": head.number, "particles": best, "total": first.total}
    footer = f"{len(best):,} of {first.total:,} particles, in window {head.number}"
    answer(document, as_json, [*terminal.table(best, head.algorithm), footer])
