// The three sweeps of a separable filter: columns along y or z, rows along x, and tiles that do y and then x in one
// trip through memory. src/filters/separable.rs chooses among them and shapes their launches.
//
// Each takes the filter as `filter(line, out)`, which computes a run of consecutive results in registers. Place 0 of
// the line is the first sample in the first result's window. Reading past the last window is allowed, but what is read
// there may be anything, NaN too.
#pragma once
#include "line.cuh"

// Results per thread. A longer run shares its loads among more results, and 16 still fits 64 registers.
constexpr int RUN = 16;
// The same within one row. It is odd so that the threads of a warp read different banks.
constexpr int ROW_RUN = 15;
// With two such blocks on a multiprocessor, a thread has 64 registers.
constexpr int MAX_THREADS = 512;

// Where the samples lie in shared memory: component · plane + row · pitch + x, in floats.
struct Layout {
    // Results along x per block.
    int width;
    int pitch, plane;
};

struct SharedLine {
    const float* data;

    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = data[place(k)];
    }
};

// Threads along x take the samples of a row, and those along y consecutive runs of the same column. All of a block's
// threads call the filter.
template <class Filter>
__device__ void sweep_columns(const Job& job, int axis, int radius, Filter filter) {
    int along = (blockIdx.y * blockDim.y + threadIdx.y) * RUN, beside = blockIdx.z;
    int y = job.start.y + (axis == Y ? along : beside), z = job.start.z + (axis == Y ? beside : along);
    Sample at = sample_in_row(job.start.x, y, z, blockIdx.x * blockDim.x + threadIdx.x, job.target.lanes);
    SourceLine line(job, at, axis);
    line.line.origin -= radius;
    float out[RUN];
    filter(line, out);
    store_line(job, at, axis, 1, out);
}

// A block takes ROW_RUN results per thread from one row. All threads of a warp call the filter.
template <class Filter>
__device__ void sweep_rows(const Job& job, Layout layout, float* tile, int radius, Filter filter) {
    int x = job.start.x + blockIdx.x * layout.width, y = job.start.y + blockIdx.y, z = job.start.z + blockIdx.z;
    int components = min(job.source.lanes, 3), threads = blockDim.x, span = layout.width + 2 * radius;
    for (int round = 0; round < components; round++) {
        Sample at = sample_in_row(0, y, z, round * threads + threadIdx.x, components);
        SourceLine line(job, {x - radius, y, z, at.lane}, X);
        for (int first = at.x; first < span; first += RUN * threads) {
            float value[RUN];
            line.read(value, [&](int k) { return first + k * threads; });
#pragma unroll
            for (int k = 0; k < RUN; k++)
                if (first + k * threads < span) tile[at.lane * layout.plane + first + k * threads] = value[k];
        }
    }
    __syncthreads();

    for (int c = 0; c < components; c++) {
        float out[ROW_RUN], *run = tile + c * layout.plane + threadIdx.x * ROW_RUN;
        filter(SharedLine{run}, out);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < ROW_RUN; k++) run[k] = out[k];
    }
    __syncthreads();

    for (int round = 0; round < job.target.lanes; round++) {
        Sample at = sample_in_row(x, y, z, round * threads + threadIdx.x, job.target.lanes);
        const float* results = tile + min(at.lane, 2) * layout.plane + at.x - x;
        float out[ROW_RUN];
        SharedLine{results}.read(out, [&](int k) { return k * threads; });
        store_line(job, at, X, threads, out);
    }
}

// A block takes RUN rows, and has a thread for each of their voxels' columns. Going down first, straight from global
// memory, leaves only the halo along x to be computed twice.
template <class Down, class Across>
__device__ void sweep_tiles(const Job& job, Layout layout, float* tile, int2 radius, Down down, Across across) {
    int x = job.start.x + blockIdx.x * layout.width, y = job.start.y + blockIdx.y * RUN, z = job.start.z + blockIdx.z;
    int components = min(job.source.lanes, 3), width = min(layout.width, job.start.x + job.size.x - x);
    float out[RUN];
    for (int column = threadIdx.x; column < (width + 2 * radius.x) * components; column += blockDim.x) {
        Sample at = sample_in_row(0, y, z, column, components);
        down(SourceLine(job, {x - radius.x + at.x, y - radius.y, z, at.lane}, Y), out);
#pragma unroll
        for (int k = 0; k < RUN; k++) tile[at.lane * layout.plane + k * layout.pitch + at.x] = out[k];
    }
    __syncthreads();

    // A warp takes two runs of each row. With an odd pitch they all start in different banks.
    int row = threadIdx.x % RUN, first = threadIdx.x - row;
    for (int c = 0; c < components; c++) {
        float* run = tile + c * layout.plane + row * layout.pitch + first;
        if (first < width) across(SharedLine{run}, out);
        __syncthreads();
        if (first < width) {
#pragma unroll
            for (int k = 0; k < RUN; k++) run[k] = out[k];
        }
    }
    __syncthreads();

    for (int column = threadIdx.x; column < width * job.target.lanes; column += blockDim.x) {
        Sample at = sample_in_row(x, y, z, column, job.target.lanes);
        const float* results = tile + min(at.lane, 2) * layout.plane + at.x - x;
        SharedLine{results}.read(out, [&](int k) { return k * layout.pitch; });
        store_line(job, at, Y, 1, out);
    }
}
