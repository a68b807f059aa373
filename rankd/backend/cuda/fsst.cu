// Decodes FSST strings. A warp takes a tile of 32 strings and cuts their codes into chunks of eight.
// Its lanes take one chunk each, round after round, whichever string that belongs to, so strings of
// mixed length keep all lanes busy. A prefix sum places the chunks in the tile's text, which is put
// together in shared memory and leaves in aligned 16-byte stores.

using u8 = unsigned char;

constexpr int CODES = 256;              // in a table
constexpr int CHUNK = 8;                // codes
constexpr int UNIT = 16;                // bytes in a store
constexpr int WARPS = FSST_THREADS / WARP;
constexpr int RESIDENT_BLOCKS = 1024 / FSST_THREADS;  // caps the registers
constexpr i64 LONGEST = (1 << 29) - 1;  // codes in a string, so that its text's length is a u32
constexpr u64 ONES = 0x0101010101010101;
static_assert(FSST_STAGE % UNIT == 0 && FSST_STAGE >= 8 * CHUNK * WARP + UNIT, "a round must fit");

// As rankd.fsst.decode.Column. The host has checked the tables, of which there are two or more.
struct Column {
    const u64* codes;
    i64 size;
    const i64* offsets;
    i64 strings;
    const u8* of_block;
    const uint2* symbols;
    const u8* lengths;
    i64 tables;
};

// Eight codes, as places in the tables. A byte after an escape is looked up in table 0.
struct Chunk {
    u32 places[CHUNK];
    int owner;     // the lane that holds its string
    bool first;    // of that string
    bool cut_off;  // its string ends with an escape
};

// The lanes' bits, together.
INLINE u32 warp_or(u32 bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(WHOLE_WARP, bits);
#else
    return warp_sum(bits);  // no two lanes give the same bit
#endif
}

// Deals out the chunks of one string a lane. Even an empty string, or none, has one.
struct Tile {
    const u64* codes;
    i64 start;
    u32 size, table, first_chunk, chunks;
    u32 dealt = 0, begun = 0;  // chunks and strings, in earlier rounds
    bool escaped = false;      // the last round ended with an escape

    INLINE Tile(const u64* codes, i64 start, u32 size, u32 table)
        : codes(codes), start(start), size(size), table(table) {
        u32 own = max((size + CHUNK - 1) / CHUNK, 1u), through = warp_prefix(own);
        first_chunk = through - own;
        chunks = __shfl_sync(WHOLE_WARP, through, WARP - 1);
    }

    INLINE bool more() const { return dealt < chunks; }

    INLINE Chunk next() {
        Chunk chunk;
        u32 lane = lane_id(), before = (1u << lane) - 1;
        u32 firsts = warp_or(first_chunk - dealt < WARP ? 1u << (first_chunk - dealt) : 0);
        chunk.first = firsts >> lane & 1;
        chunk.owner = begun + __popc(firsts & before) + chunk.first - 1;
        u32 skipped = CHUNK * (dealt + lane - __shfl_sync(WHOLE_WARP, first_chunk, chunk.owner));
        int left = __shfl_sync(WHOLE_WARP, size, chunk.owner) - skipped;
        i64 at = __shfl_sync(WHOLE_WARP, start, chunk.owner) + skipped;
        u32 own_table = __shfl_sync(WHOLE_WARP, table, chunk.owner);
        u64 word = left > 0 ? load(at) : 0;
        dealt += WARP;
        begun += __popc(firsts);

        // Whatever precedes a byte other than 255, a code follows it. So the 255s at a chunk's end
        // tell whether the next starts with an escaped byte, unless it is all 255s: then it hands
        // on what it was given.
        int run = own_table && left > CHUNK ? __clzll(~word) / 8 : 0;
        u32 deciding = __ballot_sync(WHOLE_WARP, run < CHUNK), odd = __ballot_sync(WHOLE_WARP, run & 1);
        bool literal = deciding & before ? odd >> (31 - __clz(deciding & before)) & 1 : escaped;
        if (deciding) escaped = odd >> (31 - __clz(deciding)) & 1;

        u64 past = left >= CHUNK ? 0 : ~0ull << 8 * max(left, 0), literals = literal ? 0xFF : 0;
        u64 escapes = own_table ? ((word & 0x7F * ONES) + ONES) & word & 0x80 * ONES & ~past & ~literals : 0;
        chunk.cut_off = false;
        while (escapes) {
            u64 bit = escapes & -escapes;
            literals |= 0xFF * (bit << 1);
            escapes &= ~(bit | bit << 8);
            chunk.cut_off = left <= CHUNK && (!(bit << 1) || (bit << 1 & past));
        }
        // Past the string's end stands the escape of table 1, whose length is 0.
        u64 tables = (own_table * ONES & ~literals & ~past) | (ONES & past);
        word |= past;
#pragma unroll
        for (int k = 0; k < CHUNK; k += 2) {
            u32 pair = __byte_perm(word >> k / 4 * 32, tables >> k / 4 * 32, k % 4 ? 0x7362 : 0x5140);
            chunk.places[k] = pair & 0xFFFF, chunk.places[k + 1] = pair >> 16;
        }
        return chunk;
    }

