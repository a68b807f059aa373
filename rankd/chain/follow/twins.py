"""Tells apart particles whose names the node's events show alike, by asking its store."""

from collections.abc import Iterator, Sequence

from rankd.chain.errors import START_OVER, DivergedError
from rankd.chain.history import History
from rankd.chain.node.client import NodeClient
from rankd.chain.node.events import BlockEvents
from rankd.formats.binary.chain_names import LOST, twin_names


def link_ends(node: NodeClient, history: History, blocks: Sequence[BlockEvents]) -> list[str]:
    """Each link's source and then its target, by the names that rankd gives them."""
    ends = [name for block in blocks for name in block.ends]
    if LOST not in "".join(ends):
        return ends
    twins = Twins(node, history)
    return [name for block in blocks for name in twins.ends(block)]


class Twins:
    """Numbers the particles of the blocks after the history's last, as the node did."""

    def __init__(self, node: NodeClient, history: History) -> None:
        self._node, self._history = node, history
        self._new: dict[str, int] = {}  # the particles that the history does not have yet

    def ends(self, block: BlockEvents) -> Iterator[str]:
        taken: set[tuple[str, str, str]] = set()
        for link in zip(block.ends[0::2], block.ends[1::2], block.neurons, strict=True):
            source, target, new = self._choose(block.height, *link, taken)
            taken.add((source, target, link[2]))
            self._new |= new
            yield from (source, target)

    def _choose(
        self, height: int, source: str, target: str, neuron: str, taken: set[tuple[str, str, str]]
    ) -> tuple[str, str, dict[str, int]]:
        """Any link of this block that looks so will do, since each has an event of its own."""
        sure, repeat = LOST not in source + target, None
        for first, start, with_first in self._meanings(source, {}):
            for second, end, new in self._meanings(target, with_first):
                if sure or self._node.link_height(start, end, neuron) == height:
                    if sure or (first, second, neuron) not in taken:
                        return first, second, new
                    repeat = first, second, new
        if not repeat:
            raise DivergedError(f"the node lacks a link that block {height} shows: {START_OVER}")
        return repeat

    def _meanings(self, text: str, new: dict[str, int]) -> list[tuple[str, int, dict[str, int]]]:
        """The particles that a text may stand for, a new one first so that it keeps its number.

        Each is a name, a number, and the link's `new` particles if it is that one.
        """
        known, free = [], self._history.last.particles + len(self._new) + len(new)
        for name in twin_names(text):
            number = new.get(name, self._new.get(name, self._history.particle(name)))
            if number is None:
                break
            known.append((name, number, new))
        is_new = self._node.names([free]) == [text] if LOST in text else not known
        return [(name, free, new | {name: free}), *known] if is_new else known
