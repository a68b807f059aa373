// The loops that build a graph, a thread an item. cpu/loops.py has their twins.

// This one has no twin: a CPU packs flags.
KERNEL set_bits(i64 count, Span<u32> index, Span<u32> words) {
    Stretch items(count);
    FOR_EACH(k, items) {
        u32 word = index[k] / 32, bit = 1u << index[k] % 32;
        if (!(words[word] & bit)) atomicOr(&words[word], bit);
    }
}

KERNEL take(i64 count, Words table, Span<u32> index, Words taken) {
    Stretch items(count);
    FOR_EACH(k, items) taken.set(k, table[min((i64)index[k], table.size - 1)]);
}

KERNEL mark(i64 count, Words index, Span<bool> marks) {
    Stretch items(count);
    FOR_EACH(k, items) {
        if (!marks[index[k]]) marks[index[k]] = true;  // writes to one address queue up
    }
}

KERNEL number_items(i64 count, Span<u32> index, i64 first, Span<u32> numbers) {
    Stretch items(count);
    FOR_EACH(k, items) numbers[index[k]] = first + k;
}

KERNEL pack(i64 count, Span<u32> high, Span<u32> low, Span<u64> keys) {
    Stretch items(count);
    FOR_EACH(k, items) keys[k] = (u64)high[k] << 32 | low[k];
}

KERNEL unpack(i64 count, Span<u64> keys, i64 shift, Span<u32> column) {
    Stretch items(count);
    FOR_EACH(k, items) column[k] = keys[k] >> shift;
}

KERNEL fold_tags(i64 count, Span<u64> pairs, Span<u32> tags, i64 bits, i64 tag_bits,
                 Span<u64> keys) {
    Stretch items(count);
    FOR_EACH(k, items) keys[k] = (pairs[k] >> 32 << bits | (u32)pairs[k]) << tag_bits | tags[k];
}

KERNEL unfold_tags(i64 count, Span<u64> pairs, Span<u32> tags, i64 bits, i64 tag_bits) {
    Stretch items(count);
    FOR_EACH(k, items) {
        u64 narrow = pairs[k] >> tag_bits;
        tags[k] = pairs[k] & ((1ull << tag_bits) - 1);
        pairs[k] = narrow >> bits << 32 | (narrow & ((1ull << bits) - 1));
    }
}

// As `lower_bound` of all items, by a whole warp, which then waits for a fifth as many reads.
template <class T>
INLINE i64 warp_lower_bound(Span<T> ascending, T bar) {
    i64 low = 0;
    for (i64 size = ascending.size; size;) {
        i64 stride = size / WARP + 1, last = low + (lane_id() + 1) * stride - 1;
        bool below = last < ascending.size && ascending[last] < bar;
        low += stride * __popc(__ballot_sync(WHOLE_WARP, below));
        size = stride - 1;
    }
    return low;
}

// Counts the items below a bar from `least` to `most`, after one wide search for each of those.
template <class T>
struct CountBelow {
    const T* ascending;
    i64 low, high;
    INLINE CountBelow(Span<T> items, T least, T most) : ascending(items.data) {
        low = warp_lower_bound(items, least), high = warp_lower_bound(items, most);
    }
    INLINE i64 operator()(T bar) const { return lower_bound(ascending, low, high, bar); }
};

KERNEL insert(i64 count, Words old, Words added, Span<i64> positions, Words merged) {
    Stretch items(count);
    CountBelow<i64> placed_before(positions, items.start, items.stop);
    FOR_EACH(k, items) {
        i64 placed = placed_before(k);
        bool is_new = placed < added.size && positions[placed] == k;
        merged.set(k, is_new ? added[placed] : old[k - placed]);
    }
}

KERNEL shift_offsets(i64 count, Span<i64> old, Span<u64> pairs, i64 first_target,
                     Span<i64> offsets) {
    auto first_pair = [&](i64 row) { return (u64)(first_target + row) << 32; };
    Stretch rows(count);
    CountBelow<u64> added_before(pairs, first_pair(rows.start), first_pair(rows.stop));
    FOR_EACH(row, rows) offsets[row] = old[min(row, old.size - 1)] + added_before(first_pair(row));
}

