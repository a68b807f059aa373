"""Merkle hashing on CPU cores, many subtrees side by side."""

import struct

import numpy as np

from rankd.backend.constants import BLOCK_WORDS
from rankd.backend.cpu.sha256 import END_OF_MESSAGE, LANES, absorb, hash_leaf, hash_node
from rankd.backend.sha256 import INITIAL
from rankd.base.arrays import Array
from rankd.native.jit import kernel, prefetch, step

BLOCK_PADDING = struct.pack(">I56xI", END_OF_MESSAGE, 32 * (16 + BLOCK_WORDS))
START = np.array(INITIAL, np.uint32)


@kernel
def hash_subtrees(start: int, stop: int, inputs: Array, height: int, hashes: Array) -> None:
    """Roots of subtrees over `inputs`, whose rows are values (two words) or hashes (eight)."""
    width, words = 1 << height, inputs.shape[1]
    nodes = np.empty((width, 8, LANES), np.uint32)
    for first in range(start, stop, LANES):
        for lane in range(min(LANES, stop - first)):
            for node in range(width):
                for word in range(words):
                    nodes[node, word, lane] = inputs[(first + lane) * width + node, word]
        if words == 2:
            for node in range(width):
                hash_leaf(nodes[node], nodes[node])
        fold(nodes, height, hashes[first:stop])


@step
def fold(nodes: Array, height: int, hashes: Array) -> None:
    """Hashes each lane of `nodes` up to a root, which goes to `hashes` as far as they last."""
    for level in range(height - 1, -1, -1):
        for node in range(1 << level):
            hash_node(nodes[2 * node :], nodes[node])
    for lane in range(min(LANES, len(hashes))):
        for word in range(8):
            hashes[lane, word] = nodes[0, word, lane]


@kernel
def hash_blocks(start: int, stop: int, frame: Array, data: Array, hashes: Array) -> None:
    """Hashes blocks between the two halves of `frame`. Spare lanes do the last one again."""
    words, tagged = np.empty((24, LANES), np.uint32), np.empty(8, np.uint32)
    for word in range(24):
        words[word] = START[word] if word < 8 else frame[word - 8]
    absorb(words)
    for word in range(8):
        tagged[word] = words[word, 0]
    for first in range(start, stop, LANES):
        for word in range(8):
            words[word] = tagged[word]
        for done in range(0, BLOCK_WORDS, 16):
            for lane in range(LANES):
                at = min(first + lane, stop - 1) * BLOCK_WORDS + done
                prefetch(data, at + LANES * BLOCK_WORDS)
                for word in range(16):
                    words[8 + word, lane] = data[np.uint64(at + word)]
            absorb(words)
        for word in range(16):
            words[8 + word] = frame[16 + word]
        absorb(words)
        for lane in range(min(LANES, stop - first)):
            for word in range(8):
                hashes[8 * (first + lane) + word] = byte_swapped(words[word, lane])


@step
def byte_swapped(word: int) -> int:
    return (word & 0xFF) << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24 & 0xFF
