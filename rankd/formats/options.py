"""How to read a graph. Standard library only, so that the command starts fast."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from rankd.base.algorithm import Algorithm
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.flag import Flag
from rankd.base.spelling import spell

if TYPE_CHECKING:
    from rankd.formats.table import InputTable

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}

FOR_TABLES = "source", "target", "weight", "neuron", "header", "delimiter", "where"

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
DATE = r"\d{4}-\d\d(?:-\d\d(?:[ T]\d\d:.*)?)?"


class Condition(NamedTuple):
    """What `--where` asks of a row."""

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: object) -> "Condition":
        parts = isinstance(text, str) and re.fullmatch(r"(?s)(.+?)(!=|<=|>=|==|=|<|>)(.*)", text)
        if not parts:
            raise InputError(
                f"{spell('where')} takes COLUMN=VALUE, or != < > <= >= for the =, not "
                f"{quote(text)}; a shell needs quotes round < and >"
            )
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", parts[3].strip())
        if parts[2][0] in "<>" and not re.fullmatch(f"{NUMBER}|{DATE}", value):
            raise InputError(
                f"{spell('where')} compares with {parts[2]} only to a number or to a date such as "
                f"2024-01-31, not to {quote(value)}"
            )
        return cls(parts[1].strip(), parts[2].replace("==", "="), value)


ALGORITHM = Flag("Default: cyberrank if there are stakes.", "cyberrank|pagerank")
STAKES = Flag("A table of neuron,stake.", "FILE", kind=Path)
VERTICES = Flag("More particles, one a line; id,name for numbered links.", "FILE", kind=Path)
SOURCE = Flag("A column's name, or position from 1.", "COL", "--from")
WHERE = Flag("Keep only such rows; also with != < > <= >=.", "COL=VALUE", kind=list[str])
ORDER = Flag("Number particles by first appearance, or by name.", "first|sorted")
HEADER = Flag("Whether the first row names the columns.", name="--header/--no-header")


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading. A column is a header name, or a position counted from 1."""

    algorithm: Annotated[str | None, ALGORITHM] = None
    stakes: Annotated["Path | InputTable | None", STAKES] = None
    vertices: Annotated["Path | InputTable | None", VERTICES] = None
    personalize: "Path | InputTable | None" = None
    queries: "Path | InputTable | None" = None
    missing: str = "error"  # or "ignore", to skip the queries' seeds that are not in the graph
    source: Annotated[str | None, SOURCE] = None
    target: Annotated[str | None, Flag("The column of targets.", "COL", "--to")] = None
    weight: Annotated[str | None, Flag("The column of weights.", "COL")] = None
    neuron: Annotated[str | None, Flag("The column of neurons.", "COL")] = None
    unweighted: Annotated[bool, Flag("Every link weighs 1.")] = False
    undirected: Annotated[bool, Flag("Links run both ways.")] = False
    directed: Annotated[bool, Flag("Links run one way, whatever the file declares.")] = False
    where: Annotated[str | Sequence[str] | None, WHERE] = None  # a row must meet them all
    # None: only in arrays of integers
    numbered: Annotated[bool | None, Flag("Ids are particle numbers.")] = None
    order: Annotated[str | None, ORDER] = None  # which means first
    header: Annotated[bool | None, HEADER] = None
    encoding: Annotated[str, Flag("Of text files. Default: utf-8.", "NAME")] = "utf-8"
    delimiter: Annotated[str | None, Flag("comma, semicolon, tab, pipe or space.", "NAME")] = None
    partial_stakes: bool = False  # a neuron may lack a stake, since a daemon holds the rest
    is_change: bool = False  # to a loaded graph, so `where` may well keep no row

    def __post_init__(self) -> None:
        if self.algorithm not in (None, "pagerank", "cyberrank"):
            raise InputError(
                f"{spell('algorithm')} is cyberrank or pagerank, not {self.algorithm!r}"
            )
        if self.order not in (None, "first", "sorted"):
            raise InputError(f"{spell('order')} is first or sorted, not {self.order!r}")
        if self.weight is not None and self.unweighted:
            raise InputError(
                f"{spell('weight')} and {spell('unweighted', True)} contradict each other: give one"
            )
        if self.directed and self.undirected:
            raise InputError(
                f"{spell('directed', True)} and {spell('undirected', True)} contradict each other"
            )
        object.__setattr__(self, "where", self.where if self.conditions else None)
        if self.delimiter not in (None, *DELIMITERS, *DELIMITERS.values()):
            raise InputError(f"{spell('delimiter')} is one of {', '.join(DELIMITERS)}")
        try:
            codecs.lookup(self.encoding)
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"{spell('encoding')} {self.encoding!r} is unknown: try cp1252, latin-1 or utf-16"
            ) from None

    @property
    def conditions(self) -> list[Condition]:
        if self.where is None or isinstance(self.where, list | tuple):
            return list(map(Condition.parse, self.where or ()))
        return [Condition.parse(self.where)]

    @property
    def ends_given(self) -> bool:
        return self.source is not None and self.target is not None

    def choose_algorithm(self, has_stakes: bool = False) -> str:
        """The algorithm to run, once no option is found that it would ignore."""
        staked = has_stakes or self.stakes is not None
        algorithm = self.algorithm or ("cyberrank" if staked else "pagerank")
        if algorithm == Algorithm.CYBERRANK:
            ignored = "weight", "personalize", "queries"
            self.refuse("is for pagerank, and cyberrank would ignore it", *ignored)
        else:
            self.refuse("is for cyberrank, and pagerank would ignore it", "stakes", "neuron")
        return algorithm

    def require_pagerank(self, source: object) -> None:
        """For a `source` that has no place for neurons."""
        if self.choose_algorithm() == Algorithm.CYBERRANK:
            raise InputError(f"cyberrank needs each link's neuron, and {source} has none")

    def require_stakes(self, algorithm: str, form: str) -> None:
        """Stop if cyberrank would have no stakes. `form` says what else to know of giving them."""
        if algorithm == Algorithm.CYBERRANK and self.stakes is None and not self.partial_stakes:
            raise InputError(f"cyberrank needs stakes: give {spell('stakes')}, {form}")

    def refuse(self, reason: str, *fields: str) -> None:
        """Stop if one of `fields` was given."""
        for field in fields:
            if getattr(self, field) is not None:
                raise InputError(f"{spell(field)} {reason}")
