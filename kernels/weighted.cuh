// What the weighted means (bilateral, knn, nlm, quick-nlm) share: a block reads a rectangle together, and each thread
// computes and stores a column of results.
#pragma once
#include "line.cuh"

constexpr unsigned WHOLE_WARP = 0xffffffff;

// Calls visit(0) to visit(N − 1), unrolled.
template <int N, class Visit>
__device__ void repeat(Visit visit) {
#pragma unroll
    for (int i = 0; i < N; i++) visit(i);
}

// 2^x in one instruction. The host folds log2(e) into every exponent.
__device__ inline float power_of_two(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

// 1/x in one instruction.
__device__ inline float inverse(float x) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}

template <int BYTES, int N, int C>
__device__ void load_voxels(float (&value)[N][C], const size_t (&address)[N], int type) {
#pragma unroll
    for (int i = 0; i < N * C; i++) value[i / C][i % C] = load_sample<BYTES>(address[i / C] + i % C * BYTES, type);
}

// Calls put(x, y, value) for each voxel of a rectangle at `corner`, in working units and by the edge rule. A thread
// reads BATCH rows of a column before it uses any, to wait for memory only once.
template <int C, int BATCH = C == 1 ? 8 : 4, class Put>
__device__ void stage(const Job& job, int3 corner, int2 size, Put put) {
    const Load& load = job.load;
#pragma unroll 1
    for (unsigned batch = threadIdx.y * blockDim.x + threadIdx.x;; batch += blockDim.x * blockDim.y) {
        int x = batch % size.x, y = batch / size.x * BATCH;
        if (y >= size.y) break;
        Line column(job.source, {corner.x + x, corner.y, corner.z, 0}, Y);
        size_t address[BATCH];
        float value[BATCH][C];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            address[i] = address_of(column.base, max(min(column.origin + y + i, column.last), 0), column.stride);
        }
        if (HAS_HOLES) load_voxels<4>(value, address, F32);
        else if (column.type == U8) load_voxels<1>(value, address, U8);
        else if (column.type != F32) load_voxels<2>(value, address, column.type);
        else load_voxels<4>(value, address, F32);
        if (load.has_fill || load.offset != 0.f || load.gain != 1.f) {
            repeat<BATCH * C>([&](int i) { value[i / C][i % C] = load.working(value[i / C][i % C]); });
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (y + i < size.y) put(x, y + i, value[i]);
        }
    }
}

template <int BYTES, int ROWS, class Stored>
__device__ void store_colours(const Line& line, const float (&value)[ROWS][3], int rows, Stored stored) {
    repeat<ROWS>([&](int k) {
        size_t address = address_of(line.base, line.origin + k, line.stride);
        if (k < rows)
            repeat<3>([&](int c) { store_sample<BYTES>(address + c * BYTES, line.type, stored(value[k][c])); });
    });
}

// Stores ROWS voxels from `top` downwards, as far as the job's region goes. working(value) gives working units.
template <int ROWS, int C, class Working>
__device__ void store_column(const Job& job, int3 top, const float (&value)[ROWS][C], Working working) {
    // With nothing to blend, the components of an integer colour share their address.
    if constexpr (C == 3 && !HAS_HOLES) {
        if (!job.reads_original && job.target.type != F32) {
            if (!job.covers(top.x, top.y, top.z)) return;
            Line line(job.target, {top.x, top.y, top.z, 0}, Y);
            auto stored = [&](float own) { return working(own) * job.store_gain + job.original_load.offset; };
            int rows = job.start.y + job.size.y - top.y;
            return line.type == U8 ? store_colours<1>(line, value, rows, stored)
                                   : store_colours<2>(line, value, rows, stored);
        }
    }
#pragma unroll 1
    for (int lane = 0; lane < (C == 1 ? 1 : job.target.lanes); lane++) {
        float line[ROWS];
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            line[k] = working(lane == 0 ? value[k][0] : lane == 1 ? value[k][C / 2] : value[k][C - 1]);
        }
        store_line(job, {top.x, top.y, top.z, lane}, Y, 1, line);
    }
}

template <int ROWS, int C>
__device__ void store_column(const Job& job, int3 top, const float (&value)[ROWS][C]) {
    store_column(job, top, value, [](float working) { return working; });
}