    INLINE u64 load(i64 at) const {
        u64 low = __ldg(codes + (at >> 3)), high = __ldg(codes + (at >> 3) + 1);
        int shift = 8 * (at & 7);
        return low >> shift | high << 1 << (63 - shift);
    }
};

// A tile's text on its way out. Byte 0 of `words` belongs at `target`, which is aligned.
struct Stage {
    u32* words;
    u8* target;
    u32 foreign, fill;  // the bytes that belong to the tile before, and the end of the text
    u32 partial = 0;    // the word that holds byte `fill`, with zeros from there on

    INLINE Stage(u32* words, u8* text, u64 start)
        : words(words), target(text + start / UNIT * UNIT), foreign(start % UNIT), fill(foreign) {}

    // Each lane stores the words that it completes. It then adds what it has left over to the word
    // that a later lane completed, or that the last lane cleared.
    INLINE void write(const uint2* symbols, const Chunk& chunk, const u32 (&lengths)[CHUNK], u32 at) {
        u32* word = words + at / 4;
        u32 bits = 8 * (at % 4), held = lane_id() ? 0 : partial;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) {
            uint2 symbol = symbols[chunk.places[k]];
            u32 low = held | symbol.x << bits, middle = __funnelshift_l(symbol.x, symbol.y, bits);
            u32 high = __funnelshift_l(symbol.y, 0, bits);
            bits += 8 * lengths[k];
            if (bits >= 32) word[0] = low;
            if (bits >= 64) word[1] = middle;
            held = bits >= 64 ? high : bits >= 32 ? middle : low;
            word += bits / 32;
            bits %= 32;
        }
        if (lane_id() == WARP - 1) *word = 0;
        __syncwarp();
        if (held) atomicOr(word, held);
        __syncwarp();
    }

    INLINE void advance(u32 bytes) {
        fill += bytes;
        partial = words[fill / 4];
        __syncwarp();
    }

    // Sends the whole units, and moves the rest to the front.
    INLINE void flush() {
        u32 lane = lane_id(), units = fill / UNIT;
        if (!units) return;
        if (foreign) send_bytes(UNIT);
#pragma unroll 1
        for (u32 unit = lane + (foreign > 0); unit < units; unit += WARP)
            __stcs((uint4*)target + unit, ((uint4*)words)[unit]);
        __syncwarp();
        if (lane < UNIT / 4) words[lane] = words[units * UNIT / 4 + lane];
        __syncwarp();
        target += units * UNIT;
        fill %= UNIT;
        foreign = 0;
    }

    INLINE void finish() {
        flush();
        send_bytes(fill);
        __syncwarp();
    }

    INLINE void send_bytes(u32 stop) const {
        u32 lane = lane_id();
        if (lane >= foreign && lane < stop) target[lane] = ((u8*)words)[lane];
    }
};

INLINE Tile tile_of(const Column& column, i64 number, i64 start, i64 stop) {
    return Tile(column.codes, start, stop - start, stop > start ? column.of_block[number >> FSST_BLOCK_BITS] : 0);
}

