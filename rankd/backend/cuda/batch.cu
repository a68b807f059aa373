// A PageRank step for up to 32 queries, whose values lie side by side in each slot. A warp takes a
// row and each lane a query, so that a link costs one coalesced read. The sums are pagerank.cu's.

struct BatchStep {
    const double* flow;
    double *next, *rank;
    const double* out;
    const u32* seed_rows;  // each slot's row of `teleports`
    const double *teleports, *jumps;
    i64 width;
    double damping;

    INLINE int query() const { return min(lane_id(), (int)width - 1); }  // spare lanes repeat the last

    INLINE void finish(RowTotals& totals, i64 slot, double sum) const {
        if (lane_id() >= width) return;
        double jump = teleports[seed_rows[slot] * width + query()] * jumps[query()];
        i64 at = slot * width + query();
        totals.store(sum * damping + jump, out[slot], rank + at, next + at, true);
    }
};

// Up to RUN terms of one of a slice's lists. The lanes fetch a link each, then all go through them.
INLINE double batch_run(const Matrix& m, const BatchStep& step, i64 line, int list, int count) {
    double sum = 0;
    for (int done = 0; done < count; done += WARP) {
        i64 at = (line + min(done + lane_id(), count - 1)) * WARP + list;
        u32 column = m.columns[at];
        double weight = m.weights ? m.weights[at] : 1.0;
        for (int link = 0; link < min(count - done, WARP); link += BATCH) {
            double terms[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                const double* source = step.flow + __shfl_sync(WHOLE_WARP, column, link + i) * step.width;
                terms[i] = done + link + i < count ? read_often(source + step.query()) : 0.0;
            }
            if (m.weights) {
#pragma unroll
                for (int i = 0; i < BATCH; i++) terms[i] *= __shfl_sync(WHOLE_WARP, weight, link + i);
            }
            sum = add_batch(sum, terms);
        }
    }
    return sum;
}

INLINE void publish_by_query(const RowTotals& rows, Span<u64> totals) {
    u64 own[] = {rows.change.high, rows.change.low, rows.dangling.high, rows.dangling.low};
    add_by_lane<THREADS>(own, totals);
}

// Finishes all rows but the hubs, of which it sums each slice.
KERNEL batch_rows(Matrix m, BatchStep step, Span<double> slice_sums, Span<u64> totals) {
    RowTotals rows;
    FOR_EACH_WARP(task, 0, m.hub_slices + m.rows - m.hubs) {
        PairwiseSum runs;
        if (task < m.hub_slices) {
            for (int list = 0; list < WARP; list++) runs.add(batch_run(m, step, task * RUN, list, RUN));
            slice_sums[task * WARP + lane_id()] = runs.total();
            continue;
        }
        i64 row = task - m.hub_slices, line = m.first_line(row / WARP);
        int width = m.width(row / WARP);
        double sum = batch_run(m, step, line, row % WARP, min(width, RUN));
        if (width > RUN) {
            runs.add(sum);
            for (int done = RUN; done < width; done += RUN) {
                runs.add(batch_run(m, step, line + done, row % WARP, min(width - done, RUN)));
            }
            sum = runs.total();
        }
        step.finish(rows, m.first_slot + m.hubs + row, sum);
    }
    publish_by_query(rows, totals);
}

KERNEL batch_hubs(Matrix m, BatchStep step, Span<double> slice_sums, Span<u64> totals) {
    RowTotals rows;
    FOR_EACH_WARP(hub, 0, m.hubs) {
        PairwiseSum slices;
        for (i64 slice = m.first_hub_slice(hub); slice < m.first_hub_slice(hub + 1); slice++) {
            slices.add(slice_sums[slice * WARP + lane_id()]);
        }
        step.finish(rows, m.first_slot + hub, slices.total());
    }
    publish_by_query(rows, totals);
}
