// Non-local means of one component with 3×3×3 patches, two slices at once. The formula is in nlm.cuh.
//
// A thread has two columns of ROWS voxels in each of two slices, whose patches share their middle layers. It goes down
// the neighbours' rows once for several offsets, and keeps of each offset only the sums of the two rows before.
#include "nlm.cuh"

constexpr int LANES = 16, THREADS = 64, ROWS = 8;
// The tile is Stack[row][even or odd column][PITCH], which holds the widest search.
constexpr int PITCH = LANES + 7, ROW = 2 * PITCH;

// A voxel in the four slices that the patches of two cover.
struct alignas(16) Stack {
    float layer[4];
};

// A place in the tile for each of a thread's two columns.
struct Columns {
    const Stack *left, *right;

    __device__ Columns below(int rows) const { return {left + rows * ROW, right + rows * ROW}; }
    __device__ void read(Stack (&row)[2]) const { row[0] = *left, row[1] = *right; }
};

// Two columns by two slices.
struct Four {
    float at[2][2];
};

template <class Visit>
__device__ void each_of_four(Visit visit) {
    repeat<4>([&](int i) { visit(i / 2, i % 2); });
}

// With even noise, samples are staged times the root of the sharpness, so that a patch's sum is its exponent, and what is
// averaged is the sample or its square. Any other case is UNEVEN.
enum Kind { PLAIN, RICIAN, UNEVEN };

template <Kind KIND>
struct SlabThread {
    static constexpr bool EVEN = KIND != UNEVEN;
    const Job& job;
    const Nlm& nlm;
    // A ninth of the allowance is taken off each sum along z.
    float scale, start;
    Stack own[ROWS + 2][2];
    Four terms[ROWS], weights[ROWS], sharpness[ROWS];

    static __device__ int place(int column) { return column % 2 * PITCH + column / 2; }

    // Makes the tile that of the four slices from `corner` on. If it `follows`, it holds the first three already.
    __device__ void fill(Stack* tile, int3 corner, bool follows) const {
        int2 size = make_int2(2 * (LANES + nlm.search.x), THREADS / LANES * ROWS + 2 + 2 * nlm.search.y);
        __syncthreads();
        if (follows) {
#pragma unroll 8
            for (int at = threadIdx.y * LANES + threadIdx.x; at < size.y * ROW; at += THREADS) {
                Stack was = tile[at];
                tile[at] = {was.layer[1], was.layer[2], was.layer[3]};
            }
            __syncthreads();
        }
#pragma unroll 1
        for (int layer = follows ? 3 : 0; layer < 4; layer++) {
            stage<1, 15>(job, {corner.x, corner.y, corner.z + layer}, size, [&](int x, int y, const float (&value)[1]) {
                tile[y * ROW + place(x)].layer[layer] = (value[0] - nlm.pivot) * scale;
            });
        }
        __syncthreads();
    }

    // The squared differences of a row, summed along z.
    __device__ Four row_sums(const Stack (&row)[2], int j) const {
        Four sums;
        repeat<2>([&](int side) {
            float d[4];
            repeat<4>([&](int l) { d[l] = row[side].layer[l] - own[j][side].layer[l]; });
            float middle = fmaf(d[1], d[1], fmaf(d[2], d[2], start));
            sums.at[side][0] = fmaf(d[0], d[0], middle), sums.at[side][1] = fmaf(d[3], d[3], middle);
        });
        return sums;
    }

    // Adds one neighbour to each voxel of row k, given the sums of its patch's columns.
    __device__ void add_row(int k, const Four& sums, const Four& term) {
        repeat<2>([&](int slice) {
            float pair = sums.at[0][slice] + sums.at[1][slice];
            float edges[2] = {from_lane<true>(sums.at[1][slice], 1), from_lane<false>(sums.at[0][slice], 1)};
            repeat<2>([&](int side) {
                float sum = pair + edges[side];
                float weight = EVEN ? power_of_two(-fmaxf(sum, 0.f)) : nlm.weight(sum, sharpness[k].at[side][slice], 0.f);
                weights[k].at[side][slice] += weight;
                terms[k].at[side][slice] += weight * term.at[side][slice];
            });
        });
    }

