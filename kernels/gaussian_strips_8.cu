// gaussian_strips.cuh for a radius of up to 8.
constexpr int R = 8;
#include "gaussian_strips.cuh"
