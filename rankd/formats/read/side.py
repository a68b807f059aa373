"""The small tables beside a graph: stakes, personalisation, queries and vertices."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rankd.base.arrays import MAX_PARTICLES, Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.base.missing import skips
from rankd.formats import headers
from rankd.formats.read.columns import query_columns, side_columns
from rankd.formats.read.detect import open_table
from rankd.formats.sources import expand
from rankd.formats.table import Columns, InputTable, RowBatch
from rankd.formats.text.layout import Expected, TextTable
from rankd.graph.input import Seeds
from rankd.graph.memory import check_memory
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Texts, numbers_to_arrow

TablePath = Path | InputTable
Numbering = Callable[[RowBatch, str], Array]  # gives the particles of a role, or ABSENT


def _rows(
    path: TablePath, expected: Expected, encoding: str, choose: Callable[[InputTable], Columns]
) -> Iterator[RowBatch]:
    for part in [path] if isinstance(path, InputTable) else expand([path]):
        with open_table(part, expected, encoding) as table:
            if table.width:
                expected = replace(expected, earlier=expected.earlier or table)
                yield from table.rows(choose(table))


def stake_rows(path: TablePath, encoding: str) -> Iterator[RowBatch]:
    """Batches with the roles neuron and stake."""
    roles = ("neuron", "stake")
    return _rows(path, Expected(roles), encoding, lambda table: side_columns(table, *roles))


def read_stakes(path: TablePath, encoding: str, neurons: Names) -> Array:
    """The stakes. The neurons go into the empty `neurons`, numbered as they are listed."""
    stakes = [np.empty(0, np.uint64)]
    for rows in stake_rows(path, encoding):
        _add_once(neurons, rows.names("neuron"), rows)
        stakes.append(rows.integers("stake"))
    return np.concatenate(stakes)


def read_numbered_stakes(path: TablePath, encoding: str, least: int) -> tuple[Array, Array]:
    """The stakes of at `least` so many neurons, by number, and which of them were listed."""
    seen, neurons, amounts = Names(), [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
    for rows in stake_rows(path, encoding):
        neurons.append(rows.integers("neuron", MAX_PARTICLES - 1))
        _add_once(seen, numbers_to_arrow(neurons[-1]), rows)
        amounts.append(rows.integers("stake"))
    listed = np.concatenate(neurons)
    count = max(int(listed.max(initial=0)) + 1, least)
    check_memory(9 * count, f"the stakes of {count:,} numbered neurons")
    stakes, staked = np.zeros(count, np.uint64), np.zeros(count, bool)
    stakes[listed], staked[listed] = np.concatenate(amounts), True
    return stakes, staked


def _add_once(neurons: Names, names: Texts, rows: RowBatch) -> None:
    fresh = np.arange(len(neurons), len(neurons) + len(rows))
    rows.require(neurons.intern(names) == fresh, "neuron", "is listed twice")


def read_seeds(
    path: TablePath,
    encoding: str,
    number: Numbering,
    names: Names | None = None,
    missing: str = "error",
) -> Seeds:
    """The personalisation, as particle numbers and weights. A bare list weighs 1 each."""

    def choose(table: InputTable) -> Columns:
        columns = {"particle": 0} if table.width == 1 else side_columns(table, "particle", "weight")
        if names and isinstance(table, TextTable) and table.header:
            title = table.header[columns["particle"]]
            if names.number(title) is not None and not headers.named(table.header, "weight"):
                raise InputError(
                    f"{table.text.where(table.header_line)}: {quote(title)} is a particle, so give "
                    "it a weight that is a number, or start with the header particle,weight"
                )
        return columns

    numbers, weights = [], []
    for rows in _rows(path, Expected(("particle",)), encoding, choose):
        weights.append(_seed_weights(rows))
        numbers.append(_seed_numbers(rows, number, missing))
    if not any(batch.any() for batch in weights):
        raise InputError(f"{_name(path)}: personalisation needs a particle with a weight above 0")
    return np.concatenate(numbers), np.concatenate(weights)


def read_queries(
    path: TablePath, encoding: str, number: Numbering, missing: str = "error"
) -> dict[str, Seeds]:
    """Each query's seeds, in order of first appearance. Its rows need not be neighbours."""
    names, batches = Names(), []
    for rows in _rows(path, Expected(("particle",)), encoding, query_columns):
        owners = names.intern(rows.names("query" if "query" in rows.columns else "particle"))
        batches.append((owners, _seed_numbers(rows, number, missing), _seed_weights(rows)))
    if not names:
        raise InputError(f"{_name(path)} has no queries: list query,particle,weight")
    owners, numbers, weights = map(np.concatenate, zip(*batches, strict=True))
    groups = np.split(np.argsort(owners), np.bincount(owners).cumsum()[:-1])
    queries = {}
    for name, own in zip(names.take(np.arange(len(names))).to_pylist(), groups, strict=True):
        if not weights[own].any():
            raise InputError(f"{_name(path)}: the query {quote(name)} needs a weight above 0")
        own = own[numbers[own] != ABSENT]
        queries[name] = numbers[own], weights[own]
    return queries


def read_particles(path: TablePath, encoding: str, number: Numbering) -> Array:
    """The ascending numbers of those in a list of names that are particles."""
    found = [number(rows, "name") for rows in vertex_rows(path, encoding)]
    return known(np.concatenate([np.empty(0, np.uint32), *found]))


def read_names(path: TablePath, encoding: str = "utf-8") -> list[str]:
    """A name a line, or a table's column of them. One that many rows share is held once."""
    names: list[str] = []
    for rows in vertex_rows(path, encoding):
        distinct, which = rows.names("name").distinct()
        names += map(distinct.to_arrow().to_pylist().__getitem__, which.tolist())
    return names


def known(numbers: Array) -> Array:
    """In ascending order, each once, without ABSENT."""
    numbers = np.sort(numbers[numbers != ABSENT])
    return numbers[np.diff(numbers, prepend=ABSENT) != 0]


def known_seeds(seeds: Seeds) -> Seeds | None:
    """Without those that are ABSENT. None if that leaves no weight."""
    numbers, weights = (column[seeds[0] != ABSENT] for column in seeds)
    return (numbers, weights) if weights.any() else None


def _seed_numbers(rows: RowBatch, number: Numbering, missing: str) -> Array:
    numbers = number(rows, "particle")
    rows.require((numbers != ABSENT) | skips(missing), "particle", "is not in the graph")
    return numbers


def _seed_weights(rows: RowBatch) -> Array:
    return rows.weights("weight") if "weight" in rows.columns else np.ones(len(rows))


def _name(path: TablePath) -> str:
    return path.name if isinstance(path, InputTable) else str(path)


def vertex_rows(path: TablePath, encoding: str) -> Iterator[RowBatch]:
    """Batches with the role name. In text, the whole line is the name."""

    def choose(table: InputTable) -> Columns:
        return {"name": [*headers.named(table.header or [], "name"), 0][0]}

    return _rows(path, Expected((), header=False, delimiter="\n"), encoding, choose)


def numbered_vertex_rows(path: TablePath, encoding: str) -> Iterator[RowBatch]:
    """Batches with the role id, and name if there is a second column."""

    def choose(table: InputTable) -> Columns:
        return {"id": 0} if table.width == 1 else side_columns(table, "id", "name")

    return _rows(path, Expected(("id", "name")), encoding, choose)
