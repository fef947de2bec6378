// The bilateral filter on 8-bit colour. The formula is in bilateral.cu.
// Also for: 70
#if __CUDA_ARCH__ >= 700
#include "neighbours.cuh"
#include "packed.cuh"

// The rows with which four blocks fill a multiprocessor's registers.
constexpr int ROWS = 12, BLOCKS = 4;

struct PackedTaps {
    using Voxel = int;
    struct Sums {
        int own;
        float terms[3], weights;
    };
    float sharpness;

    template <class Put>
    __device__ void stage_voxels(const Job& job, int3 corner, int2 size, Put put) const {
        Packed::stage_words(job, corner, size, put);
    }

    __device__ void start(Sums& sums, const Voxel& own) const { sums.own = own; }

    __device__ void add(Sums& sums, Voxel neighbour, float spatial) const {
        float weight = power_of_two(fmaf(Packed::add_distance(0, neighbour, sums.own), -sharpness, spatial));
        for (int c = 0; c < 3; c++) sums.terms[c] += weight * Packed::term(neighbour, c);
        sums.weights += weight;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    bilateral_bytes(const Job job, const Window window, float scale) {
    PackedTaps::Sums sums[ROWS] = {};
    sum_window(sums, job, window, Packed::LIFT, PackedTaps{scale * scale});
    float result[ROWS][3];
    repeat<ROWS>([&](int k) {
        Packed::divide(sums[k].terms, sums[k].weights);
        for (int c = 0; c < 3; c++) result[k][c] = sums[k].terms[c];
    });
    store_column(job, column_top<ROWS>(job), result);
}
#endif
