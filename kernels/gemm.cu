// C = A · B for square row-major f32 matrices whose side is a multiple of 8.
//
// A block computes a tile of C from strips of A and B in shared memory, and fetches the next strips while it works on
// these. A thread keeps 8 × 8 sums in registers, so each 16 values read from shared memory feed 64 multiply-adds.

// src/bench/suites/gemm.rs launches with these.
constexpr int TILE = 128, THREADS = 256;
constexpr int DEPTH = 8;
// A's strip is stored transposed. The padding puts the two halves of a row into different banks.
constexpr int PITCH = TILE + 4;

// A thread's 8 rows or columns are two runs of 4, half a tile apart, which a warp reads without bank conflicts.
__device__ void read_runs(const float* line, float (&values)[8]) {
    *(float4*)values = *(const float4*)line;
    *(float4*)(values + 4) = *(const float4*)(line + TILE / 2);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    sgemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int n) {
    __shared__ __align__(16) float strip_a[2][DEPTH][PITCH], strip_b[2][DEPTH][TILE];
    int thread = threadIdx.x, top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    // A warp covers 4 × 8 threads' runs.
    int warp = thread / 32, lane = thread % 32;
    int row = 4 * (warp / 2 * 4 + lane / 8), column = 4 * (warp % 2 * 8 + lane % 8);

    // Beyond the edge the last row or columns are read again. Their sums are never stored.
    int a_row = thread / 2, a_depth = thread % 2 * 4;
    a += (size_t)min(top + a_row, n - 1) * n + a_depth;
    b += (size_t)warp * n + min(left + 4 * lane, n - 4);
    float4 next_a = *(const float4*)a, next_b = *(const float4*)b;

    float sum[8][8] = {};
    for (int done = DEPTH, half = 0; done <= n; done += DEPTH, half ^= 1) {
        strip_a[half][a_depth][a_row] = next_a.x;
        strip_a[half][a_depth + 1][a_row] = next_a.y;
        strip_a[half][a_depth + 2][a_row] = next_a.z;
        strip_a[half][a_depth + 3][a_row] = next_a.w;
        *(float4*)&strip_b[half][warp][4 * lane] = next_b;
        __syncthreads();
        if (done < n) {
            a += DEPTH, b += (size_t)DEPTH * n;
            next_a = *(const float4*)a, next_b = *(const float4*)b;
        }
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            __align__(16) float of_a[8], of_b[8];
            read_runs(&strip_a[half][k][row], of_a);
            read_runs(&strip_b[half][k][column], of_b);
#pragma unroll
            for (int i = 0; i < 8; i++) {
#pragma unroll
                for (int j = 0; j < 8; j++) sum[i][j] += of_a[i] * of_b[j];
            }
        }
    }

#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int j = 0; j < 8; j += 4) {
            int y = top + row + i % 4 + i / 4 * (TILE / 2), x = left + column + j / 4 * (TILE / 2);
            if (y >= n || x >= n) continue;
            *(float4*)(c + (size_t)y * n + x) = make_float4(sum[i][j], sum[i][j + 1], sum[i][j + 2], sum[i][j + 3]);
        }
    }
}
