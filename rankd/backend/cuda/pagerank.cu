// A PageRank step. A row's terms are added in runs of RUN, and the runs are joined pairwise.
// Adding 0 changes nothing, so padding a row to any length leaves its bits alone.

using Sums = Span<double>;
using Totals = Span<u64>;

// Joins items pairwise as they come, like a binary counter.
struct PairwiseSum {
    double waiting[32];
    int depth = 0;
    u32 items = 0;

    INLINE void add(double item) {
        for (u32 carry = items++; carry & 1; carry >>= 1) item += waiting[--depth];
        waiting[depth++] = item;
    }
    INLINE double total() {
        double sum = 0;
        while (depth) sum += waiting[--depth];
        return sum;
    }
};

// A sum in fixed point, which no order of additions can change.
struct ExactSum {
    u64 high = 0, low = 0;

    INLINE void add(double value) {
        double scaled = value * (1ull << HIGH_BITS), whole = trunc(scaled);
        high += (u64)whole;
        low += (u64)((scaled - whole) * (1ull << LOW_BITS));
    }
};

// What finishing a row takes beside its sum. Read after the sum, it takes several times as long.
struct RowState {
    double rank, out, teleport;
};

// Vectors are of f64, or of f32 in FGMRES's preconditioner. The arithmetic is f64 either way.
template <class T>
struct PageRankStep {
    const T* flow;
    T *next, *rank;
    const T *out, *teleport;
    double damping, jump;
    i64 measured;

    INLINE RowState state(i64 slot) const {
        return {measured ? read_once(rank + slot) : 0.0, read_once(out + slot),
                teleport ? read_once(teleport + slot) : 1.0};
    }
};

struct RowTotals {
    ExactSum change, dangling;

    template <class T>
    INLINE void store(double value, RowState row, T* rank, T* next, bool measured) {
        if (measured) change.add(fabs(value - row.rank));
        if (measured && row.out == 0) dangling.add(value);
        __stcs(rank, stored<T>(value));
        *next = stored<T>(row.out == 0 ? 0.0 : value / row.out);
    }
    template <class T>
    INLINE void finish(const PageRankStep<T>& step, i64 slot, RowState row, double sum) {
        double value = sum * step.damping + row.teleport * step.jump;
        store(value, row, step.rank + slot, step.next + slot, step.measured);
    }
    // Atomics on one address queue up, so a block joins its totals first. All its threads must call this.
    INLINE void publish(Totals totals) const {
        __shared__ u64 by_warp[PAGERANK_THREADS / WARP][4];
        u64 limbs[] = {change.high, change.low, dangling.high, dangling.low};
#pragma unroll
        for (int i = 0; i < 4; i++) by_warp[warp_id()][i] = warp_sum(limbs[i]);
        __syncthreads();
        if (threadIdx.x >= 4) return;
        u64 sum = 0;
        for (auto& warp : by_warp) sum += warp[threadIdx.x];
        atomicAdd(&totals[threadIdx.x], sum);
    }
};

// Four warps sum a run each, and the first joins them.
template <bool WEIGHTED, class T>
INLINE double sum_of_runs(const Matrix& m, const T* flow, i64 line, int width) {
    static_assert(PAGERANK_THREADS == 4 * WARP, "the join below is of four runs");
    __shared__ double runs[2][4][WARP];  // two sets in turn, so that one barrier a round is enough
    PairwiseSum sum;
    for (int done = 0, set = 0, lane = lane_id(); done < width; done += 4 * RUN, set ^= 1) {
        int own = done + warp_id() * RUN;
        auto& run = runs[set];
        run[warp_id()][lane] = sum_in_order<WEIGHTED>(m, flow, line + own, min(width - own, RUN));
        __syncthreads();
        if (warp_id() == 0) sum.add((run[0][lane] + run[1][lane]) + (run[2][lane] + run[3][lane]));
    }
    return sum.total();
}

template <bool WEIGHTED, class T>
INLINE void wide_rows(const Matrix& m, const PageRankStep<T>& step, i64 slice, RowTotals& totals) {
    double sum = sum_of_runs<WEIGHTED>(m, step.flow, m.first_line(slice), m.width(slice));
    i64 slot = m.first_slot + m.row(slice);
    if (warp_id() == 0 && m.row(slice) < m.rows) totals.finish(step, slot, step.state(slot), sum);
}

template <bool WEIGHTED, class T>
INLINE void narrow_rows(const Matrix& m, const PageRankStep<T>& step, i64 slice, RowTotals& totals) {
    if (m.row(slice) >= m.rows) return;
    i64 slot = m.first_slot + m.row(slice);
    RowState row = step.state(slot);
    double sum = sum_in_order<WEIGHTED>(m, step.flow, m.first_line(slice), m.width(slice));
    totals.finish(step, slot, row, sum);
}

// Finishes all rows but the hubs, of which it sums each slice.
template <bool WEIGHTED, class T>
INLINE void step_rows(const Matrix& m, const PageRankStep<T>& step, Sums slice_sums, Totals totals) {
    RowTotals rows;
    if (blockIdx.x < m.wide_slices) {
        wide_rows<WEIGHTED>(m, step, blockIdx.x, rows);
    } else {
        FOR_EACH_WARP(task, m.wide_slices, m.hub_slices + m.slices - m.wide_slices) {
            if (task < m.hub_slices) {
                slice_sums[task] = warp_sum(sum_in_order<WEIGHTED>(m, step.flow, task * RUN, RUN));
            } else {
                narrow_rows<WEIGHTED>(m, step, task - m.hub_slices + m.wide_slices, rows);
            }
        }
    }
    if (step.measured) rows.publish(totals);
}

// A warp a hub.
template <class T>
INLINE void step_hubs(const Matrix& m, const PageRankStep<T>& step, Sums slice_sums, Totals totals) {
    RowTotals rows;
    FOR_EACH_WARP(hub, 0, m.hubs) {
        PairwiseSum sum;
        i64 end = m.first_hub_slice(hub + 1);
        for (i64 first = m.first_hub_slice(hub); first < end; first += WARP) {
            sum.add(warp_sum(first + lane_id() < end ? slice_sums[first + lane_id()] : 0.0));
        }
        i64 slot = m.first_slot + hub;
        if (lane_id() == 0) rows.finish(step, slot, step.state(slot), sum.total());
    }
    if (step.measured) rows.publish(totals);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 2 * RESIDENT_BLOCKS)
weighted_rows_f64(Matrix m, PageRankStep<double> step, Sums slice_sums, Totals totals) {
    step_rows<true>(m, step, slice_sums, totals);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 2 * RESIDENT_BLOCKS)
weighted_rows_f32(Matrix m, PageRankStep<float> step, Sums slice_sums, Totals totals) {
    step_rows<true>(m, step, slice_sums, totals);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 2 * RESIDENT_BLOCKS)
unweighted_rows_f64(Matrix m, PageRankStep<double> step, Sums slice_sums, Totals totals) {
    step_rows<false>(m, step, slice_sums, totals);
}

KERNEL __launch_bounds__(PAGERANK_THREADS, 2 * RESIDENT_BLOCKS)
unweighted_rows_f32(Matrix m, PageRankStep<float> step, Sums slice_sums, Totals totals) {
    step_rows<false>(m, step, slice_sums, totals);
}

KERNEL hubs_f64(Matrix m, PageRankStep<double> step, Sums slice_sums, Totals totals) {
    step_hubs(m, step, slice_sums, totals);
}

KERNEL hubs_f32(Matrix m, PageRankStep<float> step, Sums slice_sums, Totals totals) {
    step_hubs(m, step, slice_sums, totals);
}