KERNEL locate(i64 count, Span<i64> offsets, Span<u32> sources, Words old_tags, i64 first_target,
              Span<u64> pairs, Words tags, Span<i64> places, Span<u32> fresh) {
    Stretch items(count);
    FOR_EACH(k, items) {
        u64 pair = pairs[k], tag = tags[k];
        i64 row = (pair >> 32) - first_target, last = offsets.size - 1;
        i64 low = offsets[min(row, last)], end = offsets[min(row + 1, last)], high = end;
        u32 source = pair;
        while (low < high) {
            i64 middle = (low + high) / 2;
            u32 other = sources[middle];
            if (other < source || (other == source && old_tags[middle] < tag)) low = middle + 1;
            else high = middle;
        }
        bool stored = low < end && sources[low] == source && old_tags[low] == tag;
        bool repeat = k > 0 && pairs[k - 1] == pair && tags[k - 1] == tag;
        places[k] = low;
        fresh[k] = !(stored || repeat);
    }
}

KERNEL keep_fresh(i64 count, Span<u32> counts, Span<u64> pairs, Words tags, Span<i64> places,
                  Span<u64> kept_pairs, Words kept_tags, Span<i64> positions) {
    Stretch items(count);
    FOR_EACH(k, items) {
        u32 kept = k ? counts[k - 1] : 0;
        if (counts[k] == kept) continue;
        kept_pairs[kept] = pairs[k];
        kept_tags.set(kept, tags[k]);
        positions[kept] = places[k] + kept;
    }
}

KERNEL fold_columns(i64 count, Span<u32> columns, i64 live, Span<u64> degrees, Span<u32> counts) {
    Stretch items(count);
    FOR_EACH(k, items) {
        if (columns[k] >= live) columns[k] = live + counts[degrees[columns[k] - live]] - 1;
    }
}

KERNEL share_stakes(i64 count, Span<u64> stakes, Span<u64> degrees, Span<u64> shares) {
    Stretch items(count);
    FOR_EACH(k, items) shares[k] = degrees[k] ? stakes[k] / degrees[k] : 0;
}

KERNEL whole_ranks(i64 count, Span<double> ranks, Span<u32> slots, double scale, Span<u64> values) {
    Stretch items(count);
    FOR_EACH(k, items) values[k] = ranks[min((i64)slots[k], ranks.size - 1)] * scale;
}

KERNEL classify_rows(i64 count, Span<i64> offsets, Span<u32> kinds) {
    Stretch rows(count);
    FOR_EACH(row, rows) {
        i64 length = offsets[row + 1] - offsets[row];
        int doublings = max(0, 59 - __clzll(length));
        kinds[row] = 2 * LENGTH_CLASSES - 1 - (16 * doublings + (length >> doublings));
    }
}

// These two take a warp a word, and a lane a bit.
KERNEL flag_slots(i64 count, Span<u32> marks, i64 stride, i64 skipped, Span<u32> order,
                  Span<u32> words, Span<u64> counts) {
    u32 width = (order.size + WARP - 1) / WARP;
    Stretch bits(count * WARP);
    FOR_EACH(k, bits) {
        u32 word = k / WARP;
        i64 slot = (i64)(word % width) * WARP + lane_id();
        i64 bit = skipped + order[min(slot, order.size - 1)];
        bool marked = slot < order.size && marks[word / width * stride + bit / 32] >> bit % 32 & 1;
        u32 flags = __ballot_sync(WHOLE_WARP, marked);
        if (lane_id() == 0) words[word] = flags, counts[word] = __popc(flags);
    }
}

KERNEL list_slots(i64 count, Span<u32> words, Span<u64> starts, Span<u32> order, i64 first_slot,
                  i64 first_number, Span<u32> slots, Span<u32> numbers) {
    u32 width = (order.size + WARP - 1) / WARP;
    Stretch bits(count * WARP);
    FOR_EACH(k, bits) {
        u32 word = k / WARP, flags = words[word], own = 1u << lane_id();
        if (!(flags & own)) continue;
        i64 slot = (i64)(word % width) * WARP + lane_id();
        i64 place = starts[word] + __popc(flags & (own - 1));
        slots[place] = first_slot + slot, numbers[place] = first_number + order[slot];
    }
}

