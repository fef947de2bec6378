// How a ray gets its samples.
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

// A walk calls visit(t, share) for each whole t of a ray, for as long as that gives true. In this one a ray reads for
// itself.
struct Alone {
    // How far a long visit is worth unrolling.
    static constexpr int COPIES = 1;

    __device__ bool is_needed(const Ray& ray) const { return ray.enter < ray.leave; }

    template <int UNROLL, class Field, class Visit>
    __device__ void along(const Ray& ray, Field field, bool goes_on, Visit visit) const {
        if (!goes_on) return;
        float t = floorf(ray.enter) + 1.f, ahead = field(ray.at(t));
#pragma unroll UNROLL
        for (int left = ceilf(ray.leave - t); left > 0; left--, t++) {
            // The next read is under way while this step is worked out.
            float share = ahead;
            ahead = field(ray.at(t + 1.f));
            if (!visit(t, share)) break;
        }
    }
};

// Rays along an axis of a magnified volume pass between the same few columns of texels all the way. A block reads those
// once, and each ray blends its four. All of the block's threads walk.
struct HeadOn {
    static constexpr int COPIES = 4, MOST_COLUMNS = 64, DEPTH = 32, PITCH = DEPTH + 4;
    // A column that this thread reads, in every `readers`th slice from `reader` on.
    float3 place;
    int column, reader, readers;
    // The first of the four columns around the ray, how many lie in a row, and the ray's place between them.
    int corner, wide;
    float2 between;

    // A place between texels is rounded to 1 / grain, as the texture unit rounds it.
    __device__ HeadOn(const Frustum& frustum, const Ray& ray, float grain) {
        bool along_x = fabsf(frustum.step.x) > 0.5f, along_y = fabsf(frustum.step.y) > 0.5f;
        auto across = [&](float3 p) { return make_float2(along_x ? p.y : p.x, along_x || along_y ? p.z : p.y); };
        float3 start = frustum.start(blockIdx.x * blockDim.x, blockIdx.y * blockDim.y);
        float2 first = across(start), own = across(frustum.start(this_pixel().x, this_pixel().y));
        float2 right = across(frustum.right * (blockDim.x - 1.f)), down = across(frustum.down * (blockDim.y - 1.f));
        float2 low = {floorf(first.x + fminf(right.x, 0.f) + fminf(down.x, 0.f)),
                      floorf(first.y + fminf(right.y, 0.f) + fminf(down.y, 0.f))};
        float2 last = {floorf(first.x + fmaxf(right.x, 0.f) + fmaxf(down.x, 0.f)) - low.x,
                       floorf(first.y + fmaxf(right.y, 0.f) + fmaxf(down.y, 0.f)) - low.y};
        // The host has checked that they fit. The limits are for a view so far off that its places lose their fractions.
        wide = min((int)last.x, MOST_COLUMNS / 2 - 2) + 2;
        int tall = min((int)last.y, MOST_COLUMNS / wide - 2) + 2, thread = threadIdx.y * blockDim.x + threadIdx.x;
        int2 cell = {max(min(int(own.x - low.x), wide - 2), 0), max(min(int(own.y - low.y), tall - 2), 0)};
        auto rounded = [&](float fraction) { return floorf(fraction * grain + 0.5f) / grain; };
        corner = cell.y * wide + cell.x, between = {rounded(own.x - low.x - cell.x), rounded(own.y - low.y - cell.y)};

        column = thread % (wide * tall), reader = thread / (wide * tall), readers = blockDim.x * blockDim.y / (wide * tall);
        float u = low.x + column % wide + 0.5f, v = low.y + column / wide + 0.5f;
        place = along_x ? float3{ray.start.x, u, v} : along_y ? float3{u, ray.start.y, v} : float3{u, v, ray.start.z};
    }

    __device__ bool is_needed(const Ray& ray) const { return __syncthreads_or(ray.enter < ray.leave); }

    template <int UNROLL, class Field, class Visit>
    __device__ void along(const Ray& ray, Field field, bool goes_on, Visit visit) const {
        extern __shared__ float4 columns[];
        goes_on &= ray.enter < ray.leave;
#pragma unroll 1
        for (float first = 0.f; __syncthreads_or(goes_on && first < ray.leave); first += DEPTH) {
            if (reader < readers) {
#pragma unroll 4
                for (int slice = reader; slice < DEPTH; slice += readers)
                    ((float*)columns)[column * PITCH + slice] = field(place + ray.step * (first + slice));
            }
            __syncthreads();
            const float4 *near = columns + corner * (PITCH / 4), *far = near + wide * (PITCH / 4);
#pragma unroll 1
            for (float t = first; goes_on && t < fminf(first + DEPTH, ray.leave); t += 4.f, near++, far++) {
                auto blend = [](float4 a, float4 b, float share) { return a + (b + a * -1.f) * share; };
                float4 four = blend(blend(near[0], near[PITCH / 4], between.x), blend(far[0], far[PITCH / 4], between.x),
                                    between.y);
                if (UNROLL > 1 && t > ray.enter && t + 3.f < ray.leave) {
                    goes_on = visit(t, four.x) && visit(t + 1.f, four.y) && visit(t + 2.f, four.z) && visit(t + 3.f, four.w);
                    continue;
                }
#pragma unroll 1
                for (float own = t; goes_on && own < fminf(t + 4.f, ray.leave); own++) {
                    if (own > ray.enter) goes_on = visit(own, four.x);
                    four = {four.y, four.z, four.w};
                }
            }
        }
    }
};
