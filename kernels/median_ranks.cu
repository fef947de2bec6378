// out(p) = the median of I(p + o) over any window, by ranks.
//
// A block sorts one component of its tile, halo included, and gives each sample its own rank. For each x at which it
// has results, it then makes a set with a bit per rank: the samples within the radius of that x. The same goes for y
// and z. A window is the intersection of three such sets, and its median is at the middle one of the bits that are
// left. So a result looks at 32 samples per instruction, and the sort is shared by the whole tile.
#include "line.cuh"
#include "sorted.cuh"

// Samples per thread: four steps of the bitonic sort fit in registers between two trips through shared memory.
constexpr int HELD_BITS = 4, HELD = 1 << HELD_BITS;
// The tile's samples, their sets and their padding then fill the 48 KB.
constexpr int MAX_THREADS = 256;

struct Shape {
    int3 radius;
    // Results per block. With their halo they are at most HELD per thread, and the threads are a power of two.
    int3 results;
};

extern __shared__ uint4 shared_memory[];

// A gap after every HELD values spreads each way of reading them over the banks.
__device__ inline int padded(int index) { return index + (index >> HELD_BITS); }

// Numbers the voxels of a box, x fastest. The divisions are exact while the count times a side is below 2²⁰.
struct Numbering {
    int3 size;
    unsigned per_x, per_y;

    __device__ Numbering(int3 size) : size(size), per_x(0xfffffu / size.x + 1), per_y(0xfffffu / size.y + 1) {}

    __device__ int count() const { return size.x * size.y * size.z; }

    __device__ int3 voxel(unsigned number) const {
        int row = number * per_x >> 20, z = row * per_y >> 20;
        return {(int)number - row * size.x, row - z * size.y, z};
    }
};

// The steps of a bitonic merge that pair indices by each bit from `high` − 1 down to `low`, and then a multiplication.
// A thread holds the values whose indices differ only in the four bits from `shift`.
__device__ inline void merge_steps(float* values, int shift, int low, int high, float sign) {
    int below = threadIdx.x & ((1 << shift) - 1), stride = padded(1 << shift);
    float held[HELD], *first = values + padded((threadIdx.x - below) * HELD + below);
#pragma unroll
    for (int k = 0; k < HELD; k++) held[k] = first[k * stride];
#pragma unroll
    for (int bit = HELD_BITS - 1; bit >= 0; bit--) {
        if (shift + bit < low || shift + bit >= high) continue;
#pragma unroll
        for (int k = 0; k < HELD; k++) {
            if (k & 1 << bit) continue;
            float a = held[k], b = held[k | 1 << bit];
            held[k] = fminf(a, b), held[k | 1 << bit] = fmaxf(a, b);
        }
    }
#pragma unroll
    for (int k = 0; k < HELD; k++) first[k * stride] = held[k] * sign;
    __syncthreads();
}

// Sorts all threads' values into `sorted`. Runs that must descend are kept negated, so that every step ascends.
__device__ inline void sort_block(const float (&own)[HELD], float* sorted) {
    auto sign = [](int level) { return threadIdx.x * HELD >> level & 1 ? -1.f : 1.f; };
    float held[HELD];
#pragma unroll
    for (int k = 0; k < HELD; k++) held[k] = own[k] * sign(HELD_BITS);
    Sorted<HELD> run = sort<HELD>(held);
#pragma unroll
    for (int k = 0; k < HELD; k++)
        sorted[padded(threadIdx.x * HELD) + k] = run.at[k] * sign(HELD_BITS) * sign(HELD_BITS + 1);
    __syncthreads();
    int levels = 31 - __clz(blockDim.x * HELD);
#pragma unroll 1
    for (int level = HELD_BITS + 1; level <= levels; level++) {
        if (level > 2 * HELD_BITS) merge_steps(sorted, levels - HELD_BITS, 2 * HELD_BITS, level, 1.f);
        merge_steps(sorted, HELD_BITS, HELD_BITS, level, 1.f);
        merge_steps(sorted, 0, 0, HELD_BITS, sign(level) * sign(level + 1));
    }
}

// How many of the sorted values lie below each of a thread's own.
__device__ inline void count_below(const float (&own)[HELD], const float* sorted, int (&below)[HELD]) {
    // Places among the padded values, in bytes.
    unsigned at[HELD] = {};
#pragma unroll 1
    for (int step = blockDim.x * HELD / 2; step > 0; step /= 2) {
        const char* probes = (const char*)(sorted + padded(step - 1));
#pragma unroll
        for (int k = 0; k < HELD; k++)
            if (*(const float*)(probes + at[k]) < own[k]) at[k] += padded(step) * sizeof(float);
    }
#pragma unroll
    for (int k = 0; k < HELD; k++) below[k] = at[k] / 4 - at[k] / (4 * (HELD + 1));
}

// The sets of one axis, one for each coordinate at which the block has results.
struct Sets {
    unsigned* words;
    int pitch, count, radius;

    __device__ unsigned* end() const { return words + count * pitch; }
    __device__ const uint4* operator[](int coordinate) const { return (const uint4*)(words + coordinate * pitch); }

    // Marks the first set that has a sample at this coordinate of the tile, and the first after it that has not.
    __device__ void mark(int coordinate, int rank) const {
        unsigned bit = 1u << (rank & 31), *word = words + (rank >> 5);
        atomicXor(word + max(coordinate - 2 * radius, 0) * pitch, bit);
        if (coordinate + 1 < count) atomicXor(word + (coordinate + 1) * pitch, bit);
    }

