// The bilateral filter on 8-bit colour. The formula is in bilateral.cu.
// Also for: 70
#if __CUDA_ARCH__ >= 700
#include "neighbours.cuh"
#include "packed.cuh"

constexpr float INTEGERS = 0x1p23f;

// The host works all of it out, so that it takes no registers.
struct Likeness {
    // As in bilateral.cu, then its square, and that times 2²³.
    float scale, sharpness, start;
    // The window's falloff over the scale.
    float3 falloff;
};

// For a result that is ROUNDED to 8 bits, the spatial term is taken as so much more squared distance, and as a whole one.
// Added to 2²³, it makes a float to whose bits the integer distance can be added, which spares a conversion.
template <bool ROUNDED>
struct PackedTaps {
    using Voxel = Pixel;
    struct Sums {
        int own;
        float terms[3], weights;
    };
    static constexpr float SIGN = ROUNDED ? 1.f : -1.f;
    float sharpness, start_power;

    template <class Put>
    __device__ void stage_voxels(const Job& job, int3 corner, int2 size, Put put) const {
        stage_pixels<20>(job, corner, size, put);
    }

    __device__ void start(Sums& sums, const volatile Voxel& own) const { sums.own = own.word; }

    __device__ void add(Sums& sums, Voxel neighbour, float spatial) const {
        int distance = add_squares(ROUNDED ? __float_as_int(spatial) : 0, neighbour.word, sums.own);
        float weight = power_of_two(ROUNDED ? fmaf(__int_as_float(distance), -sharpness, start_power)
                                            : fmaf(distance, -sharpness, spatial));
        for (int c = 0; c < 3; c++) sums.terms[c] += weight * neighbour.value[c];
        sums.weights += weight;
    }
};

template <int ROWS, bool ROUNDED>
__device__ void bilateral(const Job& job, Window window, const Likeness& rule) {
    if (ROUNDED) window.falloff = rule.falloff;
    typename PackedTaps<ROUNDED>::Sums sums[ROWS] = {};
    sum_window(sums, job, window, ROUNDED ? INTEGERS : 0.f, PackedTaps<ROUNDED>{rule.sharpness, rule.start});
    float result[ROWS][3];
    repeat<ROWS>([&](int k) {
        for (int c = 0; c < 3; c++) result[k][c] = sums[k].terms[c] * inverse(sums[k].weights);
    });
    store_column(job, column_top<ROWS>(job), result);
}

#define KERNEL(name, ...)                                               \
    extern "C" __global__ void __launch_bounds__(THREADS, 3)            \
        name(const Job job, const Window window, const Likeness rule) { \
        bilateral<__VA_ARGS__>(job, window, rule);                      \
    }

KERNEL(bilateral_bytes, 12, false)
KERNEL(bilateral_bytes_rounded, 12, true)
// Fewer rows leave shared memory for a tall window.
KERNEL(bilateral_bytes_tall, 8, false)
#endif
