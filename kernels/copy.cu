// out(p) = I(p), in the target's sample type. The smallest filter kernel there is.
#include "job.cuh"

template <int C>
__device__ void copy_voxel(const Job& job, int x, int y, int z) {
    float value[C];
    load_voxel(job, x, y, z, value);
    store_voxel(job, x, y, z, value);
}

extern "C" __global__ void copy(const Job job) {
    int x = job.start.x + blockIdx.x * blockDim.x + threadIdx.x;
    int y = job.start.y + blockIdx.y * blockDim.y + threadIdx.y;
    int z = job.start.z + blockIdx.z;
    if (!job.covers(x, y, z)) return;
    if (job.source.lanes == 1) copy_voxel<1>(job, x, y, z);
    else copy_voxel<3>(job, x, y, z);
}
