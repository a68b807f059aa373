// Copies CSR rows into slices.

// A 0, and then the lines that each unit takes. A warp a unit.
KERNEL count_lines(Span<i64> offsets, Span<u32> order, i64 hubs, Span<i64> lines) {
    i64 unit = thread_number() / WARP;
    if (unit + 1 >= lines.size) return;
    if (unit == 0) lines[0] = 0;
    i64 place = unit < hubs ? unit : hubs + (unit - hubs) * WARP + lane_id();
    i64 length = place < order.size ? offsets[order[place] + 1ll] - offsets[order[place]] : 0;
    length = warp_max(length);
    lines[unit + 1] = unit < hubs ? (length + RUN * WARP - 1) / (RUN * WARP) * RUN : length;
}

// Copies columns, or the bits of weights. Items are capped at `most`, and gaps get `filler`.
KERNEL arrange(Matrix m, Span<i64> offsets, Span<u32> order, Words items, u64 most, u64 filler,
               Words arranged) {
    // Writes the batches of a slice's lines that start at `from`, `from + stride` and so on.
    auto copy = [&](i64 place, i64 skipped, i64 line, int width, int from, int stride) {
        i64 start = 0, stop = 0;
        if (place < m.rows) {
            start = offsets[order[place]] + skipped, stop = offsets[order[place] + 1ll];
        }
        for (int batch = from; batch < width; batch += stride) {
            u64 held[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                held[i] = start + batch + i < stop ? items[start + batch + i] : filler;
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (batch + i >= width) break;
                arranged.set((line + batch + i) * WARP + lane_id(), min(held[i], most));
            }
        }
    };
    auto copy_rows = [&](i64 slice, int from, int stride) {
        copy(m.row(slice), 0, m.first_line(slice), m.width(slice), from, stride);
    };
    if (blockIdx.x < m.wide_slices) {
        u32 unit = m.hubs + blockIdx.x;
        i64 end = m.first_band(unit + 1);
        for (i64 band = m.first_band(unit) + threadIdx.x; band < end; band += THREADS) {
            m.bands[band] = {unit, WARP};
        }
        return copy_rows(blockIdx.x, warp_id() * BATCH, THREADS / WARP * BATCH);
    }
    FOR_EACH_WARP(task, m.wide_slices, m.hub_slices + m.slices - m.wide_slices) {
        if (task >= m.hub_slices) {
            copy_rows(task - m.hub_slices + m.wide_slices, 0, BATCH);
            continue;
        }
        u32 hub = lower_bound(m.lines, 0, m.hubs, task * RUN + 1) - 1;
        i64 skipped = ((task - m.first_band(hub)) * WARP + lane_id()) * RUN;
        i64 length = offsets[order[hub] + 1ll] - offsets[order[hub]];
        m.bands[task] = {hub, (u32)__popc(__ballot_sync(WHOLE_WARP, skipped < length))};
        copy(hub, skipped, task * RUN, RUN, 0, BATCH);
    }
}
