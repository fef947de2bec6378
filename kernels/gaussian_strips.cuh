// The Gaussian of one component with a small radius. The formula is in gaussian.cuh, and src/filters/gaussian/strips.rs
// plans the launch.
//
// A thread goes down a column, RUN samples at a time, and keeps its window in registers. It reads each sample once, a
// step before it is needed. The radius is the constant R, with taps of 0 beyond the true one.
#pragma once
#include "line.cuh"

constexpr int RUN = 16, MAX_RADIUS = 16, MAX_THREADS = 256;
// In floats. Eight rows in a row begin in different banks, for accesses of 16 bytes.
constexpr int PITCH = MAX_THREADS + 2 * MAX_RADIUS + 4;

struct Bell {
    // What lies further than this from the job's region may be anything, NaN too.
    int radius;
    // From k = 0 on.
    float taps[MAX_RADIUS + 1];

    __device__ void convolve(const float (&window)[RUN + 2 * R], float (&out)[RUN]) const {
#pragma unroll
        for (int j = 0; j < RUN + 2 * R; j++) {
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                int k = j - i - R;
                if (k == -R) out[i] = taps[R] * window[j];
                else if (k > -R && k <= R) out[i] = fmaf(taps[k < 0 ? -k : k], window[j], out[i]);
            }
        }
    }
};

struct Column {
    const Job& job;
    Line line;
    // The first place that may be read.
    int least;
    // The samples that come next, as they were loaded. Any use of them would wait for memory.
    int ahead[RUN];
    float window[RUN + 2 * R];

    // For results from `at` up to `end`.
    __device__ Column(const Job& job, Sample at, int axis, int end, int radius) : job(job), line(job.source, at, axis) {
        least = max(line.origin - radius, 0), line.last = min(line.last, line.origin + end - at.along(axis) + radius - 1);
        line.origin -= R;
        int first[2 * R];
        fetch(first), fetch(ahead);
        convert(first, window + RUN);
    }

    template <int K>
    __device__ void fetch(int (&bits)[K]) {
        if (line.type == F32 && line.origin >= least && line.origin + K - 1 <= line.last) {
            size_t first = address_of(line.base, line.origin, line.stride);
#pragma unroll
            for (int k = 0; k < K; k++) bits[k] = load_bits<4>(address_of(first, k, line.stride));
        } else if (line.type == F32) load_clamped<4>(bits);
        else if (line.type == U8) load_clamped<1>(bits);
        else load_clamped<2>(bits);
        line.origin += K;
    }

    template <int BYTES, int K>
    __device__ void load_clamped(int (&bits)[K]) const {
#pragma unroll
        for (int k = 0; k < K; k++)
            bits[k] = load_bits<BYTES>(address_of(line.base, max(min(line.origin + k, line.last), least), line.stride));
    }

    template <int K>
    __device__ void convert(int (&bits)[K], float* value) const {
        if (line.type != F32) {
#pragma unroll
            for (int k = 0; k < K; k++) bits[k] = __float_as_int(bits[k] & (line.type == U16 ? 0xffff : ~0));
        }
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = finite_working(job.load, __int_as_float(bits[k]));
    }

    __device__ void step(const Bell& bell, bool goes_on, float (&out)[RUN]) {
#pragma unroll
        for (int j = 0; j < 2 * R; j++) window[j] = window[j + RUN];
        convert(ahead, window + 2 * R);
        if (goes_on) fetch(ahead);
        bell.convolve(window, out);
    }
};

struct Strips {
    // A block's results along x, a multiple of RUN, and along its columns.
    int width, length;
    // The block has the source's whole rows. Its halo then repeats their ends, and needs no threads.
    int has_whole_rows;
};

// Along y and then x. A thread has a column, and then RUN results of a row.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 2)
    gaussian_slices(const Job job, const Strips strips, const Bell across, const Bell down) {
    __shared__ __align__(16) float swept[RUN * PITCH], done[RUN * PITCH];
    int x = job.start.x + blockIdx.x * strips.width + threadIdx.x, z = job.start.z + blockIdx.z;
    int top = job.start.y + blockIdx.y * strips.length, end = min(top + strips.length, job.start.y + job.size.y);
    int skipped = strips.has_whole_rows ? R : 0;
    int own = max(min(x - R + skipped, job.start.x + job.size.x - 1 + across.radius), job.start.x - across.radius);
    Column column(job, {own, top, z, 0}, Y, end, down.radius);
    int run = threadIdx.x % RUN * PITCH + threadIdx.x / RUN * RUN;
    bool has_results = threadIdx.x < strips.width;
#pragma unroll 1
    for (int y = top; y < end; y += RUN) {
        float out[RUN];
        column.step(down, y + RUN < end, out);
#pragma unroll
        for (int k = 0; k < RUN; k++) swept[k * PITCH + skipped + threadIdx.x] = out[k];
        __syncthreads();
        if (has_results) {
            float window[RUN + 2 * R];
#pragma unroll
            for (int j = 0; j < RUN + 2 * R; j += 4) {
                float4 four = *(const float4*)(swept + run + j);
                window[j] = four.x, window[j + 1] = four.y, window[j + 2] = four.z, window[j + 3] = four.w;
            }
            if (strips.has_whole_rows && (threadIdx.x < RUN || threadIdx.x + RUN >= blockDim.x)) {
#pragma unroll
                for (int j = 0; j < R; j++) {
                    if (threadIdx.x < RUN) window[j] = window[R];
                    else window[R + RUN + j] = window[R + RUN - 1];
                }
            }
            across.convolve(window, out);
#pragma unroll
            for (int k = 0; k < RUN; k += 4) *(float4*)(done + run + k) = {out[k], out[k + 1], out[k + 2], out[k + 3]};
        }
        __syncthreads();
        if (has_results) {
#pragma unroll
            for (int k = 0; k < RUN; k++) out[k] = done[k * PITCH + threadIdx.x];
            store_line(job, {x, y, z, 0}, Y, 1, out);
        }
    }
}

// Along z.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 2)
    gaussian_depth(const Job job, const Strips strips, const Bell bell) {
    int x = job.start.x + blockIdx.x * blockDim.x + threadIdx.x, y = job.start.y + blockIdx.y * blockDim.y + threadIdx.y;
    int front = job.start.z + blockIdx.z * strips.length, end = min(front + strips.length, job.start.z + job.size.z);
    if (!job.covers(x, y, front)) return;
    Column column(job, {x, y, front, 0}, Z, end, bell.radius);
#pragma unroll 1
    for (int z = front; z < end; z += RUN) {
        float out[RUN];
        column.step(bell, z + RUN < end, out);
        store_line(job, {x, y, z, 0}, Z, 1, out);
    }
}
