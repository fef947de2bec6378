// Reads and writes many samples of a line at once, so that a thread chooses the sample type once and has all its loads
// in flight together. A thread takes one lane, and neighbouring threads take neighbouring samples of a row: accesses
// are then coalesced for any type, any number of lanes and any alignment.
#pragma once
#include "job.cuh"

enum Axis { X, Y, Z };

// One lane of a voxel, in the raster's coordinates.
struct Sample {
    int x, y, z, lane;

    __device__ int along(int axis) const { return axis == X ? x : axis == Y ? y : z; }
};

// The sample that lies `count` samples into a row of interleaved lanes that starts at (x, y, z).
__device__ inline Sample sample_in_row(int x, int y, int z, unsigned count, int lanes) {
    unsigned voxels = lanes == 1 ? count : lanes == 3 ? count / 3 : count / 4;
    return {x + (int)voxels, y, z, (int)(count - voxels * lanes)};
}

// base + count · stride in global memory. Only in this form does the assembler keep it as one instruction, not three.
__device__ inline size_t address_of(size_t base, unsigned count, unsigned stride) {
    unsigned low, high;
    asm("mad.lo.cc.u32 %0,%2,%3,%4;\nmadc.hi.u32 %1,%2,%3,%5;"
        : "=&r"(low), "=r"(high)
        : "r"(count), "r"(stride), "r"((unsigned)base), "r"((unsigned)(base >> 32)));
    size_t address;
    asm("mov.b64 %0,{%1,%2};" : "=l"(address) : "r"(low), "r"(high));
    return address;
}

// Integers are widened by the load, since converting 32 bits to float is four times as fast as converting 8 or 16. Those
// of 16 bits are taken as signed.
template <int BYTES>
__device__ int load_bits(size_t address) {
    int bits;
    if constexpr (BYTES == 1) asm("ld.global.nc.u8 %0,[%1];" : "=r"(bits) : "l"(address));
    else if constexpr (BYTES == 2) asm("ld.global.nc.s16 %0,[%1];" : "=r"(bits) : "l"(address));
    else asm("ld.global.nc.u32 %0,[%1];" : "=r"(bits) : "l"(address));
    return bits;
}

template <int BYTES>
__device__ float load_sample(size_t address, int type) {
    int bits = load_bits<BYTES>(address);
    if constexpr (BYTES == 4) return __int_as_float(bits);
    else return BYTES == 2 ? bits & (type == U16 ? 0xffff : ~0) : bits;
}

// Integers are clamped and rounded to nearest.
template <int BYTES>
__device__ void store_sample(size_t address, int type, float value) {
    if constexpr (BYTES == 1) {
        int bits;
        asm("cvt.rni.sat.u8.f32 %0,%1;" : "=r"(bits) : "f"(value));
        asm volatile("st.global.u8 [%0],%1;" ::"l"(address), "r"(bits));
    } else if constexpr (BYTES == 2) {
        // Adding 1.5 · 2²³ leaves the nearest integer in the low bits.
        float least = type == U16 ? 0.f : -32768.f, rounded = fminf(fmaxf(value, least), least + 65535.f) + 12582912.f;
        asm volatile("st.global.u16 [%0],%1;" ::"l"(address), "r"(__float_as_int(rounded)));
    } else {
        asm volatile("st.global.f32 [%0],%1;" ::"l"(address), "f"(value));
    }
}

// The samples of a block along an axis. Places on it count from the sample that it was made with, which may lie
// outside the block: reads follow the edge rule.
struct Line {
    size_t base;
    // In bytes. With 32 bits an address is one multiply-add; src/filters/separable.rs refuses what needs more.
    unsigned stride;
    int origin, last, type;

    __device__ Line(const Block& block, Sample at, int axis) : type(block.type) {
        auto within = [&](int other, int place, int size) { return axis == other ? 0 : max(min(place, size - 1), 0); };
        int3 size = block.size, from{at.x - block.start.x, at.y - block.start.y, at.z - block.start.z};
        unsigned sample_bytes = 1 << (type + 1 >> 1), voxel_bytes = sample_bytes * block.lanes;
        unsigned row_bytes = voxel_bytes * size.x, row = within(Z, from.z, size.z) * size.y + within(Y, from.y, size.y);
        unsigned in_row = within(X, from.x, size.x) * voxel_bytes + min(at.lane, block.lanes - 1) * sample_bytes;
        base = address_of(__cvta_generic_to_global(block.data) + in_row, row, row_bytes);
        stride = axis == X ? voxel_bytes : axis == Y ? row_bytes : row_bytes * size.y;
        origin = axis == X ? from.x : axis == Y ? from.y : from.z;
        last = (axis == X ? size.x : axis == Y ? size.y : size.z) - 1;
    }

