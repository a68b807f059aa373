"""Makes Click's commands of annotated functions.

A parameter that is annotated with a Flag is one flag. Any other that has no default is a group of
flags: a dataclass, or `Annotated[type, function]`, whose own parameters are read in the same way,
and whose result the command gets. Groups are built in order, and context managers are entered.

Typer does much the same, but loads pydantic to do it, which takes longer than many a command.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from inspect import Parameter, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import click

from rankd.base.flag import Flag


class Command(click.Command):
    """Named after its function, whose docstring is its help."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._flags = function, list(_flags(function))
        params = [_click_parameter(*each) for each in self._flags]
        super().__init__(function.__name__.rstrip("_"), params=params, help=function.__doc__)

    def invoke(self, ctx: click.Context) -> Any:
        with ExitStack() as stack:
            return _call(self._function, ctx.params, stack)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        if rows := [(str(flag.metavar), flag.text) for _, flag in self._flags if flag.positional]:
            with formatter.section("Arguments"):
                formatter.write_dl(rows)


def _declared(function: Callable[..., Any]) -> Iterator[tuple[Parameter, Any]]:
    """Each parameter with its Flag, or with what builds its group."""
    for parameter in signature(function).parameters.values():
        source = (get_args(parameter.annotation) or [parameter.annotation])[-1]
        if isinstance(source, Flag) or parameter.default is parameter.empty:
            yield parameter, source


def _flags(function: Callable[..., Any]) -> Iterator[tuple[Parameter, Flag]]:
    """Its own first, and then those of its groups."""
    for parameter, source in sorted(_declared(function), key=lambda each: callable(each[1])):
        yield from _flags(source) if callable(source) else [(parameter, source)]


def _call(function: Callable[..., Any], given: dict[str, Any], stack: ExitStack) -> Any:
    """A flag that was not given leaves its parameter's default."""
    arguments = {}
    for parameter, source in _declared(function):
        if callable(source):
            group = _call(source, given, stack)
            enters = isinstance(group, AbstractContextManager)
            arguments[parameter.name] = stack.enter_context(group) if enters else group
        elif (value := given[parameter.name]) not in (None, ()):
            value = list(value) if isinstance(value, tuple) else value
            arguments[parameter.name] = source.parse(value) if source.parse else value
    return function(**arguments)


def _click_parameter(parameter: Parameter, flag: Flag) -> click.Parameter:
    kind = flag.kind or get_args(parameter.annotation)[0]
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if many := get_origin(kind) is list:
        (kind,) = get_args(kind)
    kind = str if flag.parse else click.Path(path_type=Path) if kind is Path else kind
    required = parameter.default is parameter.empty
    traits: dict[str, Any] = {"type": kind, "required": required}
    if flag.positional:
        usage = f"{flag.metavar}..." if many else flag.metavar
        traits |= {"metavar": usage if required else f"[{usage}]", "nargs": -1 if many else 1}
        return click.Argument([parameter.name], **traits)
    if kind is bool:
        traits |= {"is_flag": True, "default": None}
    name = flag.name or "--" + parameter.name.replace("_", "-")
    variable = "RANKD_" + name[2:].replace("-", "_").upper() if flag.env is True else flag.env
    traits |= {"multiple": many, "metavar": flag.metavar, "help": flag.text}
    return click.Option([parameter.name, name], envvar=variable or None, show_envvar=True, **traits)
