// out(p) = Σ peak · exp(−k² / 2σ²) · I(p + k) for |k| ≤ radius, along each axis.
#pragma once
#include "separable.cuh"

// Room for the taps of the widest tile and of the largest σ, in fours.
constexpr int TILE_TABLE = 16, LINE_TABLE = 257;

struct Bell {
    int radius;
    // The tap at k is peak · 2^(falloff · k²).
    float peak, falloff;
};

// A table of taps in shared memory, from k = 1 − radius to radius and then −radius, so that chunks are aligned.
struct Taps {
    float* table;
    int radius;

    // The block must synchronise before it uses them.
    __device__ Taps(float4* room, Bell bell) : table((float*)room), radius(bell.radius) {
#pragma unroll 1
        for (int j = threadIdx.y * blockDim.x + threadIdx.x; j <= 2 * radius; j += blockDim.x * blockDim.y) {
            float k = min(j + 1 - radius, radius);
            table[j] = bell.peak * exp2f(bell.falloff * k * k);
        }
    }

    template <class Source, int N>
    __device__ void operator()(const Source& line, float (&out)[N]) const {
        // Taps per turn of the loop. They use as many new samples, which are loaded together.
        constexpr int CHUNK = N > ROW_RUN ? 32 : 16;
        // The samples from the one that the first result took last.
        float window[N + CHUNK];
        line.read(window, [](int k) { return k; });
#pragma unroll
        for (int i = 0; i < N; i++) out[i] = table[2 * radius] * window[i];
        int done = 0;
#pragma unroll 1
        while (done + CHUNK <= 2 * radius) {
#pragma unroll
            for (int k = 0; k < CHUNK; k += 4) {
                float4 taps = *(const float4*)(table + done + k);
                add_two(taps.x, taps.y, window + k, out);
                add_two(taps.z, taps.w, window + k + 2, out);
            }
            done += CHUNK;
            if (done == 2 * radius) return;
            float next[CHUNK];
            line.read(next, [&](int k) { return done + N + k; });
#pragma unroll
            for (int i = 0; i < N + CHUNK; i++) window[i] = i < N ? window[i + CHUNK] : next[i - N];
        }
#pragma unroll
        for (int k = 0; k < CHUNK - 2; k += 2) {
            if (done + k == 2 * radius) return;
            float2 taps = *(const float2*)(table + done + k);
            add_two(taps.x, taps.y, window + k, out);
        }
    }

    template <int N>
    __device__ static void add_two(float first, float second, const float* window, float (&out)[N]) {
#pragma unroll
        for (int i = 0; i < N; i++) out[i] = fmaf(second, window[i + 2], fmaf(first, window[i + 1], out[i]));
    }
};
