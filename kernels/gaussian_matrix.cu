// The Gaussian of 8-bit samples as products with banded matrices, on the tensor cores. The formula is in gaussian.cuh,
// and src/filters/gaussian/matrix.rs plans the launch.
//
// Taps have 16 bits, and so have the results of the sweep along the rows. Both are split into two digits of 8 bits, and
// all sums are integers, so a result is the same in any tiling. A block goes down a strip, STEP rows at a time. Each warp
// has STEP columns of bytes, and a product along the rows leaves its results where the one down the columns needs them.
// Also for: 80
#if __CUDA_ARCH__ >= 800
#include "bytes.cuh"

constexpr int STEP = 32, WARPS = 8, WIDTH = STEP * WARPS;
// In bytes. The rows that a warp touches at once lie in different banks.
constexpr int SOURCE_PITCH = 4 * THREADS + 16, RESULT_PITCH = WIDTH + 8;
enum Digit { LOW, HIGH };

// The first row of a matrix, after STEP zeros. Low digits are signed.
template <int BYTES>
struct Band {
    // How many steps of its input a step of results takes.
    int steps;
    unsigned digits[2][BYTES / 4 + 1];
};

// The four digits from each place of a band on.
template <int BYTES>
struct Table {
    unsigned words[2][BYTES];

    __device__ void fill(const Band<BYTES>& band) {
        for (int at = threadIdx.x; at < STEP * (band.steps + 1); at += WIDTH)
            for (int digit = LOW; digit <= HIGH; digit++)
                words[digit][at] = __funnelshift_r(band.digits[digit][at / 4], band.digits[digit][at / 4 + 1], 8 * at);
    }

    // sums[half][n] += (16 rows of the matrix, over the columns of `step`) · samples[n]. The PTX manual's section on
    // mma.m16n8k32 says which lane holds what.
    template <Digit DIGIT>
    __device__ void multiply(int (&sums)[2][4][4], int step, const uint2 (&samples)[4]) const {
        int lane = threadIdx.x % 32;
        const unsigned* own = words[DIGIT] + STEP * (step + 1) + lane % 4 * 4 - lane / 4;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const unsigned* taps = own - i / 4 * 16;
            int(&sum)[4] = sums[i / 4][i % 4];
            uint2 b = samples[i % 4];
            if constexpr (DIGIT == LOW) {
                asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
                    : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
                    : "r"(taps[0]), "r"(taps[-8]), "r"(taps[16]), "r"(taps[8]), "r"(b.x), "r"(b.y));
            } else {
                asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
                    : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
                    : "r"(taps[0]), "r"(taps[-8]), "r"(taps[16]), "r"(taps[8]), "r"(b.x), "r"(b.y));
            }
        }
    }
};

// Enough for a radius of 32 with four lanes.
constexpr int ACROSS = 10 * STEP, DOWN = 4 * STEP;

// A warp's STEP rows after the sweep along them, in 256ths of a level, as four tiles of eight columns.
struct Swept {
    uint2 digits[2][4];
};

template <class Change>
__device__ void each_sum(int (&sums)[2][4][4], Change change) {
#pragma unroll
    for (int i = 0; i < 32; i++) sums[i / 16][i / 4 % 4][i % 4] = change(sums[i / 16][i / 4 % 4][i % 4]);
}

// Where a row is staged, so that a lane's results along the rows are those of four rows in a row.
constexpr __device__ int slot(int row) { return row & 0x11 | (row & 2) << 2 | (row & 12) >> 1; }

template <Digit DIGIT>
__device__ void add_rows(int (&sums)[2][4][4], const Table<ACROSS>& table, int steps, const unsigned char* own) {
#pragma unroll 2
    for (int step = 0; step < steps; step++) {
        uint2 samples[4];
#pragma unroll
        for (int n = 0; n < 4; n++) {
            const unsigned* words = (const unsigned*)(own + 8 * n * SOURCE_PITCH + STEP * step);
            samples[n] = {words[0], words[4]};
        }
        table.multiply<DIGIT>(sums, step, samples);
    }
}

__device__ inline Swept sweep_across(const Table<ACROSS>& table, int steps, const unsigned char* own) {
    int sums[2][4][4] = {};
    each_sum(sums, [](int) { return 128; });
    add_rows<LOW>(sums, table, steps, own);
    each_sum(sums, [](int sum) { return sum >> 8; });
    add_rows<HIGH>(sums, table, steps, own);
    Swept swept;
#pragma unroll
    for (int tile = 0; tile < 4; tile++) {
        unsigned pairs[4];
#pragma unroll
        for (int n = 0; n < 4; n++) {
            const int* two = sums[tile / 2][n] + tile % 2 * 2;
            pairs[n] = __byte_perm(two[0], two[1], 0x5140);
        }
        swept.digits[LOW][tile] = {__byte_perm(pairs[0], pairs[1], 0x5410), __byte_perm(pairs[2], pairs[3], 0x5410)};
        swept.digits[HIGH][tile] = {__byte_perm(pairs[0], pairs[1], 0x7632), __byte_perm(pairs[2], pairs[3], 0x7632)};
    }
    return swept;
}

