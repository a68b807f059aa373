"""The result that the Python API gives: a window with its particles' names."""

import html
import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rankd.base.arrays import Array
from rankd.base.display import printable
from rankd.base.errors import InputError
from rankd.base.forks import cached_property
from rankd.formats.labels import names_of
from rankd.formats.read.directory import Directory
from rankd.formats.write.files import check_output, write_ranks
from rankd.graph.inflow import Inflow
from rankd.merkle.host import HostTree
from rankd.merkle.naming import named_proof, names_tree
from rankd.merkle.proof import Proof
from rankd.merkle.statement import Statement
from rankd.names.strings import numbers_to_arrow
from rankd.window import Window

SHOWN = 10


class _Values(np.ndarray[Any, Any]):
    """An array that can be called, since a mapping's `values` is a method."""

    def __call__(self, *_: Any) -> Array:
        """Takes any argument: pandas passes its frame to whatever callable `assign` is given."""
        return np.asarray(self)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False, /) -> Any:
        """What is computed from it is plain."""
        return array[()] if scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(self())


class _Items(ItemsView[Any, Any]):
    """Goes through all ranks without looking up each name."""

    _mapping: "Ranking"

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._mapping.names, self._mapping.values.tolist(), strict=True)


class Ranking(Mapping[Any, Any]):
    """A read-only mapping from each particle's name to its rank, in particle order.

    Names have the type that the ids came in. Those of a text file are text.
    """

    def __init__(
        self,
        window: Window,
        directory: Directory,
        notes: Sequence[str] = (),
        links: tuple[Callable[[], Inflow], float] | None = None,
        state: Callable[[], Statement] | None = None,
    ) -> None:
        """`links` has what fetches the graph for `explain`, and the damping. `state` hashes it."""
        self.window = window  # iterations, the error bound, timings and so on
        self._state = state
        self.notes = list(notes)  # what the reader decided
        self._directory, self._labels, self._links = directory, directory.labels, links

    @property
    def root(self) -> bytes:
        """The Merkle root of the values."""
        return self.window.root

    @property
    def method(self) -> str:
        """The name and version of what fixed the bits."""
        return self.window.method

    @cached_property
    def values(self) -> _Values:
        """The ranks in particle order, as a read-only NumPy array. So is `values()`."""
        values: _Values = self.window.values().view(_Values)
        values.flags.writeable = False
        return values

    @cached_property
    def names(self) -> list[Any]:
        """The names in particle order."""
        return self._directory.listed(np.arange(len(self)))

    def top(self, count: int = SHOWN) -> list[tuple[Any, Any]]:
        """The names and ranks of the best particles, leaving out any of rank 0."""
        numbers, values = self.window.top(count)
        return list(zip(self._directory.listed(numbers), values.tolist(), strict=True))

    def number(self, name: Any) -> int:
        """The particle's place in `names`, `values` and the Merkle tree."""
        if (number := self._directory.number(name)) is None:
            raise KeyError(name)
        return number

    def prove(self, name: Any) -> Proof:
        """The proof that the particle's value is under `root`."""
        return self.window.prove(self.number(name))

    @cached_property
    def statement(self) -> Statement:
        """What was ranked, how and with what result, under one `commitment`."""
        if self._state is None:
            raise InputError("a pickled ranking has no links: read its statement before pickling")
        return self._state()

    def proof(self, name: Any) -> dict[str, Any]:
        """The JSON that ties the particle's name and value to the statement's commitment."""
        proof = self.prove(name)
        text = names_of(np.array([proof.number]), self._labels)[0].as_py()
        return named_proof(text, proof, self._names_tree, self.window.algorithm).document(
            self.statement
        )

    @cached_property
    def _names_tree(self) -> HostTree:
        return names_tree(self._labels, len(self))

    def explain(self, name: Any) -> list[tuple[Any, Any]]:
        """The particles that link to this one, and the rank that each passes on, largest first.

        The rest of its rank comes by teleport.
        """
        if self._links is None:
            raise InputError("a pickled ranking has no links, so it cannot explain a rank")
        sources, passed = self._inflow.into(self.number(name), self.values(), self._links[1])
        return list(zip(self._directory.listed(sources), passed.tolist(), strict=True))

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    def to_arrow(self) -> Any:
        """The columns `particle` and `rank`, best first."""
        numbers, values = self.window.top(len(self), zeros=True)
        return pa.table(
            {"particle": self._directory.ids(numbers), "rank": numbers_to_arrow(values)}
        )

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self.to_arrow())

    def write(self, path: str | os.PathLike[str]) -> list[str]:
        """Write a file as --out does, and return any notes on it."""
        check_output(Path(path))
        return write_ranks(Path(path), self.window, self._labels, self.window.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the links, and all that is cached but a statement, which needs them."""
        directory = Directory(self._labels, len(self))
        kept = {"statement": self.statement} if "statement" in vars(self) else None
        return type(self), (self.window, directory, self.notes), kept

    def __len__(self) -> int:
        return self.window.particles

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __getitem__(self, name: Any) -> Any:
        return self.values[self.number(name)].item()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        rows = self._shown()
        width = max((len(name) for name, _ in rows), default=0)
        lines = [f"{name:<{width}}  {rank}" for name, rank in rows]
        return "\n".join([self._summary(), *lines, f"root {self.root.hex()}"])

    def _repr_html_(self) -> str:
        left = 'style="text-align:left"'
        rows = "".join(
            f"<tr><td {left}>{html.escape(name)}</td><td>{rank}</td></tr>"
            for name, rank in self._shown()
        )
        notes = "".join(f"<br>{html.escape(printable(note))}" for note in self.notes)
        # The classes keep a notebook from typesetting the text between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{self._summary()}</p>'
            f"<table><thead><tr><th {left}>particle</th><th>rank</th></tr></thead>"
            f"<tbody>{rows}</tbody></table>"
            f"<p><small>root <code>{self.root.hex()}</code>{notes}</small></p></div>"
        )

    def _summary(self) -> str:
        window = self.window
        bound = "" if window.bound is None else f", error at most {window.bound:.1e}"
        return (
            f"{window.algorithm} of {window.particles:,} particles and {window.links:,} links: "
            f"{window.iterations:,} iterations on {window.backend}{bound}"
        )

    def _shown(self) -> list[tuple[str, str]]:
        rows = [
            (printable(str(name)[:100]), f"{rank:.6g}" if isinstance(rank, float) else str(rank))
            for name, rank in self.top()
        ]
        return [*rows, ("…", "")] if len(self) > SHOWN else rows

    @cached_property
    def _inflow(self) -> Inflow:
        assert self._links is not None
        return self._links[0]()
