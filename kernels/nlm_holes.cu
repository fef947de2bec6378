// Non-local means with a flat patch, for input with missing samples. The formula is in nlm.cuh.
#define HOLES
#include "nlm_columns.cuh"

// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_grey, 2, Floats<1, 0>, 32, 8, 1, 1, 3, 2, 3)
NLM_KERNEL(nlm_grey_any, 2, Floats<1, 0>, 32, 8, 1, 1, 5, ANY_PATCH)
NLM_KERNEL(nlm_colour, 3, Floats<3, 0>, 32, 4, 1, 1, 3, 2, 3)
NLM_KERNEL(nlm_colour_any, 2, Floats<3, 0>, 32, 4, 1, 1, 5, ANY_PATCH)
