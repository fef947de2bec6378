// The bilateral filter on 8-bit colour. The formula is in bilateral.cu.
//
// The spatial term is taken as so much more squared distance, rounded to a whole one. Added to 2²³, it makes a float to
// whose bits the integer distance can be added.
// Also for: 70
#if __CUDA_ARCH__ >= 700
#include "neighbours.cuh"
#include "packed.cuh"

constexpr float INTEGERS = 0x1p23f;

struct PackedTaps {
    using Voxel = Pixel;
    struct Sums {
        int own;
        float terms[3], weights;
    };
    static constexpr float SIGN = 1.f;
    float sharpness;

    template <class Put>
    __device__ void stage_voxels(const Job& job, int3 corner, int2 size, Put put) const {
        stage_pixels<20>(job, corner, size, put);
    }

    __device__ void start(Sums& sums, const volatile Voxel& own) const { sums.own = own.word; }

    __device__ void add(Sums& sums, Voxel neighbour, float spatial) const {
        float distance = __int_as_float(add_squares(__float_as_int(spatial), neighbour.word, sums.own));
        float weight = power_of_two(fmaf(distance, -sharpness, sharpness * INTEGERS));
        for (int c = 0; c < 3; c++) sums.terms[c] += weight * neighbour.value[c];
        sums.weights += weight;
    }
};

template <int ROWS>
__device__ void bilateral(const Job& job, Window window, float scale) {
    window.falloff = {window.falloff.x / scale, window.falloff.y / scale, window.falloff.z / scale};
    PackedTaps::Sums sums[ROWS] = {};
    sum_window(sums, job, window, INTEGERS, PackedTaps{scale * scale});
    float result[ROWS][3];
    repeat<ROWS>([&](int k) {
        for (int c = 0; c < 3; c++) result[k][c] = sums[k].terms[c] * inverse(sums[k].weights);
    });
    store_column(job, column_top<ROWS>(job), result);
}

extern "C" __global__ void __launch_bounds__(THREADS, 3) bilateral_bytes(const Job job, const Window window, float scale) {
    bilateral<12>(job, window, scale);
}

// Fewer rows leave shared memory for a tall window.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    bilateral_bytes_tall(const Job job, const Window window, float scale) {
    bilateral<8>(job, window, scale);
}
#endif
