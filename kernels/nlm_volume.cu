// Non-local means with a patch that reaches 1 or 2 slices along z. The formula is in nlm.cuh.
#include "nlm_columns.cuh"

// Blocks are half a warp wide, since volumes are narrow and a last, mostly empty block costs as much as any. The more
// layers there are, the fewer rows fit in registers.
// name, blocks, samples, lanes, rows, long and short steps, largest patch, patches
NLM_KERNEL(nlm_grey_1, 2, Floats<1, 1>, 16, 8, 4, 3, 1, 1, ANY_PATCH)
NLM_KERNEL(nlm_grey_1_wide, 3, Floats<1, 1>, 16, 4, 1, 1, 2, 2, ANY_PATCH)
NLM_KERNEL(nlm_grey_2, 3 - HAS_HOLES, Floats<1, 2>, 16, 4, 1, 1, 2, 2, ANY_PATCH)
NLM_KERNEL(nlm_colour_1, 2, Floats<3, 1>, 16, 3, 1, 1, 2, ANY_PATCH)
NLM_KERNEL(nlm_colour_2, 2, Floats<3, 2>, 16, 2, 1, 1, 2, ANY_PATCH)
