"""The lists that swept queries ask for, from a table of ranks by slot and query.

A value is a rank times its query's scale, or 0 if that is negative. The table is large and the
lists are short, so only the contenders' values are worked out.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rankd.base.arrays import Array, download
from rankd.rank import top_k
from rankd.rank.layout import RowLayout
from rankd.rank.queries.query import Query

HEAD = 256  # slots, of the most linked-to particles, which tend to be near any seed


def best(
    layout: RowLayout, ranks: Array, scales: Sequence[float], queries: Sequence[Query]
) -> Iterator[tuple[Array, Array]]:
    """Each query's numbers and values. All shards make the same call."""
    top = max((query.top for query in queries if query.among is None), default=0)
    found = _above_bars(layout, ranks, scales, top) if top_k.is_few(top, ranks) else {}
    for column, (query, scale) in enumerate(zip(queries, scales, strict=True)):
        if query.among is None and column in found:
            rows, bits = found[column]
        else:
            rows, bits = _of_column(layout, ranks[:, column], scale, query)
        numbers, bits = top_k.merged(layout.cluster, rows + np.uint32(layout.owned.start), bits)
        numbers, bits = top_k.above_zero(numbers[: query.top], bits[: query.top])
        yield numbers, bits.view(np.float64)


def own_rows(layout: RowLayout, numbers: Array) -> tuple[Array | slice, Array]:
    """Which of these particles are this shard's, and their rows."""
    if layout.cluster.shards == 1:
        return slice(None), numbers
    own = (numbers >= layout.owned.start) & (numbers < layout.owned.stop)
    return own, numbers[own] - np.uint32(layout.owned.start)


def _above_bars(
    layout: RowLayout, ranks: Array, scales: Sequence[float], count: int
) -> dict[int, tuple[Array, Array]]:
    """In one pass, the best rows and bits of those columns in which no tie at the bar decides."""
    backend, xp, width = layout.backend, layout.backend.xp, ranks.shape[1]
    of_head = backend.sorted_copy(ranks[: max(HEAD, count)])[-count] / 2
    bars = xp.maximum(xp.maximum(top_k.sampled_bar(backend, ranks, count), of_head), 0.0)
    cells = xp.flatnonzero(ranks > bars)
    parts = layout.order[cells // width], (cells % width).astype(np.uint8), ranks.reshape(-1)[cells]
    rows, columns, contenders, bars = map(download, (*parts, bars))
    found = {}
    for column, scale in enumerate(scales):
        own = np.flatnonzero(columns == column)
        values = contenders[own] * scale
        least = np.partition(values, -count)[-count] if len(own) >= count else 0.0
        if least > bars[column] * scale:  # scaling can make a tie
            own, bits = own[values >= least], values[values >= least].view(np.uint64)
            picks = np.lexsort((rows[own], ~bits))[:count]
            found[column] = rows[own[picks]], bits[picks]
    return found


def _of_column(layout: RowLayout, ranks: Array, scale: float, query: Query) -> tuple[Array, Array]:
    backend, slots, rows = layout.backend, layout.slots, None
    if query.among is not None:
        rows = own_rows(layout, query.among)[1]
        slots = backend.take(slots, backend.upload(rows))
    values = ranks[slots] * scale
    bits = backend.xp.where(values > 0, values, 0.0).view(np.uint64)
    picks, bits = top_k.entries(backend, bits, top_k.best(backend, bits, query.top), 0)
    return picks if rows is None else rows[picks], bits
