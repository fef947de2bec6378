// out(p) = Σ w · I(p+o) / Σ w, with w = exp(−|o|²/2σs² − ‖I(p+o) − I(p)‖²/2σr²).
#include "neighbours.cuh"

// Samples are staged times `scale` = sqrt(log2(e) / 2σr²), which leaves one multiply-add per component in the exponent.
template <int C, int ROWS>
__device__ void bilateral(const Job& job, const Window& window, float scale) {
    auto exponent = [](float power, const float(&difference)[C]) {
        for (int c = 0; c < C; c++) power = fmaf(-difference[c], difference[c], power);
        return power;
    };
    DifferenceSums<C> sums[ROWS] = {};
    sum_window(sums, job, window, 0.f, FloatTaps<C, decltype(exponent)>{scale, exponent});
    float result[ROWS][C];
    repeat<ROWS>([&](int k) {
        for (int c = 0; c < C; c++) result[k][c] = (sums[k].own[c] + sums[k].shift(c)) * inverse(scale);
    });
    store_column(job, column_top<ROWS>(job), result);
}

extern "C" __global__ void __launch_bounds__(THREADS) bilateral_grey(const Job job, const Window window, float scale) {
    bilateral<1, GREY_ROWS>(job, window, scale);
}

extern "C" __global__ void __launch_bounds__(THREADS, COLOUR_BLOCKS)
    bilateral_colour(const Job job, const Window window, float scale) {
    bilateral<3, COLOUR_ROWS>(job, window, scale);
}
