// Non-local means for a patch whose radius P is known at compile time.
//
// A thread has two columns of ROWS pixels, and keeps their samples, with P more rows above and below, in registers. For
// each offset it reads the same shape from shared memory, sums the squared differences down its columns, and gets the
// sums along the rows from its neighbours by shuffle. No sum ever subtracts, so a bright region leaves no rounding error
// in a dark one. The outer P columns of a block only serve the others.
//
// A pixel's components, and in 3D the slices of its patch, are *layers*, which are simply summed.
#pragma once
#include "nlm.cuh"

// A thread reads its two columns with one instruction, which needs them aligned. So a part of the search window holds
// every other column of it, up to this many.
constexpr int PART_COLUMNS = 8;

template <class Word>
struct alignas(8) Pair {
    Word column[2];
};

// Samples of any type as floats: C components, and a patch of radius PZ along z.
template <int COMPONENTS, int PZ>
struct Floats {
    using Word = float;
    static constexpr int C = COMPONENTS, LAYERS = C * (2 * PZ + 1), CENTRE = C * PZ;
    static constexpr bool RICIAN = true;
    static constexpr float LIFT = 0.f;

    template <class Put>
    static __device__ void stage_layers(const Job& job, const Nlm& nlm, int3 corner, int2 size, Put put) {
#pragma unroll 1
        for (int slice = 0; slice <= 2 * PZ; slice++) {
            int3 at = make_int3(corner.x, corner.y, corner.z + slice - PZ);
            stage<C>(job, at, size, [&](int x, int y, const float(&value)[C]) {
                for (int c = 0; c < C; c++) put(x, y, slice * C + c, value[c] - nlm.pivot);
            });
        }
    }

    static __device__ float add_distance(float sum, float a, float b) { return fmaf(a - b, a - b, sum); }

    // What the weights average, for component c of a voxel whose layer l is `layer(l)`.
    template <class Layer>
    static __device__ float term(Layer layer, int c) {
        return layer(CENTRE + c);
    }

    static __device__ float mean(const float (&terms)[C], float weights, int c) {
        return terms[c] * inverse(weights);
    }
};

// sums[k] = rows k..k+2P, where add_row(sum, j) adds row j. Up to 2P + 2 windows meet at one boundary, so each is a sum
// upwards from there plus one downwards from there (van Herk, 1992).
template <int P, int ROWS, class Word, class AddRow>
__device__ void sum_down(Word (&sums)[ROWS], AddRow add_row) {
#pragma unroll
    for (int first = 0; first < ROWS; first += 2 * P + 2) {
        int boundary = first + 2 * P + 1;
        Word above = 0, below = 0;
#pragma unroll
        for (int j = boundary - 1; j >= first; j--) {
            above = add_row(above, j);
            if (j < ROWS) sums[j] = above;
        }
#pragma unroll
        for (int k = first + 1; k <= boundary && k < ROWS; k++) {
            below = add_row(below, k + 2 * P);
            sums[k] = k == boundary ? below : sums[k] + below;
        }
    }
}

// Turns a thread's two column sums into the sums over the 2P + 1 columns around each.
template <int P, class Word>
__device__ void sum_across(Word& left, Word& right) {
    if (P == 0) return;
    auto before = [](Word value, int lanes) { return __shfl_up_sync(WHOLE_WARP, value, lanes); };
    auto after = [](Word value, int lanes) { return __shfl_down_sync(WHOLE_WARP, value, lanes); };
    constexpr int REACH = (P + 1) / 2;
    Word pair = left + right, common = pair;
#pragma unroll
    for (int lanes = 1; lanes < REACH; lanes++) common += before(pair, lanes) + after(pair, lanes);
    Word one_before = before(right, REACH), one_after = after(left, REACH);
    left = common + (P % 2 ? one_before : before(pair, REACH) + one_after);
    right = common + (P % 2 ? one_after : after(pair, REACH) + one_before);
}

// A block is LANES threads wide.
template <class Samples, int P, int LANES, int ROWS>
struct TiledNlm {
    using Word = typename Samples::Word;
    static constexpr int C = Samples::C, LAYERS = Samples::LAYERS, HEIGHT = ROWS + 2 * P;
    // The tile is Pair[row][LAYERS][PITCH].
    static constexpr int PITCH = LANES + PART_COLUMNS - 1;

    Pair<Word> own[HEIGHT][LAYERS];
    float terms[2][ROWS][C], weights[2][ROWS];

    static __device__ void read(Pair<Word> (&samples)[HEIGHT][LAYERS], const Pair<Word>* from) {
#pragma unroll
        for (int i = 0; i < HEIGHT * LAYERS; i++) samples[i / LAYERS][i % LAYERS] = from[i * PITCH];
    }

