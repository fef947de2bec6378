// A pixel's ray, and what it reads.
#pragma once
#include "frustum.cuh"

// The part of a pixel's ray within the box and behind the clip plane: start + t · step, for t from `enter` to `leave`.
struct Ray {
    float3 start, step;
    float enter, leave;

    __device__ void within(float start, float step, float low, float high) {
        if (step == 0.f) {
            if (start < low || start > high) leave = -1e30f;
            return;
        }
        float a = __fdividef(low - start, step), b = __fdividef(high - start, step);
        enter = fmaxf(enter, fminf(a, b)), leave = fminf(leave, fmaxf(a, b));
    }

    __device__ Ray(const Frustum& frustum, int2 at) : start(frustum.start(at.x, at.y)), step(frustum.step) {
        enter = dot(frustum.near, make_float3(at.x, at.y, 1.f)), leave = 1e30f;
        within(start.x, step.x, frustum.low.x, frustum.high.x);
        within(start.y, step.y, frustum.low.y, frustum.high.y);
        within(start.z, step.z, frustum.low.z, frustum.high.z);
        // Sample i of a texture is centred on i + 0.5.
        start = start + make_float3(0.5f, 0.5f, 0.5f);
    }

    __device__ float3 at(float t) const { return start + step * t; }
};

// A band as shares of its window. Missing samples are NaN, and a ray passes through them.
template <bool HOLES>
struct Field {
    cudaTextureObject_t texture, presence;
    float gain, offset;

    __device__ float operator()(float3 p) const {
        if (HOLES) return beside_holes<float>(texture, presence, p, {1.f, 1.f, 1.f}) * gain + offset;
        return tex3D<float>(texture, p.x, p.y, p.z) * gain + offset;
    }

    // For shading, which needs a slope at the edge of a hole too: missing samples count as the window's low end.
    __device__ float filled(float3 p) const {
        float weight = HOLES ? tex3D<float>(presence, p.x, p.y, p.z) : 1.f;
        return tex3D<float>(texture, p.x, p.y, p.z) * gain + weight * offset;
    }
};
