// The Gaussian of samples of any type, at any radius. The formula is in gaussian.cuh.
#include "gaussian.cuh"

// With two such blocks on a multiprocessor, a thread has the 72 registers that hold its window and its results.
constexpr int MAX_THREADS = 448;

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    gaussian_tiles(const Job job, const Layout layout, const Bell bell_x, const Bell bell_y) {
    __shared__ float4 tables[2][TILE_TABLE];
    Taps across(tables[0], bell_x), down(tables[1], bell_y);
    __syncthreads();
    sweep_tiles(job, layout, down, across);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    gaussian_rows(const Job job, const Layout layout, const Bell bell) {
    __shared__ float4 table[LINE_TABLE];
    Taps taps(table, bell);
    sweep_rows<ROW_RUN>(job, layout, bell.radius, taps);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    gaussian_columns(const Job job, const int axis, const Bell bell) {
    __shared__ float4 table[LINE_TABLE];
    Taps taps(table, bell);
    __syncthreads();
    sweep_columns<RUN>(job, axis, bell.radius, taps);
}
