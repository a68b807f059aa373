"""The loops of backend/loops.py that build a graph, each over items `start` to `stop`.

Indices are unsigned where it matters: Numba tests every signed one for wrapping round.
"""

import numpy as np
from numpy import uint64 as u64

from rankd.backend.constants import LENGTH_CLASSES
from rankd.base.arrays import F64, I64, U32, U64, Flags, Words
from rankd.native.bytewise import lowest_bit
from rankd.native.jit import AHEAD, kernel, prefetch, step

ONE, HALF, LOW_HALF = u64(1), u64(32), u64(0xFFFFFFFF)
BLOCK = 256


@step
def _below(ascending: Words, value: int | u64) -> int:
    """As np.searchsorted, which takes Numba a third of a second to compile for each type."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def take(start: int, stop: int, table: Words, index: U32, taken: Words) -> None:
    last = u64(len(table) - 1)
    for k in range(u64(start), u64(stop)):
        prefetch(table, index[min(k + AHEAD, u64(stop - 1))])
        taken[k] = table[min(u64(index[k]), last)]


@kernel
def number_items(start: int, stop: int, index: U32, first: int, numbers: U32) -> None:
    """Gives the items of `index` the numbers from `first` on."""
    for k in range(u64(start), u64(stop)):
        numbers[index[k]] = u64(first) + k


@kernel
def pack(start: int, stop: int, high: U32, low: U32, keys: U64) -> None:
    for k in range(u64(start), u64(stop)):
        keys[k] = u64(high[k]) << HALF | u64(low[k])


@kernel
def unpack(start: int, stop: int, keys: U64, shift: int, column: U32) -> None:
    for k in range(u64(start), u64(stop)):
        column[k] = keys[k] >> u64(shift)


@kernel
def fold_tags(
    start: int, stop: int, pairs: U64, tags: U32, bits: int, tag_bits: int, keys: U64
) -> None:
    """Narrows each pair's source to `bits`, to make room for the tag below it."""
    for k in range(u64(start), u64(stop)):
        narrow = pairs[k] >> HALF << u64(bits) | pairs[k] & LOW_HALF
        keys[k] = narrow << u64(tag_bits) | u64(tags[k])


@kernel
def unfold_tags(start: int, stop: int, pairs: U64, tags: U32, bits: int, tag_bits: int) -> None:
    """Undoes `fold_tags`, in place."""
    for k in range(u64(start), u64(stop)):
        narrow, tags[k] = pairs[k] >> u64(tag_bits), pairs[k] & u64((1 << tag_bits) - 1)
        pairs[k] = narrow >> u64(bits) << HALF | narrow & u64((1 << bits) - 1)


@kernel
def insert(start: int, stop: int, old: Words, added: Words, positions: I64, merged: Words) -> None:
    placed = _below(positions, start)
    while start < stop:
        gap = min(positions[placed], stop) if placed < len(added) else stop
        for k in range(u64(start), u64(gap)):
            merged[k] = old[k - u64(placed)]
        if gap < stop:
            merged[gap] = added[placed]
        placed += 1
        start = gap + 1


@kernel
def shift_offsets(
    start: int, stop: int, old: I64, pairs: U64, first_target: int, offsets: I64
) -> None:
    """The CSR's offsets once the sorted `pairs` are added."""
    before = _below(pairs, u64(first_target + start) << HALF)
    for row in range(u64(start), u64(stop)):
        offsets[row] = 0
    end, first = _below(pairs, u64(first_target + stop - 1) << HALF), u64(first_target)
    for block in range(before, end, BLOCK):
        low, high = u64(block), u64(min(block + BLOCK, int(end)))
        if pairs[low] >> HALF == pairs[high - ONE] >> HALF:  # a hub would hold its thread up
            offsets[(pairs[low] >> HALF) - first + ONE] += np.int64(high - low)
            continue
        for k in range(low, high):
            offsets[(pairs[k] >> HALF) - first + ONE] += 1
    last = u64(len(old) - 1)
    for row in range(u64(start), u64(stop)):
        before += offsets[row]
        offsets[row] = old[min(row, last)] + before


@kernel
def locate(
    start: int,
    stop: int,
    offsets: I64,
    sources: U32,
    old_tags: Words,
    first_target: int,
    pairs: U64,
    tags: Words,
    places: I64,
    fresh: U32,
) -> None:
    """Where each link belongs in the CSR, and 1 if it is neither there nor the one before."""
    last = len(offsets) - 1
    for k in range(start, stop):
        row, source = np.int64(pairs[k] >> HALF) - first_target, np.uint32(pairs[k])
        low, end = offsets[min(row, last)], offsets[min(row + 1, last)]
        high = end
        while low < high:
            middle = (low + high) >> 1
            below = sources[u64(middle)] < source
            if tags is not None and sources[u64(middle)] == source:
                below = old_tags[middle] < tags[k]
            low, high = (middle + 1, high) if below else (low, middle)
        stored, repeat = low < end and sources[low] == source, k > 0 and pairs[k - 1] == pairs[k]
        if tags is not None:
            stored = stored and old_tags[low] == tags[k]
            repeat = repeat and tags[k - 1] == tags[k]
        places[k] = low
        fresh[k] = not (stored or repeat)


@kernel
def keep_fresh(
    start: int,
    stop: int,
    counts: U32,
    pairs: U64,
    tags: Words,
    places: I64,
    kept_pairs: U64,
    kept_tags: Words,
    positions: I64,
) -> None:
    """`counts` is the running sum of `fresh`. The positions are in the merged CSR."""
    for k in range(u64(start), u64(stop)):
        kept = u64(counts[k - ONE]) if k else u64(0)
        if counts[k] > kept:
            kept_pairs[kept], kept_tags[kept] = pairs[k], tags[k]
            positions[kept] = places[k] + np.int64(kept)


