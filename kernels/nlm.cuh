// Non-local means: out(p) = Σ w · I(p+o) / Σ w, with w = exp(−max(D − 2·noise², 0)/h²), where D is the mean squared
// difference between the patches at p and p+o. With Rician correction the weights average I², and the result is
// sqrt(max(mean − 2·noise², 0)). This header has those formulas, and src/filters/nlm/cuda.rs has the same layout.
#pragma once
#include "weighted.cuh"

struct Nlm {
    int3 search, patch;
    // w = 2^min(allowance − sharpness · S, 0), where S is the sum of the squared differences.
    float sharpness, allowance;
    int rician;
    // Far from zero, f32 would lose a mean of squares. So the weights average v · (v + 2·base) = I² − base², where
    // v = I − base, and `base` is the magnitude nearest to 0 in the range. `pivot` is the same point in working units.
    float pivot, base;
    // 2·noise², and the sign of real units against working ones.
    float bias, sign;
    // How many rows of the search window are staged at a time.
    int part_height;

    // The weight times 2^lift.
    __device__ float weight(float sum, float lift = 0.f) const {
        return power_of_two(fminf(fmaf(sum, -sharpness, allowance + lift), lift));
    }

    // What the weights average under Rician correction, for a working value less the pivot.
    __device__ float squared(float v) const { return v * (v + 2.f * base); }

    // The working value for a weighted mean.
    __device__ float result(float mean) const {
        if (!rician) return mean;
        float excess = fmaxf(mean - bias, -base * base), root, along = sign * base;
        asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fmaxf(base * base + excess, 0.f)));
        // root − along, without cancellation
        return pivot + sign * (along > 0.f ? excess * inverse(root + along) : root - along);
    }
};
