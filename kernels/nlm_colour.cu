// Non-local means of colour of any type, with a flat patch. The formula is in nlm.cuh.
#include "nlm.cuh"

// Six rows are the most that fit in registers with the largest patch.
// name, blocks, samples, lanes, rows, largest patch, square patches
NLM_KERNEL(nlm_colour, 2, Floats<3, 0>, 32, 6, 5, 1, 2, 3, 4, 5)
