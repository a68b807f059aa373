"""Decides which column of a table plays which role."""

from itertools import product

from rankd.base.algorithm import Algorithm
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats import headers
from rankd.formats.options import ReadOptions
from rankd.formats.rules import ends
from rankd.formats.rules.declared import Direction
from rankd.formats.rules.samples import Sample
from rankd.formats.table import ENDS, Columns, InputTable

ROLES = ("source", "target", "weight", "neuron")


def given(options: ReadOptions) -> dict[str, str]:
    """The columns that the options name, by role."""
    return {role: str(name) for role in ROLES if (name := getattr(options, role)) is not None}


def link_columns(table: InputTable, options: ReadOptions, algorithm: str) -> Columns:
    """The options decide first, then the header's names, and then position."""
    if table.width < 2:
        raise InputError(
            f"{table.name} has one column at most, and a link needs two; "
            "in text, a comma, semicolon, tab, pipe or spaces go between them"
        )
    columns = {role: resolve(table, role, name) for role, name in given(options).items()}
    if len(set(columns.values())) < len(columns):
        raise InputError(f"{', '.join(map(spell, columns))} must name different columns")
    third = "neuron" if algorithm == Algorithm.CYBERRANK else "weight"
    wanted = ENDS if third == "weight" and options.unweighted else (*ENDS, third)
    flagged = [role for role in ENDS if role in columns]
    if table.header:
        _take_ends_by_name(table, columns)
        if third in wanted and third not in columns:
            _take_by_name(table, columns, third)
    guessed = [role for role in ENDS if role not in columns]
    _take_by_position(table, columns)
    if len(flagged) < 2:
        columns["source"], columns["target"] = ends.checked(table, columns, guessed, flagged)
    if third in wanted and third not in columns:
        _check_third(table, columns, third, options)
    return {role: columns[role] for role in wanted if role in columns}


def side_columns(table: InputTable, *roles: str) -> Columns:
    """The columns of a table such as `neuron,stake`: by name, and else by position."""
    found: dict[str, int] = {}
    for role in reversed(roles):
        named = headers.named(table.header or [], role)
        if named and named[0] not in found.values():
            found[role] = named[0]
    free = iter(_free(table, found))
    columns = {role: found[role] if role in found else next(free, -1) for role in roles}
    if -1 in columns.values():
        raise InputError(f"{table.name} needs {len(roles)} columns: {','.join(roles)}")
    return columns


def query_columns(table: InputTable) -> Columns:
    """Without a column of queries, each particle is one."""
    if table.width == 1:
        return {"particle": 0}
    if headers.named(table.header or [], "weight") or (table.width > 2 and not table.header):
        return side_columns(table, "query", "particle", "weight")
    return side_columns(table, "query", "particle")


def describe(table: InputTable, columns: Columns) -> str:
    """Which columns were taken and which were not, for the user."""
    taken = ", ".join(f"{role} = {_title(table, column)}" for role, column in columns.items())
    left = [_title(table, column) for column in _free(table, columns)]
    shown = left if len(left) <= 5 else [*left[:5], "…"]
    ignored = f"; ignored {', '.join(shown)}" if left else ""
    return f"{table.name}: {taken}{ignored}"


def _title(table: InputTable, column: int) -> str:
    if table.header and _is_named(table, column):
        return quote(table.header[column])
    return f"column {column + 1}"


def _is_named(table: InputTable, column: int) -> bool:
    return table.header is not None and not headers.is_placeholder(table.header[column])


def _free(table: InputTable, columns: Columns) -> list[int]:
    """The columns with no role yet, a data frame's unnamed index last."""
    free = [column for column in range(table.width) if column not in columns.values()]
    if headers.is_index_header(table.header or []):
        return sorted(free, key=lambda column: column == 0)
    return sorted(free, key=lambda column: not _is_named(table, column))


