// nlm_colour.cu for noise that varies.
#define UNEVEN
#include "nlm_columns.cuh"

// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_colour, 2, Floats<3, 0>, 32, 6, 4, 3, 3, 2, 3)
NLM_KERNEL(nlm_colour_any, 2, Floats<3, 0>, 32, 6, 1, 1, 5, ANY_PATCH)
