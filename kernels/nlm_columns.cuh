// Non-local means, one slice at a time. The formula is in nlm.cuh.
//
// A thread has two columns of ROWS pixels, and keeps their samples, with the patch's rows above and below, in
// registers. For each offset it reads the same shape from shared memory, and sums the squared differences over the
// patches. The outer `patch_x` columns of a block only serve the others. A pixel's components, and in 3D the slices of
// its patch, are *layers*, which are simply summed.
//
// A module that is compiled with UNEVEN defined divides each pixel's D by the noise's variance there, as a share of
// noise². One with HOLES does that too, takes D over the pairs that count, and multiplies w by the neighbour's weight.
#pragma once
#include "nlm.cuh"

#if defined(UNEVEN) || defined(HOLES)
constexpr bool IS_UNEVEN = true;
#else
constexpr bool IS_UNEVEN = false;
#endif

constexpr int ANY_PATCH = -1;

// Squared differences, and how many they are.
struct Counted {
    float squares, pairs;

    __device__ Counted operator+(Counted other) const { return {squares + other.squares, pairs + other.pairs}; }
    __device__ void operator+=(Counted other) { *this = *this + other; }
};

template <bool BEFORE>
__device__ Counted from_lane(Counted sum, int lanes) {
    return {from_lane<BEFORE>(sum.squares, lanes), from_lane<BEFORE>(sum.pairs, lanes)};
}

// Samples of any type as floats, with a patch of radius PATCH_Z along z.
template <int COMPONENTS, int PATCH_Z>
struct Floats {
    using Word = float;
#ifdef HOLES
    using Sum = Counted;
#else
    using Sum = float;
#endif
    // With holes, what is missing is NaN, and one more layer has the weights.
    static constexpr int C = COMPONENTS, LAYERS = C * (2 * PATCH_Z + 1);
    static constexpr bool HAS_RICIAN = true;

    // Calls put(x, y, layer, word) for a rectangle.
    template <class Put>
    static __device__ void stage_layers(const Job& job, const Nlm& nlm, int3 corner, int2 size, Put put) {
#pragma unroll 1
        for (int slice = 0; slice <= 2 * PATCH_Z; slice++) {
            int3 at = make_int3(corner.x, corner.y, corner.z + slice - PATCH_Z);
            stage<C, C == 1                       ? 16
                     : PATCH_Z == 0 && !HAS_HOLES ? 12
                                                  : 4>(job, at, size, [&](int x, int y, const float (&value)[C]) {
                float weight = HAS_HOLES ? job.holes.weight(at.x + x, at.y + y, at.z) : 1.f;
                float less = weight > 0.f ? nlm.pivot : __int_as_float(0x7fffffff);
                for (int c = 0; c < C; c++) put(x, y, slice * C + c, value[c] - less);
                if (HAS_HOLES && slice == PATCH_Z) put(x, y, LAYERS, weight);
            });
        }
    }

    static __device__ Sum seed(const Nlm&) { return {}; }

    static __device__ float add_distance(float sum, float a, float b) { return fmaf(a - b, a - b, sum); }

    static __device__ Counted add_distance(Counted sum, float a, float b) {
        return isnan(a - b) ? sum : Counted{fmaf(a - b, a - b, sum.squares), sum.pairs + 1.f};
    }

    // A patch's sum comes in two parts, the first of which both columns share.
    static __device__ float weight(const Nlm& nlm, float common, float edge, float own_sharpness) {
        if (IS_UNEVEN) return nlm.weight(common + edge, own_sharpness, 0.f);
        return power_of_two(fminf(fmaf(edge, -nlm.sharpness, fmaf(common, -nlm.sharpness, nlm.allowance)), 0.f));
    }

    static __device__ float weight(const Nlm& nlm, Counted common, Counted edge, float own_sharpness) {
        Counted sum = common + edge;
        return nlm.weight(sum.squares * nlm.terms * inverse(fmaxf(sum.pairs, 1.f)), own_sharpness, 0.f);
    }

    // What the weights average for component c is term(word, c), with the word of this layer.
    static __device__ int layer_of(int c) { return PATCH_Z * C + c; }
    static __device__ float term(float word, int) { return word; }

    // Turns a pixel's weighted sums of terms into its means.
    static __device__ void divide(float (&terms)[C], float weights) {
        for (int c = 0; c < C; c++) terms[c] *= inverse(weights);
    }
};

