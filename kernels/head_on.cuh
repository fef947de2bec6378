// Rays along an axis of a magnified volume pass between the same few columns of texels all the way, so a block reads
// those once for all its rays. All of its threads call each function, and nothing is missing.
#pragma once
#include "ray.cuh"

struct Columns {
    // src/view/device/renderer.rs has the same numbers.
    static constexpr int MOST = 64, DEPTH = 32, PITCH = DEPTH + 4;
    // The column that this thread reads at t = 0, in every `readers`th slice from `reader` on.
    float3 start, step;
    int column, reader, readers;
    // The columns in each direction, and where among them this thread's ray is.
    int2 count;
    float2 own;
    // No ray goes further.
    float slices;

    __device__ Columns(const Frustum& frustum) : step(frustum.step) {
        bool along_x = fabsf(step.x) > 0.5f, along_y = fabsf(step.y) > 0.5f;
        auto across = [&](float3 p) { return make_float2(along_x ? p.y : p.x, along_x || along_y ? p.z : p.y); };
        float3 corner = frustum.start(blockIdx.x * blockDim.x, blockIdx.y * blockDim.y);
        float2 first = across(corner), ray = across(frustum.start(this_pixel().x, this_pixel().y));
        float2 right = across(frustum.right * (blockDim.x - 1.f)), down = across(frustum.down * (blockDim.y - 1.f));
        float2 low = {floorf(first.x + fminf(right.x, 0.f) + fminf(down.x, 0.f)),
                      floorf(first.y + fminf(right.y, 0.f) + fminf(down.y, 0.f))};
        float2 span = {first.x + fmaxf(right.x, 0.f) + fmaxf(down.x, 0.f) - low.x,
                       first.y + fmaxf(right.y, 0.f) + fmaxf(down.y, 0.f) - low.y};
        // The host has checked that they fit. The limits are for a view so far off that its places lose their fractions.
        count.x = min((int)span.x, MOST / 2 - 2) + 2, count.y = min((int)span.y, MOST / count.x - 2) + 2;
        own = {ray.x - low.x, ray.y - low.y};

        unsigned thread = threadIdx.y * blockDim.x + threadIdx.x, all = count.x * count.y;
        column = thread % all, reader = thread / all, readers = blockDim.x * blockDim.y / all;
        float u = low.x + column % count.x, v = low.y + column / count.x;
        start = along_x ? float3{corner.x, u, v} : along_y ? float3{u, corner.y, v} : float3{u, v, corner.z};
        start = start + make_float3(0.5f, 0.5f, 0.5f);
        slices = floorf(fmaxf(dot(frustum.low - corner, step), dot(frustum.high - corner, step)) + 1.f);
    }

    // How many slices in a row, from t = `from` in a direction of ±1, are sure to have no share that reaches `least`.
    __device__ float clear_slices(Field<false> field, float least, float from, float direction) const {
        constexpr int READS = 4;
        float clear = 0.f;
        for (; clear < slices; clear += READS * readers) {
            float most = -1e30f;
#pragma unroll
            for (int i = 0; i < READS; i++)
                most = fmaxf(most, field(start + step * (from + direction * (clear + reader + i * readers))));
            if (__syncthreads_or(most >= least)) break;
        }
        return clear;
    }

    // The ray without the steps at its start, and perhaps at its end, that stay below `least`.
    __device__ Ray trimmed(Ray ray, Field<false> field, float least, bool both_ends) const {
        // A blend may round up.
        least -= 1e-4f;
        float clear = clear_slices(field, least, 0.f, 1.f);
        if (clear > 0.f) ray.enter = fmaxf(ray.enter, clear - 1.f);
        if (clear >= slices) ray.leave = ray.enter;
        else if (both_ends) ray.leave = fminf(ray.leave, slices + 0.5f - clear_slices(field, least, slices - 1.f, -1.f));
        return ray;
    }

    // The largest share at a ray's whole t. A place between texels is rounded to 1 / grain, as the texture unit does.
    __device__ float brightest(const Ray& ray, Field<false> field, float grain) const {
        extern __shared__ float4 shares[];
        int2 cell = {max(min((int)own.x, count.x - 2), 0), max(min((int)own.y, count.y - 2), 0)};
        auto rounded = [&](float fraction) { return floorf(fraction * grain + 0.5f) / grain; };
        auto blend = [](float4 a, float4 b, float share) { return a + (b + a * -1.f) * share; };
        float2 between = {rounded(own.x - cell.x), rounded(own.y - cell.y)};
        const float4 *near = shares + (cell.y * count.x + cell.x) * (PITCH / 4), *far = near + count.x * (PITCH / 4);
        float most = __int_as_float(0xff800000);
#pragma unroll 1
        for (float first = 0.f; first < slices; first += DEPTH) {
            __syncthreads();
#pragma unroll 4
            for (int slice = reader < readers ? reader : DEPTH; slice < DEPTH; slice += readers)
                ((float*)shares)[column * PITCH + slice] = field(start + step * (first + slice));
            __syncthreads();
            auto take = [&](bool takes_all) {
#pragma unroll
                for (int i = 0; i < DEPTH / 4; i++) {
                    float4 four = blend(blend(near[i], near[i + PITCH / 4], between.x),
                                        blend(far[i], far[i + PITCH / 4], between.x), between.y);
                    float each[] = {four.x, four.y, four.z, four.w};
#pragma unroll
                    for (int k = 0; k < 4; k++) {
                        float t = first + (4 * i + k);
                        if (takes_all || t > ray.enter && t < ray.leave) most = fmaxf(most, each[k]);
                    }
                }
            };
            if (first > ray.enter && first + (DEPTH - 1) < ray.leave) take(true);
            else take(false);
        }
        return most;
    }
};
