// gaussian_strips.cuh for a radius of up to 12.
constexpr int R = 12;
#include "gaussian_strips.cuh"
