// What all kernels share. The constants in capitals are defined by source.py.

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = 0xFFFFFFFF;

// An array argument. None arrives with no data.
template <class T>
struct Span {
    T* data;
    i64 size, width;
    INLINE T& operator[](i64 i) const { return data[i]; }
};

// An array of 4-byte or 8-byte items, whichever the caller has. None reads as zeros.
struct Words {
    void* data;
    i64 size, width;
    INLINE u64 operator[](i64 i) const {
        return width == 4 ? ((u32*)data)[i] : width == 8 ? ((u64*)data)[i] : 0;
    }
    INLINE void set(i64 i, u64 value) const {
        if (width == 4) ((u32*)data)[i] = value;
        else ((u64*)data)[i] = value;
    }
};

// `value` as an item of type T. GPUs flush the smallest f32 to 0, so CPUs are made to as well.
template <class T>
INLINE T stored(double value) {
    return sizeof(T) == 8 || fabs(value) >= SMALLEST_SINGLE ? value : 0.0;
}

INLINE int lane_id() { return threadIdx.x % WARP; }
INLINE int warp_id() { return threadIdx.x / WARP; }
INLINE i64 thread_number() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }

// The contiguous items of a loop that fall to this block: a whole number of rounds of its threads.
struct Stretch {
    i64 start, stop;
    INLINE Stretch(i64 count) {
        i64 round = (i64)gridDim.x * THREADS, size = (count + round - 1) / round * THREADS;
        start = min(blockIdx.x * size, count);
        stop = min(start + size, count);
    }
};

#define FOR_EACH(k, stretch) \
    for (i64 k = stretch.start + threadIdx.x; k < stretch.stop; k += THREADS)

// The first position from `low` to `high` whose item is not below `bar`.
template <class T>
INLINE i64 lower_bound(const T* ascending, i64 low, i64 high, T bar) {
    while (low < high) {
        i64 middle = (low + high) / 2;
        if (ascending[middle] < bar) low = middle + 1;
        else high = middle;
    }
    return low;
}

template <class T>
INLINE T warp_max(T value) {
    for (int gap = 1; gap < WARP; gap *= 2) {
        value = max(value, __shfl_xor_sync(WHOLE_WARP, value, gap));
    }
    return value;
}

// Adds neighbours, then neighbouring pairs, and so on: PageRank's bits rest on this order.
template <class T>
INLINE T warp_sum(T value) {
    for (int gap = 1; gap < WARP; gap *= 2) value += __shfl_xor_sync(WHOLE_WARP, value, gap);
    return value;
}

// The sum over this lane and those before it.
template <class T>
INLINE T warp_prefix(T value) {
    for (int gap = 1; gap < WARP; gap *= 2) {
        T earlier = __shfl_up_sync(WHOLE_WARP, value, gap);
        if (lane_id() >= gap) value += earlier;
    }
    return value;
}

// Adds each lane's N numbers, over the block, to totals[lane * N] and on, where those exist.
template <int BLOCK, int N>
INLINE void add_by_lane(const u64 (&own)[N], Span<u64> totals) {
    __shared__ u64 by_warp[BLOCK / WARP][WARP * N];
#pragma unroll
    for (int i = 0; i < N; i++) by_warp[warp_id()][lane_id() * N + i] = own[i];
    __syncthreads();
    if (threadIdx.x >= totals.size) return;
    u64 sum = 0;
    for (auto& warp : by_warp) sum += warp[threadIdx.x];
    atomicAdd(&totals[threadIdx.x], sum);
}