// Checks every string, and adds up the length of its text. After that, decoding needs no checks.
KERNEL __launch_bounds__(FSST_THREADS) measure_strings(Column column, Span<u32> sizes, Span<u32> faults) {
    i64 number = thread_number(), start = 0, stop = 0;
    if (number < column.strings) start = column.offsets[number], stop = column.offsets[number + 1];
    if (start < 0 || stop < start || stop > column.size || stop - start > LONGEST) {
        faults[0] = 1;
        start = stop = 0;
    }
    for (Tile tile = tile_of(column, number, start, stop); tile.more();) {
        Chunk chunk = tile.next();
        u32 size = 0;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) size += __ldg(column.lengths + chunk.places[k]);
        if (size) atomicAdd(&sizes[number - lane_id() + chunk.owner], size);
        if (chunk.cut_off) faults[1] = 1;
    }
}

// The bytes of text in each tile. `brief` holds the sizes up to 255, and is small enough for the cache.
KERNEL __launch_bounds__(FSST_THREADS) measure_tiles(Span<u32> numbers, Span<u8> brief, Span<u32> sizes, Span<u64> totals) {
    i64 row = thread_number();
    u64 size = 0;
    if (row < numbers.size) {
        u32 number = numbers[row];
        size = brief[number];
        if (size == 255) size = sizes[number];
    }
    size = warp_sum(size);
    if (row < numbers.size && lane_id() == 0) totals[row / WARP] = size;
}

INLINE void decode_tiles(const Column& column, const uint2* symbols, const u8* lengths, u32* words,
                         Span<u32> numbers, const u64* ends, u64* offsets, u8* text) {
    for (i64 row = thread_number(); row - lane_id() < numbers.size; row += (i64)gridDim.x * FSST_THREADS) {
        i64 number = 0, start = 0, stop = 0, first_row = row - lane_id();
        if (row < numbers.size) {
            number = numbers[row];
            start = column.offsets[number], stop = column.offsets[number + 1];
        }
        u64 place = first_row ? ends[first_row / WARP - 1] : 0;
        Stage stage(words, text, place);
        for (Tile tile = tile_of(column, number, start, stop); tile.more();) {
            Chunk chunk = tile.next();
            u32 sizes[CHUNK], size = 0;
#pragma unroll
            for (int k = 0; k < CHUNK; k++) size += sizes[k] = lengths[chunk.places[k]];
            u32 through = warp_prefix(size), total = __shfl_sync(WHOLE_WARP, through, WARP - 1);
            if (chunk.first && first_row + chunk.owner < numbers.size)
                offsets[first_row + chunk.owner] = place + (through - size);
            if (stage.fill + total >= FSST_STAGE) stage.flush();
            stage.write(symbols, chunk, sizes, stage.fill + through - size);
            stage.advance(total);
            place += total;
        }
        stage.finish();
        if (row == numbers.size - 1) offsets[numbers.size] = place;
    }
}

// `ends` is the running sum of the tiles' sizes. Tables are read from shared memory if they fit.
KERNEL __launch_bounds__(FSST_THREADS, RESIDENT_BLOCKS) decode_strings(Column column, Span<u32> numbers, Span<u64> ends, Span<u64> offsets, Span<u8> text) {
    __shared__ uint4 stages[WARPS][FSST_STAGE / UNIT];
    __shared__ uint2 symbols[FSST_SHARED_TABLES * CODES];
    __shared__ u8 lengths[FSST_SHARED_TABLES * CODES];
    u32* words = (u32*)stages[warp_id()];
    if (column.tables > FSST_SHARED_TABLES) {
        decode_tiles(column, column.symbols, column.lengths, words, numbers, ends.data, offsets.data, text.data);
        return;
    }
    for (int place = threadIdx.x; place < column.tables * CODES; place += FSST_THREADS)
        symbols[place] = column.symbols[place], lengths[place] = column.lengths[place];
    __syncthreads();
    decode_tiles(column, symbols, lengths, words, numbers, ends.data, offsets.data, text.data);
}
