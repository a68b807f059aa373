// A cyberrank step. Every row's terms are added strictly in order, or to the same effect.

struct CyberrankStep {
    const double* rank;
    double* next;
    double damping, corrected;

    // Stores a row's new rank, and gives the bits of its change, which order as the change does.
    INLINE u64 finish(i64 slot, double sum) const {
        double value = sum * damping + corrected;
        next[slot] = value;
        return __double_as_longlong(fabs(value - rank[slot]));
    }
};

// All warps of the block fetch terms at once, then hand the running sums on in turn.
INLINE double relay_sum(const Matrix& m, const double* rank, i64 line, int width) {
    constexpr int WARPS = THREADS / WARP;
    __shared__ double sums[WARP];
    if (warp_id() == 0) sums[lane_id()] = 0;
    for (int done = 0; done < width; done += WARPS * BATCH) {
        double terms[BATCH];
        int own = done + warp_id() * BATCH;
        load_terms(m, rank, line + own, width - own, terms);
        for (int turn = 0; turn < WARPS && done + turn * BATCH < width; turn++) {
            if (turn == warp_id()) {
                double sum = sums[lane_id()];
#pragma unroll
                for (int i = 0; i < BATCH; i++) sum += terms[i];
                sums[lane_id()] = sum;
            }
            __syncthreads();
        }
    }
    return sums[lane_id()];
}

KERNEL cyberrank_rows(Matrix m, CyberrankStep step, Span<u64> totals) {
    u64 change = 0;
    if (blockIdx.x < m.wide_slices) {
        double sum = relay_sum(m, step.rank, m.first_line(blockIdx.x), m.width(blockIdx.x));
        if (warp_id() > 0) return;
        if (m.row(blockIdx.x) < m.rows) change = step.finish(m.first_slot + m.row(blockIdx.x), sum);
    } else {
        FOR_EACH_WARP(task, m.wide_slices, m.slices - m.wide_slices) {
            i64 slice = m.wide_slices + task;
            double sum = sum_in_order(m, step.rank, m.first_line(slice), m.width(slice));
            if (m.row(slice) < m.rows) change = max(change, step.finish(m.first_slot + m.row(slice), sum));
        }
    }
    change = warp_max(change);
    if (lane_id() == 0) atomicMax(bucket(totals), change);
}

// Hub rows.
//
// Terms are never negative. While a sum keeps its exponent, adding a term adds a whole number to the
// sum's bits, and that number depends only on the exponent and, at a tie, on the lowest bit. So a
// run of terms can be tried in advance, from an even and an odd start with a guessed exponent. One
// warp then leaps along the row, and adds terms one by one only where the exponent changes or the
// guess was wrong. A bad guess costs time, never a bit.

constexpr int FRACTION_BITS = 52;

struct Leap {
    u64 even, odd;  // what it adds to the bits of a sum that is even, or odd
    i64 exponent;   // of the sums that it is good for; -1 for none

    INLINE u64 from(u64 bits) const { return bits & 1 ? odd : even; }
    INLINE Leap of_lane(int lane) const {
        return {__shfl_sync(WHOLE_WARP, even, lane), __shfl_sync(WHOLE_WARP, odd, lane),
                __shfl_sync(WHOLE_WARP, (int)exponent, lane)};
    }
    INLINE Leap then(Leap next) const {
        return {even + next.from(even), odd + next.from(odd + 1), exponent == next.exponent ? exponent : -1};
    }
    INLINE bool take(u64& bits) const {
        u64 after = bits + from(bits);
        bool holds = bits >> FRACTION_BITS == exponent && after >> FRACTION_BITS == exponent;
        if (holds) bits = after;
        return holds;
    }
};

struct HubScratch {
    double* terms;       // laid out as the hub slices are
    double* run_sums;    // within the slice, up to and including each run
    double* slice_sums;
    Leap* run_leaps;
    Leap* slice_leaps;
};

// Gathers the terms, and sums them roughly for the guesses. A warp a slice.
KERNEL hub_terms(Matrix m, CyberrankStep step, HubScratch scratch) {
    FOR_EACH_WARP(slice, 0, m.hub_slices) {
        double sum = 0, terms[BATCH];
        for (i64 line = slice * RUN; line < (slice + 1) * RUN; line += BATCH) {
            load_terms(m, step.rank, line, BATCH, terms);
#pragma unroll
            for (int i = 0; i < BATCH; i++) sum += scratch.terms[(line + i) * WARP + lane_id()] = terms[i];
        }
        scratch.run_sums[slice * WARP + lane_id()] = sum = warp_prefix(sum);
        if (lane_id() == WARP - 1) scratch.slice_sums[slice] = sum;
    }
}

