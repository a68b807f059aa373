"""The encoder: at each place it takes the longest symbol that fits, with no branch.

Symbols of three bytes or more lie in a hash table by their first three, one to a bucket. Shorter
ones are found by the next two bytes. Each choice waits for the one before, so several runs of
strings take turns, and the processor overlaps them.
"""

from typing import NamedTuple

import numpy as np

from rankd.fsst.tables import ESCAPE, MASKS, SLACK, Table
from rankd.graph.bytewise import choose, kernel, load_word, step, store_word
from rankd.graph.input import Array

U64 = np.uint64

BUCKET_BITS = 12
MIXER = U64(0x9E3779 << 40)
RUNS = 8

# A move is a code, the bytes of text that it covers, and the bytes that it takes.
COVERS, TAKES = 8, 12
# In `short`, the moves for any two bytes come first, then those with no byte left and with one.
NONE_LEFT, ONE_LEFT = 256 << 8, 257 << 8
AT, ROW, OUT, LAST = range(4)  # the state of a run


def buckets(symbols: Array) -> Array:
    """MIXER's low 40 bits are zero, so only a word's first three bytes count."""
    return (symbols * MIXER) >> U64(64 - BUCKET_BITS)


class Encoder(NamedTuple):
    long: Array  # by bucket: a symbol, its mask and its move
    short: Array

    @classmethod
    def of(cls, table: Table) -> "Encoder":
        symbols, lengths = table.symbols[:ESCAPE], table.lengths[:ESCAPE].astype(np.uint16)
        moves = np.arange(ESCAPE, dtype=np.uint16) | lengths << COVERS | 1 << TAKES
        singles = np.full(256, ESCAPE | 1 << COVERS | 2 << TAKES, np.uint16)
        singles[symbols[lengths == 1]] = moves[lengths == 1]
        short = np.tile(singles, 258)
        short[symbols[lengths == 2]] = moves[lengths == 2]
        short[NONE_LEFT:ONE_LEFT] = 0
        long = np.zeros((1 << BUCKET_BITS, 4), np.uint64)
        long[:, 0] = 1  # which nothing equals under a mask of 0
        entries = np.column_stack((symbols, MASKS[lengths], moves))[lengths > 2]
        long[buckets(entries[:, 0]), :3] = entries
        return cls(long.reshape(-1), short)

    def encode(self, text: Array, offsets: Array) -> tuple[Array, Array]:
        """The codes of the strings between ascending `offsets` of `text`, and their offsets."""
        if len(text) < offsets[-1] + SLACK or not text.flags.writeable:
            text = np.concatenate([text[: offsets[-1]], np.zeros(SLACK, np.uint8)])
        cuts = np.arange(RUNS + 1) * (len(offsets) - 1) // RUNS
        starts = 2 * (offsets[cuts] - offsets[0]) + SLACK * np.arange(RUNS + 1)
        runs = np.column_stack((offsets[cuts[:-1]], cuts[:-1], starts[:-1], cuts[1:]))
        codes, ends = np.empty(starts[-1], np.uint8), np.zeros(len(offsets), np.int64)
        _encode(text, offsets, *self, runs.reshape(-1), codes, ends)
        for start, first, last in zip(starts, cuts, cuts[1:], strict=False):
            if first < last:  # close the gap before each run
                run, place = codes[start : ends[last]], ends[first]
                codes[place : place + len(run)] = run
                ends[first + 1 : last + 1] -= start - place
        return codes[: ends[-1]], ends


@step
def _move(word: np.uint64, left: np.uint64, long: Array, short: Array) -> np.uint64:
    """The best move for text that starts as `word` does, and has `left` bytes."""
    entry = ((word * MIXER) >> U64(64 - BUCKET_BITS)) * U64(4)
    move = long[entry + U64(2)]
    fits = (word & long[entry + U64(1)] == long[entry]) & (move >> U64(COVERS) & U64(15) <= left)
    ending = U64(NONE_LEFT) + (left << U64(8)) + (word & U64(0xFF))
    return U64(choose(fits, move, short[choose(left > U64(1), word & U64(0xFFFF), ending)]))


@kernel
def _encode(
    text: Array, offsets: Array, long: Array, short: Array, runs: Array, codes: Array, ends: Array
) -> None:
    live = len(runs)
    while live:
        turns = 1 << 62  # that every run is sure to last
        for run in range(live - 4, -4, -4):
            rows = runs[run + LAST] - runs[run + ROW]
            if rows:
                turns = min(turns, max(rows, (offsets[runs[run + LAST]] - runs[run + AT]) // 8))
            else:
                live -= 4
                for field in range(4):
                    runs[run + field] = runs[live + field]
        for _ in range(turns if live else 0):
            for run in range(0, live, 4):
                at, out = U64(runs[U64(run + AT)]), U64(runs[U64(run + OUT)])
                row = U64(runs[U64(run + ROW)])
                word, stop = load_word(text, at), U64(offsets[row + U64(1)])
                move = _move(word, stop - at, long, short)
                store_word(codes, out, word << U64(8) | move & U64(0xFF))
                at, out = at + (move >> U64(COVERS) & U64(15)), out + (move >> U64(TAKES))
                ends[row + U64(1)] = runs[U64(run + OUT)] = out
                runs[U64(run + AT)], runs[U64(run + ROW)] = at, row + U64(at == stop)
