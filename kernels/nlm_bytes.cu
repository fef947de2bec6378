// Non-local means of 8-bit colour, with a flat patch and no Rician correction. The formula is in nlm.cuh.
// Also for: 70
#if __CUDA_ARCH__ >= 700
#include "nlm_columns.cuh"
#include "packed.cuh"

// Read as a float, a word n below 2²⁴ is n · 2⁻¹⁴⁹, so sums of weighted pixels need no conversion.
struct Bytes {
    using Word = int;
    using Sum = int;
    static constexpr int C = 3, LAYERS = 1;
    static constexpr bool HAS_RICIAN = false;
    // Weights are 2^LIFT times too large, which keeps their products with a word in the normal range.
    static constexpr float LIFT = 100.f;

    template <class Put>
    static __device__ void stage_layers(const Job& job, const Nlm&, int3 corner, int2 size, Put put) {
        stage_pixels<12>(job, corner, size, [&](int x, int y, const Pixel& pixel) { put(x, y, 0, pixel.word); });
    }

    static __device__ int seed(const Nlm& nlm) { return IS_UNEVEN ? 0 : nlm.seed; }
    static __device__ int add_distance(int sum, int a, int b) { return add_squares(sum, a, b); }

    static __device__ float weight(const Nlm& nlm, int common, int edge, float own_sharpness) {
        if (IS_UNEVEN) return nlm.weight(common + edge, own_sharpness, LIFT);
        // The constant is rounded, which changes all weights by one factor.
        float constant = fmaf(__int_as_float(nlm.least), nlm.sharpness, LIFT);
        return power_of_two(fmaf(__int_as_float(max(common + edge, nlm.least)), -nlm.sharpness, constant));
    }

    static __device__ int layer_of(int) { return 0; }

    // The word's lowest c + 1 bytes, so that the last needs no mask.
    static __device__ float term(int word, int c) { return __int_as_float(c == 2 ? word : word & (c ? 0xffff : 0xff)); }

    static __device__ void divide(float (&terms)[3], float weights) {
        float scale = 0x1p100f * inverse(weights) * 0x1p49f;
        terms[2] = (terms[2] - terms[1]) * scale * 0x1p-16f;
        terms[1] = (terms[1] - terms[0]) * scale * 0x1p-8f;
        terms[0] *= scale;
    }
};

// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_bytes, 3, Bytes, 32, 6, IS_UNEVEN ? 4 : 7, IS_UNEVEN ? 3 : 4, 3, 2, 3)
NLM_KERNEL(nlm_bytes_any, 3, Bytes, 32, 6, 1, 1, 5, 1, 4, 5, ANY_PATCH)
#endif
