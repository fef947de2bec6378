// knn on 8-bit colour. The formula is in knn.cuh.
// Also for: 70
#if __CUDA_ARCH__ >= 700
#include "knn.cuh"
#include "packed.cuh"

// The rows with which four blocks fill a multiprocessor's registers.
constexpr int ROWS = 8, BLOCKS = 4;

struct PackedTaps {
    using Voxel = Pixel;
    struct Sums {
        int own, negatives;
        float terms[3], weights;
    };
    static constexpr float SIGN = -1.f;
    float sharpness;

    template <class Put>
    __device__ void stage_voxels(const Job& job, int3 corner, int2 size, Put put) const {
        stage_pixels<13>(job, corner, size, put);
    }

    __device__ void start(Sums& sums, const volatile Voxel& own) const { sums.own = own.word; }

    __device__ void add(Sums& sums, Voxel neighbour, float spatial) const {
        float power = fmaf(add_squares(0, neighbour.word, sums.own), -sharpness, spatial), weight = power_of_two(power);
        for (int c = 0; c < 3; c++) sums.terms[c] += weight * neighbour.value[c];
        sums.weights += weight;
        sums.negatives += __float_as_uint(power) >> 31;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    knn_bytes(const Job job, const Window window, const Knn rule) {
    PackedTaps::Sums sums[ROWS] = {};
    sum_window(sums, job, window, rule.lift, PackedTaps{rule.sharpness});
    float result[ROWS][3];
    repeat<ROWS>([&](int k) {
        for (int c = 0; c < 3; c++) {
            float own = sums[k].own >> 8 * c & 0xff, mean = sums[k].terms[c] * inverse(sums[k].weights);
            result[k][c] = rule.result(sums[k].negatives <= rule.most_disagreeing, own, mean - own);
        }
    });
    store_column(job, column_top<ROWS>(job), result);
}
#endif
