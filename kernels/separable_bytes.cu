// Box and Gaussian filters of 8-bit samples in one trip through memory: down four columns at once, and then along the
// rows of 16-bit results in shared memory. The formulas are in box.cu and gaussian.cuh.
//
// Read as a float, an integer n below 2^24 is n · 2^−149. So samples need no conversion, and a product rounds to an
// integer.
#include "bytes.cuh"

constexpr int RUN = 16, MAX_RADIUS = 32;
// A row of 16-bit results, with room for what a filter reads and does not use. Rows lie two banks apart.
constexpr int PITCH = 4 * THREADS + 4, OVERRUN = 256;

template <int STEP>
struct HalfLine {
    const unsigned short* data;

    template <int K, class Place>
    __device__ void read(unsigned (&value)[K], Place place) const {
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = data[place(k) * STEP];
    }
};

struct Box {
    int radius;
    // For the sweep along the rows: 1 / the samples of the whole window.
    float scale;

    // Calls visit(value) for the first 2 · radius places.
    template <class Source, class Visit>
    __device__ void head(const Source& line, const unsigned (&first)[RUN], Visit visit) const {
        auto some = [&](const unsigned (&value)[RUN], int count) {
#pragma unroll
            for (int k = 0; k < RUN; k += 2)
                if (k < count) visit(value[k]), visit(value[k + 1]);
        };
        some(first, 2 * radius);
#pragma unroll 1
        for (int done = RUN; done < 2 * radius; done += RUN) {
            unsigned value[RUN];
            line.read(value, [&](int k) { return done + k; });
            some(value, 2 * radius - done);
        }
    }

    // Two sums of 16 bits share a word.
    __device__ void down(const WordLine& line, uint2 (&out)[RUN]) const {
        unsigned leaving[RUN], entering[RUN];
        line.read(leaving, [](int k) { return k; });
        line.read(entering, [&](int k) { return 2 * radius + k; });
        auto low = [](unsigned word) { return __byte_perm(word, 0, 0x4140); };
        auto high = [](unsigned word) { return __byte_perm(word, 0, 0x4342); };
        uint2 sum = {};
        head(line, leaving, [&](unsigned word) { sum.x += low(word), sum.y += high(word); });
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            out[k] = {sum.x + low(entering[k]), sum.y + high(entering[k])};
            sum = {out[k].x - low(leaving[k]), out[k].y - high(leaving[k])};
        }
    }

    template <int STEP>
    __device__ void across(HalfLine<STEP> line, unsigned (&out)[RUN]) const {
        unsigned leaving[RUN], entering[RUN], sum = 0;
        line.read(leaving, [](int k) { return k; });
        line.read(entering, [&](int k) { return 2 * radius + k; });
        head(line, leaving, [&](unsigned value) { sum += value; });
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            sum += entering[k] - (k > 0 ? leaving[k - 1] : 0);
            out[k] = __float_as_uint(__uint_as_float(sum) * scale);
        }
    }
};

struct Bell {
    int radius;
    // From k = −radius on, times 256.
    float taps[2 * MAX_RADIUS + 1];

    // part(word, p) is the sample of line p that a word holds.
    template <int LINES, class Source, class Part>
    __device__ void convolve(const Source& line, float (&out)[LINES][RUN], Part part) const {
        // The samples from the one that the first result took last.
        unsigned window[2 * RUN];
        line.read(window, [](int k) { return k; });
        auto add_two = [&](int p, int done, int k) {
#pragma unroll
            for (int i = 0; i < RUN; i++) {
                out[p][i] = fmaf(taps[done + k + 1], part(window[i + k + 1], p), out[p][i]);
                out[p][i] = fmaf(taps[done + k + 2], part(window[i + k + 2], p), out[p][i]);
            }
        };
#pragma unroll
        for (int i = 0; i < LINES * RUN; i++) out[i / RUN][i % RUN] = taps[0] * part(window[i % RUN], i / RUN);
        int done = 0;
#pragma unroll 1
        while (done + RUN <= 2 * radius) {
#pragma unroll
            for (int i = 0; i < LINES * RUN; i += 2) add_two(i / RUN, done, i % RUN);
            done += RUN;
            if (done == 2 * radius) return;
            unsigned next[RUN];
            line.read(next, [&](int k) { return done + RUN + k; });
#pragma unroll
            for (int i = 0; i < 2 * RUN; i++) window[i] = i < RUN ? window[i + RUN] : next[i - RUN];
        }
#pragma unroll
        for (int p = 0; p < LINES; p++) {
#pragma unroll
            for (int k = 0; k < RUN - 2; k += 2) {
                if (done + k == 2 * radius) break;
                add_two(p, done, k);
            }
        }
    }

