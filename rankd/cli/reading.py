"""The flags that say how to read a graph, which `rankd rank` and `rankd push` share."""

from pathlib import Path
from typing import Annotated, Any

from rankd.cli.flags import option


def reading_flags(
    stakes: Annotated[Path | None, option("A table of neuron,stake.", "FILE")] = None,
    algorithm: Annotated[
        str | None, option("Default: cyberrank if there are stakes.", "cyberrank|pagerank")
    ] = None,
    source: Annotated[
        str | None, option("A column's name, or position from 1.", "COL", "--from")
    ] = None,
    target: Annotated[str | None, option("The column of targets.", "COL", "--to")] = None,
    weight: Annotated[str | None, option("The column of weights.", "COL")] = None,
    neuron: Annotated[str | None, option("The column of neurons.", "COL")] = None,
    unweighted: Annotated[bool, option("Every link weighs 1.", None, "--unweighted")] = False,
    undirected: Annotated[bool, option("Links run both ways.", None, "--undirected")] = False,
    header: Annotated[
        bool | None,
        option("Whether the first row names the columns.", None, "--header/--no-header"),
    ] = None,
    numbered: Annotated[bool, option("Ids are particle numbers.", None, "--numbered")] = False,
    delimiter: Annotated[
        str | None, option("comma, semicolon, tab, pipe or space.", "NAME")
    ] = None,
    encoding: Annotated[str, option("Of text files. Default: utf-8.", "NAME")] = "utf-8",
    vertices: Annotated[
        Path | None, option("More particles, one a line; id,name for numbered links.", "FILE")
    ] = None,
) -> dict[str, Any]:
    """Fields of ReadOptions. A command makes it when it can report a bad one."""
    return locals()