@kernel
def fold_columns(start: int, stop: int, columns: U32, live: int, degrees: U64, counts: U32) -> None:
    """Sends each source without in-links to the one slot for its out-degree.

    `counts` has, for each degree, how many distinct degrees there are up to it.
    """
    for k in range(u64(start), u64(stop)):
        folded = live + counts[degrees[u64(max(columns[k] - live, 0))]] - 1  # with no branch
        columns[k] = folded if columns[k] >= live else columns[k]


@kernel
def share_stakes(start: int, stop: int, stakes: U64, degrees: U64, shares: U64) -> None:
    """Each neuron's share for a link."""
    for k in range(u64(start), u64(stop)):
        shares[k] = stakes[k] // degrees[k] if degrees[k] else u64(0)


@kernel
def whole_ranks(start: int, stop: int, ranks: F64, slots: U32, scale: float, values: U64) -> None:
    """`take` of the ranks, scaled and truncated."""
    last = u64(len(ranks) - 1)
    for k in range(u64(start), u64(stop)):
        prefetch(ranks, min(u64(slots[min(k + AHEAD, u64(stop - 1))]), last))
        values[k] = u64(ranks[min(u64(slots[k]), last)] * scale)


@kernel
def classify_rows(start: int, stop: int, offsets: I64, kinds: U32) -> None:
    """Each row's length class, counted down from the last kind so that long rows sort first."""
    for row in range(u64(start), u64(stop)):
        length, doublings = offsets[row + ONE] - offsets[row], 0
        while length >= 32:
            length >>= 1
            doublings += 1
        kinds[row] = 2 * LENGTH_CLASSES - 1 - (16 * doublings + length)


@kernel
def flag_slots(
    start: int,
    stop: int,
    marks: U32,
    stride: int,
    skipped: int,
    order: U32,
    words: U32,
    counts: U64,
) -> None:
    """A bit for each slot of `order` whose row is marked, and each word's count of them.

    `marks` has `stride` words for each reader, with a bit a row after `skipped` others. In `words`
    too, each reader starts a new one.
    """
    width = (len(order) + 31) // 32
    for k in range(start, stop):
        first, own = k % width * 32, marks[k // width * stride :]
        word = count = u64(0)
        for bit in range(u64(min(32, len(order) - first))):
            row = u64(skipped) + u64(order[u64(first) + bit])
            marked = u64(own[row // HALF]) >> row % HALF & ONE
            word, count = word | marked << bit, count + marked
        words[k], counts[k] = word, count


@kernel
def list_slots(
    start: int,
    stop: int,
    words: U32,
    starts: U64,
    order: U32,
    first_slot: int,
    first_number: int,
    slots: U32,
    numbers: U32,
) -> None:
    """The slot and particle of each bit from `flag_slots`. Word k's go from starts[k] on."""
    width = (len(order) + 31) // 32
    for k in range(start, stop):
        word, first = u64(words[k]), k % width * 32
        for place in range(starts[k], starts[k + 1]):
            slot = first + np.int64(lowest_bit(word))
            slots[place], numbers[place] = first_slot + slot, first_number + order[u64(slot)]
            word &= word - ONE


@kernel
def pair_weights(
    start: int,
    stop: int,
    row_starts: Flags,
    columns: U32,
    neurons: U32,
    shares: U64,
    out: U64,
    weights: F64,
) -> None:
    """A pair's weight on its first link, and 0, which adds nothing, on its other links."""
    for k in range(u64(start), u64(stop)):
        prefetch(out, columns[min(k + AHEAD, u64(stop - 1))])
        column, pair = columns[k], u64(0)
        if k == 0 or columns[k - ONE] != column or row_starts[k]:
            pair, other = shares[neurons[k]], k + ONE
            while other < len(columns) and columns[other] == column and not row_starts[other]:
                pair += shares[neurons[other]]
                other += ONE
        weights[k] = np.float64(pair) / np.float64(max(out[column], ONE))


@kernel
def mark(start: int, stop: int, index: Words, marks: Flags) -> None:
    for k in range(u64(start), u64(stop)):
        marks[index[k]] = True


@kernel
def sort_ties(start: int, stop: int, offsets: I64, sources: U32, tags: U32, ordered: U32) -> None:
    """A CSR's `tags`, sorted within each group of links with the same ends, where they must differ.

    A group falls to the span that has its first link.
    """
    row_start = row_end = 0
    while start < stop:
        first, end, source = start, start + 1, sources[u64(start)]
        after = end < len(sources) and sources[u64(end)] == source
        if after or (start > 0 and sources[u64(start - 1)] == source):
            if start >= row_end:
                row = _below(offsets, start + 1)
                row_start, row_end = offsets[row - 1], offsets[row]
            first = row_start + _below(sources[row_start:start], source)
            end = start + _below(sources[start:row_end], u64(source) + ONE)
        if first == start:
            for k in range(u64(start), u64(end)):
                ordered[k] = tags[k]
            _shell_sort(ordered, start, end)
        start = end


@step
def _shell_sort(items: U32, start: int, stop: int) -> None:
    gap = stop - start
    while gap > 1:
        gap = gap * 3 // 7 | 1
        for k in range(start + gap, stop):
            item, place = items[k], k
            while place - gap >= start and items[place - gap] > item:
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
