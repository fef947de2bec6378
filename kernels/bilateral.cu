// out(p) = Σ w · I(p+o) / Σ w, with w = exp(−|o|²/2σs² − ‖I(p+o) − I(p)‖²/2σr²).
#include "neighbours.cuh"

// Samples are staged times `scale` = sqrt(log2(e) / 2σr²), which leaves one multiply-add per component in the exponent.
template <int C>
__device__ void bilateral(const Job& job, const Window& window, float scale) {
    Sums<C> sums[ROWS] = {};
    sum_window(sums, job, window, scale, 0.f, [](float exponent, const float(&difference)[C]) {
        for (int c = 0; c < C; c++) exponent = fmaf(-difference[c], difference[c], exponent);
        return exponent;
    });
    float result[ROWS][C];
#pragma unroll
    for (int k = 0; k < ROWS; k++) {
        for (int c = 0; c < C; c++) result[k][c] = (sums[k].own[c] + sums[k].shift(c)) * inverse(scale);
    }
    store_column(job, column_top(job), result);
}

extern "C" __global__ void __launch_bounds__(TILE_WIDTH * WARPS)
bilateral_grey(const Job job, const Window window, float scale) {
    bilateral<1>(job, window, scale);
}

extern "C" __global__ void __launch_bounds__(TILE_WIDTH * WARPS, BLOCKS)
bilateral_colour(const Job job, const Window window, float scale) {
    bilateral<3>(job, window, scale);
}
