// Nothing but multiply-adds, which shows the most arithmetic that a card can do.

// src/bench/roofline.rs counts with these. The chains are independent, so none waits for its last result.
constexpr int CHAINS = 8, UNROLLED = 32;

extern "C" __global__ void multiply_add(float* out, float factor, int rounds) {
    float chain[CHAINS], sum = 0;
    for (int k = 0; k < CHAINS; k++) chain[k] = threadIdx.x + k;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int k = 0; k < UNROLLED * CHAINS; k++) chain[k % CHAINS] = chain[k % CHAINS] * factor + 1.f;
    }
    for (int k = 0; k < CHAINS; k++) sum += chain[k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
