// The solvers' loops over dense vectors. `rows` holds f32 vectors of `count` items, end to end.

KERNEL round_to_single(i64 count, Span<double> vector, Span<float> out, Span<float> single,
                       Span<float> contrib) {
    Stretch items(count);
    FOR_EACH(k, items) {
        double value = single[k] = stored<float>(vector[k]);
        vector[k] = value;
        contrib[k] = stored<float>(out[k] == 0 ? 0.0 : value / out[k]);
    }
}

KERNEL add_multiples(i64 count, Span<double> vector, Span<float> rows, Span<double> factors) {
    Stretch items(count);
    FOR_EACH(k, items) {
        double sum = vector[k];
#pragma unroll 8
        for (int row = 0; row < factors.size; row++) sum += factors[row] * rows[row * count + k];
        vector[k] = sum;
    }
}

// Up to 32 dot products in fixed point. A thread holds a few items of the vector while every row
// passes over them, and lane r of each warp keeps the totals of row r.
KERNEL dots(i64 count, Span<float> rows, Span<double> vector, double scale, Span<u64> limbs) {
    constexpr int HELD = 8;
    constexpr double ROUNDER = 0x1.8p52;  // adding this rounds to a whole number, in the low bits
    auto whole_number = [=](double rounded) {
        return __double_as_longlong(rounded) - __double_as_longlong(ROUNDER);
    };
    Stretch items(count);
    i64 own_high = 0, own_low = 0;
    for (i64 first = items.start + threadIdx.x; first - lane_id() < items.stop;
         first += HELD * THREADS) {
        double held[HELD];
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            held[i] = first + i * THREADS < items.stop ? vector[first + i * THREADS] * scale : 0.0;
        }
        for (int row = 0; row < limbs.size / 2; row++) {
            i64 high = 0, low = 0;
#pragma unroll
            for (int i = 0; i < HELD; i++) {
                i64 item = min(first + i * THREADS, items.stop - 1);
                double term = held[i] * rows[row * count + item], whole = term + ROUNDER;
                high += whole_number(whole);
                low += whole_number((term - (whole - ROUNDER)) * (1ull << LOW_BITS) + ROUNDER);
            }
            high = warp_sum(high), low = warp_sum(low);
            if (lane_id() == row) own_high += high, own_low += low;
        }
    }
    u64 own[] = {(u64)own_high, (u64)own_low};
    add_by_lane<THREADS>(own, limbs);
}

// As on the CPU, by one block. A thread takes one cell of the normal equations.
INLINE double least_mixture(const double (*residuals)[FITTED], int size, double* shares) {
    __shared__ double system[ROWS][ROWS + 1];
    int i = threadIdx.x / (ROWS + 1), j = threadIdx.x % (ROWS + 1);
    bool mine = i < size && j <= size;
    double cell = j == size, last, whole = 0;
    if (mine && j < size) {
#pragma unroll 10
        for (int k = 0; k < FITTED; k++) cell += residuals[i][k] * residuals[j][k];
    }
    if (j == i) cell *= 1 + RIDGE;
    for (int pivot = 0;; pivot++) {
        if (mine) system[i][j] = cell;
        __syncthreads();
        if (pivot == 0) last = system[size - 1][size - 1];
        if (pivot == size) break;
        if (mine && j > pivot) {
            double ratio = system[pivot][j] / system[pivot][pivot];
            cell = i == pivot ? ratio : cell - system[i][pivot] * ratio;
        }
        __syncthreads();
    }
    for (int row = 0; row < size; row++) whole += system[row][size];
    if (threadIdx.x < size) shares[threadIdx.x] = system[threadIdx.x][size] / whole;
    __syncthreads();
    return 1 / (whole * last);
}

KERNEL fit_mixture(i64 count, Span<double> notes, Span<i64> sums, i64 rows, double worth,
                   double scale, double jump, double source_rank, double dangling,
                   double least_jump, double feedback, double source_share, double source_size) {
    __shared__ double fitted[ROWS][FITTED], jumps[ROWS + 1], totals[ROWS], shares[ROWS];
    __shared__ double plans[AT_SHARES];
    double unit = 1 / scale;  // which is a power of two
    for (int k = threadIdx.x; k < rows * BUCKETS / 2; k += THREADS) {
        i64* pair = &sums[AT_SKETCH + 2 * k];
        fitted[k / (BUCKETS / 2)][2 + k % (BUCKETS / 2)] = (pair[0] - pair[1]) * unit;
    }
    if (threadIdx.x < rows) totals[threadIdx.x] = sums[AT_TOTALS + threadIdx.x - 1] * unit;
    __syncthreads();
    if (threadIdx.x == 0) {
        jumps[0] = jump - source_rank, jumps[1] = least_jump + feedback * dangling - jump;
        for (int row = 0; row < rows; row++) {
            if (row) jumps[row + 1] = -feedback * (totals[row] += source_share * jumps[row]);
            fitted[row][0] = jumps[row] * source_size, fitted[row][1] = jumps[row + 1];
        }
    }
    for (int k = threadIdx.x; k < SUM_WORDS; k += THREADS) sums[k] = 0;
    __syncthreads();
    double square = least_mixture(fitted, rows, shares);
    bool promising = worth * worth > square && square > 0;
    if (threadIdx.x == 0) {
        double factor = 0, on_sources = 0, fed_back = 0;
        for (int row = rows - 1; row >= 0; row--) {
            double share = notes[AT_SHARES + row] = shares[row];
            factor += share, on_sources += share * jumps[row], fed_back += share * jumps[row + 1];
            plans[AT_PLAIN + row] = 1, plans[AT_MIXED + row] = factor;
        }
        double plain = source_share * fabs(jumps[rows - 1]) + fabs(jumps[rows]);
        double excess = source_share * fabs(on_sources) + fabs(fed_back) - worth * plain;
        notes[AT_EXCESS] = promising ? excess * scale : NO_MIXTURE;
    }
    __syncthreads();
    if (threadIdx.x > 1) return;
    int plan = threadIdx.x ? AT_MIXED : AT_PLAIN;
    double sources = jump, left = dangling;
    for (int row = 1; row < rows; row++) {
        double factor = notes[plan + row] = plans[plan + row];
        sources += factor * jumps[row], left -= factor * totals[row];
    }
    notes[plan + PLAN_SOURCES] = fmin(fmax(sources, 0.0), 1.0);
    notes[plan + PLAN_JUMP] = least_jump + feedback * fmin(fmax(left, 0.0), 1.0);
}