    // Adds COUNT offsets down a column of the window. `ahead` holds their first row, which was read a row early, and gets
    // the first of those that follow.
    template <int COUNT>
    __device__ void add_steps(Columns columns, Columns following, Stack (&ahead)[2]) {
        // Two rows of voxels share the sum of the two rows that both their patches cover.
        Four single[COUNT], pair[COUNT], term;
        repeat<ROWS + 1 + COUNT>([&](int y) {
            Stack row[2] = {ahead[0], ahead[1]};
            (y < ROWS + COUNT ? columns.below(y + 1) : following).read(ahead);
            repeat<COUNT>([&](int step) {
                int j = y - step;
                if (j < 0 || j >= ROWS + 2) return;
                Four next = row_sums(row, j), sums;
                each_of_four([&](int side, int slice) {
                    float &one = single[step].at[side][slice], &two = pair[step].at[side][slice];
                    float entering = next.at[side][slice];
                    if (j % 2 == 1) {
                        if (j >= 2) sums.at[side][slice] = two + entering;
                        two = entering;
                    } else {
                        if (j >= 2) two += entering, sums.at[side][slice] = one + two;
                        one = entering;
                    }
                });
                if (j >= 2) add_row(j - 2, sums, term);
            });
            each_of_four([&](int side, int slice) {
                float value = row[side].layer[1 + slice];
                float factor = KIND == PLAIN ? 1.f : KIND == RICIAN ? value : fmaf(value, nlm.square, nlm.linear);
                term.at[side][slice] = value * factor;
            });
        });
    }

    // Two offsets at a time are as many as the instruction cache repays.
    __device__ void add_window(const Stack* mine) {
        auto top = [&](int column) { return Columns{mine + place(column), mine + place(column + 1)}; };
        Stack ahead[2];
        top(0).read(ahead);
#pragma unroll 1
        for (int column = 0; column <= 2 * nlm.search.x; column++) {
            Columns columns = top(column);
#pragma unroll 1
            for (int pairs = nlm.search.y; pairs > 0; pairs--, columns = columns.below(2))
                add_steps<2>(columns, columns.below(2), ahead);
            add_steps<1>(columns, top(column + 1), ahead);
        }
    }

    __device__ void store(int3 first) {
        repeat<ROWS>([&](int k) {
            each_of_four([&](int side, int slice) {
                float& mean = terms[k].at[side][slice];
                mean *= inverse(weights[k].at[side][slice] * (KIND == RICIAN ? scale * scale : scale));
                if (!EVEN) mean -= nlm.excess_bias(sharpness[k].at[side][slice]);
            });
        });
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
            int side = i % 2, slice = i / 2, x = 2 * threadIdx.x + side;
            float column[ROWS][1];
            repeat<ROWS>([&](int k) {
                const Four& means = terms[k];
                column[k][0] = side ? (slice ? means.at[1][1] : means.at[1][0]) : slice ? means.at[0][1] : means.at[0][0];
            });
            if (x == 0 || x == 2 * LANES - 1) continue;
            store_column(job, {first.x + side, first.y, first.z + slice}, column,
                         [&](float mean) { return nlm.rician ? nlm.rician_result(mean) : mean; });
        }
    }

    __device__ void run() {
        extern __shared__ float4 shared[];
        Stack* tile = (Stack*)shared;
        const Stack* mine = tile + threadIdx.y * ROWS * ROW + threadIdx.x;
        int3 corner = make_int3(job.start.x + blockIdx.x * 2 * (LANES - 1) - 1,
                                job.start.y + blockIdx.y * (THREADS / LANES) * ROWS, job.start.z + 2 * blockIdx.z);
        int3 first = make_int3(corner.x + 2 * threadIdx.x, corner.y + threadIdx.y * ROWS, corner.z);
        scale = EVEN ? sqrtf(nlm.sharpness) : 1.f, start = EVEN ? nlm.allowance * (-1.f / 9) : 0.f;
        if constexpr (!EVEN) {
            repeat<ROWS>([&](int k) {
                each_of_four([&](int side, int slice) {
                    float precision = nlm.precision_at(first.x + side, first.y + k, first.z + slice);
                    sharpness[k].at[side][slice] = nlm.sharpness * precision;
                });
            });
        }
        // The window's slices go round from dz = 0, which holds the voxels themselves.
        int dz = 0;
        do {
            int3 from = make_int3(corner.x - nlm.search.x, corner.y - nlm.search.y - 1, corner.z + dz - 1);
            fill(tile, from, dz != 0 && dz != -nlm.search.z);
            if (dz == 0) {
                // Read together, each layer would share a register bank with the one that it is subtracted from.
                repeat<2 * (ROWS + 2)>([&](int i) {
                    const volatile Stack& stack = mine[(nlm.search.y + i / 2) * ROW + place(nlm.search.x + i % 2)];
                    repeat<4>([&](int l) { own[i / 2][i % 2].layer[l] = stack.layer[l]; });
                });
            }
            if (__any_sync(WHOLE_WARP, first.y < job.start.y + job.size.y)) add_window(mine);
            dz = dz == nlm.search.z ? -nlm.search.z : dz + 1;
        } while (dz != 0);
        store(first);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, 4) nlm_slabs(const Job job, const Nlm nlm) {
    SlabThread<PLAIN>{job, nlm}.run();
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) nlm_slabs_rician(const Job job, const Nlm nlm) {
    SlabThread<RICIAN>{job, nlm}.run();
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) nlm_slabs_uneven(const Job job, const Nlm nlm) {
    SlabThread<UNEVEN>{job, nlm}.run();
}
