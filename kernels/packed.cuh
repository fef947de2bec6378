// 8-bit colour with a pixel in one word. A squared distance then takes two instructions where floats take six. Cards
// before compute capability 7.0 lack them, and use floats.
#pragma once
#include "weighted.cuh"

struct alignas(16) Pixel {
    int word;
    float value[3];
};

// Calls put(x, y, pixel) for a rectangle.
template <int BATCH, class Put>
__device__ void stage_pixels(const Job& job, int3 corner, int2 size, Put put) {
    // The host has checked this much. Saying so here lets the code for other samples fold away.
    Job known = job;
    known.source.type = U8;
    known.load = {0.f, 1.f};
    stage<3, BATCH>(known, corner, size, [&](int x, int y, const float(&rgb)[3]) {
        int word = __float_as_int(rgb[0] * 0x1p-149f + rgb[1] * 0x1p-141f + rgb[2] * 0x1p-133f);
        put(x, y, Pixel{word, {rgb[0], rgb[1], rgb[2]}});
    });
}

// sum + ‖a − b‖²
__device__ inline int add_squares(int sum, int a, int b) {
    int apart = __vabsdiffu4(a, b), more;
    asm("dp4a.u32.u32 %0, %1, %2, %3;" : "=r"(more) : "r"(apart), "r"(apart), "r"(sum));
    return more;
}
