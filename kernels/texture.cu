// What the view does with plain buffers: copying samples into textures, picking some out, and clearing the screen.
#include "job.cuh"

// src/view/device/textures.rs has the same layout.
struct Refill {
    Block plane;
    cudaSurfaceObject_t surface;
    // The texels to write. Texel t holds the mean of the samples from (origin + t) · factor on.
    int3 start, size, origin, factor;
    int first_lane, lanes;
    // Stands for samples that are not finite.
    float fill;
    int is_volume, is_float, padding;
};

template <class Texel>
__device__ void write_texel(const Refill& job, int3 at, Texel texel) {
    if (job.is_volume) surf3Dwrite(texel, job.surface, at.x * (int)sizeof(Texel), at.y, at.z);
    else surf2Dwrite(texel, job.surface, at.x * (int)sizeof(Texel), at.y);
}

template <int LANES>
__device__ void refill_texel(const Refill& job, int3 at) {
    int3 from = {(job.origin.x + at.x) * job.factor.x, (job.origin.y + at.y) * job.factor.y,
                 (job.origin.z + at.z) * job.factor.z};
    float mean[4] = {};
    auto add = [&](int x, int y, int z, float weight) {
        size_t first = job.plane.index(x, y, z) + job.first_lane;
        for (int lane = 0; lane < LANES; lane++) {
            float value = lane < job.lanes ? job.plane.read(first + lane) : 0.f;
            mean[lane] += weight * (isfinite(value) ? value : job.fill);
        }
    };
    if (job.factor.x == 1) {
        add(from.x, from.y, from.z, 1.f);
    } else {
        int3 count = {min(job.factor.x, job.plane.size.x - from.x), min(job.factor.y, job.plane.size.y - from.y),
                      min(job.factor.z, job.plane.size.z - from.z)};
        float weight = 1.f / (count.x * count.y * count.z);
        for (int z = 0; z < count.z; z++)
            for (int y = 0; y < count.y; y++)
#pragma unroll 1
                for (int x = 0; x < count.x; x++) add(from.x + x, from.y + y, from.z + z, weight);
    }
    if (LANES == 1 && job.is_float) write_texel(job, at, mean[0]);
    else if (LANES == 1) write_texel(job, at, (unsigned char)mean[0]);
    else if (job.is_float) write_texel(job, at, make_float4(mean[0], mean[1], mean[2], mean[3]));
    else write_texel(job, at, make_uchar4(mean[0], mean[1], mean[2], mean[3]));
}

// A thread does this many rows, since a block with one texel each ends sooner than the next can start.
constexpr int ROWS = 4;

extern "C" __global__ void refill(const Refill job) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, first = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    if (x >= job.size.x) return;
#pragma unroll 1
    for (int y = first; y < min(first + ROWS, job.size.y); y++) {
        int3 at = {job.start.x + x, job.start.y + y, job.start.z + (int)blockIdx.z};
        if (job.lanes == 1) refill_texel<1>(job, at);
        else refill_texel<4>(job, at);
    }
}

// values[i] = samples[indices[i]]
extern "C" __global__ void pick(const Block samples, const size_t* indices, float* values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = samples.read(indices[i]);
}

extern "C" __global__ void clear(unsigned* corner, int pitch, int2 size, unsigned pixel) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, first = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    if (x >= size.x) return;
    for (int y = first; y < min(first + ROWS, size.y); y++) corner[(size_t)y * pitch + x] = pixel;
}
