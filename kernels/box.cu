// out(p) = Σ I(p + k) / (2 · radius + 1) for |k| ≤ radius, along each axis.
//
// A run of results is a running sum: one sample enters and one leaves. It starts from the run's *head*, the sum of its
// first 2 · radius samples. In a tile each thread adds up its own head. In rows and columns, threads with consecutive
// runs share the first one's head, and get their own from the changes over the runs before, so that the radius hardly
// matters. No sum runs further than 544 samples, which bounds the rounding error that a bright region leaves behind.
#include "separable.cuh"

// With two such blocks on a multiprocessor, a thread has 64 registers.
constexpr int MAX_THREADS = 512;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = ~0u;

// The sum of the first `count` of RUN values. The count is even.
__device__ inline float sum_of_first(const float* value, int count) {
    float sum = 0.f;
#pragma unroll
    for (int k = 0; k < RUN; k += 2)
        if (k < count) sum += value[k] + value[k + 1];
    return sum;
}

// The sum of the samples from `first` up to `end`, taking RUN of every `step`.
template <class Source>
__device__ float sum_of_chunks(const Source& line, int first, int end, int step) {
    float sum = 0.f;
#pragma unroll 1
    for (; first < end; first += step) {
        float value[RUN];
        line.read(value, [&](int k) { return first + k; });
        sum += sum_of_first(value, end - first);
    }
    return sum;
}

template <int N>
struct RunningSum {
    // The N samples that leave, and the N that enter.
    float ends[2 * N];
    // Each window's sum, less the head.
    float partial[N];
    // The next run's head, less this one's.
    float change = 0.f;

    template <class Source>
    __device__ RunningSum(const Source& line, int radius) {
        line.read(ends, [&](int k) { return k < N ? k : 2 * radius + k - N; });
#pragma unroll
        for (int k = 0; k < N; k++) {
            partial[k] = change + ends[N + k];
            change = partial[k] - ends[k];
        }
    }

    __device__ void means(float head, float scale, float (&out)[N]) const {
#pragma unroll
        for (int k = 0; k < N; k++) out[k] = fmaf(partial[k], scale, head * scale);
    }
};

struct Window {
    int radius;
    // 1 / (2 · radius + 1)
    float scale;

    template <class Source>
    __device__ void operator()(const Source& line, float (&out)[RUN]) const {
        RunningSum<RUN> sum(line, radius);
        sum.means(sum_of_first(sum.ends, 2 * radius) + sum_of_chunks(line, RUN, 2 * radius, RUN), scale, out);
    }
};

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    box_tiles(const Job job, const Layout layout, const Window across, const Window down) {
    sweep_tiles(job, layout, down, across);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    box_rows(const Job job, const Layout layout, const Window window) {
    sweep_rows<ROW_RUN>(job, layout, window.radius, [&](SharedLine<1> line, float (&out)[ROW_RUN]) {
        RunningSum<ROW_RUN> sum(line, window.radius);
        // A row has half a warp or whole warps, and a block has whole warps.
        int runs = min(blockDim.x, WARP), run = threadIdx.x % WARP;
        float head = 0.f, changes = sum.change;
        for (int k = run; k < 2 * window.radius; k += runs) head += line.data[k - run * ROW_RUN];
        for (int distance = 1; distance < runs; distance *= 2) {
            head += __shfl_xor_sync(WHOLE_WARP, head, distance);
            float earlier = __shfl_up_sync(WHOLE_WARP, changes, distance);
            if (run >= distance) changes += earlier;
        }
        float before = __shfl_up_sync(WHOLE_WARP, changes, 1);
        sum.means(run > 0 ? head + before : head, window.scale, out);
    });
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    box_columns(const Job job, const int axis, const Window window) {
    // What each run adds to the heads of the runs up to itself, and to those of the later ones.
    __shared__ float shares[2][MAX_THREADS];
    sweep_columns<RUN>(job, axis, window.radius, [&](const SourceLine& line, float (&out)[RUN]) {
        RunningSum<RUN> sum(line, window.radius);
        int run = threadIdx.y, runs = blockDim.y, left = 2 * window.radius - run * RUN;
        float share = sum_of_first(sum.ends, left) + sum_of_chunks(line, runs * RUN, left, runs * RUN);
        shares[0][run * blockDim.x + threadIdx.x] = share;
        shares[1][run * blockDim.x + threadIdx.x] = share + sum.change;
        __syncthreads();
        float head = 0.f;
        for (int other = 0; other < runs; other++) head += shares[other < run][other * blockDim.x + threadIdx.x];
        sum.means(head, window.scale, out);
    });
}
