// Oblique planes. src/view/host/oblique.rs does the same on the CPU.
#include "frustum.cuh"

// Adds a read to a sum and to the sum of weights, unless it is missing.
__device__ inline void add_present(float& sum, float& weights, float value, float weight) {
    if (!isnan(value)) sum += value * weight, weights += weight;
}

__device__ inline void add_present(float4& sum, float4& weights, float4 value, float weight) {
    add_present(sum.x, weights.x, value.x, weight), add_present(sum.y, weights.y, value.y, weight);
    add_present(sum.z, weights.z, value.z, weight), add_present(sum.w, weights.w, value.w, weight);
}

template <class Value, bool HOLES>
__device__ void oblique(const Picture& picture, const Frustum& frustum, float3 scale, int2 reads, int bounded) {
    int2 at = this_pixel();
    float3 p = frustum.start(at.x, at.y), low = p - frustum.low, high = frustum.high - p;
    unsigned pixel[1] = {picture.background};
    if (!bounded || fminf(fminf(fminf(low.x, high.x), fminf(low.y, high.y)), fminf(low.z, high.z)) >= 0.f) {
        paint<HOLES>(picture, pixel, Value(), [&](const Operand& operand, Value(&values)[1]) {
            float dx = 1.f / reads.x, dy = 1.f / reads.y;
            Value sum = {}, weights = {};
#pragma unroll 1
            for (int j = 0; j < reads.y; j++)
#pragma unroll 1
                for (int i = 0; i < reads.x; i++) {
                    float3 texel =
                        frustum.start(at.x + (i + 0.5f) * dx - 0.5f, at.y + (j + 0.5f) * dy - 0.5f) + operand.shift;
                    float3 q = texel * scale;
                    if (HOLES)
                        add_present(sum, weights, beside_holes<Value>(operand.texture, operand.presence, texel, scale),
                                    dx * dy);
                    else
                        values[0] = values[0] + tex3D<Value>(operand.texture, q.x, q.y, q.z) * (operand.weight * dx * dy);
                }
            if (HOLES) values[0] = values[0] + mean_of_present(sum, weights, weights) * operand.weight;
        });
    }
    store(picture, at.x, at.y, pixel[0]);
}

#define PLANES(suffix, HOLES)                                              \
    KERNEL(oblique_grey##suffix, float3 scale, int2 reads, int bounded) {  \
        oblique<float, HOLES>(picture, frustum, scale, reads, bounded);    \
    }                                                                      \
    KERNEL(oblique_color##suffix, float3 scale, int2 reads, int bounded) { \
        oblique<float4, HOLES>(picture, frustum, scale, reads, bounded);   \
    }

PLANES(, false)
PLANES(_holes, true)
