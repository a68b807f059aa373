"""Ways to declare flags, and to share a group of them among commands."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None, *names: str, env: str | None = None) -> Any:
    """With `env`, the variable RANKD_<env> can set it too."""
    variable = env and f"RANKD_{env}"
    return typer.Option(*names, help=text, metavar=metavar, show_default=False, envvar=variable)


AsJson = Annotated[bool, option("Print one JSON object.", None, "--json")]
BackendName = Annotated[str, option("Default: a GPU if one works.", "auto|cpu|cuda")]
ShardCount = Annotated[int | None, option("Run as N processes on this host.", "N")]


def with_group(name: str, group: Callable[..., Any]) -> Callable[[Any], Any]:
    """Gives a command the flags of `group`, and what `group` makes of them as argument `name`."""
    added = inspect.signature(group).parameters

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run(**given: Any) -> Any:
            made = group(**{key: given.pop(key) for key in added})
            return command(**given, **{name: made})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        flags = [p.replace(kind=p.KEYWORD_ONLY) for p in [*own, *added.values()]]
        run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        run.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return run

    return decorate
