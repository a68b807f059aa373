"""The loops over independent items, which every back end has as kernels of the same names.

A loop's signature and meaning are those of its CPU kernel. To add one, write its kernels in
cpu/loops.py and cuda/graph.cu (or in the two files for vectors), and list it here.
tests/backend/test_signatures.py holds the two kernels to one signature.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVarTuple

if TYPE_CHECKING:  # these load Numba, which a GPU's ranking can do without
    from rankd.backend.cpu import loops, vectors

Arguments = TypeVarTuple("Arguments")


class Loop(Generic[*Arguments]):
    """A method `(count, *arguments)` that runs the kernel of its name over items 0 to `count`."""

    def __init__(self, like: Callable[[], Callable[[int, int, *Arguments], None]]) -> None:
        """`like` is never called: it shows the type checker the CPU kernel's parameters."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.kernel = name.lstrip("_")

    def __get__(self, backend: "Loops", owner: type) -> Callable[[int, *Arguments], None]:
        return partial(backend._each, self.kernel)  # type: ignore[return-value]


class Loops:
    """Callers allocate the results. A pair is a link's target and source, in one u64."""

    @abstractmethod
    def _each(self, kernel: str, count: int, *arguments: Any) -> None: ...

    _take = Loop(lambda: loops.take)
    _mark = Loop(lambda: loops.mark)
    _pack = Loop(lambda: loops.pack)
    _unpack = Loop(lambda: loops.unpack)
    _insert = Loop(lambda: loops.insert)
    number_items = Loop(lambda: loops.number_items)
    fold_tags = Loop(lambda: loops.fold_tags)
    unfold_tags = Loop(lambda: loops.unfold_tags)
    shift_offsets = Loop(lambda: loops.shift_offsets)
    locate = Loop(lambda: loops.locate)
    keep_fresh = Loop(lambda: loops.keep_fresh)
    sort_ties = Loop(lambda: loops.sort_ties)
    fold_columns = Loop(lambda: loops.fold_columns)
    share_stakes = Loop(lambda: loops.share_stakes)
    whole_ranks = Loop(lambda: loops.whole_ranks)
    classify_rows = Loop(lambda: loops.classify_rows)
    flag_slots = Loop(lambda: loops.flag_slots)
    list_slots = Loop(lambda: loops.list_slots)
    pair_weights = Loop(lambda: loops.pair_weights)
    round_to_single = Loop(lambda: vectors.round_to_single)
    fit_mixture = Loop(lambda: vectors.fit_mixture)
    add_multiples = Loop(lambda: vectors.add_multiples)
