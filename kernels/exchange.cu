// to[i] = from[i], where one side is pinned host memory. For a small amount this is quicker than the copy engine, which
// takes microseconds to hand over to a kernel and back.
extern "C" __global__ void copy_words(unsigned* to, const unsigned* from, size_t count) {
    size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) to[at] = from[at];
}
