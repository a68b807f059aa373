// One launch each, where CuPy's calls would take the host longer than a small array takes a GPU.

KERNEL pick(i64 count, Span<u64> table, Span<i64> rows, i64 width, Span<u64> picked) {
    Stretch items(count);
    FOR_EACH(k, items) picked[k] = table[rows[k / width] * width + k % width];
}

// Of the differences items[k] - less[k]: the largest, and how many are 0.
KERNEL survey(Words items, Words less, Span<u64> totals) {
    Stretch own(items.size);
    u64 largest = 0, zeros = 0;
    FOR_EACH(k, own) {
        u64 difference = items[k] - less[k];
        largest = max(largest, difference), zeros += !difference;
    }
    largest = warp_max(largest), zeros = warp_sum(zeros);
    if (lane_id() == 0) atomicMax(&totals[0], largest), atomicAdd(&totals[1], zeros);
}

// A link's place is the count of those below it. A lane takes a link, and a warp some others.
KERNEL sort_few(Span<u64> pairs, Words tags, Span<u64> sorted_pairs, Words sorted_tags) {
    __shared__ u32 places[WARP];
    if (warp_id() == 0) places[lane_id()] = 0;
    __syncthreads();
    u32 count = pairs.size, k = min(blockIdx.x * WARP + lane_id(), count - 1), below = 0, same = 0;
    u32 share = count / (blockDim.x / WARP) + 1, start = warp_id() * share;
    u32 stop = min(start + share, count);
    u64 pair = pairs[k], tag = tags[k];
#pragma unroll 16
    for (u32 other = start; other < stop; other++) {  // with no branch, so that reads overlap
        below += pairs[other] < pair, same += pairs[other] == pair;
    }
    for (u32 other = start; same > (start <= k && k < stop) && other < stop; other++) {
        if (pairs[other] == pair) below += tags[other] < tag || (tags[other] == tag && other < k);
    }
    atomicAdd(&places[lane_id()], below);
    __syncthreads();
    if (warp_id() > 0) return;
    sorted_pairs[places[lane_id()]] = pair;
    if (tags.data) sorted_tags.set(places[lane_id()], tag);
}

// One block, with a stretch for each warp.
KERNEL accumulate(Words counts) {
    __shared__ u64 totals[WARP];
    i64 size = (counts.size + blockDim.x - 1) / blockDim.x * WARP, start = warp_id() * size;
    i64 stop = min(start + size, counts.size);
    u64 sum = 0;
    for (i64 k = start + lane_id(); k < stop; k += WARP) sum += counts[k];
    totals[warp_id()] = warp_sum(sum);
    __syncthreads();
    sum = warp_sum(lane_id() < warp_id() ? totals[lane_id()] : 0);
    for (i64 k = start + lane_id(); k - lane_id() < stop; k += WARP) {
        sum += warp_prefix(k < stop ? counts[k] : 0);
        if (k < stop) counts.set(k, sum);
        sum = __shfl_sync(WHOLE_WARP, sum, WARP - 1);
    }
}
