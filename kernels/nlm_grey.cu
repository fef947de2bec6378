// Non-local means of one component, with a flat patch. The formula is in nlm.cuh.
#include "nlm_columns.cuh"

// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_grey, 3, Floats<1, 0>, 32, 8, 4, 3, 3, 2, 3)
NLM_KERNEL(nlm_grey_any, 3, Floats<1, 0>, 32, 8, 1, 1, 5, 1, 4, 5, ANY_PATCH)