// `recent` has the newest rows first.
template <int STEPS>
__device__ void sweep_down(const Table<DOWN>& table, const Swept (&recent)[STEPS], unsigned char* own) {
    int sums[2][4][4] = {};
    each_sum(sums, [](int) { return 1 << 23; });
#pragma unroll
    for (int age = 0; age < STEPS; age++) table.multiply<LOW>(sums, STEPS - 1 - age, recent[age].digits[LOW]);
    each_sum(sums, [](int sum) { return sum >> 8; });
#pragma unroll
    for (int age = 0; age < STEPS; age++) {
        table.multiply<LOW>(sums, STEPS - 1 - age, recent[age].digits[HIGH]);
        table.multiply<HIGH>(sums, STEPS - 1 - age, recent[age].digits[LOW]);
    }
    each_sum(sums, [](int sum) { return sum >> 8; });
#pragma unroll
    for (int age = 0; age < STEPS; age++) table.multiply<HIGH>(sums, STEPS - 1 - age, recent[age].digits[HIGH]);
#pragma unroll
    for (int i = 0; i < 16; i++) {
        const int* two = sums[i / 8][i % 4] + i / 4 % 2 * 2;
        *(unsigned short*)(own + i / 4 * 8 * RESULT_PITCH + i % 4 * 8) = __byte_perm(two[0], two[1], 0x51);
    }
}

struct Strips {
    // The bytes that a block reads to the left of its results, a multiple of four, and the rows above them.
    int margin, above;
    // A block's steps of results.
    int steps;
};

template <int STEPS>
__device__ void sweep(const Job& job, const Strips& strips, const Band<ACROSS>& across, const Band<DOWN>& down) {
    __shared__ __align__(16) unsigned char source[STEP * SOURCE_PITCH], results[STEP * RESULT_PITCH];
    __shared__ Table<ACROSS> across_table;
    __shared__ Table<DOWN> down_table;
    int first = first_byte(job, WIDTH), top = job.start.y + blockIdx.y * strips.steps * STEP;
    int bottom = min(top + strips.steps * STEP, job.start.y + job.size.y), z = job.start.z + blockIdx.z;
    int warp = threadIdx.x / 32, row = threadIdx.x % 32 / 4, quad = threadIdx.x % 4;

    // A thread stages a column of words in half of a step's rows.
    int byte = threadIdx.x % THREADS * 4, half = threadIdx.x / THREADS * (STEP / 2);
    bool stages = byte < WIDTH + 2 * strips.margin;
    WordLine line(job, first - strips.margin + byte, top - strips.above + half, z);
    unsigned words[STEP / 2];
    if (stages) line.read(words, [](int k) { return k; });
    across_table.fill(across), down_table.fill(down);

    Swept recent[STEPS] = {};
#pragma unroll 1
    for (int y = top - STEP * (STEPS - 1); y < bottom; y += STEP) {
        if (stages) {
#pragma unroll
            for (int k = 0; k < STEP / 2; k++) *(unsigned*)(source + (half + slot(k)) * SOURCE_PITCH + byte) = words[k];
        }
        __syncthreads();
        line.origin += STEP;
        if (stages && y + STEP < bottom) line.read(words, [](int k) { return k; });

#pragma unroll
        for (int age = STEPS - 1; age > 0; age--) recent[age] = recent[age - 1];
        recent[0] = sweep_across(across_table, across.steps, source + row * SOURCE_PITCH + STEP * warp + 4 * quad);
        if (y >= top) sweep_down(down_table, recent, results + row * RESULT_PITCH + STEP * warp + 2 * quad);
        __syncthreads();
        if (y < top) continue;

        constexpr int ROWS = STEP / 4;
        int column = threadIdx.x % (WIDTH / 4) * 4, from = threadIdx.x / (WIDTH / 4) * ROWS;
        unsigned done[ROWS];
#pragma unroll
        for (int k = 0; k < ROWS; k++) done[k] = *(unsigned*)(results + (from + k) * RESULT_PITCH + column);
        store_words(job, first + column, y + from, z, done);
    }
}

// For a radius down the columns of up to 16, and of up to 32.
extern "C" __global__ void __launch_bounds__(WIDTH, 2)
    gaussian_matrix(const Job job, const Strips strips, const Band<ACROSS> across, const Band<DOWN> down) {
    sweep<2>(job, strips, across, down);
}

extern "C" __global__ void __launch_bounds__(WIDTH, 2)
    gaussian_matrix_tall(const Job job, const Strips strips, const Band<ACROSS> across, const Band<DOWN> down) {
    sweep<3>(job, strips, across, down);
}
#endif