    // Turns the marks into members, in one word of every set.
    __device__ void accumulate(int word) const {
        unsigned members = 0;
#pragma unroll 4
        for (int set = 0; set < count; set++) words[set * pitch + word] = members ^= words[set * pitch + word];
    }
};

// The place of the bit that has `skipped` set bits before it, among those that all the sets have.
template <bool DEEP>
__device__ int find_member(const uint4* xs, const uint4* ys, const uint4* zs, int skipped) {
    int group = 0;
    uint4 bits;
    for (;; group++) {
        uint4 x = xs[group], y = ys[group], z = DEEP ? zs[group] : y;
        bits = {x.x & y.x & z.x, x.y & y.y & z.y, x.z & y.z & z.z, x.w & y.w & z.w};
        int count = __popc(bits.x) + __popc(bits.y) + __popc(bits.z) + __popc(bits.w);
        if (count > skipped) break;
        skipped -= count;
    }
    int place = 128 * group;
    auto passes = [&](int count, int width) {
        if (count > skipped) return false;
        skipped -= count, place += width;
        return true;
    };
    if (passes(__popc(bits.x) + __popc(bits.y), 64)) bits.x = bits.z, bits.y = bits.w;
    if (passes(__popc(bits.x), 32)) bits.x = bits.y;
#pragma unroll
    for (int width = 16; width > 0; width /= 2)
        if (passes(__popc(bits.x << (32 - width)), width)) bits.x >>= width;
    return place;
}

// Loads the thread's share of the tile at `first`, by way of `staging`. Infinities fill what the tile leaves over.
__device__ inline void load_tile(const Job& job, Sample first, int3 radius, const Numbering& tile, float* staging,
                                 float (&own)[HELD]) {
#pragma unroll 4
    for (int k = 0; k < HELD; k++) {
        int number = k * blockDim.x + threadIdx.x;
        int3 at = tile.voxel(min(number, tile.count() - 1));
        size_t index = job.source.clamped_index(first.x + at.x - radius.x, first.y + at.y - radius.y,
                                                first.z + at.z - radius.z);
        float value = job.load.working(job.source.read(index + first.lane));
        staging[number] = number < tile.count() ? value : __int_as_float(0x7f800000);
    }
#pragma unroll
    for (int k = 0; k < HELD; k++) own[k] = staging[k * blockDim.x + threadIdx.x];
}

__device__ inline void clear(unsigned* words, int count) {
    __syncthreads();
    for (int k = threadIdx.x; k < count / 4; k += blockDim.x) ((uint4*)words)[k] = {};
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 4) median_ranks(const Job job, const Shape shape) {
    int components = min(job.source.lanes, 3), capacity = blockDim.x * HELD;
    Sample block = sample_in_row(0, blockIdx.y, blockIdx.z, blockIdx.x, components);
    int3 radius = shape.radius, most = shape.results, before{block.x * most.x, block.y * most.y, block.z * most.z};
    Sample first{job.start.x + before.x, job.start.y + before.y, job.start.z + before.z, block.lane};
    int3 size{min(most.x, job.size.x - before.x), min(most.y, job.size.y - before.y),
              min(most.z, job.size.z - before.z)};
    Numbering results(size), tile({size.x + 2 * radius.x, size.y + 2 * radius.y, size.z + 2 * radius.z});
    bool deep = tile.size.z > 1;

    // Until the sets are made, their room serves to stage the samples, and then to count off equal ones.
    float* sorted = (float*)shared_memory;
    unsigned* room = (unsigned*)(sorted + (padded(capacity) + 3) / 4 * 4);
    float own[HELD];
    int rank[HELD];
    load_tile(job, first, radius, tile, (float*)room, own);
    sort_block(own, sorted);
    count_below(own, sorted, rank);
    clear(room, capacity);
#pragma unroll
    for (int k = 0; k < HELD; k++)
        if (k * blockDim.x + threadIdx.x < tile.count()) rank[k] += atomicAdd(room + rank[k], 1);

    // Four words of padding put the same group of neighbouring sets in different banks.
    int words = capacity / 32, pitch = words + 4;
    Sets xs{room, pitch, size.x, radius.x}, ys{xs.end(), pitch, size.y, radius.y};
    Sets zs{ys.end(), pitch, size.z, radius.z};
    clear(room, zs.end() - room);
#pragma unroll
    for (int k = 0; k < HELD; k++) {
        int number = k * blockDim.x + threadIdx.x;
        if (number >= tile.count()) break;
        int3 at = tile.voxel(number);
        xs.mark(at.x, rank[k]), ys.mark(at.y, rank[k]);
        if (deep) zs.mark(at.z, rank[k]);
    }
    __syncthreads();
    // There are two threads for each word.
    if (threadIdx.x < words) xs.accumulate(threadIdx.x);
    else ys.accumulate(threadIdx.x - words), zs.accumulate(threadIdx.x - words);
    __syncthreads();

    int half = (2 * radius.x + 1) * (2 * radius.y + 1) * (2 * radius.z + 1) / 2;
    for (int number = threadIdx.x; number < results.count(); number += blockDim.x) {
        int3 at = results.voxel(number);
        int middle = deep ? find_member<true>(xs[at.x], ys[at.y], zs[at.z], half)
                          : find_member<false>(xs[at.x], ys[at.y], nullptr, half);
        // The last component's block carries the alpha lane too.
#pragma unroll 1
        for (int lane = first.lane; lane < (first.lane == 2 ? job.target.lanes : first.lane + 1); lane++) {
            float median[1] = {sorted[padded(middle)]};
            store_line(job, {first.x + at.x, first.y + at.y, first.z + at.z, lane}, X, 1, median);
        }
    }
}
