// The loop of bilateral and knn: for each pixel p, the sums over a window of w and of w · (I(p+o) − I(p)), where w
// depends on o and on that difference. src/filters/neighbours.rs plans the launch.
//
// A block is a warp wide. Each thread has a column of ROWS pixels, and goes down the window ROWS offsets at a time, so
// that each read of shared memory and each spatial term serves many taps. The block stages one slice of the
// window at a time, and where that is too large for shared memory, a few of its columns at a time.
#pragma once
#include "weighted.cuh"

constexpr int TILE_WIDTH = 32;
// The most that leaves a colour thread under 128 registers. It must be even.
constexpr int ROWS = 8;
constexpr int WARPS = 4;
// Blocks of colour that a multiprocessor should hold, which limits the registers.
constexpr int BLOCKS = 4;

struct Window {
    int3 radius;
    // The spatial term of the exponent is −|o · falloff|².
    float3 falloff;
    // How many of the window's columns are staged at a time.
    int part_width;
    // Voxels from one column of the tile to the next. Columns are contiguous, which makes the inner loop's addresses
    // constants, and an odd pitch spreads a warp over the banks.
    int pitch;
};

// A colour is padded, to be read by one instruction.
template <int C>
struct alignas(C == 1 ? 4 : 16) Voxel {
    float value[C == 1 ? 1 : 4];
};

template <int C>
struct Sums {
    float own[C], differences[C], weights;
    // Neighbours whose exponent is negative.
    int negatives;

    // mean − I(p)
    __device__ float shift(int c) const { return differences[c] * inverse(weights); }
};

// The first of this thread's pixels.
__device__ inline int3 column_top(const Job& job) {
    return make_int3(job.start.x + blockIdx.x * TILE_WIDTH + threadIdx.x,
                     job.start.y + (blockIdx.y * WARPS + threadIdx.y) * ROWS, job.start.z + blockIdx.z);
}

template <int C, class Exponent>
__device__ void add_tap(Sums<C>& sums, Voxel<C> neighbour, float spatial, Exponent exponent) {
    float difference[C];
    for (int c = 0; c < C; c++) difference[c] = neighbour.value[c] - sums.own[c];
    float power = exponent(spatial, difference), weight = power_of_two(power);
    for (int c = 0; c < C; c++) sums.differences[c] += weight * difference[c];
    sums.weights += weight;
    sums.negatives += __float_as_uint(power) >> 31;
}

// Adds one column of the window. `across` is the part of the spatial term that is the same for all of it.
template <int C, class Exponent>
__device__ void add_column(Sums<C> (&sums)[ROWS], const Voxel<C>* column, const Window& window, float across,
                           Exponent exponent) {
    float along = -window.radius.y * window.falloff.y;
#pragma unroll 1
    for (int left = 2 * window.radius.y;; left -= ROWS, column += ROWS) {
#pragma unroll
        for (int step = 0; step < ROWS; step++, along += window.falloff.y) {
            float spatial = fmaf(-along, along, across);
#pragma unroll
            for (int k = 0; k < ROWS; k++) add_tap(sums[k], column[step + k], spatial, exponent);
            // A window's height is odd.
            if (step % 2 == 0 && step == left) return;
        }
    }
}

// Sums in working units times `scale`, with w = 2^exponent(lift − |o · falloff|², difference).
template <int C, class Exponent>
__device__ void sum_window(Sums<C> (&sums)[ROWS], const Job& job, const Window& window, float scale, float lift,
                           Exponent exponent) {
    extern __shared__ float4 shared[];
    Voxel<C>* tile = (Voxel<C>*)shared;
    const Voxel<C>* mine = tile + threadIdx.x * window.pitch + threadIdx.y * ROWS;
    int3 top = column_top(job), radius = window.radius;

    // The parts go round from the one with o = 0, which holds the pixels themselves.
    int home = radius.x / window.part_width * window.part_width - radius.x, first = home, dz = 0;
    do {
        int width = min(window.part_width, radius.x + 1 - first);
        int3 corner = make_int3(top.x - threadIdx.x + first, top.y - threadIdx.y * ROWS - radius.y, top.z + dz);
        int2 size = make_int2(TILE_WIDTH + width - 1, WARPS * ROWS + 2 * radius.y);
        __syncthreads();
        stage<C>(job, corner, size, [&](int x, int y, const float(&value)[C]) {
            Voxel<C> voxel = {};
            for (int c = 0; c < C; c++) voxel.value[c] = value[c] * scale;
            tile[x * window.pitch + y] = voxel;
        });
        __syncthreads();
        if (first == home && dz == 0) {
#pragma unroll
            for (int k = 0; k < ROWS; k++) {
                Voxel<C> own = mine[-first * window.pitch + radius.y + k];
                for (int c = 0; c < C; c++) sums[k].own[c] = own.value[c];
            }
        }
        if (top.y < job.start.y + job.size.y) {
            float z = dz * window.falloff.z, x = first * window.falloff.x;
#pragma unroll 1
            for (int i = 0; i < width; i++, x += window.falloff.x) {
                add_column(sums, mine + i * window.pitch, window, lift - z * z - x * x, exponent);
            }
        }
        first = first + width > radius.x ? -radius.x : first + width;
        if (first == home) dz = dz == radius.z ? -radius.z : dz + 1;
    } while (first != home || dz != 0);
}