def resolve(table: InputTable, role: str, name: str) -> int:
    """The column that an option names."""
    header = table.header or []
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= table.width:
        return int(name) - 1
    plain = headers.plain(name)
    exact = [column for column, cell in enumerate(header) if cell == name != ""]
    alike = [column for column, cell in enumerate(header) if headers.plain(cell) == plain != ""]
    if len(found := exact or alike) == 1:
        return found[0]
    titles = ", ".join(map(quote, header[:20])) if header else "no header"
    raise InputError(
        f"{spell(role)} {quote(name)} does not pick one column of {table.name}, which has "
        f"{titles}; give a header name or a position from 1 to {table.width}"
    )


def _take_ends_by_name(table: InputTable, columns: dict[str, int]) -> None:
    """Of several candidates for an end, one is taken if it alone shares names with the other."""
    header = table.header or []
    pairs, candidates = headers.end_pairs(header), []
    for side, role in enumerate(ENDS):
        found = sorted({pair[side] for pair in pairs}) or headers.named(header, role)
        free = [column for column in found if column not in columns.values()]
        candidates.append([columns[role]] if role in columns else free)
    if any(len(found) > 1 for found in candidates):
        samples = {column: Sample(table, column) for found in candidates for column in found}
        linked = [(a, b) for a, b in product(*candidates) if samples[a].links_to(samples[b])]
        if len(linked) == 1:
            candidates = [[column] for column in linked[0]]
    for role, found in zip(ENDS, candidates, strict=True):
        _take_sole(table, columns, role, found)


def _take_by_name(table: InputTable, columns: dict[str, int], role: str) -> None:
    header = table.header or []
    found = [column for column in headers.named(header, role) if column not in columns.values()]
    exact = [column for column in found if headers.plain(header[column]) == role]
    _take_sole(table, columns, role, exact or found)


def _take_sole(table: InputTable, columns: dict[str, int], role: str, found: list[int]) -> None:
    if len(found) > 1:
        titles = " or ".join(f"{_title(table, c)} (column {c + 1})" for c in found[:5])
        raise InputError(f"{table.name}: is the {role} {titles}? Give {spell(role)}")
    if found:
        columns[role] = found[0]


def _take_by_position(table: InputTable, columns: dict[str, int]) -> None:
    header = table.header or []
    spoken_for = headers.named(header, "weight") + headers.named(header, "neuron")
    if not {*ENDS} <= {*columns} and (direction := Direction.find(table, columns)):
        spoken_for.append(direction.column)
    for role in ENDS:
        if role not in columns:
            free = [column for column in _free(table, columns) if column not in spoken_for]
            if not free:
                raise InputError(f"{table.name} has no column for the {role}: give {spell(role)}")
            columns[role] = free[0]


def _check_third(table: InputTable, columns: Columns, third: str, options: ReadOptions) -> None:
    """No column is named for the `third` role, the weight or the neuron: refuse to guess at one."""
    if third == "neuron":
        raise InputError(
            f"cyberrank needs each link's neuron, and {table.name} has no column of that name: "
            f"give {spell('neuron')}"
        )
    tested = [resolve(table, "where", each.column) for each in options.conditions]
    for column in _free(table, columns):
        is_index = table.header and column == 0
        if _is_named(table, column) or is_index:
            continue
        if table.holds_numbers(column):
            raise InputError(
                f"{table.name}: column {column + 1} has no name; "
                f"give {spell('weight', column + 1)} if it holds weights, "
                f"or {spell('unweighted', True)} to ignore it "
                f"({spell('source')} and {spell('target')} choose the ends)"
                + ("" if options.ends_given else ends.caution(table, column))
            )
        if not options.ends_given and column not in tested:
            raise InputError(
                f"{table.name}: column {column + 1} has no name, and is not all numbers; say which "
                f"columns are the ends with {spell('source')} and {spell('target')}, "
                f"or give {spell('unweighted', True)} to take the first two ({spell('weight')} "
                "names a column of weights)"
            )
