// The sweeps of gaussian.cu with runs twice as long, which a large radius repays.
#include "gaussian.cuh"

// A thread has 128 registers.
constexpr int MAX_THREADS = 256;

// Spares the edge rule where f32 samples are read well within their line.
struct LongLine : SourceLine {
    using SourceLine::SourceLine;

    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
        int first = line.origin + place(0);
        if (line.type != F32 || first < 0 || first + K - 1 > line.last) return SourceLine::read(value, place);
        size_t start = address_of(line.base, first, line.stride);
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = load_sample<4>(address_of(start, k, line.stride), F32);
        to_working_units(value);
    }
};

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    gaussian_rows(const Job job, const Layout layout, const Bell bell) {
    __shared__ float4 table[LINE_TABLE];
    Taps taps(table, bell);
    sweep_rows<2 * RUN - 1>(job, layout, bell.radius, taps);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, BLOCKS)
    gaussian_columns(const Job job, const int axis, const Bell bell) {
    __shared__ float4 table[LINE_TABLE];
    Taps taps(table, bell);
    __syncthreads();
    sweep_columns<2 * RUN, LongLine>(job, axis, bell.radius, taps);
}
