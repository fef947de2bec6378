// Non-local means of one component, with a flat patch. The formula is in nlm.cuh.
#include "nlm.cuh"

// name, blocks, samples, lanes, rows, largest patch, square patches
NLM_KERNEL(nlm_grey, 3, Floats<1, 0>, 32, 8, 5, 1, 2, 3, 4, 5)
