// The operations of backend/cycle.py, each one launch of one block a processor.

constexpr int LIMBS = STEP_LIMBS / 3;
constexpr int SWEEP_BATCH = 16;   // reads in flight in each thread, if they are of 4 bytes
constexpr int THIN_BYTES = 16;    // a warp sums several thin slices at once, for more reads in flight

// As CycleState. Only `out`, `ranks` and `teleport` start at this matrix's first row.
struct Cycle {
    double *ranks, *contrib;
    float* history;
    double* notes;
    i64* sums;
    const double *out, *teleport, *sources;
    double even, damping, source_share;
    i64 width, source_count, first_source, spare, first_slot;
    i64 linked;     // rows with terms
    i64 thin, end;  // the slices of those that have only a few lines

    INLINE float* vector(int row) const { return history + row * width; }

    INLINE const double* taken_plan() const {
        return notes + (notes[AT_EXCESS] + sums[AT_MEASURED] < 0 ? AT_MIXED : AT_PLAIN);
    }

    // What the history's rows from `first` to `end` have for one of the matrix's, and else 0.
    INLINE void read(i64 row, int first, int end, float (&values)[ROWS]) const {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            values[i] = first <= i && i < end ? vector(i)[first_slot + row] : 0.0f;
        }
    }
};

#define FOR_EACH_ITEM(k, count) \
    for (i64 k = thread_number(); k < (count); k += gridDim.x * PAGERANK_THREADS)

template <class T>
INLINE T kept(double value) {
    T item = value;
    return sizeof(T) == 8 || fabsf(item) >= (float)FAINTEST ? item : 0;
}

// What a vector holds beside the rows' own values.
template <class T>
INLINE void write_sources(const Cycle& cycle, T* vector, double multiple) {
    if (thread_number() == 0) vector[cycle.spare] = 0;
    FOR_EACH_ITEM(k, cycle.source_count) {
        vector[cycle.first_source + k] = kept<T>(cycle.sources[k] * multiple);
    }
}

// Atomics on one address queue up, so a block joins its own first.
template <int N>
INLINE void add_to_totals(const u64 (&own)[N], i64* totals) {
    __shared__ u64 by_warp[N][STEP_WARPS];
#pragma unroll
    for (int i = 0; i < N; i++) by_warp[i][warp_id()] = warp_sum(own[i]);
    __syncthreads();
    if (warp_id() >= N) return;
    u64 sum = warp_sum(by_warp[warp_id()][lane_id()]);
    if (lane_id() == 0) atomicAdd((u64*)totals + warp_id(), sum);
}

INLINE void add_limbs(u64* limbs, double value) {
    ExactSum term;
    term.add(fmin(value, HEAVIEST));
    limbs[0] += term.high >> LOW_BITS, limbs[1] += term.high % (1ull << LOW_BITS);
    limbs[2] += term.low;
}

// The product of every row with a vector of T. `Use` says which rows it `wants`, and `take`s each
// one's value.
template <bool WEIGHTED, class T, class Use>
struct Product {
    const Matrix& m;
    const Cycle& cycle;
    const T* vector;
    double jump;
    Use use;

    // Adds the term in each of N cells, if that is `wanted`, to its `sum`.
    template <int N, class Cell, class Wanted, class Sum>
    INLINE void add_terms(Cell cell, Wanted wanted, Sum sum) const {
        u32 columns[N], all = ~0u;
        double weights[N];
        T terms[N];
#pragma unroll
        for (int i = 0; i < N; i++) {
            columns[i] = wanted(i) ? read_once(m.columns + cell(i)) : 0;
            weights[i] = WEIGHTED && wanted(i) ? read_once(m.weights + cell(i)) : 0.0;
            all &= columns[i];
        }
        if (all == ~0u) __trap();  // as in load_terms
#pragma unroll
        for (int i = 0; i < N; i++) terms[i] = wanted(i) ? __ldg(vector + columns[i]) : 0;
#pragma unroll
        for (int i = 0; i < N; i++) sum(i) += WEIGHTED ? kept<T>(terms[i] * weights[i]) : terms[i];
    }

    INLINE double sum_of(i64 line, int count) const {
        constexpr int N = WEIGHTED || sizeof(T) == 8 ? BATCH : SWEEP_BATCH;
        T sum = 0;
        for (int done = 0; done < count; done += N) {
            i64 first = (line + done) * WARP + lane_id();
            add_terms<N>([&](int i) { return first + i * WARP; },
                         [&](int i) { return i < count - done; },
                         [place = &sum](int) -> T& { return *place; });
        }
        return sum;
    }