// Thousands of neurons can make one pair, so a warp sums pairs together: by a prefix sum within
// its 32 links, and by reading on past them when its last pair continues.
KERNEL pair_weights(i64 count, Span<bool> row_starts, Span<u32> columns, Span<u32> neurons,
                    Span<u64> shares, Span<u64> out, Span<double> weights) {
    auto opens_pair = [&](i64 k) {
        return k >= count || row_starts[k] || columns[k] != columns[k - 1];
    };
    Stretch items(count);
    int lane = lane_id();
    for (i64 k = items.start + threadIdx.x; k - lane < items.stop; k += THREADS) {
        u32 openers = __ballot_sync(WHOLE_WARP, opens_pair(k));
        u64 pair = k < count ? shares[neurons[k]] : 0;
        u32 later = openers >> lane >> 1;
        if (openers != WHOLE_WARP) {
            u64 prefix = warp_prefix(pair);
            int last = later ? lane + __ffs(later) - 1 : WARP - 1;
            pair += __shfl_sync(WHOLE_WARP, prefix, last) - prefix;
        }
        if (openers && !opens_pair(k - lane + WARP)) {
            u64 rest = 0;
            for (i64 ahead = k + WARP, done = 0; !done; ahead += WARP) {
                done = __ballot_sync(WHOLE_WARP, opens_pair(ahead));
                if (!(done & ((2ll << lane) - 1))) rest += shares[neurons[ahead]];
            }
            rest = warp_sum(rest);
            if (!later) pair += rest;
        }
        if (k < count) {
            bool opens = openers >> lane & 1;
            weights[k] = opens ? (double)pair / (double)max(out[columns[k]], 1ull) : 0.0;
        }
    }
}

// Atomics on one address run one at a time, and hubs draw millions. So each block keeps totals in
// shared memory for the first index to claim each cell, and the hot ones mostly come first.
template <class Amount, class Join>
INLINE void scatter(i64 count, Span<u64> totals, Span<u32> index, Amount amount, Join join) {
    constexpr u32 CELLS = 2048, FREE = 0xFFFFFFFF;
    __shared__ u32 owners[CELLS];
    __shared__ u64 cached[CELLS];
    for (int cell = threadIdx.x; cell < CELLS; cell += THREADS) {
        owners[cell] = FREE, cached[cell] = 0;
    }
    __syncthreads();
    Stretch items(count);
    FOR_EACH(k, items) {
        u64 value = amount(k);
        if (!value) continue;
        u32 i = index[k], cell = i % CELLS, owner = ((volatile u32*)owners)[cell];
        if (owner == FREE) owner = atomicCAS(&owners[cell], FREE, i);
        if (owner == FREE || owner == i) join.cached(&cached[cell], value);
        else join(&totals[i], value);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < CELLS; cell += THREADS) {
        if (cached[cell]) join(&totals[owners[cell]], cached[cell]);
    }
}

struct Add {
    INLINE void operator()(u64* total, u64 value) const { atomicAdd(total, value); }
    // Shared memory can add only halves in one step. A whole u64 would retry while others do.
    INLINE void cached(u64* total, u64 value) const {
        u32 low = value, before = atomicAdd((u32*)total, low);
        if (u32 high = (value >> 32) + (before + low < low)) atomicAdd((u32*)total + 1, high);
    }
};

struct Raise {
    INLINE void operator()(u64* total, u64 value) const { atomicMax(total, value); }
    INLINE void cached(u64* total, u64 value) const { atomicMax(total, value); }
};

KERNEL scatter_add(i64 count, Span<u64> totals, Span<u32> index, Span<u64> amounts, Span<u32> picks) {
    auto amount = [&](i64 k) { return amounts.data ? amounts[picks.data ? picks[k] : k] : 1; };
    scatter(count, totals, index, amount, Add());
}

KERNEL scatter_max(i64 count, Span<u64> totals, Span<u32> index, Span<u64> amounts) {
    auto amount = [&](i64 k) { return amounts[k]; };
    scatter(count, totals, index, amount, Raise());
}

// A counting sort of rows. `sizes` has a count for each kind and block, so their running sum puts
// the rows of a kind nearly in their old order. The rest of the order changes no result.
constexpr int KINDS = 4 * LENGTH_CLASSES;

