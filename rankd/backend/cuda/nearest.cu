// Nearest vectors, from a tile of cuBLAS's dot products. backend/nearest.py has the method.
//
// `bound_groups` reads the tile once, with the whole GPU, and keeps two numbers for each query and
// group of vectors. `keep_best` then has a block for each query, and opens the few groups that
// those bounds cannot rule out. No order of the vectors can overflow anything.

constexpr int GROUP = NEAREST_GROUP;
constexpr int LANE_ROWS = GROUP / WARP;
constexpr int WARPS = THREADS / WARP;
constexpr int SLOTS = 2 * NEAREST_KEPT;  // a block's best keys, and the candidates behind them
constexpr int SCANNED = 8 * THREADS;     // groups whose bounds are tested at a time
constexpr u32 SIGN = 0x80000000;
constexpr u64 NO_KEY = 0xFF800000FFFFFFFF;
static_assert(NEAREST_KEPT + WARPS * GROUP <= SLOTS, "a round of candidates must fit");
static_assert(4 * NEAREST_QUERIES == WARP, "`warp_mins` gives two lanes to each bound");

enum Type : i64 { F32, F16, BF16 };

struct Terms {
    float scale, offset, size;
};

// No cost in a group is below `least`, and at least one is not above `surely`.
struct Bounds {
    float least, surely;
};

struct alignas(16) LaneDots {
    float of[LANE_ROWS];
};

struct Tile {
    const void* values;
    const Terms* terms;
    const u32* numbers;
    i64 rows;
    const void* query_values;
    const Terms* query_terms;
    i64 queries, width;
    Type type;
    i64 l2;
    double error;
    INLINE i64 groups() const { return (rows + GROUP - 1) / GROUP; }
};

INLINE float infinity() { return __uint_as_float(0x7F800000); }