    // The row's out-weight, or -1 past the last.
    INLINE double state(i64 row) const { return row < cycle.linked ? cycle.out[row] : -1.0; }

    INLINE void finish(i64 row, double out, double sum) {
        if (!Use::wants(out)) return;
        double teleport = cycle.teleport ? cycle.teleport[row] : cycle.even;
        use.take(cycle, row, out, sum * cycle.damping + teleport * jump);
    }

    INLINE void narrow_slices(const Schedule& schedule, u32& taken) {
        struct Found {
            i64 line, end;
            double out;
        };
        auto look_up = [&](u32 task) {
            i64 slice = m.wide_slices + task;
            return Found{m.first_line(slice), m.first_line(slice + 1), state(m.row(slice))};
        };
        auto work = [&](u32 task, Found found) {
            int width = Use::wants(found.out) ? found.end - found.line : 0;
            double sum = schedule.braided ? schedule.braid_sum(task) : sum_of(found.line, width);
            finish(m.row(m.wide_slices + task), found.out, sum);
        };
        int turn = STEP_WARPS - 1 - warp_id();  // the first warps are the last to end their bands
        for_each_task<NEIGHBOURS>(taken, cycle.thin - m.wide_slices, look_up, work, turn);
    }

    INLINE void thin_slices() {
        constexpr int N = THIN_BYTES / sizeof(T);
        i64 warp = (gridDim.x - 1 - blockIdx.x) * STEP_WARPS + warp_id();  // those have had least
        for (i64 first = cycle.thin + warp * N; first < cycle.end;
             first += gridDim.x * STEP_WARPS * N) {
            i64 line = m.first_line(first);
            int starts[N + 1];
            double out[N];
            T sums[N] = {};
#pragma unroll
            for (int i = 0; i <= N; i++) starts[i] = m.first_line(min(first + i, cycle.end)) - line;
#pragma unroll
            for (int i = 0; i < N; i++) out[i] = state(m.row(first + i));
            for (int done = 0; done < starts[1]; done++) {
                auto wanted = [&](int i) {
                    return Use::wants(out[i]) && starts[i] + done < starts[i + 1];
                };
                add_terms<N>([&](int i) { return (line + starts[i] + done) * WARP + lane_id(); },
                             wanted, [&](int i) -> T& { return sums[i]; });
            }
#pragma unroll
            for (int i = 0; i < N; i++) finish(m.row(first + i), out[i], sums[i]);
        }
    }

    INLINE void run(const Schedule& schedule, i64* totals) {
        __shared__ u32 taken[2];
        if (threadIdx.x < 2) taken[threadIdx.x] = STEP_WARPS;
        __syncthreads();
        sum_bands(m, schedule, taken[0], *this);
        narrow_slices(schedule, taken[1]);
        thin_slices();
        add_to_totals(use.totals, totals);
    }
};

struct StepUse {
    u64 totals[3 * LIMBS];

    static INLINE bool wants(double out) { return out >= 0; }

    INLINE void take(const Cycle& cycle, i64 row, double out, double rank) {
        __stcs(cycle.ranks + row, rank);
        if (out == 0) return add_limbs(totals + 2 * LIMBS, rank);
        add_limbs(totals + LIMBS, rank);
        double change = rank - __ldg(cycle.contrib + cycle.first_slot + row) * out;
        cycle.history[cycle.first_slot + row] = kept<float>(change / out);
        add_limbs(totals, fabs(change));
    }
};

template <bool WEIGHTED>
INLINE void cycle_step(const Matrix& m, const Cycle& cycle, const Schedule& schedule) {
    const double* plan = cycle.taken_plan();
    double jump = plan[PLAN_JUMP];
    write_sources(cycle, cycle.history, jump - plan[PLAN_SOURCES]);
    Product<WEIGHTED, double, StepUse> product{m, cycle, cycle.contrib, jump, {}};
    product.run(schedule, cycle.sums);
}

struct SweepUse {
    float* next;
    double scale;
    u64 totals[1];

    static INLINE bool wants(double out) { return out > 0; }

    INLINE void take(const Cycle& cycle, i64 row, double out, double value) {
        next[cycle.first_slot + row] = kept<float>(value / out);
        totals[0] += (i64)(value * scale);
    }
};

