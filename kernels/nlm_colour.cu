// Non-local means of colour of any type, with a square patch of radius 0 to 5. The formula is in nlm.cuh.
#include "nlm_tiled.cuh"

// name, patch radius, lanes, rows, blocks, samples
TILED_NLM(nlm_colour_0, 0, 32, 6, 2, Floats<3, 0>)
TILED_NLM(nlm_colour_1, 1, 32, 6, 2, Floats<3, 0>)
TILED_NLM(nlm_colour_2, 2, 32, 6, 2, Floats<3, 0>)
TILED_NLM(nlm_colour_3, 3, 32, 6, 2, Floats<3, 0>)
TILED_NLM(nlm_colour_4, 4, 32, 6, 2, Floats<3, 0>)
TILED_NLM(nlm_colour_5, 5, 32, 6, 2, Floats<3, 0>)
