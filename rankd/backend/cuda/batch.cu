// A sweep for 4, 8, 16 or 32 queries, whose values lie side by side in each slot. A thread takes
// one list of terms for a quad of queries, so the threads of a list read a link's 16-bit
// contributions together, and a warp takes several lists of a slice. The sums are rows.cuh's.
// A lone query's kernel, at the end, goes through the matrix as a ranking's does.

using u16 = unsigned short;

constexpr int QUAD = 4;
constexpr int GATHERS = 8;       // reads in flight in each thread
constexpr int BATCH_BLOCKS = 4;  // a processor, at least: this caps the registers

struct alignas(16) Quad {
    double of[QUAD];

    INLINE void operator+=(const Quad& other) {
#pragma unroll
        for (int i = 0; i < QUAD; i++) of[i] += other.of[i];
    }
};

INLINE Quad& quad_at(const double* values, i64 place) { return ((Quad*)values)[place]; }

// Ranks are read and written once a sweep, so they should not push the terms out of the caches.
INLINE Quad streamed(const Quad& from) {
    double2 low = read_once((const double2*)from.of), high = read_once((const double2*)from.of + 1);
    return {{low.x, low.y, high.x, high.y}};
}
INLINE void stream(Quad& to, const Quad& values) {
    __stcs((double2*)to.of, double2{values.of[0], values.of[1]});
    __stcs((double2*)to.of + 1, double2{values.of[2], values.of[3]});
}

INLINE void prefetch(const void* at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// Query i's contribution, of the four in a word: the top 16 bits of an f64.
INLINE double widened(u64 briefs, int i) {
    return __longlong_as_double(briefs >> 16 * i << BRIEF_SHIFT);
}

INLINE u64 brief_of(double residual, double share) {
    u64 bits = __double_as_longlong(residual * share);
    return (bits + (1ull << (BRIEF_SHIFT - 1))) >> BRIEF_SHIFT;
}

struct BatchStep {
    const u16* contrib;  // both are read and written a quad at a time
    u16* next;
    double *ranks, *sent;
    const double* out;
    const u32* seed_rows;  // each slot's row of `teleports`
    const double *teleports, *factors;
    i64 quads;
    i64 linked_rows;  // the rest have no terms

    INLINE int quad() const { return threadIdx.x & (quads - 1); }
    INLINE int list(int part) const { return (part * WARP + lane_id()) >> (__ffs(quads) - 1); }

    // Has what `finish` reads come from memory while the row is summed, at no cost in registers.
    INLINE void expect(i64 slot) const {
        prefetch(&quad_at(ranks, slot * quads + quad()));
        prefetch(&quad_at(sent, slot * quads + quad()));
        prefetch(out + slot);
        prefetch(seed_rows + slot);
    }

    INLINE void finish(i64 slot, const Quad& sum) const {
        i64 at = slot * quads + quad();
        double weight = out[slot], share = weight == 0 ? 0.0 : 1 / weight;
        Quad rank = streamed(quad_at(ranks, at));
        Quad before = weight == 0 ? Quad{} : streamed(quad_at(sent, at));
        Quad teleport = quad_at(teleports, seed_rows[slot] * quads + quad());
        Quad damping = quad_at(factors, quad()), jump = quad_at(factors, quads + quad());
        u64 briefs = 0;
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            rank.of[i] += sum.of[i] * damping.of[i] + teleport.of[i] * jump.of[i];
            u64 brief = brief_of(rank.of[i] - before.of[i], share);
            briefs |= brief << 16 * i;
            before.of[i] += widened(brief, 0) * weight;
        }
        stream(quad_at(ranks, at), rank);
        if (weight == 0) return;  // it passes nothing on, so the rest stay 0
        stream(quad_at(sent, at), before);
        __stcs((u64*)next + at, briefs);
    }
};

// Up to RUN terms of one of a slice's lists. The next columns are read while the terms are.
template <bool WEIGHTED>
INLINE Quad batch_run(const Matrix& m, const BatchStep& step, i64 line, int list, int count) {
    const u32* columns = m.columns + line * WARP + list;
    const u64* contrib = (const u64*)step.contrib + step.quad();
    Quad sum = {};
    u32 coming[GATHERS];
#pragma unroll
    for (int i = 0; i < GATHERS; i++) coming[i] = i < count ? read_once(columns + i * WARP) : 0;
    for (int done = 0; done < count; done += GATHERS) {
        u64 terms[GATHERS];
#pragma unroll
        for (int i = 0; i < GATHERS; i++) {
            terms[i] = done + i < count ? __ldg(contrib + (u64)coming[i] * (u32)step.quads) : 0;
        }
#pragma unroll
        for (int i = 0; i < GATHERS; i++) {
            int next = done + GATHERS + i;
            coming[i] = next < count ? read_once(columns + next * WARP) : 0;
        }
#pragma unroll
        for (int i = 0; i < GATHERS; i++) {
            bool weighs = WEIGHTED && done + i < count;
            double weight = weighs ? __ldg(m.weights + (line + done + i) * WARP + list) : 1.0;
#pragma unroll
            for (int query = 0; query < QUAD; query++) {
                sum.of[query] += widened(terms[i], query) * weight;
            }
        }
    }
    return sum;
}

