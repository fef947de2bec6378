// Sorting, searching and reversing arrays of u32.
//
// The sort is a stable radix sort, a byte at a time from the lowest. For each byte, `count_digits` counts each tile's
// digits, `scan_counts` turns the counts into places, and `scatter_*` moves the keys there.

// src/bench/suites/arrays.rs launches with these. There is one thread for each value of a digit.
constexpr int THREADS = 256, KEYS_PER_THREAD = 16, TILE = THREADS * KEYS_PER_THREAD;
constexpr int DIGITS = 256, WARPS = THREADS / 32;
constexpr unsigned ALL_LANES = ~0u;

__device__ unsigned digit_of(unsigned key, int shift) { return key >> shift & (DIGITS - 1); }

// The sum of `value` over the block's earlier threads. `total` gets the sum over all.
__device__ unsigned sum_before(unsigned value, unsigned& total) {
    __shared__ unsigned of_warp[WARPS];
    unsigned lane = threadIdx.x % 32, sum = value;
    for (int step = 1; step < 32; step *= 2) {
        unsigned earlier = __shfl_up_sync(ALL_LANES, sum, step);
        if (lane >= step) sum += earlier;
    }
    __syncthreads();
    if (lane == 31) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    total = 0;
    for (int warp = 0; warp < WARPS; warp++) {
        if (warp == threadIdx.x / 32) sum += total;
        total += of_warp[warp];
    }
    return sum - value;
}

// counts[digit][tile]
extern "C" __global__ void count_digits(const unsigned* __restrict__ keys, unsigned* counts, unsigned n, int shift) {
    __shared__ unsigned count[DIGITS];
    count[threadIdx.x] = 0;
    unsigned first = blockIdx.x * TILE + threadIdx.x, key[KEYS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) key[i] = keys[min(first + i * THREADS, n - 1)];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) {
        if (first + i * THREADS < n) atomicAdd(&count[digit_of(key[i], shift)], 1);
    }
    __syncthreads();
    counts[threadIdx.x * gridDim.x + blockIdx.x] = count[threadIdx.x];
}

// One block for each digit. Each count becomes the sum over earlier tiles, and the digits' totals follow the last row.
extern "C" __global__ void scan_counts(unsigned* counts, unsigned tiles) {
    unsigned *row = counts + blockIdx.x * tiles, carried = 0;
    for (unsigned first = 0; first < tiles; first += THREADS) {
        unsigned tile = first + threadIdx.x, total, before = sum_before(tile < tiles ? row[tile] : 0, total);
        if (tile < tiles) row[tile] = carried + before;
        carried += total;
    }
    if (threadIdx.x == 0) counts[DIGITS * tiles + blockIdx.x] = carried;
}

// How many keys with this digit the warp has seen before this lane's. `seen` counts them from call to call.
__device__ unsigned rank_in_warp(unsigned digit, unsigned* seen) {
    unsigned alike = ALL_LANES;
#pragma unroll
    for (unsigned bit = 1; bit < DIGITS; bit *= 2) {
        unsigned set = __ballot_sync(ALL_LANES, digit & bit);
        alike &= digit & bit ? set : ~set;
    }
    unsigned earlier = __popc(alike & ((1u << threadIdx.x % 32) - 1)), before = seen[digit];
    __syncwarp();
    if (earlier == 0) seen[digit] = before + __popc(alike);
    __syncwarp();
    return before + earlier;
}

// Sorts a tile in shared memory first, so that each digit's keys leave as one run. Values stand n after their keys.
template <bool WITH_VALUES>
__device__ void scatter(const unsigned* __restrict__ from, unsigned* __restrict__ to,
                        const unsigned* __restrict__ counts, unsigned n, int shift) {
    __shared__ unsigned seen[WARPS][DIGITS], offset[DIGITS], sorted[WITH_VALUES ? 2 : 1][TILE];
    unsigned thread = threadIdx.x, warp = thread / 32, start = blockIdx.x * TILE;
    unsigned first = start + warp * 32 * KEYS_PER_THREAD + thread % 32, key[KEYS_PER_THREAD], rank[KEYS_PER_THREAD];
    // The last tile is filled up with keys that sort to its end.
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) key[i] = first + 32 * i < n ? from[first + 32 * i] : ~0u;
    unsigned in_earlier_tiles = counts[thread * gridDim.x + blockIdx.x], in_all = counts[DIGITS * gridDim.x + thread];
    for (int w = 0; w < WARPS; w++) seen[w][thread] = 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) rank[i] = rank_in_warp(digit_of(key[i], shift), seen[warp]);
    __syncthreads();

    unsigned in_tile = 0, unused;
    for (int w = 0; w < WARPS; w++) in_tile += seen[w][thread];
    unsigned place = sum_before(in_tile, unused);
    offset[thread] = sum_before(in_all, unused) + in_earlier_tiles - place;
    for (int w = 0; w < WARPS; w++) {
        unsigned count = seen[w][thread];
        seen[w][thread] = place;
        place += count;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) {
        unsigned at = seen[warp][digit_of(key[i], shift)] + rank[i];
        sorted[0][at] = key[i];
        if (WITH_VALUES) sorted[WITH_VALUES][at] = from[n + min(first + 32 * i, n - 1)];
    }
    __syncthreads();
#pragma unroll 4
    for (unsigned at = thread; at < min(TILE, n - start); at += THREADS) {
        unsigned target = offset[digit_of(sorted[0][at], shift)] + at;
        to[target] = sorted[0][at];
        if (WITH_VALUES) to[n + target] = sorted[WITH_VALUES][at];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    scatter_keys(const unsigned* from, unsigned* to, const unsigned* counts, unsigned n, int shift) {
    scatter<false>(from, to, counts, n, shift);
}

extern "C" __global__ void __launch_bounds__(THREADS, 3)
    scatter_pairs(const unsigned* from, unsigned* to, const unsigned* counts, unsigned n, int shift) {
    scatter<true>(from, to, counts, n, shift);
}

// For each query, the number of keys below it. The n queries stand after the n sorted keys.
extern "C" __global__ void search(const unsigned* __restrict__ keys, unsigned* __restrict__ places, unsigned n) {
    unsigned at = blockIdx.x * THREADS + threadIdx.x;
    if (at >= n) return;
    unsigned query = keys[n + at], low = 0, high = n;
    while (low < high) {
        // Halving a power of two exactly would send the first probes of all searches to the same few sets of the cache.
        unsigned middle = low + __umulhi(high - low, 0x7e000000);
        if (keys[middle] < query) low = middle + 1;
        else high = middle;
    }
    places[at] = low;
}

extern "C" __global__ void reverse(const unsigned* __restrict__ from, unsigned* __restrict__ to, unsigned n) {
#pragma unroll
    for (int i = 0; i < KEYS_PER_THREAD; i++) {
        unsigned at = blockIdx.x * TILE + i * THREADS + threadIdx.x;
        if (at < n) to[at] = from[n - 1 - at];
    }
}
