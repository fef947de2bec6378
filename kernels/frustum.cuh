// The way of each pixel through a volume. src/view/frustum.rs defines the terms. Positions are in samples of the texture.
#pragma once
#include "paint.cuh"

struct Frustum {
    float3 origin, right, down, step;
    float3 low, high;
    float3 near;
    float3 slopes[3], eye, light, halfway, reach;
    float length, level, sign;

    __device__ float3 start(float x, float y) const { return origin + right * x + down * y; }
};

__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ inline int2 this_pixel() {
    return {int(blockIdx.x * blockDim.x + threadIdx.x), int(blockIdx.y * blockDim.y + threadIdx.y)};
}

// A blend of the samples that are there, or NaN if the nearest is missing. `p` counts texels, and `scale` makes the
// coordinates of a texture that wraps, which run from 0 to 1.
template <class Value>
__device__ Value beside_holes(cudaTextureObject_t texture, cudaTextureObject_t presence, float3 p, float3 scale) {
    float3 at = p * scale, nearest = make_float3(floorf(p.x) + 0.5f, floorf(p.y) + 0.5f, floorf(p.z) + 0.5f) * scale;
    return mean_of_present(tex3D<Value>(texture, at.x, at.y, at.z), tex3D<Value>(presence, at.x, at.y, at.z),
                           tex3D<Value>(presence, nearest.x, nearest.y, nearest.z));
}

#define KERNEL(name, ...) extern "C" __global__ void name(const Picture picture, const Frustum frustum, ##__VA_ARGS__)
