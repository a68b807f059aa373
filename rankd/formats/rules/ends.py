"""Tests the two columns that were taken as the ends against the rest of the table.

Ends of two kinds, such as readers and books, share no name and are sound. So a guess counts as
wrong only if it took the rows' ids or times, or if another pair of columns looks more like links.
"""

import re
from itertools import combinations, permutations, starmap

from rankd.base.errors import InputError
from rankd.base.spelling import spell
from rankd.formats import headers
from rankd.formats.rules.samples import MEASURES, Sample
from rankd.formats.table import ENDS, Columns, InputTable

COLUMNS = 12  # that are looked at
PARENTS = re.compile(r"parent|manager|boss|supervisor|reports|reply|prev|next")
RELATIONS = {*headers.RELATIONS, "type", "kind", "label", "layer"}
# The last letters of twin titles that put the target first: node2 and node1, payee and payer.
BACKWARDS = "10", "21", "ba", "er"
AS_LINKS = "write one link a row"

Pair = tuple[Sample, Sample]


def checked(
    table: InputTable, columns: Columns, guessed: list[str], flagged: list[str]
) -> tuple[int, int]:
    """The source and the target: those of `columns`, unless they are surely others.

    `guessed` has the roles that were given by position, and `flagged` those that the user chose.
    """
    ends = columns["source"], columns["target"]
    spare = _spare_columns(table, columns)
    if len(guessed) == 2 and table.header:
        _refuse_vertices(table, *ends)
        if table.is_index(ends[1]) and not table.is_index(ends[0]):
            ends = ends[1], ends[0]
        if headers.are_source_and_target(table.header[ends[1]], table.header[ends[0]]):
            ends = ends[1], ends[0]
    if len(spare) < (1 if guessed else 2):  # no other columns could be the ends
        return ends
    source, target = guess = Sample(table, ends[0]), Sample(table, ends[1])
    if not guessed:  # by name, yet "from" and "to" may be when a link began and ended
        if source.is_date and target.is_date:
            raise _doubt(table, guess, "hold dates, so ", [])
        return ends
    others = [Sample(table, column) for column in spare]
    _refuse_matrix(table, source, [target, *others])
    _refuse_neighbours(table, source, [target, *others])
    by_role = dict(zip(ENDS, guess, strict=True))
    unfit = [by_role[role] for role in guessed if _is_unfit(by_role[role], source, target)]
    fit = [end for end in guess if end not in unfit]
    fit += [each for each in others if not (each.is_measure or each.is_time or each.is_key)]
    rivals = [
        _in_order(*pair)
        for pair in combinations(sorted(fit, key=lambda each: each.column), 2)
        if {*pair} != {source, target}
        and all(by_role[role] in pair for role in flagged)
        and _is_rival(pair, guess, bool(unfit))
    ]
    shared = source.links_to(target)
    # A title such as "id" or "date" rules a column out, and then a sole rival is taken.
    ruled_out = any(
        end.is_time or end.is_key or (end.title.endswith("id") and end.counts_rows)
        for end in unfit
        if end.title
    )
    is_sole = len(guessed) == 2 and len(rivals) == 1
    if ruled_out and is_sole and (not shared or _are_twins(*rivals[0])):
        return rivals[0][0].column, rivals[0][1].column
    hopeless = any(end.is_key or end.is_time or end.title in headers.RELATIONS for end in unfit)
    if rivals or (hopeless and not shared and len(fit) > 1):
        raise _doubt(table, guess, "" if shared else "share no name, so ", rivals)
    return ends


def caution(table: InputTable, column: int) -> str:
    """What to add to the advice on an unnamed `column` of numbers, if it may well hold ids."""
    first, third = Sample(table, 0), Sample(table, column)
    if len(first.cells) < 3 or not first.is_unique or not third.is_integer:
        return ""
    counted = f"if column 1 counts the rows, give {spell('source', 2)} {spell('target', 3)}; "
    return (
        f". But no source comes twice: {counted if first.counts_rows else ''}"
        f"if this is an adjacency list, {AS_LINKS}"
    )


def _spare_columns(table: InputTable, columns: Columns) -> list[int]:
    header = table.header or []
    taken = [*columns.values(), *headers.named(header, "weight"), *headers.named(header, "neuron")]
    blank = [headers.is_placeholder(title) for title in header[:2]]
    if blank == [True, False] or headers.is_index_header(header):
        taken.append(0)  # a data frame's index
    return [column for column in range(table.width) if column not in taken][:COLUMNS]


def _refuse_vertices(table: InputTable, first: int, second: int) -> None:
    """Gephi and others save a table of id,label beside that of the links."""
    header = table.header or []
    if first in headers.named(header, "id") and second in headers.named(header, "name"):
        ids, names = Sample(table, first), Sample(table, second)
        if ids.is_unique and (ids.cells == names.cells or not ids.links_to(names)):
            raise _doubt(table, (ids, names), "look like a list of vertices, so ", [])