// One thread of a block that is LANES wide. It takes the square patches whose radii are PATCHES, none above MAX_PATCH,
// and with ANY_PATCH among them also any other up to that. Offsets down the window share their reads, LONG or SHORT at
// a time.
template <class Samples, int LANES, int ROWS, int LONG, int SHORT, int MAX_PATCH, int... PATCHES>
struct NlmThread {
    using Word = typename Samples::Word;
    using Sum = typename Samples::Sum;
    static constexpr int C = Samples::C, LAYERS = Samples::LAYERS, HEIGHT = ROWS + 2 * MAX_PATCH;
    // The tile is Word[row][layer][even or odd column][PITCH], which holds the widest search. Where a warp spans two
    // threads' rows, those lie half the banks apart.
    static constexpr int PITCH = LANES + (LANES == 32 ? 15 : 7), LAYER = 2 * PITCH;
    static constexpr __device__ int padded(int row) {
        return LANES == 32 || ROWS * row % 32 == 16 ? row : padded(row + 1);
    }
    static constexpr int ROW = padded((LAYERS + HAS_HOLES) * LAYER);

    const Job& job;
    const Nlm& nlm;
    Word own[2][HEIGHT][LAYERS];
    float terms[2][ROWS][C], weights[2][ROWS], sharpness[2][ROWS];

    static __device__ int place(int column) { return column % 2 * PITCH + column / 2; }

    // Calls visit(j) for the rows that the patches of a column cover.
    template <class Visit>
    __device__ void each_row(Visit visit) const {
#pragma unroll
        for (int j = 0; j < HEIGHT; j++) {
            if (j >= ROWS && (j - ROWS) % 2 == 0 && j == ROWS + 2 * nlm.patch_y) break;
            visit(j);
        }
    }

    __device__ void read_own(const Word* left, const Word* right) {
        each_row([&](int j) {
            repeat<LAYERS>(
                [&](int l) { own[0][j][l] = left[j * ROW + l * LAYER], own[1][j][l] = right[j * ROW + l * LAYER]; });
        });
    }

    // Adds the offset whose columns start at these places.
    template <int SQUARE>
    __device__ void add_offset(const Word* left, const Word* right) {
        auto word = [&](int side, int j, int layer) { return (side ? right : left)[j * ROW + layer * LAYER]; };
        auto add_row = [&](Sum sum, int side, int j) {
#pragma unroll
            for (int l = 0; l < LAYERS; l++) sum = Samples::add_distance(sum, word(side, j, l), own[side][j][l]);
            return sum;
        };
        Sum sums[2][ROWS], common[ROWS], seed = Samples::seed(nlm);
        if constexpr (SQUARE == ANY_PATCH) {
            Sum rows[2][HEIGHT] = {};
            each_row([&](int j) { rows[0][j] = add_row({}, 0, j), rows[1][j] = add_row({}, 1, j); });
            sum_down_any<MAX_PATCH>(sums, seed, rows, nlm.patch_y);
        } else {
            sum_down<SQUARE>(sums, seed, add_row);
        }
        sum_across<MAX_PATCH>(sums, common, SQUARE == ANY_PATCH ? nlm.patch_x : SQUARE);

        auto add_terms = [&](bool rician) {
            each_pixel<ROWS>([&](int side, int k) {
                float weight = Samples::weight(nlm, common[k], sums[side][k], sharpness[side][k]);
                int row = k + (SQUARE == ANY_PATCH ? nlm.patch_y : SQUARE);
                if constexpr (HAS_HOLES) {
                    weight *= word(side, row, LAYERS);
                    if (weight == 0.f) return;
                }
                weights[side][k] += weight;
                for (int c = 0; c < C; c++) {
                    float term = Samples::term(word(side, row, Samples::layer_of(c)), c);
                    terms[side][k][c] += weight * (rician ? term * fmaf(term, nlm.square, nlm.linear) : term);
                }
            });
        };
        // For one component, steps share so much of the squaring that a branch would cost more.
        if (C == 1 || SQUARE == ANY_PATCH && Samples::HAS_RICIAN && nlm.rician) add_terms(true);
        else add_terms(false);
    }

    // Goes down a column of the window, COUNT offsets at a time, for as long as so many are left. The compiler shares
    // nothing across a branch, so there is none among them.
    template <int SQUARE, int COUNT>
    __device__ void add_steps(const Word*& left, const Word*& right, int& rest) {
#pragma unroll 1
        for (; rest >= COUNT; rest -= COUNT, left += COUNT * ROW, right += COUNT * ROW)
            repeat<COUNT>([&](int step) { add_offset<SQUARE>(left + step * ROW, right + step * ROW); });
    }

