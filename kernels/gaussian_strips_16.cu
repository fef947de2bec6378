// gaussian_strips.cuh for a radius of up to 16.
constexpr int R = 16;
#include "gaussian_strips.cuh"
