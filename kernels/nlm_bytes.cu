// Non-local means of 8-bit colour, with a square patch of radius 0 to 5. The formula is in nlm.cuh.
//
// A pixel is one word, and its squared distance from another takes two instructions where floats take six. Older cards
// lack those, and use nlm_colour.cu.
// Also for: 70
#include "nlm_tiled.cuh"

#if __CUDA_ARCH__ >= 700

struct Bytes {
    using Word = int;
    static constexpr int C = 3, LAYERS = 1;
    static constexpr bool RICIAN = false;
    // Read as a float, a word n below 2^24 is n · 2^−149, so it needs no conversion. Weights are 2^100 times too large,
    // which keeps their products with it normal.
    static constexpr float LIFT = 100.f;

    template <class Put>
    static __device__ void stage_layers(const Job& job, const Nlm&, int3 corner, int2 size, Put put) {
        // What the host has checked, so that the code for other samples folds away.
        Job known = job;
        known.source.type = U8;
        known.load = {0.f, 1.f};
        stage<3>(known, corner, size, [&](int x, int y, const float(&rgb)[3]) {
            put(x, y, 0, __float_as_int(rgb[0] * 0x1p-149f + rgb[1] * 0x1p-141f + rgb[2] * 0x1p-133f));
        });
    }

    static __device__ int add_distance(int sum, int a, int b) {
        asm("dp4a.u32.u32 %0, %1, %1, %0;" : "+r"(sum) : "r"(__vabsdiffu4(a, b)));
        return sum;
    }

    // The word's lowest c + 1 bytes: the last term needs no mask, and `mean` takes them apart.
    template <class Layer>
    static __device__ float term(Layer layer, int c) {
        return __int_as_float(c == 2 ? layer(0) : layer(0) & (c == 1 ? 0xffff : 0xff));
    }

    static __device__ float mean(const float (&terms)[3], float weights, int c) {
        float own = c == 0 ? terms[0] : terms[c] - terms[c - 1];
        return own * (0x1p49f / (1 << 8 * c)) * (0x1p100f * inverse(weights));
    }
};

// name, patch radius, lanes, rows, blocks, samples
TILED_NLM(nlm_bytes_0, 0, 32, 8, 3, Bytes)
TILED_NLM(nlm_bytes_1, 1, 32, 8, 3, Bytes)
TILED_NLM(nlm_bytes_2, 2, 32, 8, 3, Bytes)
TILED_NLM(nlm_bytes_3, 3, 32, 8, 3, Bytes)
TILED_NLM(nlm_bytes_4, 4, 32, 8, 3, Bytes)
TILED_NLM(nlm_bytes_5, 5, 32, 8, 3, Bytes)

#endif
