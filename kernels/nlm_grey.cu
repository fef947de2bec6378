// Non-local means of one component, with a square patch of radius 0 to 5. The formula is in nlm.cuh.
#include "nlm_tiled.cuh"

// name, patch radius, lanes, rows, blocks, samples
TILED_NLM(nlm_grey_0, 0, 32, 8, 4, Floats<1, 0>)
TILED_NLM(nlm_grey_1, 1, 32, 8, 4, Floats<1, 0>)
TILED_NLM(nlm_grey_2, 2, 32, 8, 4, Floats<1, 0>)
TILED_NLM(nlm_grey_3, 3, 32, 8, 4, Floats<1, 0>)
TILED_NLM(nlm_grey_4, 4, 32, 8, 4, Floats<1, 0>)
TILED_NLM(nlm_grey_5, 5, 32, 8, 4, Floats<1, 0>)
