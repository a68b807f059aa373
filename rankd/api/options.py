"""The keywords of the Python calls, for type checkers, and the settings that they stand for."""

from collections.abc import Sequence
from typing import Any, TypedDict

from rankd.formats.options import ReadOptions
from rankd.formats.read.frames import names_table
from rankd.formats.read.graph_objects import is_graph
from rankd.rank.settings import Settings

DEFAULTS = Settings()


class SolverOptions(TypedDict, total=False):
    """How to rank: the fields of `Settings`."""

    damping: float
    tolerance: float | None
    iterations: int | None
    max_iterations: int | None
    solver: str


class SourceOptions(TypedDict, total=False):
    """How to read links: fields of `ReadOptions`. Each is the flag of that name."""

    source: str | int | None  # --from
    target: str | int | None  # --to
    weight: str | int | None  # for a graph object, None ignores its weights
    unweighted: bool
    vertices: Any  # a path, a table or a list
    undirected: bool
    directed: bool  # False means undirected, as in igraph
    where: str | Sequence[str] | None
    numbered: bool | None  # by default, only NumPy and CuPy integers are particle numbers
    order: str | None  # "sorted" numbers the first links' particles by name
    header: bool | None
    encoding: str
    delimiter: str | None


class Options(SolverOptions, SourceOptions, total=False):
    """What a call takes that both reads and ranks."""

    backend: str


def check_keywords(options: Any, allowed: type, call: str) -> None:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"{call}() has no option {min(unknown)!r}")


def settings_of(options: Any, call: str) -> Settings:
    if not options:
        return DEFAULTS  # making them anew would outlast a short query
    check_keywords(options, SolverOptions, call)
    return Settings(**options)


def take_settings(options: Any, call: str) -> Settings:
    """Removes the solver's keywords from `options`."""
    check_keywords(options, Options, call)
    solving = SolverOptions.__annotations__.keys() & options.keys()
    return Settings(**{key: options.pop(key) for key in solving})


def read_options(links: Any, keywords: Any, **fixed: Any) -> ReadOptions:
    fields = {"algorithm": "pagerank", **keywords, **fixed}
    if is_graph(links) and "weight" in fields and fields["weight"] is None:
        fields["unweighted"] = True
    if fields.get("directed") is False:
        fields.setdefault("undirected", True)
    if fields.get("vertices") is not None:
        fields["vertices"] = names_table(fields["vertices"], "vertices")
    return ReadOptions(**fields)