// A list's runs, or for a hub the runs of a whole slice, joined pairwise.
template <bool WEIGHTED>
INLINE Quad batch_sum(const Matrix& m, const BatchStep& step, i64 line, int part, int width) {
    bool hub = part < 0;
    int runs = hub ? step.quads : max((width + RUN - 1) / RUN, 1), depth = 0;
    Quad sum, waiting[32];
    for (int run = 0; run < runs; run++) {
        int done = hub ? 0 : run * RUN;
        sum = batch_run<WEIGHTED>(m, step, line + done, step.list(hub ? run : part),
                                  min(width - done, RUN));
        for (int gap = hub ? step.quads : WARP; gap < WARP; gap *= 2) {
#pragma unroll
            for (double& own : sum.of) own += __shfl_xor_sync(WHOLE_WARP, own, gap);
        }
        bool last = run + 1 == runs;  // it joins all that waits
        for (u32 carry = last ? (1u << depth) - 1 : run; carry & 1; carry >>= 1) {
            sum += waiting[--depth];
        }
        if (!last) waiting[depth++] = sum;
    }
    return sum;
}

// Finishes all rows but the hubs, of which it sums each slice.
template <bool WEIGHTED>
INLINE void batch_rows(const Matrix& m, const BatchStep& step, Quad* slice_sums) {
    int shift = __ffs(step.quads) - 1;
    i64 linked_slices = (step.linked_rows - m.hubs + WARP - 1) / WARP;
    FOR_EACH_WARP(task, 0, m.hub_slices + (linked_slices << shift)) {
        bool hub = task < m.hub_slices;
        i64 slice = hub ? 0 : (task - m.hub_slices) >> shift;
        int part = hub ? -1 : (task - m.hub_slices) & (step.quads - 1);
        i64 row = hub ? m.rows : m.hubs + slice * WARP + step.list(part);
        if (row < m.rows) step.expect(m.first_slot + row);
        Quad sum = batch_sum<WEIGHTED>(m, step, hub ? task * RUN : m.first_line(slice), part,
                                       hub ? RUN : m.width(slice));
        if (row < m.rows) step.finish(m.first_slot + row, sum);
        if (hub && lane_id() < step.quads) slice_sums[task * step.quads + lane_id()] = sum;
    }
    // No rank reaches the other rows, unless they are seeds. The lanes look at one each.
    FOR_EACH_WARP(task, 0, m.slices - linked_slices) {
        i64 row = m.row(linked_slices + task), first = m.first_slot + row - lane_id();
        u32 seeds = __ballot_sync(WHOLE_WARP, row < m.rows && step.seed_rows[m.first_slot + row]);
        for (int part = 0; seeds && part < step.quads; part++) {
            i64 slot = first + step.list(part);
            if (seeds >> step.list(part) & 1) step.finish(slot, {});
        }
    }
}

KERNEL __launch_bounds__(THREADS, BATCH_BLOCKS)
unweighted_batch_rows(Matrix m, BatchStep step, Span<double> slice_sums) {
    batch_rows<false>(m, step, (Quad*)slice_sums.data);
}

KERNEL __launch_bounds__(THREADS, BATCH_BLOCKS)
weighted_batch_rows(Matrix m, BatchStep step, Span<double> slice_sums) {
    batch_rows<true>(m, step, (Quad*)slice_sums.data);
}

// A thread for each hub and quad.
KERNEL batch_hubs(Matrix m, BatchStep step, Span<double> slice_sums) {
    if (i64 hub = thread_number() / step.quads; hub < m.hubs) {
        PairwiseSum slices[QUAD];
        for (i64 slice = m.first_band(hub); slice < m.first_band(hub + 1); slice++) {
            Quad part = quad_at(slice_sums.data, slice * step.quads + step.quad());
#pragma unroll
            for (int i = 0; i < QUAD; i++) slices[i].add(part.of[i]);
        }
        Quad sum;
#pragma unroll
        for (int i = 0; i < QUAD; i++) sum.of[i] = slices[i].total();
        step.finish(m.first_slot + hub, sum);
    }
}

// Of the rank that each query's rows pass on: its size, and the size of its negative part. Kept
// during the sweep, these sums would take half of its registers.
KERNEL batch_totals(Matrix m, BatchStep step, Span<u64> totals) {
    __shared__ u64 by_warp[THREADS / WARP][WARP * 4];
    ExactSum sums[QUAD][2];
    int shift = __ffs(step.quads) - 1;
    for (i64 cell = thread_number(); cell < m.rows << shift; cell += gridDim.x * THREADS) {
        i64 row = cell >> shift, slot = m.first_slot + row;
        if (row >= step.linked_rows && !step.seed_rows[slot]) continue;
        u64 briefs = read_once((const u64*)step.next + (m.first_slot << shift) + cell);
        double weight = step.out[slot];
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            double passed = widened(briefs, i) * weight;
            ExactSum term;
            term.add(fabs(passed));
            sums[i][0].high += term.high, sums[i][0].low += term.low;
            if (passed < 0) sums[i][1].high += term.high, sums[i][1].low += term.low;
        }
    }
