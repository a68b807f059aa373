// A cyberrank step. Every row's terms are added strictly in order, or to the same effect.
// A block takes a slice of a hub, or a wide slice; a warp takes narrow ones.

constexpr int WARPS = THREADS / WARP;
static_assert(WARPS * BATCH == RUN, "a block holds a whole hub slice in its registers");

struct CyberrankStep {
    const double* rank;
    double* next;
    double damping, corrected;

    // Stores a row's new rank, and gives the bits of its change, which order as the change does.
    INLINE u64 finish(i64 slot, double sum) const {
        double value = sum * damping + corrected;
        next[slot] = value;
        return __double_as_longlong(fabs(value - read_once(rank + slot)));
    }
};

// Each warp has fetched a batch of the same lines. They add them to the running sums in turn.
template <int SUMS>
INLINE void relay(double (&sums)[SUMS][WARP], const double (&terms)[BATCH], int lines) {
    for (int turn = 0; turn < WARPS && turn * BATCH < lines; turn++) {
        if (turn == warp_id()) {
#pragma unroll
            for (auto& sum : sums) sum[lane_id()] = add_batch(sum[lane_id()], terms);
        }
        __syncthreads();
    }
}

INLINE u64 wide_slice(const Matrix& m, const CyberrankStep& step, i64 slice) {
    __shared__ double sums[1][WARP];
    if (warp_id() == 0) sums[0][lane_id()] = 0;
    i64 line = m.first_line(slice) + warp_id() * BATCH;
    for (int left = m.width(slice); left > 0; left -= RUN, line += RUN) {
        double terms[BATCH];
        load_terms(m, step.rank, line, left - warp_id() * BATCH, terms);
        relay(sums, terms, left);
    }
    if (warp_id() > 0 || m.row(slice) >= m.rows) return 0;
    return step.finish(m.first_slot + m.row(slice), sums[0][lane_id()]);
}

// Hub rows.
//
// Terms are never negative. While a sum keeps its exponent, adding a term adds a whole number to
// the sum's bits, and that number depends only on the exponent and, at a tie, on the lowest bit. So
// a run of terms can be tried in advance, from an even and an odd start with a guessed exponent.
// One warp then leaps along the row, and adds terms one by one only where the exponent changes or
// the guess was wrong. A bad guess costs time, never a bit.

constexpr int FRACTION_BITS = 52;

struct Leap {
    u64 even, odd;  // what it adds to the bits of a sum that is even, or odd
    i64 exponent;   // of the sums that it is good for; -1 for none

    // Past the L1 cache, which does not see what other blocks write.
    static INLINE Leap read(const Leap* leap) {
        return {__ldcg(&leap->even), __ldcg(&leap->odd), __ldcg(&leap->exponent)};
    }
    INLINE u64 from(u64 bits) const { return bits & 1 ? odd : even; }
    INLINE Leap of_lane(int lane) const {
        return {__shfl_sync(WHOLE_WARP, even, lane), __shfl_sync(WHOLE_WARP, odd, lane),
                __shfl_sync(WHOLE_WARP, (int)exponent, lane)};
    }
    INLINE Leap then(Leap next) const {
        i64 both = exponent == next.exponent ? exponent : -1;
        return {even + next.from(even), odd + next.from(odd + 1), both};
    }
    INLINE bool take(u64& bits) const {
        u64 after = bits + from(bits);
        bool holds = bits >> FRACTION_BITS == exponent && after >> FRACTION_BITS == exponent;
        if (holds) bits = after;
        return holds;
    }
};

// Takes the lanes' `count` leaps in order, calling `walk` for each that does not hold. A prefix
// scan of the leaps still to come finds the first such.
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

struct Hubs {
    u32* counters;       // each hub's finished slices, then the slices begun; they wrap round to 0
    double* slice_sums;  // rough, and signed as `sign` once written in this step
    Leap *run_leaps, *slice_leaps;
    double sign;  // alternates from step to step
};

// Every lane takes the same path, and holds the same sum.
INLINE u64 walk_run(const Matrix& m, const double* rank, i64 slice, int run, u64 bits) {
    double sum = __longlong_as_double(bits), terms[RUN / WARP];
#pragma unroll
    for (int i = 0; i < RUN / WARP; i++) {
        i64 at = (slice * RUN + i * WARP + lane_id()) * WARP + run;
        terms[i] = rank[m.columns[at]] * m.weights[at];
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) sum += __shfl_sync(WHOLE_WARP, terms[i / WARP], i % WARP);
    return __double_as_longlong(sum);
}

INLINE double walk_hub(const Matrix& m, const double* rank, const Hubs& hubs, i64 first, i64 end) {
    u64 bits = 0;
    for (; first < end; first += WARP) {
        Leap own = Leap::read(&hubs.slice_leaps[min(first + lane_id(), end - 1)]);
        bits = follow(own, min(end - first, (i64)WARP), bits, [&](int lane, u64 before) {
            i64 slice = first + lane;
            auto walk = [&](int run, u64 sum) { return walk_run(m, rank, slice, run, sum); };
            Leap of_run = Leap::read(&hubs.run_leaps[slice * WARP + lane_id()]);
            return follow(of_run, m.bands[slice].lists, before, walk);
        });
    }
    return __longlong_as_double(bits);
}