KERNEL count_kinds(i64 count, Span<u32> kinds, Span<u32> sizes) {
    __shared__ u32 own[KINDS];
    for (int kind = threadIdx.x; kind < KINDS; kind += THREADS) own[kind] = 0;
    __syncthreads();
    Stretch items(count);
    FOR_EACH(k, items) atomicAdd(&own[kinds[k]], 1);
    __syncthreads();
    for (int kind = threadIdx.x; kind < KINDS; kind += THREADS) {
        if (own[kind]) sizes[kind * gridDim.x + blockIdx.x] = own[kind];
    }
}

// Turns each block's count into that of the blocks before it. A warp takes a kind.
KERNEL total_kinds(Span<u32> sizes, i64 blocks, Span<u32> totals, Span<i64> on_host) {
    i64 kind = thread_number() / WARP;
    if (kind >= on_host.size) return;
    u32 sum = 0;
    for (i64 block = lane_id(); block - lane_id() < blocks; block += WARP) {
        u32 own = block < blocks ? sizes[kind * blocks + block] : 0;
        sum += warp_prefix(own);
        if (own) sizes[kind * blocks + block] = sum - own;
        sum = __shfl_sync(WHOLE_WARP, sum, WARP - 1);
    }
    if (lane_id() == 0) on_host[kind] = totals[kind] = sum;
}

KERNEL deal(i64 count, Span<u32> before, Span<u32> totals, Span<u32> kinds, Span<u32> order,
            Span<u32> inverse) {
    __shared__ u32 cursors[KINDS], sums[THREADS];
    int share = (totals.size + THREADS - 1) / THREADS, first = threadIdx.x * share;
    int end = min(first + share, (int)totals.size);
    u32 start = 0;
    for (int kind = first; kind < end; kind++) start += totals[kind];
    sums[threadIdx.x] = start, start = 0;
    __syncthreads();
    for (int other = 0; other < threadIdx.x; other++) start += sums[other];
    for (int kind = first; kind < end; start += totals[kind++]) {
        if (totals[kind]) cursors[kind] = start + before[kind * gridDim.x + blockIdx.x];
    }
    __syncthreads();
    Stretch items(count);
    FOR_EACH(k, items) {
        u32 place = atomicAdd(&cursors[kinds[k]], 1);
        order[place] = k;
        inverse[k] = place;
    }
}

// By one block: a bitonic sort in which every pair ascends, so that any length will do.
INLINE void sort_together(u32* items, i64 count) {
    for (i64 size = 2; size / 2 < count; size *= 2) {
        for (i64 gap = size / 2, mask = size - 1; gap; mask = gap /= 2) {
            __syncthreads();
            for (i64 pair = threadIdx.x; pair + (pair & -gap) < count; pair += THREADS) {
                i64 low = pair + (pair & -gap), high = low ^ mask;
                if (high >= count) continue;
                u32 a = items[low], b = items[high];
                if (a > b) items[low] = b, items[high] = a;
            }
        }
    }
}

// In a short group, each link counts those below it. A round opens at most one longer group.
KERNEL sort_ties(i64 count, Span<i64> offsets, Span<u32> sources, Span<u32> tags,
                 Span<u32> ordered) {
    __shared__ i64 long_group[2];
    Stretch items(count);
    for (i64 k = items.start + threadIdx.x; k - threadIdx.x < items.stop; k += THREADS) {
        auto tied = [&](i64 at) { return at + 1 < count && sources[at] == sources[at + 1]; };
        i64 first = k, end = k + 1;
        if (tied(k) || (k && tied(k - 1))) {
            i64 row = lower_bound(offsets.data, 0, offsets.size, k + 1);
            first = lower_bound(sources.data, offsets[row - 1], k, sources[k]);
            end = lower_bound(sources.data, k, offsets[row], sources[k] + 1);
        }
        bool is_long = end - first > THREADS, opens_long = is_long && k == first;
        if (opens_long) long_group[0] = first, long_group[1] = end;
        if (k < count && !is_long) {
            u32 tag = tags[k], below = 0;
            for (i64 other = first; other < end; other++) below += tags[other] < tag;
            ordered[first + below] = tag;
        }
        if (!__syncthreads_or(opens_long)) continue;
        first = long_group[0], end = long_group[1];
        for (i64 at = first + threadIdx.x; at < end; at += THREADS) ordered[at] = tags[at];
        sort_together(&ordered[first], end - first);
    }
}