// `jump` is that of the `first` row. Each later one's follows from the row before.
template <bool WEIGHTED>
INLINE void cycle_sweep(const Matrix& m, const Cycle& cycle, const Schedule& schedule, double jump,
                        double feedback, double scale, i64 first, i64 row) {
    double* jumps = cycle.notes + AT_JUMPS;
    i64* totals = cycle.sums + AT_TOTALS;
    if (row > first) {
        jump = -feedback * (totals[row - 1] / scale + cycle.source_share * jumps[row - 1]);
    }
    if (thread_number() == 0) jumps[row] = jump;
    SweepUse use{cycle.vector(row + 1), scale, {}};
    write_sources(cycle, use.next, jump);
    Product<WEIGHTED, float, SweepUse> product{m, cycle, cycle.vector(row), jump, use};
    product.run(schedule, totals + row);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
weighted_cycle_step(Matrix m, Cycle cycle, Schedule schedule) {
    cycle_step<true>(m, cycle, schedule);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
unweighted_cycle_step(Matrix m, Cycle cycle, Schedule schedule) {
    cycle_step<false>(m, cycle, schedule);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
weighted_cycle_sweep(Matrix m, Cycle cycle, Schedule schedule, double jump, double feedback,
                     double scale, i64 first, i64 row) {
    cycle_sweep<true>(m, cycle, schedule, jump, feedback, scale, first, row);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
unweighted_cycle_sweep(Matrix m, Cycle cycle, Schedule schedule, double jump, double feedback,
                       double scale, i64 first, i64 row) {
    cycle_sweep<false>(m, cycle, schedule, jump, feedback, scale, first, row);
}

INLINE u32 bucket_of(u32 number) {
    u32 bits = number * 0x9E3779B1;
    return (bits ^ bits >> 15) * 0x85EBCA6B / ((1ull << 32) / BUCKETS);
}

// Shared memory has quick atomics only for 32 bits, so a block's sums are kept in halves.
KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
cycle_sketch(Cycle cycle, Span<u32> order, i64 rows, i64 first_number, double scale) {
    __shared__ u32 low[ROWS * BUCKETS], high[ROWS * BUCKETS];
    for (int k = threadIdx.x; k < ROWS * BUCKETS; k += PAGERANK_THREADS) low[k] = high[k] = 0;
    __syncthreads();
    FOR_EACH_ITEM(row, cycle.linked) {
        double weight = cycle.out[row] * scale;
        if (weight == 0) continue;
        u32 bucket = bucket_of(first_number + order[row]);
        float values[ROWS];
        cycle.read(row, 0, rows, values);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            if (i >= rows) break;
            u64 term = (i64)(values[i] * weight);
            u64 sum = term + atomicAdd(&low[i * BUCKETS + bucket], (u32)term);
            atomicAdd(&high[i * BUCKETS + bucket], (u32)(sum >> 32));
        }
    }
    __syncthreads();
    for (int k = threadIdx.x; k < rows * BUCKETS; k += PAGERANK_THREADS) {
        atomicAdd((u64*)cycle.sums + AT_SKETCH + k, (u64)high[k] << 32 | low[k]);
    }
}

// The plain plan's factors are 1, and it has no excess.
template <bool MIXED>
INLINE void carry_out(const Cycle& cycle, int rows, double worth, double scale) {
    __shared__ volatile double factors[ROWS], shares[ROWS];  // or they would take every register
    const double* plan = cycle.notes + (MIXED ? AT_MIXED : AT_PLAIN);
    if (int i = threadIdx.x; i < ROWS) {
        factors[i] = 0 < i && i < rows ? plan[i] : 0.0;
        shares[i] = i < rows ? cycle.notes[AT_SHARES + i] : 0.0;
    }
    __syncthreads();
    write_sources(cycle, cycle.contrib, plan[PLAN_SOURCES]);
    u64 excess[1] = {};
    FOR_EACH_ITEM(row, cycle.linked) {
        double out = cycle.out[row], added = 0, mixed = 0;
        if (out == 0) continue;
        float values[ROWS], last = 0;
        double rank = cycle.ranks[row];
        cycle.read(row, !MIXED, rows, values);
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            added += (MIXED ? factors[i] : 1.0) * values[i], mixed += shares[i] * values[i];
            last = i < rows ? values[i] : last;
        }
        rank += added * out;
        cycle.contrib[cycle.first_slot + row] = (rank > 0 ? fmin(rank, 1.0) : 0.0) / out;
        excess[0] += (i64)fmin((fabs(mixed) - worth * fabsf(last)) * (out * scale), FULL_SCALE);
    }
    if (MIXED) add_to_totals(excess, cycle.sums + AT_MEASURED);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
cycle_mix(Cycle cycle, i64 rows, double worth, double scale) {
    if (cycle.notes[AT_EXCESS] < NO_MIXTURE) carry_out<true>(cycle, rows, worth, scale);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
cycle_add(Cycle cycle, i64 rows) {
    if (cycle.taken_plan() == cycle.notes + AT_PLAIN) carry_out<false>(cycle, rows, 0, 0);
}