    __device__ void add_offset(const Nlm& nlm, const Pair<Word>* from) {
        Pair<Word> other[HEIGHT][LAYERS];
        read(other, from);
        Word sums[2][ROWS];
        float term[2][ROWS][C];
#pragma unroll
        for (int side = 0; side < 2; side++) {
            sum_down<P>(sums[side], [&](Word sum, int j) {
#pragma unroll
                for (int l = 0; l < LAYERS; l++) {
                    sum = Samples::add_distance(sum, other[j][l].column[side], own[j][l].column[side]);
                }
                return sum;
            });
        }
        each([&](int side, int k, int c) {
            term[side][k][c] = Samples::term([&](int l) { return other[k + P][l].column[side]; }, c);
        });
        if (Samples::RICIAN && nlm.rician) {
            each([&](int side, int k, int c) { term[side][k][c] = nlm.squared(term[side][k][c]); });
        }
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            sum_across<P>(sums[0][k], sums[1][k]);
#pragma unroll
            for (int side = 0; side < 2; side++) {
                float weight = nlm.weight(sums[side][k], Samples::LIFT);
                weights[side][k] += weight;
                for (int c = 0; c < C; c++) terms[side][k][c] += weight * term[side][k][c];
            }
        }
    }

    template <class Visit>
    static __device__ void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < 2 * ROWS * C; i++) visit(i / (ROWS * C), i / C % ROWS, i % C);
    }

    // Adds the offsets from `first` on that fit in one part. `corner` is the first pixel of the block's first thread.
    __device__ void add_part(const Job& job, const Nlm& nlm, int3 corner, int3 first, bool is_home) {
        extern __shared__ Pair<float> shared[];
        Pair<Word>* tile = (Pair<Word>*)shared;
        int columns = min((nlm.search.x - first.x) / 2 + 1, PART_COLUMNS);
        int rows = min(nlm.search.y + 1 - first.y, nlm.part_height);
        int3 from = make_int3(corner.x + first.x, corner.y + first.y - P, corner.z + first.z);
        int2 size = make_int2(2 * (LANES + columns - 1), blockDim.y * ROWS + 2 * P + rows - 1);
        __syncthreads();
        Samples::stage_layers(job, nlm, from, size, [&](int x, int y, int layer, Word word) {
            ((Word*)tile)[(y * LAYERS + layer) * 2 * PITCH + x] = word;
        });
        __syncthreads();

        const Pair<Word>* mine = tile + threadIdx.y * ROWS * LAYERS * PITCH + threadIdx.x;
        if (is_home) read(own, mine - first.y * LAYERS * PITCH - first.x / 2);
        int warp_top = corner.y + threadIdx.y / (32 / LANES) * (32 / LANES) * ROWS;
        if (warp_top >= job.start.y + job.size.y) return;
#pragma unroll 1
        for (int row = 0; row < rows; row++) {
#pragma unroll 1
            for (int column = 0; column < columns; column++) add_offset(nlm, mine + row * LAYERS * PITCH + column);
        }
    }

    __device__ void store(const Job& job, const Nlm& nlm, int3 corner) const {
#pragma unroll 1
        for (int side = 0; side < 2; side++) {
            float result[ROWS][C];
#pragma unroll
            for (int k = 0; k < ROWS; k++) {
                float chosen[C];
                for (int c = 0; c < C; c++) chosen[c] = side ? terms[1][k][c] : terms[0][k][c];
                for (int c = 0; c < C; c++) result[k][c] = Samples::mean(chosen, side ? weights[1][k] : weights[0][k], c);
            }
            if (Samples::RICIAN && nlm.rician) {
#pragma unroll
                for (int i = 0; i < ROWS * C; i++) result[i / C][i % C] = nlm.result(result[i / C][i % C]);
            }
            int x = 2 * threadIdx.x + side;
            if (x < P || x >= 2 * LANES - P) continue;
            store_column(job, make_int3(corner.x + x, corner.y + threadIdx.y * ROWS, corner.z), result);
        }
    }

    __device__ void run(const Job& job, const Nlm& nlm) {
        int3 corner = make_int3(job.start.x + blockIdx.x * (2 * LANES - 2 * P) - P,
                                job.start.y + blockIdx.y * blockDim.y * ROWS, job.start.z + blockIdx.z);
        // The parts go round from the one with o = 0, which holds the pixels themselves. Along x they take first the
        // columns that are an even number from the window's left edge, and then the others.
        int3 search = nlm.search;
        int3 home = make_int3(-(search.x % (2 * PART_COLUMNS) / 2 * 2), -(search.y % nlm.part_height), 0), first = home;
        bool is_home = true;
        do {
            add_part(job, nlm, corner, first, is_home);
            first.x += 2 * PART_COLUMNS;
            if (first.x > search.x) first.x = (first.x + search.x) % 2 == 0 && search.x > 0 ? 1 - search.x : -search.x;
            if (first.x != home.x) {
                is_home = false;
                continue;
            }
            first.y = first.y + nlm.part_height > search.y ? -search.y : first.y + nlm.part_height;
            if (first.y == home.y) first.z = first.z == search.z ? -search.z : first.z + 1;
            is_home = first.y == home.y && first.z == 0;
        } while (!is_home);
        store(job, nlm, corner);
    }
};

// BLOCKS is how many blocks of 128 threads a multiprocessor should hold, which limits the registers.
#define TILED_NLM(name, P, LANES, ROWS, BLOCKS, ...)                                              \
    extern "C" __global__ void __launch_bounds__(128, BLOCKS) name(const Job job, const Nlm nlm) { \
        TiledNlm<__VA_ARGS__, P, LANES, ROWS>{}.run(job, nlm);                                     \
    }