// Tries each run from both starts, and joins a slice's 32 leaps into one. A warp a slice.
KERNEL hub_leaps(Matrix m, HubScratch scratch) {
    int lane = lane_id();
    FOR_EACH_WARP(slice, 0, m.hub_slices) {
        double guess = lane ? scratch.run_sums[slice * WARP + lane - 1] : 0.0, earlier = 0;
        for (i64 s = m.first_hub_slice(m.hub_of(slice)) + lane; s < slice; s += WARP) {
            earlier += scratch.slice_sums[s];
        }
        i64 exponent = __double_as_longlong(guess + warp_sum(earlier)) >> FRACTION_BITS;
        i64 start = exponent << FRACTION_BITS, too_far = 1ll << FRACTION_BITS;
        double even = __longlong_as_double(start), odd = __longlong_as_double(start + 1);
#pragma unroll 16
        for (int i = 0; i < RUN; i++) {
            double term = read_once(&scratch.terms[(slice * RUN + i) * WARP + lane]);
            even += term, odd += term;
        }
        Leap leap = {(u64)min(__double_as_longlong(even) - start, too_far),
                     (u64)min(__double_as_longlong(odd) - start - 1, too_far), exponent};
        scratch.run_leaps[slice * WARP + lane] = leap;
        for (int gap = 1; gap < WARP; gap *= 2) leap = leap.then(leap.of_lane(lane + gap));
        if (lane == 0) scratch.slice_leaps[slice] = leap;
    }
}

// Every lane of the warp takes the same path through these two, and holds the same sum.
INLINE u64 walk_run(const HubScratch& scratch, i64 slice, int run, u64 bits) {
    double sum = __longlong_as_double(bits), terms[RUN / WARP];
#pragma unroll
    for (int i = 0; i < RUN / WARP; i++) terms[i] = scratch.terms[(slice * RUN + i * WARP + lane_id()) * WARP + run];
#pragma unroll
    for (int i = 0; i < RUN; i++) sum += __shfl_sync(WHOLE_WARP, terms[i / WARP], i % WARP);
    return __double_as_longlong(sum);
}

// Takes the lanes' `count` leaps in order, calling `walk` for each that does not hold. A prefix scan
// of the leaps still to come finds the first such.
template <class Walk>
INLINE u64 follow(Leap own, int count, u64 bits, Walk walk) {
    int lane = lane_id();
    for (int next = 0; next < count;) {
        Leap reach = own;
        for (int gap = 1; gap < WARP; gap *= 2) {
            Leap before = reach.of_lane(lane - gap);
            if (lane - gap >= next) reach = before.then(reach);
        }
        u64 reached = bits;
        bool stops = lane >= next && (lane >= count || !reach.take(reached));
        u32 stopped = __ballot_sync(WHOLE_WARP, stops);
        int stop = stopped ? __ffs(stopped) - 1 : WARP;
        if (stop > next) bits = __shfl_sync(WHOLE_WARP, reached, stop - 1);
        if (stop < count) bits = walk(stop, bits);
        next = stop + 1;
    }
    return bits;
}

// A warp a hub.
KERNEL hub_rows(Matrix m, CyberrankStep step, HubScratch scratch, Span<u64> totals) {
    FOR_EACH_WARP(hub, 0, m.hubs) {
        u64 bits = 0;
        i64 end = m.first_hub_slice(hub + 1);
        for (i64 first = m.first_hub_slice(hub); first < end; first += WARP) {
            Leap own = scratch.slice_leaps[min(first + lane_id(), end - 1)];
            bits = follow(own, min(end - first, (i64)WARP), bits, [&](int lane, u64 before) {
                i64 slice = first + lane;
                return follow(scratch.run_leaps[slice * WARP + lane_id()], WARP, before,
                              [&](int run, u64 sum) { return walk_run(scratch, slice, run, sum); });
            });
        }
        if (lane_id() == 0) atomicMax(bucket(totals), step.finish(m.first_slot + hub, __longlong_as_double(bits)));
    }
}
