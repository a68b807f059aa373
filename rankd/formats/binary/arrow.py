"""Typed tables: Parquet, Arrow files and streams, and data frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, zip_longest
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.base.display import quote
from rankd.base.errors import InputError
from rankd.formats import id_types
from rankd.formats.binary.encodings import decoded, decoded_with_gaps, validate
from rankd.formats.sources import Source, explained
from rankd.formats.table import Columns, InputTable, RowBatch
from rankd.names.strings import Arrow, Strings, numbers_to_arrow
from rankd.native import threads

BATCH = 1 << 16  # rows
NUMBERS_BATCH = 1 << 18  # the same for rows of numbers alone, which take far less time

# Given column positions, a part and the count of parts: that share's record batches of just those
# columns, each with the number of rows before it.
Batches: TypeAlias = Callable[[list[int], int, int], Iterable[tuple[int, Any]]]


class ArrowTable(InputTable):
    """A table with a schema, from a file or a data frame."""

    def __init__(self, name: str, schema: Any, batches: Batches) -> None:
        self.name, self.notes, self.width = name, [], len(schema)
        self.header = list(schema.names)
        self.schema, self._batches = schema, batches

    def is_index(self, column: int) -> bool:
        saved = self.schema.pandas_metadata or {}
        return self.schema.names[column] in saved.get("index_columns", ())

    def holds_numbers(self, column: int) -> bool:
        kind = self.schema.types[column]
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))

    def rows(
        self, columns: Columns, part: int = 0, parts: int = 1, gaps: bool = False
    ) -> Iterator[RowBatch]:
        for role, column in columns.items():
            kind = self.schema.types[column]
            kind = getattr(kind, "storage_type", kind)  # under an extension type
            if kind.num_fields and not pa.types.is_run_end_encoded(kind):
                raise _wrong_type(self.name, role, kind)
        size, uuids, earlier = _batch_rows(self.schema, columns.values()), None, list[Arrow]()
        with explained(self.name, UnicodeError):
            for before, batch in self._batches(list(columns.values()), part, parts):
                for array, last in zip_longest(batch.columns, earlier):
                    validate(array, last)
                earlier = batch.columns
                for start in range(0, len(batch), size):
                    arrays = dict(zip(columns, batch.slice(start, size).columns, strict=True))
                    rows = ArrowRows(self.name, before + start, columns, arrays, gaps)
                    if uuids is None:
                        uuids = [role for role in columns if id_types.are_uuids(arrays[role])]
                    arrays |= {role: arrays[role].cast(id_types.UUID_BYTES) for role in uuids}
                    yield rows


@dataclass
class ArrowRows(RowBatch):
    """A batch of rows as an Arrow array for each role. Only with `gaps` may a value be missing."""

    name: str
    before: int
    columns: Columns
    arrays: dict[str, Arrow]
    gaps: bool = False
    kept: Array | None = None  # where its rows were, if others were dropped

    def __post_init__(self) -> None:
        for role, array in self.arrays.items():
            array = self.arrays[role] = (decoded_with_gaps if self.gaps else decoded)(array)
            if array.null_count and not self.gaps:
                self._refuse_missing(role, array.is_null())

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def where(self, row: int) -> str:
        return (
            f"{self.name}, row {self.before + (row if self.kept is None else self.kept[row]) + 1}"
        )

    def cells(self, role: str) -> Arrow:
        return self.arrays[role]

    def only(self, kept: Array) -> "ArrowRows":
        arrays = {role: array.take(numbers_to_arrow(kept)) for role, array in self.arrays.items()}
        return replace(self, arrays=arrays, kept=kept if self.kept is None else self.kept[kept])

    def select(self, columns: Columns) -> "ArrowRows":
        arrays = {role: self.arrays[role] for role in columns}
        return replace(self, columns=columns, arrays=arrays, gaps=False)

    def names(self, *roles: str) -> Strings:
        for role in roles:
            if pa.types.is_floating(self.arrays[role].type):
                self._refuse_missing(role, self.arrays[role].is_null(nan_is_null=True))
        columns = [self._text(role) for role in roles]
        for role, column in zip(roles, columns, strict=True):
            self.require(column.lengths() > 0, role, "is empty")
        return Strings.interleaved(columns)

    def ids(self, *roles: str) -> Strings | list[Arrow]:
        columns = [self.arrays[role] for role in roles]
        numbers = all(id_types.is_number(column.type) for column in columns)
        return columns if numbers else self.names(*roles)

    def kind(self, role: str) -> Any:
        return id_types.kind_of(self.arrays[role])

    def cell(self, row: int, role: str) -> str:
        return self._text(role)[row]

    def rename(self, role: str, names: Arrow) -> None:
        self.arrays[role] = names

    def weights(self, role: str) -> Array:
        if pa.types.is_integer(self.arrays[role].type):  # past 2^53 they round, as text would
            self.arrays[role] = self.arrays[role].cast(pa.float64(), safe=False)
        return super().weights(role)

    def _text(self, role: str) -> Strings:
        array = self.arrays[role]
        try:
            return id_types.spelled(array)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise _wrong_type(self.name, role, array.type) from None

    def _refuse_missing(self, role: str, missing: Arrow) -> None:
        if missing.true_count:
            row = int(np.argmax(missing.to_numpy(zero_copy_only=False)))
            raise InputError(f"{self.where(row)}: the {role} is missing")


def _batch_rows(schema: Any, columns: Iterable[int]) -> int:
    numbers = all(pa.types.is_primitive(schema.types[column]) for column in columns)
    return NUMBERS_BATCH if numbers else BATCH


def _wrong_type(name: str, role: str, kind: Any) -> InputError:
    return InputError(f"{name}: the {role} column holds {quote(kind)}, not text or numbers")


def from_batches(name: str, schema: Any, batches: Iterable[Any], shared: bool) -> ArrowTable:
    """A table of record batches, which are dealt out if `shared`: if every part can see them."""

    rest, first = filter(len, batches), list[Any]()

    def share(columns: list[int], part: int, parts: int) -> Iterator[tuple[int, Any]]:
        first.extend(islice(rest, not first))  # kept, since a stream cannot be read again
        before = 0
        for index, batch in enumerate(chain(first, rest) if shared or part == 0 else ()):
            if not shared or index % parts == part:
                yield before, batch.select(columns)
            before += len(batch)

    return ArrowTable(name, schema, share)


def pool_fits() -> bool:
    """Whether Arrow's threads may be used. Their count is the whole process's setting."""
    return bool(pa.cpu_count() <= threads.count())


def open_arrow(source: Source) -> ArrowTable:
    options = pa.ipc.IpcReadOptions(use_threads=pool_fits())
    with explained(source.name, UnicodeError):
        if source.head.startswith(b"ARROW1"):
            file = pa.ipc.open_file(_seekable(source), options=options)
            batches = map(file.get_batch, range(file.num_record_batches))
            return from_batches(source.name, file.schema, batches, source.direct)
        stream = pa.ipc.open_stream(_seekable(source) if source.direct else source, options=options)
        return from_batches(source.name, stream.schema, stream, False)


def open_parquet(source: Source) -> ArrowTable:
    from rankd.formats.binary.parquet import Parquet

    with explained(source.name, UnicodeError):
        file = Parquet(_seekable(source))
        names = file.schema.names

    def share(columns: list[int], part: int, parts: int) -> Iterator[tuple[int, Any]]:
        titles = [names[column] for column in columns]
        if any(names.count(title) > 1 for title in titles):
            raise InputError(f"{source.name} has two columns of one name")
        dealt = parts if source.direct else 1
        groups = range(part, len(file.sizes) if part < dealt else 0, dealt)
        starts = [0, *accumulate(file.sizes)]
        rows = _batch_rows(file.schema, columns)
        for group, batches in zip(groups, file.groups(groups, titles, rows), strict=True):
            before = starts[group]
            for batch in batches:
                yield before, batch.select(titles)
                before += len(batch)

    return ArrowTable(source.name, file.schema, share)


def _seekable(source: Source) -> Any:
    """These formats keep their index at the end, so a pipe is read into memory."""
    return pa.OSFile(str(source.path)) if source.direct else pa.BufferReader(source.readall())
