"""Reads a Parquet row group in batches of bounded size.

Arrow spells out every row of a batch, though a dictionary or a shared prefix may have stored a
long value once. It can keep a dictionary instead, but that is ten times as slow for common text.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from rankd.formats.binary.encodings import LONG
from rankd.names.strings import Arrow
from rankd.native.pipeline import parallel_map

BATCH_BYTES = 32 << 20
SMALL_GROUP = 1 << 21  # rows
DECODERS = 12
GROWTH = 64  # spelled out, a column may be this many times its stored size
DELTAS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # Arrow keeps no dictionary of these


class Parquet:
    """A Parquet file, read in batches that stay small however long its values are."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.metadata: Any = None
        self._plain = self._reader([])
        self.metadata, self.schema = self._plain.metadata, self._plain.schema_arrow
        groups = map(self.metadata.row_group, range(self.metadata.num_row_groups))
        self.sizes = [group.num_rows for group in groups]
        self._leaves = {leaf.path: k for k, leaf in enumerate(self._plain.schema)}
        self._peeker = self._reader([title for title in self.schema.names if title in self._leaves])

    def groups(self, groups: range, titles: list[str], most: int) -> Iterator[Iterable[Any]]:
        """Each group's columns `titles`, none of them nested, in batches of about `most` rows.

        Numbers and categories take a known room, so several groups of those are decoded at once.
        A group of categories is one batch, as every batch would bring them all with it.
        """
        kinds = [self.schema.field(title).type for title in titles]
        others = [kind for kind in kinds if not pa.types.is_primitive(kind)]
        if not all(map(pa.types.is_dictionary, others)) or max(self.sizes, default=0) > SMALL_GROUP:
            return (self._batches(group, titles, most) for group in groups)

        def decode(group: int) -> Iterable[Any]:
            rows = SMALL_GROUP if others else most
            return list(self._reader([]).iter_batches(rows, [group], titles, use_threads=False))

        return parallel_map(decode, groups, 2 if others else DECODERS)

    def _batches(self, group: int, titles: list[str], most: int) -> Iterator[Any]:
        rows = self.sizes[group]
        if rows <= 0:
            return
        widths = {title: self._width(group, title, rows) for title in titles}
        kept = [title for title, width in widths.items() if width is None]
        widest = max(width or 1 for width in widths.values())
        # A width may be a gross overestimate, so a group is not read in many thousand steps.
        step = min(max(BATCH_BYTES // widest, min(rows >> 10, 256), 1), most)
        reader = self._reader(kept) if kept else self._plain
        batches = reader.iter_batches(step, [group], titles, use_threads=False)
        yield from batches if step > most // 8 else _joined(batches, most)

    def _width(self, group: int, title: str, rows: int) -> int | None:
        """The most bytes that a row may take, or None if the column must stay a dictionary."""
        leaf = self._plain.schema.column(self._leaves[title])
        if leaf.physical_type != "BYTE_ARRAY":
            return int(leaf.length)
        # Read first: asked for damaged metadata, PyArrow aborts, where a read raises an error.
        first = self._first_row(group, title)
        chunk = self.metadata.row_group(group).column(self._leaves[title])
        size, encodings = int(chunk.total_uncompressed_size), set(chunk.encodings)
        if "DELTA_BYTE_ARRAY" in encodings:
            return size
        if not encodings & {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}:
            return size // rows
        if not pa.types.is_dictionary(first.type):
            return size
        import pyarrow.compute as pc  # slow to load

        longest = pc.max(pc.binary_length(first.dictionary)).as_py() or 0
        if longest > max(LONG, GROWTH * size // rows) and not encodings & DELTAS:
            return None
        return max(longest, size // rows)

    def _first_row(self, group: int, title: str) -> Arrow:
        """It brings the whole dictionary with it, if Arrow can keep one."""
        try:
            batch = next(self._peeker.iter_batches(1, [group], [title], use_threads=False), None)
        except (OSError, pa.ArrowException):
            batch = next(self._plain.iter_batches(1, [group], [title], use_threads=False), None)
        if batch is None:
            raise pa.ArrowInvalid("a row group lacks its rows")
        return batch.column(0)

    def _reader(self, dictionaries: list[str]) -> Any:
        return pyarrow.parquet.ParquetFile(
            self._file,
            metadata=self.metadata,
            read_dictionary=dictionaries,
            buffer_size=1 << 20,
            pre_buffer=False,
        )


def _joined(batches: Iterable[Any], most: int) -> Iterator[Any]:
    """Small batches, put together until they have `most` rows or are large in bytes."""
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= most or size >= BATCH_BYTES // 2:
            yield pa.concat_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)
