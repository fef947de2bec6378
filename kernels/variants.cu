// One algorithm with its state in three places: SCA unmixing, x_k ← max(x_k + w_k, 0), where w = b − Gx follows each
// change of x and G_kk = 1. One thread has one pixel. kernels/unmix.cu is the kernel that the filter uses.

// The endmembers of sample:spectra.
constexpr int K = 6;

// src/bench/suites/variants.rs has the same layout. b, x and w each hold K planes of `pixels`.
struct Problem {
    const float* b;
    float *x, *w;
    float gram[K][K];
    int pixels, iterations;
};

// Element k of the state is at k · stride.
__device__ __forceinline__ void sca(const Problem& problem, int pixel, float* x, float* w, int stride) {
#pragma unroll
    for (int k = 0; k < K; k++) x[k * stride] = 0, w[k * stride] = problem.b[k * problem.pixels + pixel];
#pragma unroll 1
    for (int iteration = 0; iteration < problem.iterations; iteration++) {
#pragma unroll
        for (int k = 0; k < K; k++) {
            float next = fmaxf(x[k * stride] + w[k * stride], 0.f), fall = x[k * stride] - next;
            x[k * stride] = next;
#pragma unroll
            for (int j = 0; j < K; j++) w[j * stride] += problem.gram[k][j] * fall;
        }
    }
#pragma unroll
    for (int k = 0; k < K; k++) problem.x[k * problem.pixels + pixel] = x[k * stride];
}

extern "C" __global__ void sca_global(const Problem problem, int first, int end) {
    int pixel = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel < end) sca(problem, pixel, problem.x + pixel, problem.w + pixel, problem.pixels);
}

extern "C" __global__ void sca_shared(const Problem problem, int first, int end) {
    extern __shared__ float state[];
    int pixel = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel < end) sca(problem, pixel, state + threadIdx.x, state + K * blockDim.x + threadIdx.x, blockDim.x);
}

extern "C" __global__ void sca_registers(const Problem problem, int first, int end) {
    float x[K], w[K];
    int pixel = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel < end) sca(problem, pixel, x, w, 1);
}
