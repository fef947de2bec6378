// The loop of bilateral and knn: for each pixel p, weighted sums over a window, where a weight depends on the offset o
// and on I(p+o) − I(p). src/filters/neighbours.rs plans the launch.
//
// A block is a warp wide. Each thread has a column of ROWS pixels, and goes down the window ROWS offsets at a time, so
// that each read of shared memory and each spatial term serves many taps. The block stages one slice of the window at a
// time, and where that is too large for shared memory, a few of its columns at a time.
#pragma once
#include "weighted.cuh"

// Small blocks let a multiprocessor hold several, so that some compute while others wait for their tiles.
constexpr int TILE_WIDTH = 32, WARPS = 4, THREADS = TILE_WIDTH * WARPS;
// For colour as floats: the rows with which four blocks fill a multiprocessor's registers.
constexpr int COLOUR_ROWS = 8, COLOUR_BLOCKS = 4;
// One component is limited by its exponentials, and needs only enough rows to make the rest cheap.
constexpr int GREY_ROWS = 8;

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

// A pixel's sums of w and of w · (I(p+o) − I(p)).
template <int C>
struct DifferenceSums {
    float own[C], differences[C], weights;
    // Neighbours whose exponent is negative. With holes: 79 for each of those, less 21 for each other that counts.
    int negatives;

    // mean − I(p)
    __device__ float shift(int c) const { return differences[c] * inverse(weights); }
};

// Taps on samples of any type, as working values times `scale`, with w = 2^exponent(spatial term, difference).
template <int C, class Exponent>
struct FloatTaps {
    // A colour is padded, to be read by one instruction. With holes, the voxel's weight follows its components.
    static constexpr int FLOATS = C == 1 ? 1 + HAS_HOLES : 4;
    struct alignas(4 * FLOATS) Voxel {
        float value[FLOATS];
    };
    static constexpr float SIGN = -1.f;
    float scale;
    Exponent exponent;

    template <class Put>
    __device__ void stage_voxels(const Job& job, int3 corner, int2 size, Put put) const {
        stage<C>(job, corner, size, [&](int x, int y, const float(&value)[C]) {
            Voxel voxel = {};
            for (int c = 0; c < C; c++) voxel.value[c] = value[c] * scale;
            if constexpr (HAS_HOLES) {
                voxel.value[C] = job.holes.weight(corner.x + x, corner.y + y, corner.z);
                if (voxel.value[C] == 0.f) voxel = {};
            }
            put(x, y, voxel);
        });
    }

    // Components that are read one by one can go to any registers. Read together, each would share a register bank with
    // the one that it is subtracted from.
    __device__ void start(DifferenceSums<C>& sums, const volatile Voxel& own) const {
        for (int c = 0; c < C; c++) sums.own[c] = own.value[c];
    }

    __device__ void add(DifferenceSums<C>& sums, Voxel neighbour, float spatial) const {
        float difference[C];
        for (int c = 0; c < C; c++) difference[c] = neighbour.value[c] - sums.own[c];
        float power = exponent(spatial, difference), weight = power_of_two(power);
        if constexpr (HAS_HOLES) weight *= neighbour.value[C];
        for (int c = 0; c < C; c++) sums.differences[c] += weight * difference[c];
        sums.weights += weight;
        if constexpr (HAS_HOLES) sums.negatives += neighbour.value[C] == 0.f ? 0 : power < 0.f ? 79 : -21;
        else sums.negatives += __float_as_uint(power) >> 31;
    }
};

// The first of this thread's pixels.
template <int ROWS>
__device__ int3 column_top(const Job& job) {
    return make_int3(job.start.x + blockIdx.x * TILE_WIDTH + threadIdx.x,
                     job.start.y + (blockIdx.y * WARPS + threadIdx.y) * ROWS, job.start.z + blockIdx.z);
}

// Adds one column of the window. `across` is the part of the spatial term that is the same for all of it.
template <class Sums, int ROWS, class Taps>
__device__ void add_column(Sums (&sums)[ROWS], const typename Taps::Voxel* column, const Window& window, float across,
                           const Taps& taps) {
    static_assert(ROWS % 2 == 0, "a window's height is odd, so that only an even step can be its last");
    float along = -window.radius.y * window.falloff.y;
#pragma unroll 1
    for (int left = 2 * window.radius.y;; left -= ROWS, column += ROWS) {
#pragma unroll
        for (int step = 0; step < ROWS; step++, along += window.falloff.y) {
            float spatial = fmaf(Taps::SIGN * along, along, across);
            // Upwards, the assembler finds a better order.
            repeat<ROWS>([&](int k) { taps.add(sums[ROWS - 1 - k], column[step + ROWS - 1 - k], spatial); });
            if (step % 2 == 0 && step == left) return;
        }
    }
}

// Adds the whole window, with the spatial term lift + SIGN · |o · falloff|².
template <class Sums, int ROWS, class Taps>
__device__ void sum_window(Sums (&sums)[ROWS], const Job& job, const Window& window, float lift, const Taps& taps) {
    using Voxel = typename Taps::Voxel;
    extern __shared__ float4 shared[];
    Voxel* tile = (Voxel*)shared;
    const Voxel* mine = tile + threadIdx.x * window.pitch + threadIdx.y * ROWS;
    int3 top = column_top<ROWS>(job), radius = window.radius;

    // The parts go round from the one with o = 0, which holds the pixels themselves.
    int home = radius.x / window.part_width * window.part_width - radius.x, first = home, dz = 0;
    do {
        int width = min(window.part_width, radius.x + 1 - first);
        int3 corner = make_int3(top.x - threadIdx.x + first, top.y - threadIdx.y * ROWS - radius.y, top.z + dz);
        int2 size = make_int2(TILE_WIDTH + width - 1, WARPS * ROWS + 2 * radius.y);
        __syncthreads();
        taps.stage_voxels(job, corner, size, [&](int x, int y, Voxel voxel) { tile[x * window.pitch + y] = voxel; });
        __syncthreads();
        if (first == home && dz == 0) {
            repeat<ROWS>([&](int k) { taps.start(sums[k], mine[-first * window.pitch + radius.y + k]); });
        }
        if (top.y < job.start.y + job.size.y) {
            float z = dz * window.falloff.z, x = first * window.falloff.x;
#pragma unroll 1
            for (int i = 0; i < width; i++, x += window.falloff.x) {
                add_column(sums, mine + i * window.pitch, window, lift + Taps::SIGN * (z * z + x * x), taps);
            }
        }
        first = first + width > radius.x ? -radius.x : first + width;
        if (first == home) dz = dz == radius.z ? -radius.z : dz + 1;
    } while (first != home || dz != 0);
}