def _refuse_matrix(table: InputTable, first: Sample, rest: list[Sample]) -> None:
    """A matrix has the same names above it and down its side, or nothing but 0 and 1 within, or
    as many rows as columns and zeros down its diagonal.
    """
    side = Sample(table, 0).cells if first.column else first.cells
    labelled = 1 < len(side) == len(set(side)) and set(side) <= set((table.header or [])[1:])
    binary = len(rest) > 2 and first.is_unique and all(each.is_binary for each in rest)
    diagonal = (each.cells[each.column :][:1] for each in [first, *rest])
    square = len(side) == table.width > 3 and all(cell == ["0"] for cell in diagonal)
    if binary or square or (labelled and table.holds_numbers(table.width - 1)):
        raise matrix_error(table)


def matrix_error(table: InputTable) -> InputError:
    return InputError(
        f"{table.name} is an adjacency matrix, not a list of links; {AS_LINKS}, or in Python pass "
        "a pandas frame that has the same names as its index and its columns"
    )


def _refuse_neighbours(table: InputTable, source: Sample, rest: list[Sample]) -> None:
    """In an adjacency list each source comes once, and all other columns name sources.

    They are titled like link1, link2 and link3, or else hold words and have no titles.
    """
    stems = {each.title.rstrip("0123456789") for each in rest}
    numbered = all(each.title[-1:].isdecimal() for each in rest) and len(stems) == 1
    numbered &= not _are_twins(source, rest[0])
    words = not source.is_integer and not source.title
    among = all(source.links_to(each) for each in rest)
    if source.is_unique and not source.is_key and among and (numbered or words):
        raise adjacency_error(table)


def adjacency_error(table: InputTable) -> InputError:
    return InputError(
        f"{table.name} looks like an adjacency list, with several targets in a row; {AS_LINKS}"
    )


def _is_unfit(end: Sample, source: Sample, target: Sample) -> bool:
    """Whether `end` tells which link this is, or its time, kind or size, and names no particle."""
    if end.title in headers.RELATIONS or MEASURES.fullmatch(end.title):
        return True
    constant = len(end.names) == 1 and len(end.cells) >= 20  # a season, say, or a data set's name
    if end is source and constant and end.title and not _are_twins(source, target):
        return True
    if end is source and (PARENTS.match(target.title) or end.title in ("node", "vertex")):
        return False
    # With no title to go by, it may as well be the sources of a tree or a chain.
    counts = end.counts_rows and (bool(end.title) or not target.is_integer)
    return end.is_time or (end is source and (end.is_key or counts))


def _are_twins(one: Sample, other: Sample) -> bool:
    """Such as node1 and node2, payer and payee, or src_ip and dst_ip."""
    titles = permutations([one.written, other.written])
    opposite = any(starmap(headers.are_source_and_target, titles))
    return opposite or (bool(one.title and other.title) and one.title[:-1] == other.title[:-1])


def _in_order(one: Sample, other: Sample) -> Pair:
    """The source first, wherever it stands, if the titles tell which it is."""
    letters = one.title[-1:] + other.title[-1:] if one.title[:-1] == other.title[:-1] else ""
    backwards = letters in BACKWARDS or headers.are_source_and_target(other.written, one.written)
    return (other, one) if backwards else (one, other)


def _is_rival(pair: Pair, guess: Pair, unfit: bool) -> bool:
    """Whether `pair` looks more like the ends than `guess` does, which may have an `unfit` end."""
    one, other = pair
    shared, fewest = len(one.names & other.names), min(len(one.names), len(other.names))
    if one.cells == other.cells:
        return False  # a column and its copy
    if unfit:
        return bool(shared) or _are_twins(one, other)
    dropped = [end for end in guess if end not in pair]
    # A relation, as in triples, has such a title, or no title and few values.
    relation = any(
        end.title in RELATIONS or (not end.title and 2 * len(end.names) <= fewest)
        for end in dropped
    )
    if guess[0].links_to(guess[1]):  # small integers may do so by chance
        twins = _are_twins(*pair) and not _are_twins(*guess)
        return twins and guess[0].is_integer and guess[1] in pair
    if len(dropped) == 2 and len(one.names | other.names) < min(len(end.names) for end in guess):
        return False  # two columns of few values, such as countries, that tell about the ends
    if one.is_integer or other.is_integer:
        return bool(shared) and (relation or _are_twins(one, other))
    return relation or (shared > 0 and (4 * shared >= fewest or not one.title))


def _doubt(table: InputTable, guess: Pair, reason: str, rivals: list[Pair]) -> InputError:
    said = f"{table.name}: {guess[0].shown} and {guess[1].shown} {reason}may not be the ends"
    if not rivals:
        return InputError(f"{said}; choose those with {spell('source')} and {spell('target')}")
    one, other = max(rivals, key=lambda pair: len(pair[0].names & pair[1].names))
    return InputError(
        f"{said}; give {spell('source', one.column + 1)} {spell('target', other.column + 1)} "
        f"for links from {one.shown} to {other.shown}, or name other columns that way"
    )
