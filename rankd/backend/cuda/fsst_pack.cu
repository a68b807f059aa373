// Checks FSST strings and repacks their codes, once, into aligned chunks that each decode alone.

using u8 = unsigned char;

constexpr int CODES = 256, ESCAPE = 255;
constexpr int CHUNK = 7;          // codes at most
constexpr int CHUNK_TEXT = 32;    // bytes at most, so that a warp's chunks need little room
constexpr int LINE = 8;           // chunks that the memory reads at once
constexpr int MOST_BLANKS = 2;    // that are worth adding to keep a string within a line
constexpr u64 BLANK = ~0ull;      // a chunk with no text
constexpr i64 LONGEST = 1 << 25;  // codes in a string, so that a span's chunks count in a u32
constexpr i64 DAMAGED = -1;

// As rankd.fsst.tables.Tables. The host has checked them, and there are two or more.
struct Tables {
    const uint2* symbols;
    const u32* heads;  // a symbol's first three bytes, then its length: for most, all there is
    const u8* of_block;
    i64 number;
    INLINE u32 of(i64 string) const { return __ldg(of_block + (string >> FSST_BLOCK_BITS)); }
};

INLINE u32 length_of(u32 head) { return head >> 24; }

// As rankd.fsst.decode.Column.
struct Column {
    const u8* codes;
    i64 size;
    const i64* offsets;
    i64 strings;
};

// Where a group of strings lies, in so few bytes that a shuffled list finds it in the cache.
struct alignas(16) Digest {
    u32 first;   // chunk
    u32 chunks;  // four bits a string: 0 from the first string on that is too long for a digest
    u64 sizes;   // a byte a string
};

// A chunk is seven codes, then a bit for each that is clear if it stands for itself. So the escape
// is free to fill up a chunk. Even an empty string has one.
struct Packed {
    u64* chunks;
    Digest* digests;
    const u32* firsts;  // each string's first chunk, and the end of the last
    const u32* sizes;   // of each string's text
};

struct Location {
    u32 first, chunks, size;
};

INLINE Location locate(const Packed& packed, i64 number) {
    u32 first = packed.firsts[number];
    return {first, packed.firsts[number + 1] - first, packed.sizes[number]};
}

INLINE u32 sum_of_nibbles(u32 word) {
    return ((word & 0x0F0F0F0F) + (word >> 4 & 0x0F0F0F0F)) * 0x01010101 >> 24;
}

// The same, from the digest of its group if that tells.
INLINE Location locate(const Packed& packed, Digest digest, u32 number) {
    u32 k = number % FSST_GROUP, chunks = digest.chunks >> 4 * k & 0xF;
    if (!chunks) return locate(packed, number);
    u32 before = sum_of_nibbles(digest.chunks & ((1u << 4 * k) - 1));
    return {digest.first + before, chunks, (u8)(digest.sizes >> 8 * k)};
}

INLINE Digest digest_of(const Packed& packed, i64 first, int strings) {
    Digest digest{packed.firsts[first], 0, 0};
    for (int k = 0; k < strings; k++) {
        Location found = locate(packed, first + k);
        if (found.chunks > 0xF || found.size > 0xFF) break;
        digest.chunks |= found.chunks << 4 * k;
        digest.sizes |= (u64)found.size << 8 * k;
    }
    return digest;
}

// Calls take(chunk) along a string. Gives the size of its text, or DAMAGED.
template <class Take>
INLINE i64 cut(const Column& column, const Tables& tables, i64 number, Take take) {
    u32 table = tables.of(number), codes = 0, size = 0, taken = 0;
    u64 chunk = BLANK;
    for (i64 at = column.offsets[number], stop = column.offsets[number + 1]; at < stop; at++) {
        bool escape = table && __ldg(column.codes + at) == ESCAPE;
        if (escape && ++at == stop) return DAMAGED;
        u64 code = __ldg(column.codes + at), literal = escape || !table;
        u32 length = literal ? 1 : length_of(__ldg(tables.heads + table * CODES + code));
        if (codes == CHUNK || size + length - taken > CHUNK_TEXT) {
            take(chunk);
            chunk = BLANK, codes = 0, taken = size;
        }
        chunk ^= (code ^ ESCAPE) << 8 * codes | literal << (8 * CHUNK + codes);
        codes++, size += length;
    }
    take(chunk);
    return size;
}

// Checks every string, and counts its chunks and its text. After that, nothing needs checks.
KERNEL measure_strings(Column column, Tables tables, Span<u32> chunks, Span<u32> sizes,
                       Span<u32> faults) {
    i64 number = thread_number();
    if (number >= column.strings) return;
    i64 start = column.offsets[number], stop = column.offsets[number + 1];
    if (start < 0 || stop < start || stop > column.size || stop - start > LONGEST) {
        faults[0] = 1;
        return;
    }
    u32 count = 0;
    i64 size = cut(column, tables, number, [&](u64) { count++; });
    if (size == DAMAGED) faults[1] = 1;
    chunks[number] = count, sizes[number] = size;
}

// Gives a string blank chunks where that saves the next a line. Each stretch fills whole lines.
KERNEL align_strings(Span<u32> chunks) {
    i64 first = thread_number() * FSST_STRETCH, stop = min(first + FSST_STRETCH, chunks.size);
    u32 at = 0;
    for (i64 number = first; number < stop; number++) {
        at += chunks[number];
        u32 room = -at % LINE;
        if (number + 1 == stop || (room <= MOST_BLANKS && room < chunks[number + 1]))
            chunks[number] += room, at += room;
    }
}

KERNEL pack_strings(Column column, Tables tables, Packed packed) {
    i64 number = thread_number();
    if (number >= column.strings) return;
    u32 at = packed.firsts[number];
    cut(column, tables, number, [&](u64 chunk) { packed.chunks[at++] = chunk; });
    while (at < packed.firsts[number + 1]) packed.chunks[at++] = BLANK;
    int strings = min(column.strings - number, (i64)FSST_GROUP);
    if (number % FSST_GROUP == 0)
        packed.digests[number / FSST_GROUP] = digest_of(packed, number, strings);
}
