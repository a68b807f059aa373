"""The hash table behind `Names`: open addressing, probed with its cache misses overlapped.

A slot is three 32-bit words: a 64-bit key, 0 if the slot is free, then the name's number.
A name of up to seven bytes is its own key, so the slot alone settles it. A longer name's key is
a hash, and a match is confirmed against the stored bytes. Hashes and slot positions depend on a
secret, so that no input can be made to collide; the numbers given out do not.
"""

import numpy as np

from rankd.graph.bytewise import (
    copy_bytes,
    folded_product,
    kernel,
    load_word,
    prefetch,
    step,
    store_word,
)
from rankd.graph.input import Array

U64 = np.uint64

SLOT = 3
ABSENT = 2**32 - 1
HASHED = U64(1 << 63)  # marks the key of a long name
AHEAD = 12  # how many names ahead each of the three dependent loads is started


@step
def _short_key(data: Array, start: int, length: int) -> np.uint64:
    word = U64(0)
    if start + 8 <= len(data):
        word = load_word(data, start) & ((U64(1) << U64(8 * length)) - U64(1))
    else:
        for k in range(length):
            word |= U64(data[start + k]) << U64(8 * k)
    return word | (U64(length + 1) << U64(56))


@step
def _long_key(data: Array, start: int, stop: int, secret: Array) -> np.uint64:
    state = folded_product(U64(stop - start) ^ secret[0], secret[1])
    while stop - start > 16:
        left, right = load_word(data, start), load_word(data, start + 8)
        state = folded_product(left ^ secret[2], right ^ state)
        start += 16
    left, right = load_word(data, min(start, stop - 8)), load_word(data, stop - 8)
    return U64(folded_product(left ^ secret[3], right ^ state) | HASHED)


@step
def _home(key: np.uint64, secret: Array, mask: int) -> int:
    """The slot at which the search for `key` starts."""
    mixed = folded_product(folded_product(key ^ secret[4], secret[5]), secret[1])
    return int(np.int64(mixed) & mask)


@kernel
def make_keys(data: Array, spans: Array, secret: Array, keys: Array) -> int:
    """Fill in `keys`, and return the names' total length."""
    size = 0
    for i in range(len(spans)):
        start, stop = spans[i, 0], spans[i, 1]
        size += stop - start
        if stop - start < 8:
            keys[i] = _short_key(data, start, stop - start)
        else:
            keys[i] = _long_key(data, start, stop, secret)
    return size


@step
def _same(data: Array, start: int, length: int, heap: Array, at: int, stop: int) -> bool:
    if stop - at != length:
        return False
    differ = load_word(data, start + length - 8) ^ load_word(heap, stop - 8)
    k = 0
    while k < length - 8:
        differ |= load_word(data, start + k) ^ load_word(heap, at + k)
        k += 8
    return bool(differ == 0)


@kernel
def probe(
    data: Array,
    spans: Array,
    keys: Array,
    secret: Array,
    slots: Array,
    heap: Array,
    offsets: Array,
    count: int,
    add: bool,
    numbers: Array,
) -> int:
    """Fill in `numbers`, and return the new count. To `add`, there must be room for every name."""
    mask = len(slots) // SLOT - 1
    total = len(keys)
    for i in range(-3 * AHEAD, total):
        # `numbers` holds the home slots of the names ahead until their turn comes.
        if i + 3 * AHEAD < total:
            home = _home(keys[i + 3 * AHEAD], secret, mask)
            numbers[i + 3 * AHEAD] = home
            prefetch(slots, SLOT * home)
            prefetch(slots, SLOT * home + 2 * SLOT - 1)
        if i < 0:
            continue
        key = keys[i]
        if key >= HASHED and i + 2 * AHEAD < total:
            prefetch(offsets, slots[SLOT * numbers[i + 2 * AHEAD] + 2])
            likely = offsets[slots[SLOT * numbers[i + AHEAD] + 2]]
            prefetch(heap, likely)
            prefetch(heap, likely + 64)

        slot = numbers[i]
        while True:
            held, number = load_word(slots, SLOT * slot), slots[SLOT * slot + 2]
            if held == key and key < HASHED:
                break
            start, length = spans[i, 0], spans[i, 1] - spans[i, 0]
            if held == key and _same(
                data, start, length, heap, offsets[number], offsets[number + 1]
            ):
                break
            if held == 0:
                number = count if add else ABSENT
                if add:
                    store_word(slots, SLOT * slot, key)
                    slots[SLOT * slot + 2] = count
                    copy_bytes(data, start, length, heap, offsets[count])
                    offsets[count + 1] = offsets[count] + length
                    count += 1
                break
            slot = (slot + 1) & mask
        numbers[i] = number
    return count


@kernel
def rehash(old: Array, secret: Array, slots: Array) -> None:
    mask = len(slots) // SLOT - 1
    for at in range(0, len(old), SLOT):
        key = load_word(old, at)
        if key != 0:
            slot = _home(key, secret, mask)
            while load_word(slots, SLOT * slot) != 0:
                slot = (slot + 1) & mask
            store_word(slots, SLOT * slot, key)
            slots[SLOT * slot + 2] = old[at + 2]