// Roughly what the row sums to before each lane's run. This waits for the hub's earlier slices.
INLINE double guess_start(const Hubs& hubs, i64 first, i64 slice, double run_sum) {
    volatile double* published = hubs.slice_sums;
    double prefix = warp_prefix(run_sum), earlier = 0;
    if (lane_id() == WARP - 1) published[slice] = copysign(prefix, hubs.sign);
    __syncwarp();
    for (i64 other = first + lane_id(); other < slice; other += WARP) {
        double sum = published[other];
        while (copysign(1.0, sum) != hubs.sign) sum = published[other];
        earlier += fabs(sum);
    }
    prefix = __shfl_up_sync(WHOLE_WARP, prefix, 1);
    return warp_sum(earlier) + (lane_id() ? prefix : 0.0);
}

// Works out a slice's leaps. The block that finishes a hub's last slice walks the hub.
INLINE u64 hub_slice(const Matrix& m, const CyberrankStep& step, const Hubs& hubs) {
    __shared__ double rough[WARPS][WARP], sums[2][WARP];
    __shared__ u32 ticket;
    // Slices go out in the order in which blocks start, so none waits for one that has not.
    if (threadIdx.x == 0) ticket = atomicInc(&hubs.counters[m.hubs], m.hub_slices - 1);
    __syncthreads();
    int lane = lane_id();
    auto [hub, lists] = m.bands[ticket];
    i64 slice = ticket, first = m.first_band(hub), start = 0;
    double terms[BATCH];
    load_terms(m, step.rank, slice * RUN + warp_id() * BATCH, lane < lists ? BATCH : 0, terms);
    rough[warp_id()][lane] = add_batch(0, terms);
    __syncthreads();
    if (warp_id() == 0) {
        double run_sum = 0;
        for (int warp = 0; warp < WARPS; warp++) run_sum += rough[warp][lane];
        start = __double_as_longlong(guess_start(hubs, first, slice, run_sum));
        start = start >> FRACTION_BITS << FRACTION_BITS;
        for (int odd = 0; odd < 2; odd++) sums[odd][lane] = __longlong_as_double(start + odd);
    }
    relay(sums, terms, RUN);
    if (warp_id() > 0) return 0;

    auto gain = [&](int odd) -> u64 {
        return min(__double_as_longlong(sums[odd][lane]) - start - odd, 1ll << FRACTION_BITS);
    };
    Leap leap = hubs.run_leaps[slice * WARP + lane] = {gain(0), gain(1), start >> FRACTION_BITS};
    for (int gap = 1; gap < WARP; gap *= 2) leap = leap.then(leap.of_lane(lane + gap));
    if (lane == 0) hubs.slice_leaps[slice] = leap;

    i64 end = m.first_band(hub + 1);
    if (!arrives_last(&hubs.counters[hub], end - first)) return 0;
    double sum = walk_hub(m, step.rank, hubs, first, end);
    return lane == 0 ? step.finish(m.first_slot + hub, sum) : 0;
}

// Terms are sorted by source, so the first halves of rows read about half of a large vector, which
// the L2 cache can then hold. Their sums wait in the new vector. A warp a narrow slice.
KERNEL __launch_bounds__(THREADS, RESIDENT_BLOCKS)
cyberrank_first_halves(Matrix m, CyberrankStep step, i64 halved) {
    FOR_EACH_WARP(task, 0, halved) {
        i64 slice = m.wide_slices + task;
        double sum = sum_in_order(m, step.rank, m.first_line(slice), m.width(slice) / 2);
        if (m.row(slice) < m.rows) __stcs(step.next + m.first_slot + m.row(slice), sum);
    }
}

INLINE u64 narrow_slice(const Matrix& m, const CyberrankStep& step, i64 slice, bool halved) {
    if (m.row(slice) >= m.rows) return 0;
    i64 slot = m.first_slot + m.row(slice);
    int width = m.width(slice), done = halved ? width / 2 : 0;
    double start = halved ? read_once(step.next + slot) : 0.0;
    double sum = sum_in_order(m, step.rank, m.first_line(slice) + done, width - done, start);
    return step.finish(slot, sum);
}

// The longest chains of work start first: hub slices, wide slices, then the narrow ones.
KERNEL __launch_bounds__(THREADS, RESIDENT_BLOCKS)
cyberrank_step(Matrix m, CyberrankStep step, Hubs hubs, i64 halved, Span<u64> totals) {
    u64 change = 0;
    if (blockIdx.x < m.hub_slices) {
        change = hub_slice(m, step, hubs);
    } else if (blockIdx.x < m.hub_slices + m.wide_slices) {
        change = wide_slice(m, step, blockIdx.x - m.hub_slices);
    } else {
        FOR_EACH_WARP(task, m.hub_slices + m.wide_slices, m.slices - m.wide_slices) {
            change = max(change, narrow_slice(m, step, m.wide_slices + task, task < halved));
        }
    }
    // Atomics on one address queue up. A stale reading only costs one that was not needed.
    change = warp_max(change);
    if (lane_id() == 0 && change > totals[0]) atomicMax(&totals[0], change);
}

KERNEL send_totals(Report report) { report.send(threadIdx.x); }
