// Non-local means of one component, with a cubic patch of radius 1 or 2. The formula is in nlm.cuh.
#include "nlm_tiled.cuh"

// Blocks are half a warp wide, since volumes are narrow and a last, mostly empty block costs as much as any.
// name, patch radius, lanes, rows, blocks, samples
TILED_NLM(nlm_volume_1, 1, 16, 8, 3, Floats<1, 1>)
TILED_NLM(nlm_volume_2, 2, 16, 8, 2, Floats<1, 2>)
