"""The flags that several commands have."""

from typing import Annotated

from rankd.base.flag import Flag

Epsilon = Annotated[
    float | None, Flag("In place of a tolerance: push residuals above X a link.", "X")
]
Missing = Annotated[str, Flag("What to do with seeds that are no particles.", "error|ignore")]
AsJson = Annotated[bool, Flag("Print one JSON object.", name="--json")]
BackendName = Annotated[str, Flag("Default: a GPU, if one works and pays.", "auto|cpu|cuda")]
ShardCount = Annotated[int | None, Flag("Run as N processes on this host.", "N")]