    // In 256ths of a level.
    __device__ void down(const WordLine& line, uint2 (&out)[RUN]) const {
        float sums[4][RUN];
        convolve(line, sums, [](unsigned word, int p) { return __uint_as_float(__byte_perm(word, 0, 0x4440 + p)); });
        auto pair = [&](int p, int k) {
            return __byte_perm(__float_as_uint(sums[p][k]), __float_as_uint(sums[p + 1][k]), 0x5410);
        };
#pragma unroll
        for (int k = 0; k < RUN; k++) out[k] = {pair(0, k), pair(2, k)};
    }

    template <int STEP>
    __device__ void across(HalfLine<STEP> line, unsigned (&out)[RUN]) const {
        float sums[1][RUN];
        convolve(line, sums, [](unsigned half, int) { return __uint_as_float(half); });
#pragma unroll
        for (int k = 0; k < RUN; k++) out[k] = __float_as_uint(sums[0][k] * 0x1p-16f);
    }
};

// A thread takes RUN voxels of one lane in one row at a time. `width` holds whole runs.
template <int LANES, class Filter>
__device__ void sweep_rows(const Filter& filter, const unsigned short* halves, unsigned char* bytes, int width) {
    int row = threadIdx.x % RUN;
#pragma unroll 1
    for (unsigned run = threadIdx.x / RUN;; run += blockDim.x / RUN) {
        int first = run / LANES * LANES * RUN + run % LANES;
        if (first >= width) break;
        unsigned out[RUN];
        filter.across(HalfLine<LANES>{halves + row * PITCH + first - LANES * filter.radius}, out);
#pragma unroll
        for (int k = 0; k < RUN; k++) bytes[row * PITCH + first + k * LANES] = out[k];
    }
}

template <class Filter>
__device__ void sweep(const Job& job, Layout layout, const Filter& across, const Filter& down) {
    __shared__ __align__(8) unsigned short halves[RUN * PITCH + OVERRUN];
    __shared__ __align__(4) unsigned char bytes[RUN * PITCH];
    int first = first_byte(job, layout.width), own = 4 * threadIdx.x;
    int y = job.start.y + blockIdx.y * RUN, z = job.start.z + blockIdx.z;
    uint2 sums[RUN];
    down.down(WordLine(job, first - layout.margin + own, y - down.radius, z), sums);
#pragma unroll
    for (int k = 0; k < RUN; k++) *(uint2*)(halves + k * PITCH + own) = sums[k];
    __syncthreads();

    if (job.source.lanes == 1) sweep_rows<1>(across, halves + layout.margin, bytes, layout.width);
    else if (job.source.lanes == 3) sweep_rows<3>(across, halves + layout.margin, bytes, layout.width);
    else sweep_rows<4>(across, halves + layout.margin, bytes, layout.width);
    __syncthreads();

    if (own >= layout.width) return;
    unsigned words[RUN];
#pragma unroll
    for (int k = 0; k < RUN; k++) words[k] = *(unsigned*)(bytes + k * PITCH + own);
    store_words(job, first + own, y, z, words);
}

extern "C" __global__ void __launch_bounds__(THREADS, 6)
    box_bytes(const Job job, const Layout layout, const Box across, const Box down) {
    sweep(job, layout, across, down);
}

extern "C" __global__ void __launch_bounds__(THREADS, 4)
    gaussian_bytes(const Job job, const Layout layout, const Bell across, const Bell down) {
    sweep(job, layout, across, down);
}
