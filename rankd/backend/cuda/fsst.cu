// Decodes any list of the strings that fsst_pack.cu has laid out, in one pass. A warp takes a span
// of them, and its lanes take one chunk each, round after round, whichever string that belongs to,
// so strings of mixed length keep all lanes busy. A prefix sum places the chunks in the text, which
// is put together in shared memory and leaves in whole sectors.

constexpr int WARPS = FSST_THREADS / WARP;
constexpr int SPAN = WARP * FSST_ROWS;             // strings that a warp takes
constexpr int SECTOR = 32;                         // bytes, of which the cache writes all or none
constexpr int STAGE = CHUNK_TEXT * WARP + SECTOR;  // bytes: a round, and what a flush leaves
constexpr int SHARED_TABLES = 2;                   // more would take room from the L1 cache
constexpr int RESIDENT_BLOCKS = __CUDA_ARCH__ >= 800 ? 3 : 2;  // caps the registers
constexpr u32 NEVER = 1u << 31;                                // a turn

// The order in which a span's chunks are dealt out.
struct alignas(16) Plan {
    u32 turns[SPAN];   // of each string's first chunk
    u32 shifts[SPAN];  // from a chunk's turn to where it lies
    u8 tables[SPAN];
};

// A shuffled list meets a digest again much later: keep it in the L2 cache, and out of the L1.
INLINE Digest read_and_keep(const Digest* digest) {
#if __CUDA_ARCH__ >= 800
    u64 policy, low, sizes;
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    asm("ld.global.nc.L1::no_allocate.L2::cache_hint.v2.u64 {%0, %1}, [%2], %3;"
        : "=l"(low), "=l"(sizes) : "l"(digest), "l"(policy));
    return {(u32)low, (u32)(low >> 32), sizes};
#else
    return *digest;
#endif
}

// Plans a lane's rows, and notes the sizes of their text. Gives the chunks of the whole span.
INLINE u32 plan_rows(const Packed& packed, const Tables& tables, Span<u32> numbers, i64 row,
                     Plan& plan, u32 (&sizes)[FSST_ROWS]) {
    u32 own[FSST_ROWS], chunks = 0;
    Digest digests[FSST_ROWS];
    Location found[FSST_ROWS];
#pragma unroll
    for (int k = 0; k < FSST_ROWS; k++) {  // all loads start before any is awaited
        own[k] = __ldcs(&numbers[min(row + k, numbers.size - 1)]);
        digests[k] = read_and_keep(&packed.digests[own[k] / FSST_GROUP]);
    }
#pragma unroll
    for (int k = 0; k < FSST_ROWS; k++) {
        found[k] = row + k < numbers.size ? locate(packed, digests[k], own[k]) : Location{};
        chunks += found[k].chunks;
        sizes[k] = found[k].size;
    }
    u32 turn = warp_prefix(chunks) - chunks;
#pragma unroll
    for (int k = 0; k < FSST_ROWS; k++) {
        int string = FSST_ROWS * lane_id() + k;
        plan.turns[string] = found[k].chunks ? turn : NEVER;
        plan.shifts[string] = found[k].first - turn;
        // A plain string is all literals, and needs another table's escape to fill up with.
        plan.tables[string] = tables.number > 2 ? max(tables.of(own[k]), 1u) : 1;
        turn += found[k].chunks;
    }
    return __shfl_sync(WHOLE_WARP, turn, WARP - 1);
}

// Blocks are numbered in the order that they start, so that none waits for one that has not.
INLINE i64 draw_number(u64* counter) {
    __shared__ i64 drawn;
    if (threadIdx.x == 0) drawn = atomicAdd(counter, 1ull);
    __syncthreads();
    return drawn;
}

// What a block has told of its text, if anything: its own size, or that of all up to its end.
constexpr u64 OWN = 1ull << 62, THROUGH = 1ull << 63;

// Gives a warp the sum of the sizes of all earlier blocks, by a decoupled look-back.
INLINE u64 look_back(volatile u64* told, i64 block, u64 size) {
    if (lane_id() == 0) told[block] = OWN | size;
    u64 sum = 0;
    u32 complete = 0;
    for (i64 other = block - 1 - lane_id(); !complete; other -= WARP) {
        u64 word = THROUGH;
        while (other >= 0 && !(word = told[other])) {}
        complete = __ballot_sync(WHOLE_WARP, word >= THROUGH);
        if (!(complete & ((1u << lane_id()) - 1))) sum += word % OWN;
    }
    sum = warp_sum(sum);
    if (lane_id() == 0) told[block] = THROUGH | (sum + size);
    return sum;
}

