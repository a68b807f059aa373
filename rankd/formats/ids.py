"""Names that keep the type that they came in."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.formats import id_types
from rankd.formats.id_types import INT64, TEXT, UINT64, Kind
from rankd.formats.table import ENDS, RowBatch
from rankd.names import decimals
from rankd.names.fsst.decode import Column
from rankd.names.integers import Integers, Pairs
from rankd.names.numbering import ABSENT, Names
from rankd.names.strings import Arrow, Strings, Texts, numbers_to_arrow
from rankd.native import threads

PIECE = 1 << 20  # integers spelled out at once
MISFITS = ValueError, TypeError, OverflowError, pa.ArrowException


class Ids(Names):
    """`take` gives names as text, and `typed` as ids. Either form may be looked up or added.

    While all names are integers, they are held as such, whatever they came as. The first that is
    not has them spelled out, which changes no number. Any thread may read, and one may add.
    """

    def __init__(self, *kinds: Kind) -> None:
        super().__init__()
        self.kinds = set(kinds)  # of the columns that gave names
        self.integers: Integers | None = Integers()
        self.wide = INT64  # the type that holds them
        self._kind: tuple[object, Kind] = None, TEXT  # with what it was worked out for

    def __len__(self) -> int:
        return super().__len__() if (integers := self.integers) is None else len(integers)

    def __reduce__(self) -> tuple[Any, ...]:
        names = self.take(np.arange(len(self))) if self.integers is None else self._held()
        return type(self), (), (names, self.kinds)

    def __setstate__(self, state: tuple[Arrow, set[Kind]]) -> None:
        self.intern(state[0])
        self.kinds = state[1]

    @property
    def kind(self) -> Kind:
        """The type of the columns, or else one that holds all names, as a list may add others."""
        if self._kind[0] != (state := (len(self), len(self.kinds))):
            kinds = list(self.kinds) if len(self.kinds) == 1 else []
            if self.kinds and all(map(id_types.is_number, self.kinds)):
                kinds += [INT64, UINT64]
            self._kind = state, next(filter(self._fits, kinds), TEXT)
        return self._kind[1]

    def typed(self, numbers: Array) -> Arrow:
        """The ids of `numbers`, as an Arrow array of `kind`."""
        return self._as(self.kind, numbers)

    def take(self, numbers: Array) -> Arrow:
        if self.integers is None:
            return super().take(numbers)
        return id_types.in_decimal(self._held(numbers))

    def name(self, number: int) -> str:
        return super().name(number) if self.integers is None else str(self._held([number])[0])

    def number(self, name: Any) -> int | None:
        text = id_types.name_of(name, self.kind)
        if self.integers is None and id_types.is_text(self.kind):
            return super().number(text)
        if type(name) is int and 0 <= name < 2**63 and (integers := self.integers):
            number = int(integers.find(np.array([name], np.uint64))[0])
        else:
            number = int(self.find(Strings.of([text]))[0])
        return None if number == ABSENT else number

    def holds(self, names: Strings) -> bool:
        """Whether adding these would leave the ids in their type."""
        if id_types.is_text(kind := self.kind):
            return True
        with suppress(*MISFITS):
            texts = self._canonical(names).to_arrow()
            return bool(id_types.spelled(id_types.unspelled(texts, kind)).to_arrow() == texts)
        return False

    def extend(self, names: Strings) -> Array:
        """`intern` for names that it `holds`, so that the type need not be worked out again."""
        kind, numbers = self.kind, self.intern(names)
        if not id_types.is_text(kind):
            self._kind = (len(self), len(self.kinds)), kind
        return numbers

    def find(self, names: Texts) -> Array:
        texts = self._canonical(_spelled(_column(names)))
        if (integers := self.integers) is None:
            return super().find(texts)
        bits, valid = decimals.parse(texts, self.wide == INT64)
        found = integers.find(bits) if valid.any() else ABSENT  # which spares it its index
        return np.where(valid, found, ABSENT).astype(np.uint32)

    def intern(self, names: Texts) -> Array:
        column = _column(names)
        if not isinstance(column, Strings) and len(column):
            self.kinds.add(id_types.kind_of(column))
        numeric = not isinstance(column, Strings) and id_types.is_number(column.type)
        given: Any = [column] if numeric else self._canonical(_spelled(column))
        if self.integers is not None and (bits := self._bits([given], 1)):
            return self.integers.intern(bits[0][0])
        self._spell_out()
        return super().intern(_spelled(column) if numeric else given)

    def intern_links(self, batches: Sequence[RowBatch]) -> list[Pairs]:
        """The numbers of each batch's sources and targets."""
        if bits := self.link_bits(batches):
            assert self.integers is not None
            return self.integers.intern_pairs(bits)
        self._spell_out()
        names = [rows.names(*ENDS) for rows in batches]
        return [(ends[0::2], ends[1::2]) for ends in super().intern_all(names)]

    def link_bits(self, batches: Sequence[RowBatch]) -> list[Pairs] | None:
        """The same as the bits of `wide` integers, if that is what all names so far are."""
        self.kinds |= {rows.kind(role) for rows in batches for role in ENDS}
        if self.integers is None:
            return None
        return self._bits([rows.ids(*ENDS) for rows in batches], 2)

    def begun_with(self, bits: Array) -> Array:
        """The bits of all integers so far, or else of these first ones, which so settle `wide`."""
        self.integers = self.integers or Integers(bits.copy())
        return self.integers.ids

    def find_column(self, rows: RowBatch, role: str) -> Array:
        """`find`, for which integers need not be spelled."""
        if self.integers and (bits := id_types.integer_bits(rows.ids(role), 1, self.wide)):
            return self.integers.find(bits[0])
        return self.find(rows.names(role))

    def intern_all(self, batches: Sequence[Strings]) -> list[Array]:
        return [self.intern(names) for names in batches]

    def truncate(self, count: int) -> None:
        if count < len(self):
            self._kind = None, TEXT
        if self.integers is None:
            super().truncate(count)
        elif count < len(self):
            self.integers = Integers(self.integers.ids[:count].copy())

    def packed(self, start: int, stop: int) -> tuple[Array, Array]:
        if self.integers is None:
            return super().packed(start, stop)
        return Strings.of(self._held(slice(start, stop))).packed()

    @property
    def column(self) -> Column:
        self._spell_out()
        return super().column

    def _bits(self, batches: Sequence[Strings | list[Arrow]], width: int) -> list[Pairs] | None:
        """The first ids decide between signed and unsigned."""
        choices = [UINT64] if self.kinds == {UINT64} else [INT64, UINT64]
        for wide in [self.wide] if self else choices:
            convert = partial(id_types.integer_bits, width=width, kind=wide)
            as_they_are = self.kinds == {wide}  # and so not worth waking threads for
            bits = list(map(convert, batches)) if as_they_are else threads.run(convert, batches)
            if all(bits):
                self.wide = wide
                return cast(list[Pairs], bits)
        return None

    def _held(self, numbers: Any = slice(None)) -> Arrow:
        if (integers := self.integers) is None:  # another thread has just spelled them out
            return super().take(numbers).cast(self.wide)
        return numbers_to_arrow(integers.ids[numbers]).view(self.wide)

    def _spell_out(self) -> None:
        if self.integers is not None:
            names, held = Names(), self._held()
            for start in range(0, len(held), PIECE):
                names.intern(held[start : start + PIECE])
            vars(self).update(vars(names), integers=None)

    def _as(self, kind: Kind, numbers: Array) -> Arrow:
        if self.integers is not None and id_types.is_number(kind):
            ids = self._held(numbers)  # even a needless cast loads Arrow's kernels
            return ids if kind == ids.type else ids.cast(kind, safe=pa.types.is_integer(kind))
        return id_types.unspelled(self.take(numbers), kind)

    def _fits(self, kind: Kind) -> bool:
        if id_types.is_text(kind):
            size = 20 * len(self) if self.integers is not None else 8 * self.text_bytes
            return bool(kind == TEXT or size < 2**31)  # at the most, once decoded
        try:
            for numbers in np.array_split(np.arange(len(self)), len(self) // PIECE + 1):
                ids = self._as(kind, numbers)
                exact = self.integers is not None and id_types.is_number(kind)
                if not exact and id_types.spelled(ids).to_arrow() != self.take(numbers):
                    return False
        except MISFITS:
            return False
        return True

    def _canonical(self, names: Strings) -> Strings:
        """A float, a time or a UUID can be written in several ways, of which one is its name."""
        kind = next(iter(self.kinds)) if len(self.kinds) == 1 else TEXT
        if id_types.is_text(kind) or pa.types.is_integer(kind):
            return names
        with suppress(*MISFITS):
            distinct, which = names.distinct()
            ids = id_types.spelled(id_types.unspelled(distinct.to_arrow(), kind))
            return Strings(ids.data, ids.spans[which], names.shared)
        return names


def _column(names: Texts) -> Strings | Arrow:
    if isinstance(names, np.ndarray) and names.dtype.kind in "iuf":
        return numbers_to_arrow(names)
    if isinstance(names, pa.ChunkedArray):
        return names.combine_chunks()
    return names if isinstance(names, pa.Array) else Strings.of(names)


def _spelled(column: Strings | Arrow) -> Strings:
    return column if isinstance(column, Strings) else id_types.spelled(column)