// CuPy compiles with subnormals flushed. These keep them, as a CPU does.
INLINE float plus(float a, float b) {
    asm("add.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE float minus(float a, float b) {
    asm("sub.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

INLINE float times(float a, float b) {
    asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

template <Type TYPE>
INLINE float item(const void* values, i64 i) {
    if (TYPE == F32) return ((const float*)values)[i];
    unsigned short bits = ((const unsigned short*)values)[i];
    float value = __uint_as_float((u32)bits << 16);
    if (TYPE == F16) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE u64 make_key(float cost, u32 number) {
    u32 bits = __float_as_uint(cost);
    return (u64)(bits >= SIGN ? ~bits : bits | SIGN) << 32 | number;
}

INLINE float cost_in(u64 key) {
    u32 high = key >> 32;
    return __uint_as_float(high >= SIGN ? high ^ SIGN : ~high);
}

INLINE Bounds pair_bounds(float dot, Terms vector, Terms query, float error) {
    float both = vector.offset + query.offset;
    float estimate = both - dot * (vector.scale * query.scale);
    float margin = error * (vector.size * query.size + both);
    return {estimate - margin, estimate + margin};
}

template <Type TYPE>
INLINE float lane_sum(const Tile& tile, i64 row, i64 query) {
    float sum = 0;
#pragma unroll 8
    for (int i = lane_id(); i < (int)tile.width; i += WARP) {
        float ours = item<TYPE>(tile.values, row * tile.width + i);
        float theirs = item<TYPE>(tile.query_values, query * tile.width + i);
        float gap = minus(ours, theirs);
        sum = plus(sum, times(tile.l2 ? gap : ours, tile.l2 ? gap : theirs));
    }
    return sum;
}

// A whole warp calls this for one pair.
INLINE u64 exact_key(const Tile& tile, i64 row, i64 query) {
    float sum = tile.type == F32   ? lane_sum<F32>(tile, row, query)
                : tile.type == F16 ? lane_sum<F16>(tile, row, query)
                                   : lane_sum<BF16>(tile, row, query);
    for (int gap = 1; gap < WARP; gap *= 2) sum = plus(sum, __shfl_xor_sync(WHOLE_WARP, sum, gap));
    float score = times(times(sum, tile.terms[row].scale), tile.query_terms[query].scale);
    return make_key(tile.l2 ? sum : minus(0, score), tile.numbers[row]);
}

// The least of each of 16 values over a warp. Lanes 2i and 2i + 1 get that of values[i]: at each
// step a lane hands half of its values over, so this takes 16 shuffles and not 80.
template <int N>
INLINE float warp_mins(const float (&values)[N]) {
    if constexpr (N == 1) return min(values[0], __shfl_xor_sync(WHOLE_WARP, values[0], 1));
    else {
        float kept[N / 2];
        bool upper = lane_id() & N;
#pragma unroll
        for (int i = 0; i < N / 2; i++) {
            float low = values[i], high = values[i + N / 2];
            kept[i] = min(upper ? high : low, __shfl_xor_sync(WHOLE_WARP, upper ? low : high, N));
        }
        return warp_mins(kept);
    }
}

// A warp takes one group for a few queries. Each query's dots fill a whole number of groups.
// The last groups go first, while the product's last writes are still in the cache.
KERNEL bound_groups(Tile tile, Span<const LaneDots> dots, Span<Bounds> bounds) {
    int groups = tile.groups(), queries = tile.queries;
    u32 teams = (queries + NEAREST_QUERIES - 1) / NEAREST_QUERIES;
    int group = groups - 1 - (int)(blockIdx.x / teams * WARPS + warp_id());
    int first = blockIdx.x % teams * NEAREST_QUERIES;
    if (group < 0) return;
    LaneDots own[NEAREST_QUERIES];
#pragma unroll
    for (int q = 0; q < NEAREST_QUERIES; q++)
        own[q] = dots[((i64)min(first + q, queries - 1) * groups + group) * WARP + lane_id()];
    i64 row = (i64)group * GROUP + lane_id() * LANE_ROWS;
    int rows = min(tile.rows - row, (i64)LANE_ROWS);
    Terms terms[LANE_ROWS];
#pragma unroll
    for (int i = 0; i < LANE_ROWS; i++) terms[i] = tile.terms[min(row + i, tile.rows - 1)];
    float found[2 * NEAREST_QUERIES];
#pragma unroll
    for (int q = 0; q < NEAREST_QUERIES; q++) {
        Terms query = tile.query_terms[min(first + q, queries - 1)];
        float &least = found[2 * q] = infinity(), &surely = found[2 * q + 1] = infinity();
#pragma unroll
        for (int i = 0; i < LANE_ROWS; i++) {
            Bounds pair = pair_bounds(own[q].of[i], terms[i], query, tile.error);
            if (i < rows) least = min(least, pair.least), surely = min(surely, pair.surely);
        }
    }
    float bound = warp_mins(found);
    if (int query = first + lane_id() / 4; query < queries && lane_id() % 2 == 0) {
        Bounds& whole = bounds[(i64)query * groups + group];
        (lane_id() % 4 ? whole.surely : whole.least) = bound;
    }
}

// A bitonic sort by the whole block. It overwrites the slots up to the next power of two.
INLINE void sort_keys(u64* keys, int count) {
    int size = 2;
    while (size < count) size *= 2;
    for (int i = count + threadIdx.x; i < size; i += THREADS) keys[i] = NO_KEY;
    __syncthreads();
    for (int run = 2; run <= size; run *= 2)
        for (int gap = run / 2; gap; gap /= 2) {
            for (int pair = threadIdx.x; pair < size / 2; pair += THREADS) {
                int low = 2 * pair - (pair & (gap - 1));
                u64 a = keys[low], b = keys[low + gap];
                if ((a > b) == !(low & run)) keys[low] = b, keys[low + gap] = a;
            }
            __syncthreads();
        }
}

// A cost that k of the tile's vectors surely reach: the k-th best among bins of groups.
INLINE float first_bar(const Bounds* bounds, int groups, int k, u64* scratch) {
    if (groups < k) return infinity();
    int bins = min(groups, max(2 * k, THREADS));
    for (int bin = threadIdx.x; bin < bins; bin += THREADS) {
        float surely = infinity();
#pragma unroll 8
        for (int group = bin; group < groups; group += bins)
            surely = min(surely, bounds[group].surely);
        scratch[bin] = make_key(surely, 0);
    }
    sort_keys(scratch, bins);
    float bar = cost_in(scratch[k - 1]);
    __syncthreads();
    return bar;
}

// Reads a shared counter that the block has been raising, before anyone raises it again.
INLINE int settled(const int& counter) {
    __syncthreads();
    int value = counter;
    __syncthreads();
    return value;
}

// One query's search, in shared memory. All threads of the block make each call, but for `open`.
struct Shortlist {
    u64 keys[SLOTS];  // the k best in order, then the rows of candidates
    int filled;
    int hits[SCANNED];  // groups to open
    int hit_count;

    INLINE int find_hits(const Bounds* bounds, int first, int groups, float bar) {
        if (threadIdx.x == 0) hit_count = 0;
        float least[SCANNED / THREADS];
#pragma unroll
        for (int i = 0; i < SCANNED / THREADS; i++)
            least[i] = bounds[min(first + i * THREADS + (int)threadIdx.x, groups - 1)].least;
        __syncthreads();
#pragma unroll
        for (int i = 0; i < SCANNED / THREADS; i++) {
            int group = first + i * THREADS + threadIdx.x;
            if (group < groups && least[i] <= bar) hits[atomicAdd(&hit_count, 1)] = group;
        }
        return settled(hit_count);
    }

    // A warp lists the candidates in one group.
    INLINE void open(const Tile& tile, const float* dots, Terms query, int group, float bar) {
        float least[LANE_ROWS];
#pragma unroll
        for (int i = 0; i < LANE_ROWS; i++) {
            i64 row = min((i64)group * GROUP + i * WARP + lane_id(), tile.rows - 1);
            least[i] = pair_bounds(dots[row], tile.terms[row], query, tile.error).least;
        }
#pragma unroll
        for (int i = 0; i < LANE_ROWS; i++) {
            i64 row = (i64)group * GROUP + i * WARP + lane_id();
            if (row < tile.rows && least[i] <= bar) keys[atomicAdd(&filled, 1)] = row;
        }
    }

    // Scores the candidates, keeps the best k, and gives the cost of the last.
    INLINE float judge(const Tile& tile, i64 query, int k) {
        int count = settled(filled);
        for (int slot = k + warp_id(); slot < count; slot += WARPS) {
            u64 key = exact_key(tile, keys[slot], query);
            __syncwarp();
            if (lane_id() == 0) keys[slot] = key;
        }
        if (threadIdx.x == 0) filled = k;
        if (count > k) sort_keys(keys, count);
        return cost_in(keys[k - 1]);
    }
};

// Joins the tile's vectors into each query's row of `best`, which is in order.
KERNEL __launch_bounds__(THREADS)
keep_best(Tile tile, Span<const float> all_dots, Span<const Bounds> all_bounds,
          Span<u64> all_best) {
    __shared__ Shortlist list;
    i64 query = blockIdx.x;
    int k = all_best.size / tile.queries, groups = tile.groups();
    const float* dots = &all_dots[query * groups * GROUP];
    const Bounds* bounds = &all_bounds[query * groups];
    u64* best = &all_best[query * k];
    Terms terms = tile.query_terms[query];
    float bar = min(cost_in(best[k - 1]), first_bar(bounds, groups, k, list.keys));
    for (int i = threadIdx.x; i < k; i += THREADS) list.keys[i] = best[i];
    if (threadIdx.x == 0) list.filled = k;
    for (int first = 0; first < groups; first += SCANNED) {
        int hits = list.find_hits(bounds, first, groups, bar);
        for (int round = 0; round < hits; round += WARPS) {
            if (int hit = round + warp_id(); hit < hits)
                list.open(tile, dots, terms, list.hits[hit], bar);
            if (settled(list.filled) > SLOTS - WARPS * GROUP) {
                bar = min(bar, list.judge(tile, query, k));
            }
        }
    }
    list.judge(tile, query, k);
    for (int i = threadIdx.x; i < k; i += THREADS) best[i] = list.keys[i];
}

// For a k too large for shared memory: the key of every vector for one query, a warp each.
KERNEL all_keys(Tile tile, i64 query, Span<u64> keys) {
    i64 row = thread_number() / WARP;
    if (row >= tile.rows) return;
    u64 key = exact_key(tile, row, query);
    if (lane_id() == 0) keys[row] = key;
}