    // value[k] = the sample at place(k), in stored units. With holes, all blocks are f32.
    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
        unsigned at[K];
#pragma unroll
        for (int k = 0; k < K; k++) at[k] = max(min(origin + place(k), last), 0);
        if (HAS_HOLES || type == F32) read_as<4>(value, at);
        else if (type == U8) read_as<1>(value, at);
        else read_as<2>(value, at);
    }

    // Writes the first `count` values to the places 0, step, 2 · step and so on.
    template <int K>
    __device__ void write(const float (&value)[K], int step, int count) const {
        if (HAS_HOLES || type == F32) write_as<4>(value, step, count);
        else if (type == U8) write_as<1>(value, step, count);
        else write_as<2>(value, step, count);
    }

   private:
    template <int BYTES, int K>
    __device__ void read_as(float (&value)[K], const unsigned (&at)[K]) const {
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = load_sample<BYTES>(address_of(base, at[k], stride), type);
    }

    template <int BYTES, int K>
    __device__ void write_as(const float (&value)[K], int step, int count) const {
        size_t first = address_of(base, origin, stride);
#pragma unroll
        for (int k = 0; k < K; k++)
            if (k < count) store_sample<BYTES>(address_of(first, k, step * stride), type, value[k]);
    }
};

// The gain is a power of two, so this one instruction rounds as (stored − offset) · gain does.
__device__ inline float finite_working(const Load& load, float stored) {
    return fmaf(stored, load.gain, -load.offset * load.gain);
}

#ifdef HOLES
// A line of the job's source, read in working units, and as its role says: times the weights, or as those alone.
struct SourceLine {
    Line line;
    const Job& job;
    Sample at;
    int axis, start;
    bool only_weights;

    __device__ SourceLine(const Job& job, Sample at, int axis)
        : line(job.source, at, axis), job(job), at(at), axis(axis), start(line.origin),
          only_weights(job.holes.only_weights) {}

    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
        const Holes& holes = job.holes;
        line.read(value, place);
        if (!holes.weighs) return;
        if (holes.samples.data == job.source.data && !holes.opacity.data) {
#pragma unroll
            for (int k = 0; k < K; k++)
                value[k] = !isfinite(value[k]) ? 0.f : only_weights ? 1.f : finite_working(job.load, value[k]);
            return;
        }
        float weight[K], alpha[K];
        beside(holes.samples, 0).read(weight, place);
        if (holes.opacity.data) beside(holes.opacity, 3).read(alpha, place);
#pragma unroll
        for (int k = 0; k < K; k++) {
            weight[k] = holes.opacity.data ? holes.weight(weight[k], alpha[k]) : isfinite(weight[k]);
            value[k] = only_weights || weight[k] == 0.f ? weight[k] : weight[k] * finite_working(job.load, value[k]);
        }
    }

    // The same places in another block.
    __device__ Line beside(const Block& block, int lane) const {
        Line other(block, {at.x, at.y, at.z, lane}, axis);
        other.origin += line.origin - start;
        return other;
    }
};
#else
// A line of the job's source, read in working units.
struct SourceLine {
    Line line;
    Load load;

    __device__ SourceLine(const Job& job, Sample at, int axis) : line(job.source, at, axis), load(job.load) {}

    template <int K, class Place>
    __device__ void read(float (&value)[K], Place place) const {
        line.read(value, place);
        to_working_units(value);
    }

    template <int K>
    __device__ void to_working_units(float (&value)[K]) const {
        if (!load.has_fill && load.offset == 0.f && load.gain == 1.f) return;
        if (load.has_fill) {
#pragma unroll
            for (int k = 0; k < K; k++) value[k] = isfinite(value[k]) ? value[k] : load.fill;
        }
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = finite_working(load, value[k]);
    }
};
#endif

template <int K>
__device__ void to_stored_units(const Job& job, float (&value)[K]) {
    if (job.store_gain == 1.f && job.original_load.offset == 0.f) return;
#pragma unroll
    for (int k = 0; k < K; k++) value[k] = value[k] * job.store_gain + job.original_load.offset;
}

// The same where the step's input has a say. It blends in working units, since sharpening magnifies the rounding.
template <int K>
__device__ void to_stored_units(const Job& job, float (&value)[K], const float (&original)[K], int lane) {
    const Load& load = job.original_load;
    if (job.mix < 1.f) {
#pragma unroll
        for (int k = 0; k < K; k++) {
            float own = finite_working(load, original[k]);
            value[k] = own + job.mix * (value[k] - own);
        }
    }
    to_stored_units(job, value);
    if (load.has_fill) {
#pragma unroll
        for (int k = 0; k < K; k++)
            if (!isfinite(original[k])) value[k] = job.target.type == F32 ? original[k] : load.fill;
    }
#pragma unroll
    for (int k = 0; k < K; k++) value[k] = lane == 3 ? original[k] : value[k];
}

// Finishes working values and stores them `step` apart along an axis from `at`, as far as the job's region goes. What
// is given for an alpha lane is ignored.
template <int K>
__device__ void store_line(const Job& job, Sample at, int axis, int step, float (&value)[K]) {
    if (!job.covers(at.x, at.y, at.z)) return;
    if (HAS_HOLES && job.holes.divisor.data) {
        float total[K];
        Line(job.holes.divisor, at, axis).read(total, [&](int k) { return k * step; });
#pragma unroll
        for (int k = 0; k < K; k++) value[k] = __fdividef(value[k], fmaxf(total[k], 1e-37f));
    }
    if (job.reads_original) {
        float original[K];
        Line(job.original, at, axis).read(original, [&](int k) { return k * step; });
        to_stored_units(job, value, original, at.lane);
    } else {
        to_stored_units(job, value);
    }
    int end = axis == X ? job.start.x + job.size.x : axis == Y ? job.start.y + job.size.y : job.start.z + job.size.z;
    Line(job.target, at, axis).write(value, step, (end - at.along(axis) + step - 1) / step);
}
