// Non-local means with a patch of any shape, for those that have no tiled kernel. The formula is in nlm.cuh.
//
// The layers of such a patch fit neither in registers nor in shared memory. So `widen` first makes the source f32, and
// the filter reads that through the cache. A thread has a column of ROWS pixels, and gets the sums along the rows from
// its neighbours by shuffle. The outer `patch.x` columns of a block only serve the others.
#include "nlm.cuh"

constexpr int LANES = 32, ROWS = 8, MAX_PATCH = 5;

template <int C>
__device__ void widen(const Job& job) {
    int x = job.start.x + blockIdx.x * blockDim.x + threadIdx.x;
    int y = job.start.y + blockIdx.y * blockDim.y + threadIdx.y, z = job.start.z + blockIdx.z;
    if (!job.covers(x, y, z)) return;
    float value[C];
    load_voxel(job, x, y, z, value);
    for (int c = 0; c < C; c++) ((float*)job.target.data)[job.target.index(x, y, z) + c] = value[c];
}

// One component of a voxel of a column of f32, by the edge rule.
__device__ inline float sample_at(const Line& column, int row, int c) {
    size_t voxel = address_of(column.base, max(min(column.origin + row, column.last), 0), column.stride);
    return load_sample<4>(voxel + c * sizeof(float), F32);
}

// The sums of squared differences between the patches in the columns from p and from q downwards.
template <int C>
__device__ void compare_patches(float (&sums)[ROWS], const Block& source, int3 p, int3 q, int3 patch) {
    float rows[ROWS + 2 * MAX_PATCH] = {}, down[ROWS];
#pragma unroll 1
    for (int z = -patch.z; z <= patch.z; z++) {
        Line own(source, {p.x, p.y - patch.y, p.z + z}, Y), other(source, {q.x, q.y - patch.y, q.z + z}, Y);
#pragma unroll
        for (int j = 0; j < ROWS + 2 * MAX_PATCH; j++) {
            if (j >= ROWS && j % 2 == 0 && j == ROWS + 2 * patch.y) break;
            for (int c = 0; c < C; c++) {
                float difference = sample_at(other, j, c) - sample_at(own, j, c);
                rows[j] += difference * difference;
            }
        }
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++) down[k] = rows[k];
#pragma unroll
    for (int j = 1; j <= MAX_PATCH; j++) {
        if (j > patch.y) break;
#pragma unroll
        for (int k = 0; k < ROWS; k++) down[k] += rows[k + 2 * j - 1] + rows[k + 2 * j];
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++) sums[k] = down[k];
#pragma unroll 1
    for (int x = 1; x <= patch.x; x++) {
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            sums[k] += __shfl_up_sync(WHOLE_WARP, down[k], x) + __shfl_down_sync(WHOLE_WARP, down[k], x);
        }
    }
}

template <int C>
__device__ void nlm_any(const Job& job, const Nlm& nlm) {
    int3 search = nlm.search, patch = nlm.patch;
    int3 p = make_int3(job.start.x + blockIdx.x * (LANES - 2 * patch.x) + threadIdx.x - patch.x,
                       job.start.y + (blockIdx.y * blockDim.y + threadIdx.y) * ROWS, job.start.z + blockIdx.z);
    if (p.y >= job.start.y + job.size.y) return;
    float terms[ROWS][C] = {}, weights[ROWS] = {};
    int3 q;
    for (q.z = p.z - search.z; q.z <= p.z + search.z; q.z++) {
        for (q.y = p.y - search.y; q.y <= p.y + search.y; q.y++) {
#pragma unroll 1
            for (int dx = -search.x; dx <= search.x; dx++) {
                q.x = p.x + dx;
                float sums[ROWS];
                compare_patches<C>(sums, job.source, p, q, patch);
                Line other(job.source, {q.x, q.y, q.z}, Y);
#pragma unroll
                for (int k = 0; k < ROWS; k++) {
                    float weight = nlm.weight(sums[k]);
                    weights[k] += weight;
                    for (int c = 0; c < C; c++) {
                        float value = sample_at(other, k, c);
                        terms[k][c] += weight * (nlm.rician ? nlm.squared(value - nlm.pivot) : value);
                    }
                }
            }
        }
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++) {
        for (int c = 0; c < C; c++) terms[k][c] = nlm.result(terms[k][c] * inverse(weights[k]));
    }
    if (threadIdx.x >= patch.x && threadIdx.x < LANES - patch.x) store_column(job, p, terms);
}

extern "C" __global__ void widen_grey(const Job job) { widen<1>(job); }
extern "C" __global__ void widen_colour(const Job job) { widen<3>(job); }
extern "C" __global__ void __launch_bounds__(128) nlm_any_grey(const Job job, const Nlm nlm) { nlm_any<1>(job, nlm); }
extern "C" __global__ void __launch_bounds__(128) nlm_any_colour(const Job job, const Nlm nlm) { nlm_any<3>(job, nlm); }
