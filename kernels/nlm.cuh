// Non-local means: out(p) = Σ w · I(p+o) / Σ w, with w = exp(−max(D − 2·noise², 0)/h²), where D is the mean squared
// difference between the patches at p and p+o. With Rician correction the weights average I², and the result is
// sqrt(max(mean − 2·noise², 0)). src/filters/nlm/cuda.rs plans the launch.
#pragma once
#include "patch_sums.cuh"

struct Nlm {
    // For each voxel, noise² over the variance there. It has no data where that is 1 throughout.
    Block precision;
    int3 search;
    int patch_x, patch_y;
    // How many rows of the search window a part holds.
    int part_height;
    // w = 2^min(allowance − sharpness · S, 0), where S is the sum of the squared differences.
    float sharpness, allowance;
    int rician;
    // Far from zero, f32 would lose a mean of squares. So the weights average v · (v + 2·base) = I² − base², where
    // v = I − base, and `base` is 0, or the end of a range far from it. `pivot` is the same point in working units.
    float pivot, base;
    // 2·noise², and the sign of real units against working ones.
    float bias, sign;
    // The samples in a patch.
    float terms;
    // What is averaged is v · (v · square + linear).
    float square, linear;
    // For integer sums. A column's starts from `seed`, which makes the bits of a patch's those of the float 2²³ + S.
    // `least` is the same for the S that the allowance covers.
    int seed, least;

    __device__ float precision_at(int x, int y, int z) const {
        return precision.data ? __ldg((const float*)precision.data + precision.clamped_index(x, y, z)) : 1.f;
    }

    // What a voxel's bias has beyond that of even noise.
    __device__ float excess_bias(float own_sharpness) const {
        return rician && precision.data ? bias * (sharpness / own_sharpness - 1.f) : 0.f;
    }

    // The weight times 2^lift.
    __device__ float weight(float sum, float own_sharpness, float lift) const {
        return power_of_two(fminf(fmaf(sum, -own_sharpness, allowance + lift), lift));
    }

    // The working value for a weighted mean of v · (v + 2·base).
    __device__ float rician_result(float mean) const {
        float excess = fmaxf(mean - bias, -base * base), along = sign * base, root;
        asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fmaxf(base * base + excess, 0.f)));
        // root − along, without cancellation
        return pivot + sign * (along > 0.f ? excess * inverse(root + along) : root - along);
    }
};
