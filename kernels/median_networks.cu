// out(p) = the median of I(p + o) over a small square or cube, by sorting networks.
//
// A thread computes a run of results down a column. A *layer* is the part of a window in one row (and, in a cube, in
// the rows before and behind it). Each layer is sorted once. A group of consecutive results merges the layers that all
// of its windows share, drops the values too low or too high to be any window's median, and splits in two; each half
// merges the further layers that it shares, and so on. See Adams, Fast median filters using separable sorting networks
// (2021).
#include "line.cuh"
#include "sorted.cuh"

// The most samples of a row that a block loads, one per thread. Those within the radius of its ends give no result.
constexpr int THREADS = 192;

// The window has radius R in the plane and DEPTH slices. Runs of RUN results are made of groups of GROUP.
template <int R, int DEPTH, int RUN, int GROUP>
struct Network {
    static constexpr int SIDE = 2 * R + 1, LAYER = SIDE * DEPTH, ROWS = RUN + 2 * R;

    Sorted<LAYER> layers[ROWS];
    float out[RUN];

    // COUNT layers merged, pair by pair, so that neighbouring groups find the same pairs.
    template <int FIRST, int COUNT>
    __device__ __forceinline__ Sorted<COUNT * LAYER> merged() const {
        constexpr int HALF = COUNT > 2 ? COUNT / 4 * 2 : 1;
        if constexpr (COUNT == 1) return layers[FIRST];
        else return merge(merged<FIRST, HALF>(), merged<FIRST + HALF, COUNT - HALF>());
    }

    // The results from FIRST on, given the values that their windows share, less equally many from either end.
    template <int FIRST, int COUNT, int N>
    __device__ __forceinline__ void select(const Sorted<N>& common) {
        // Each value still to come can move the median by one place.
        constexpr int TO_COME = (COUNT - 1) * LAYER, KEPT = N < TO_COME + 1 ? N : TO_COME + 1, HALF = COUNT / 2;
        auto middle = common.template part<(N - KEPT) / 2, KEPT>();
        if constexpr (COUNT == 1) out[FIRST] = middle.at[0];
        else {
            select<FIRST, HALF>(merge(middle, merged<FIRST + HALF - 1, HALF>()));
            select<FIRST + HALF, HALF>(merge(middle, merged<FIRST + SIDE, HALF>()));
        }
    }

    template <int FIRST = 0>
    __device__ __forceinline__ void select_groups() {
        select<FIRST, GROUP>(merged<FIRST + GROUP - 1, SIDE - GROUP + 1>());
        if constexpr (FIRST + GROUP < RUN) select_groups<FIRST + GROUP>();
    }

    __device__ __forceinline__ void run(const Job& job) {
        __shared__ float tile[DEPTH][ROWS][THREADS];
        int lanes = job.target.lanes, results = blockDim.x - 2 * R * lanes;
        Sample at = sample_in_row(job.start.x, job.start.y + blockIdx.y * RUN, job.start.z + blockIdx.z,
                                  blockIdx.x * results + threadIdx.x, lanes);
#pragma unroll 1
        for (int slice = 0; slice < DEPTH; slice++) {
            float column[ROWS];
            SourceLine line(job, {at.x - R, at.y - R, at.z + slice - DEPTH / 2, at.lane}, Y);
            line.read(column, [](int row) { return row; });
#pragma unroll
            for (int row = 0; row < ROWS; row++) tile[slice][row][threadIdx.x] = column[row];
        }
        __syncthreads();
        if (threadIdx.x >= results || !job.covers(at.x, at.y, at.z)) return;

#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            float layer[LAYER];
#pragma unroll
            for (int k = 0; k < LAYER; k++) layer[k] = tile[k / SIDE][row][threadIdx.x + k % SIDE * lanes];
            layers[row] = sort<LAYER>(layer);
        }
        select_groups();
        store_line(job, at, Y, 1, out);
    }
};

// A longer run sorts fewer layers per result, and makes more code.
extern "C" __global__ void __launch_bounds__(THREADS) median_3x3(const Job job) { Network<1, 1, 16, 2>().run(job); }
extern "C" __global__ void __launch_bounds__(THREADS) median_5x5(const Job job) { Network<2, 1, 16, 2>().run(job); }
extern "C" __global__ void __launch_bounds__(THREADS) median_7x7(const Job job) { Network<3, 1, 8, 4>().run(job); }
extern "C" __global__ void __launch_bounds__(THREADS) median_9x9(const Job job) { Network<4, 1, 8, 4>().run(job); }
extern "C" __global__ void __launch_bounds__(THREADS) median_3x3x3(const Job job) { Network<1, 3, 8, 2>().run(job); }
