// Non-local means of colour of any type, with a flat patch. The formula is in nlm.cuh.
#include "nlm_columns.cuh"

// Six rows are the most that fit in registers with the largest patch.
// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_colour, 2, Floats<3, 0>, 32, 6, 7, 4, 3, 2, 3)
NLM_KERNEL(nlm_colour_any, 2, Floats<3, 0>, 32, 6, 1, 1, 5, 1, 4, 5, ANY_PATCH)