// The sum of `size` over all threads before this one, in all blocks.
INLINE u64 sum_before(u64* told, i64 block, u64 size) {
    __shared__ u64 by_warp[WARPS];
    u64 through = warp_prefix(size);
    if (lane_id() == WARP - 1) by_warp[warp_id()] = through;
    __syncthreads();
    if (warp_id() == 0) {
        u64 own = lane_id() < WARPS ? by_warp[lane_id()] : 0, warps = warp_prefix(own);
        u64 blocks = look_back(told, block, __shfl_sync(WHOLE_WARP, warps, WARP - 1));
        if (lane_id() < WARPS) by_warp[lane_id()] = blocks + warps - own;
    }
    __syncthreads();
    return by_warp[warp_id()] + through - size;
}

// The lanes' bits, together.
INLINE u32 warp_or(u32 bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(WHOLE_WARP, bits);
#else
    return warp_sum(bits);  // no two lanes give the same bit
#endif
}

struct Chunk {
    u64 word;
    u32 table;

    // Where code k lies in the tables. A literal is looked up in table 0.
    INLINE u32 place(int k) const {
        u32 coded = word >> (8 * CHUNK + k / 4 * 4) & 0xF;
        u32 tables = (coded * 0x00204081 & 0x01010101) * table;  // from four bits to four bytes
        u32 pair = __byte_perm(word >> k / 4 * 32, tables, k & 2 ? 0x7362 : 0x5140);
        return __byte_perm(pair, 0, k & 1 ? 0x4432 : 0x4410);
    }
};

// Deals out a span's chunks, one to each lane in a round.
struct Dealer {
    const u64* words;
    const Plan& plan;
    u32 chunks, dealt = 0;
    u32 begun = 0;  // strings

    INLINE bool more() const { return dealt < chunks; }

    INLINE Chunk next() {
        u32 lane = lane_id(), turn = dealt + lane;
        u32 wait = begun + lane < SPAN ? plan.turns[begun + lane] - dealt : NEVER;
        u32 firsts = warp_or(wait < WARP ? 1u << wait : 0);  // the lanes at which strings begin
        u32 string = begun + __popc(firsts << (WARP - 1 - lane)) - 1;
        dealt += WARP;
        begun += __popc(firsts);
        u64 word = turn < chunks ? __ldcs(words + (plan.shifts[string] + turn)) : BLANK;
        return {word, plan.tables[string]};
    }
};

// A span's text on its way out. Byte 0 of `units` belongs at `target`, where a sector starts.
struct Stage {
    uint4* units;
    u8* target;
    u32 foreign, fill;  // the bytes that belong to the span before, and the end of the text
    u32 partial = 0;    // the word that holds byte `fill`, with zeros from there on

    INLINE Stage(uint4* units, u8* text, u64 start)
        : units(units), target(text + start / SECTOR * SECTOR), foreign(start % SECTOR),
          fill(foreign) {}

    INLINE u32* word_at(u32 at) const { return (u32*)((u8*)units + (at & ~3)); }

    // Each lane stores the words that it completes. It then adds what it has left over to the word
    // that a later lane completed, or that the last lane cleared.
    INLINE void write(const uint2* symbols, Chunk chunk, const u32 (&heads)[CHUNK], u32 at) {
        u32 held = lane_id() ? 0 : partial;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) {
            uint2 symbol{heads[k] & 0xFFFFFF, 0};
            if (length_of(heads[k]) > 3) symbol = symbols[chunk.place(k)];
            u32 *word = word_at(at), bits = 8 * at, start = at & ~3;
            u32 middle = __funnelshift_l(symbol.x, symbol.y, bits);
            held |= __funnelshift_l(0, symbol.x, bits);
            at += length_of(heads[k]);
            if (at - start >= 4) word[0] = held, held = middle;
            if (at - start >= 8) word[1] = middle, held = __funnelshift_l(symbol.y, 0, bits);
        }
        if (lane_id() == WARP - 1) *word_at(at) = 0;
        __syncwarp();
        if (held) atomicOr(word_at(at), held);
        __syncwarp();
    }

    INLINE void advance(u32 bytes) {
        fill += bytes;
        partial = *word_at(fill);
        __syncwarp();
    }

    // Sends the whole sectors, and moves the rest to the front.
    INLINE void flush() {
        u32 lane = lane_id(), whole = fill / SECTOR * SECTOR;
        if (!whole) return;
        if (foreign) send_bytes(SECTOR);
#pragma unroll 1
        for (u32 unit = lane + (foreign ? SECTOR / 16 : 0); unit < whole / 16; unit += WARP)
            __stcs((uint4*)target + unit, units[unit]);
        __syncwarp();
        if (lane < SECTOR / 4) *word_at(4 * lane) = *word_at(whole + 4 * lane);
        __syncwarp();
        target += whole;
        fill -= whole;
        foreign = 0;
    }

    INLINE void send_bytes(u32 stop) const {
        u32 lane = lane_id();
        if (lane >= foreign && lane < stop) target[lane] = ((u8*)units)[lane];
    }
};

