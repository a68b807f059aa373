"""Lets a parameter, or a dataclass's field, say where it is declared how the command takes it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Flag(NamedTuple):
    """Used as `Annotated[type, Flag(...)]`. cli/commands.py reads it."""

    text: str  # for --help
    metavar: str | None = None
    name: str | None = None  # such as "--from", if it does not follow from the parameter's
    env: bool | str = False  # whether RANKD_<NAME> can set it too; or else which variable can
    parse: Callable[[Any], object] | None = None  # makes the value from the text that was typed
    kind: Any = None  # the type that is read, if it is not the annotated one
    positional: bool = False


EnvFlag = partial(Flag, env=True)
Positional = partial(Flag, positional=True)