    // Adds a part's offsets, if the patch is this square.
    template <int SQUARE>
    __device__ bool add_offsets(const Word* mine, int rows) {
        if (SQUARE != ANY_PATCH && (nlm.patch_x != SQUARE || nlm.patch_y != SQUARE || C == 3 && nlm.rician))
            return false;
#pragma unroll 1
        for (int column = 0; column <= 2 * nlm.search.x; column++) {
            const Word *left = mine + place(column), *right = mine + place(column + 1);
            int rest = rows;
            if constexpr (SQUARE != ANY_PATCH && LONG > 1 && !HAS_HOLES) {
                add_steps<SQUARE, LONG>(left, right, rest);
                add_steps<SQUARE, SHORT>(left, right, rest);
            }
            add_steps<SQUARE, 1>(left, right, rest);
        }
        return true;
    }

    // Stages and adds the rows of the search window from `dy` on, in its slice `dz`. `corner` is the first pixel of the
    // block's first thread.
    __device__ void add_part(int3 corner, int dy, int dz, bool is_home) {
        extern __shared__ float shared[];
        int rows = min(nlm.search.y + 1 - dy, nlm.part_height);
        int3 from = make_int3(corner.x - nlm.search.x, corner.y + dy - nlm.patch_y, corner.z + dz);
        int2 size = make_int2(2 * (LANES + nlm.search.x), blockDim.y * ROWS + 2 * nlm.patch_y + rows - 1);
        __syncthreads();
        Samples::stage_layers(job, nlm, from, size, [&](int x, int y, int layer, Word word) {
            ((Word*)shared)[y * ROW + layer * LAYER + place(x)] = word;
        });
        __syncthreads();

        const Word* mine = (Word*)shared + threadIdx.y * ROWS * ROW + threadIdx.x;
        if (is_home) read_own(mine - dy * ROW + place(nlm.search.x), mine - dy * ROW + place(nlm.search.x + 1));
        int warp_top = corner.y + threadIdx.y / (32 / LANES) * (32 / LANES) * ROWS;
        if (__any_sync(WHOLE_WARP, warp_top < job.start.y + job.size.y)) (add_offsets<PATCHES>(mine, rows) || ...);
    }

    __device__ void store(int3 corner) {
        each_pixel<ROWS>([&](int side, int k) {
            Samples::divide(terms[side][k], weights[side][k]);
            if (IS_UNEVEN && Samples::HAS_RICIAN)
                for (int c = 0; c < C; c++) terms[side][k][c] -= nlm.excess_bias(sharpness[side][k]);
        });
        // A loop keeps the code small. The second column moves into the first one's registers.
#pragma unroll 1
        for (int side = 0; side < 2; side++) {
            int x = 2 * threadIdx.x + side;
            int3 top = make_int3(corner.x + x, corner.y + threadIdx.y * ROWS, corner.z);
            if (x >= nlm.patch_x && x < 2 * LANES - nlm.patch_x) {
                store_column(job, top, terms[0], [&](float mean) {
                    return Samples::HAS_RICIAN && nlm.rician ? nlm.rician_result(mean) : mean;
                });
            }
#pragma unroll
            for (int i = 0; i < ROWS * C; i++) terms[0][i / C][i % C] = terms[1][i / C][i % C];
        }
    }

    __device__ void run() {
        int3 corner = make_int3(job.start.x + blockIdx.x * 2 * (LANES - nlm.patch_x) - nlm.patch_x,
                                job.start.y + blockIdx.y * blockDim.y * ROWS, job.start.z + blockIdx.z);
        if constexpr (IS_UNEVEN) {
            each_pixel<ROWS>([&](int side, int k) {
                int x = corner.x + 2 * threadIdx.x + side, y = corner.y + threadIdx.y * ROWS + k;
                sharpness[side][k] = nlm.sharpness * nlm.precision_at(x, y, corner.z);
            });
        }
        // The parts go round from the one with o = 0, which holds the pixels themselves.
        int home = -(nlm.search.y % nlm.part_height), dy = home, dz = 0;
        do {
            add_part(corner, dy, dz, dy == home && dz == 0);
            dy = dy + nlm.part_height > nlm.search.y ? -nlm.search.y : dy + nlm.part_height;
            if (dy == home) dz = dz == nlm.search.z ? -nlm.search.z : dz + 1;
        } while (dy != home || dz != 0);
        store(corner);
    }
};

// BLOCKS is how many blocks of 128 threads a multiprocessor should hold, which limits the registers.
#define NLM_KERNEL(name, BLOCKS, ...)                                                              \
    extern "C" __global__ void __launch_bounds__(128, BLOCKS) name(const Job job, const Nlm nlm) { \
        NlmThread<__VA_ARGS__>{job, nlm}.run();                                                    \
    }