INLINE void decode_span(Dealer dealer, const uint2* symbols, const u32* all_heads, Stage stage) {
    Chunk coming = dealer.next();
    for (bool more = true; more;) {
        Chunk chunk = coming;
        if ((more = dealer.more())) coming = dealer.next();  // to be loaded during this round
        u32 heads[CHUNK], size = 0;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) size += length_of(heads[k] = all_heads[chunk.place(k)]);
        u32 through = warp_prefix(size), total = __shfl_sync(WHOLE_WARP, through, WARP - 1);
        if (stage.fill + total >= STAGE) stage.flush();
        stage.write(symbols, chunk, heads, stage.fill + through - size);
        stage.advance(total);
    }
    stage.flush();
    stage.send_bytes(stage.fill);
}

// Writes a span's offsets, by way of `spare`, so that they too leave in whole sectors.
INLINE void write_offsets(u64* offsets, u64* spare, u64 start, const u32 (&sizes)[FSST_ROWS]) {
    static_assert(sizeof(u64) * SPAN <= STAGE);
#pragma unroll
    for (int k = 0; k < FSST_ROWS; start += sizes[k++]) spare[FSST_ROWS * lane_id() + k] = start;
    __syncwarp();
#pragma unroll
    for (int k = 0; k < SPAN; k += WARP) __stcs(offsets + k + lane_id(), spare[k + lane_id()]);
    __syncwarp();
}

struct Shared {
    uint4 stages[WARPS][STAGE / 16];
    Plan plans[WARPS];
    uint2 symbols[SHARED_TABLES * CODES];
    u32 heads[SHARED_TABLES * CODES];
};

// `told` is zeros: one for each block, and a counter. `offsets` has room for all rows of the grid.
// Text that has no room is left out. Tables are read from shared memory if they fit.
KERNEL __launch_bounds__(FSST_THREADS, RESIDENT_BLOCKS)
decode_strings(Packed packed, Tables tables, Span<u32> numbers, Span<u64> told, Span<u64> offsets,
               Span<u8> text) {
    __shared__ Shared shared;
    auto& [stages, plans, symbols, heads] = shared;
    bool fit = tables.number <= SHARED_TABLES;
    for (int place = threadIdx.x; fit && place < tables.number * CODES; place += FSST_THREADS)
        symbols[place] = tables.symbols[place], heads[place] = tables.heads[place];

    i64 block = draw_number(&told[gridDim.x]), first = (block * WARPS + warp_id()) * SPAN;
    Plan& plan = plans[warp_id()];
    u32 sizes[FSST_ROWS];
    u32 chunks = plan_rows(packed, tables, numbers, first + FSST_ROWS * lane_id(), plan, sizes);
    u64 size = 0;
    for (u32 each : sizes) size += each;
    u64 start = sum_before(told.data, block, size);
    write_offsets(&offsets[first], (u64*)stages[warp_id()], start, sizes);
    if (!chunks || __any_sync(WHOLE_WARP, start + size > text.size)) return;

    Dealer dealer{packed.chunks, plan, chunks};
    Stage stage(stages[warp_id()], text.data, __shfl_sync(WHOLE_WARP, start, 0));
    if (fit) decode_span(dealer, symbols, heads, stage);
    else decode_span(dealer, tables.symbols, tables.heads, stage);
}
