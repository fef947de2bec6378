// The three sweeps of a separable filter: columns along y or z, rows along x, and tiles that do y and then x in one
// trip through memory. src/filters/separable.rs chooses among them and shapes their launches.
//
// Each takes the filter as `filter(line, out)`, which computes a run of consecutive results in registers. Place 0 of
// the line is the first sample in the first result's window. A filter may read up to a run past the last window,
// and find anything there, NaN too.
#pragma once
#include "line.cuh"

// Results per thread. A longer run shares its loads among more results, and 16 still fits 64 registers.
constexpr int RUN = 16;
// The same within one row. It is odd so that the threads of a warp read different banks, and over 16 so that a power of
// two of threads covers a power of two of voxels.
constexpr int ROW_RUN = 17;

// A tile keeps each column's RUN results together, so that every step in it is a constant. The pitch is odd, to put
// neighbouring columns in different banks.
constexpr int COLUMN_PITCH = RUN + 1;

// The least blocks of the most threads on a multiprocessor. Weights need the registers of two.
constexpr int BLOCKS = HAS_HOLES ? 1 : 2;

struct Layout {
    // Results along x per block.
    int width;
    // The floats of shared memory from one component to the next.
    int plane;
};

extern __shared__ float tile[];

template <int STEP>
struct SharedLine {
    float* data;

    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = data[place(k) * STEP];
    }

    template <int K>
    __device__ void write(const float (&value)[K]) const {
#pragma unroll
        for (int k = 0; k < K; k++) data[k * STEP] = value[k];
    }
};

// Threads along x take the samples of a row, and those along y consecutive runs of the same column. All of a block's
// threads call the filter.
template <int RUN, class Source = SourceLine, class Filter>
__device__ void sweep_columns(const Job& job, int axis, int radius, const Filter& filter) {
    int along = (blockIdx.y * blockDim.y + threadIdx.y) * RUN, beside = blockIdx.z;
    int y = job.start.y + (axis == Y ? along : beside), z = job.start.z + (axis == Y ? beside : along);
    Sample at = sample_in_row(job.start.x, y, z, blockIdx.x * blockDim.x + threadIdx.x, job.target.lanes);
    Source source(job, at, axis);
    source.line.origin -= radius;
    float out[RUN];
    filter(source, out);
    store_line(job, at, axis, 1, out);
}

// Threads along x take consecutive runs of a row, and those along y further rows. All threads call the filter.
template <int ROW_RUN, class Filter>
__device__ void sweep_rows(const Job& job, Layout layout, int radius, const Filter& filter) {
    // What a thread loads of a row at once: its run, and its share of any box's halo.
    constexpr int ROW_LOADS = ROW_RUN + 4;
    int x = job.start.x + blockIdx.x * layout.width, y = job.start.y + blockIdx.y * blockDim.y + threadIdx.y;
    int z = job.start.z + blockIdx.z, components = min(job.source.lanes, 3), threads = blockDim.x;
    int span = min(layout.width, job.start.x + job.size.x - x) + 2 * radius;
    float* row = tile + threadIdx.y * components * layout.plane;
    for (int round = 0; round < components; round++) {
        Sample at = sample_in_row(0, y, z, round * threads + threadIdx.x, components);
        SourceLine source(job, {x - radius, y, z, at.lane}, X);
        // Loads past the span then repeat its last sample, which is in the cache.
        source.line.last = min(source.line.last, source.line.origin + span - 1);
        for (int first = at.x; first < span; first += ROW_LOADS * threads) {
            float value[ROW_LOADS], *to = row + at.lane * layout.plane + first;
            source.read(value, [&](int k) { return first + k * threads; });
#pragma unroll
            for (int k = 0; k < ROW_LOADS; k++)
                if (k * threads < span - first) to[k * threads] = value[k];
        }
    }
    __syncthreads();

    float out[ROW_RUN];
    for (int c = 0; c < components; c++) {
        SharedLine<1> run{row + c * layout.plane + threadIdx.x * ROW_RUN};
        filter(run, out);
        __syncthreads();
        run.write(out);
    }
    __syncthreads();

    for (int round = 0; round < job.target.lanes; round++) {
        Sample at = sample_in_row(x, y, z, round * threads + threadIdx.x, job.target.lanes);
        SharedLine<1>{row + min(at.lane, 2) * layout.plane + at.x - x}.read(out, [&](int k) { return k * threads; });
        store_line(job, at, X, threads, out);
    }
}

// A block takes RUN rows, and has a thread for each of their voxels' columns. Going down first, straight from global
// memory, leaves only the halo along x to be computed twice.
template <class Down, class Across>
__device__ void sweep_tiles(const Job& job, Layout layout, const Down& down, const Across& across) {
    int x = job.start.x + blockIdx.x * layout.width, y = job.start.y + blockIdx.y * RUN, z = job.start.z + blockIdx.z;
    int components = min(job.source.lanes, 3), width = min(layout.width, job.start.x + job.size.x - x);
    auto column_at = [&](int x, int c) { return SharedLine<1>{tile + c * layout.plane + x * COLUMN_PITCH}; };
    for (int column = threadIdx.x; column < (width + 2 * across.radius) * components; column += blockDim.x) {
        Sample at = sample_in_row(0, y, z, column, components);
        float out[RUN];
        down(SourceLine(job, {x - across.radius + at.x, y - down.radius, z, at.lane}, Y), out);
        column_at(at.x, at.lane).write(out);
    }
    // The weights are then one more component.
    bool divides = HAS_HOLES && job.holes.divides && !job.holes.divisor.data;
#ifdef HOLES
    if (divides && threadIdx.x < width + 2 * across.radius) {
        SourceLine weights(job, {x - across.radius + (int)threadIdx.x, y - down.radius, z, 0}, Y);
        weights.only_weights = true;
        float out[RUN];
        down(weights, out);
        column_at(threadIdx.x, components).write(out);
    }
#endif
    __syncthreads();

    // A result replaces the first sample of its window.
    int row = threadIdx.x % RUN, first = threadIdx.x - row;
    for (int c = 0; c < components + divides; c++) {
        float out[RUN] = {};
        SharedLine<COLUMN_PITCH> run{column_at(first, c).data + row};
        if (first < width) across(run, out);
        __syncthreads();
        if (first < width) run.write(out);
    }
    __syncthreads();

    for (int column = threadIdx.x; column < width * job.target.lanes; column += blockDim.x) {
        Sample at = sample_in_row(x, y, z, column, job.target.lanes);
        float out[RUN];
        column_at(at.x - x, min(at.lane, 2)).read(out, [](int k) { return k; });
        if (divides) {
            float total[RUN];
            column_at(at.x - x, components).read(total, [](int k) { return k; });
#pragma unroll
            for (int k = 0; k < RUN; k++) out[k] = __fdividef(out[k], fmaxf(total[k], 1e-37f));
        }
        store_line(job, at, Y, 1, out);
    }
}