#pragma unroll
    for (int i = 0; i < QUAD * 4; i++) {
        u64 sum = i % 2 ? sums[i / 4][i / 2 % 2].low : sums[i / 4][i / 2 % 2].high;
        for (int gap = step.quads; gap < WARP; gap *= 2) {
            sum += __shfl_xor_sync(WHOLE_WARP, sum, gap);
        }
        if (lane_id() < step.quads) by_warp[warp_id()][lane_id() * QUAD * 4 + i] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= totals.size) return;
    u64 sum = 0;
    for (auto& warp : by_warp) sum += warp[threadIdx.x];
    atomicAdd(&totals[threadIdx.x], sum);
}

// A lone query's contribution, as `sum_in_order` reads it.
struct Brief {
    u16 bits;
};

// All are read before any is widened, or the assembler waits for the first by itself.
INLINE void gather(const Brief* vector, const u32* columns, int count, double* terms) {
    u16 briefs[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) briefs[i] = i < count ? __ldg(&vector[columns[i]].bits) : 0;
#pragma unroll
    for (int i = 0; i < BATCH; i++) terms[i] = widened(briefs[i], 0);
}

// As interface.py's BatchState, with one column.
struct LoneStep {
    const u16* contrib;
    u16* next;
    double *ranks, *sent;
    const double* out;
    const u32* seed_rows;
    const double* teleports;
    double* factors;
    const double* old;
    double teleport_sum;
};

template <bool WEIGHTED>
struct LoneSweep {
    const Matrix& m;
    const LoneStep& step;
    double damping, jump;
    ExactSum size, negative;  // of the rank that rows pass on

    struct State {
        double rank, sent, out;
        u32 seed_row;
    };

    INLINE double sum_of(i64 line, int count) const {
        return sum_in_order<WEIGHTED>(m, (const Brief*)step.contrib, line, count);
    }

    INLINE State state(i64 row) const {
        i64 slot = m.first_slot + row;
        return {read_once(step.old + slot), read_once(step.sent + slot), read_once(step.out + slot),
                read_once(step.seed_rows + slot)};
    }

    INLINE void finish(i64 row, State before, double sum) {
        i64 slot = m.first_slot + row;
        double rank = before.rank + (sum * damping + step.teleports[before.seed_row] * jump);
        __stcs(step.ranks + slot, rank);
        if (before.out == 0) return;
        u64 brief = step.next[slot] = brief_of(rank - before.sent, 1 / before.out);
        double passed = widened(brief, 0) * before.out;
        __stcs(step.sent + slot, before.sent + passed);
        size.add(fabs(passed));
        negative.add(passed < 0 ? -passed : 0.0);
    }

    INLINE void narrow_slices(u32& taken) {
        auto look_up = [&](u32 task) {
            return longlong2{m.first_line(m.wide_slices + task), m.width(m.wide_slices + task)};
        };
        auto work = [&](u32 task, longlong2 lines) {
            i64 row = m.row(m.wide_slices + task);
            // No rank reaches a row without terms, unless it is a seed.
            if (row >= m.rows || !(lines.y || step.seed_rows[m.first_slot + row])) return;
            State before = state(row);
            finish(row, before, sum_of(lines.x, lines.y));
        };
        for_each_task<NEIGHBOURS>(taken, m.slices - m.wide_slices, look_up, work);
    }

    // The last block leaves the next sweep's jump, as sweeps.py works it out on the host.
    INLINE void publish(u32* arrivals, Report report) const {
        u64 limbs[] = {size.high, size.low, negative.high, negative.low};
        add_to_totals(limbs, (i64*)report.totals);
        __syncthreads();
        if (warp_id() > 0 || !arrives_last(arrivals, gridDim.x)) return;
        u64 total = lane_id() < 4 ? report.send(lane_id()) : 0;
        auto joined = [&](int high) {
            return ExactSum{__shfl_sync(WHOLE_WARP, total, high),
                            __shfl_sync(WHOLE_WARP, total, high + 1)}.rounded();
        };
        double all = joined(0), net = all - 2 * joined(2);
        if (lane_id() > 0 || step.teleport_sum == 0) return;
        step.factors[1] = -damping * net / step.teleport_sum;
    }
};

template <bool WEIGHTED>
INLINE void lone_rows(const Matrix& m, const LoneStep& step, const Schedule& schedule,
                      Report report) {
    __shared__ u32 taken[2];
    if (threadIdx.x < 2) taken[threadIdx.x] = STEP_WARPS;
    LoneSweep<WEIGHTED> rows{m, step, step.factors[0], step.factors[1]};
    __syncthreads();
    sum_bands(m, schedule, taken[0], rows);
    rows.narrow_slices(taken[1]);
    rows.publish(schedule.arrivals, report);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
unweighted_lone_rows(Matrix m, LoneStep step, Schedule schedule, Report report) {
    lone_rows<false>(m, step, schedule, report);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 1)
weighted_lone_rows(Matrix m, LoneStep step, Schedule schedule, Report report) {
    lone_rows<true>(m, step, schedule, report);
}
