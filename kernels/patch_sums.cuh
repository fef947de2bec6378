// Sums over patches, for a thread that has two neighbouring columns of ROWS pixels: down the columns in registers, and
// along the rows by shuffle. No sum ever subtracts, so a bright region leaves no rounding error in a dark one.
#pragma once
#include "weighted.cuh"

// Calls visit(side, k) for each of the thread's pixels.
template <int ROWS, class Visit>
__device__ void each_pixel(Visit visit) {
    repeat<2 * ROWS>([&](int i) { visit(i % 2, i / 2); });
}

// Only an integer sum has a seed other than 0.
template <class Word>
__device__ Word with_seed(Word sum, Word) {
    return sum;
}

__device__ inline int with_seed(int sum, int seed) { return sum + seed; }

// sums[side][k] = seed + rows k..k+2P, where add_row(sum, side, j) adds row j. Up to 2P + 2 such windows meet at one
// boundary, so each is a sum upwards from there plus one downwards from there (van Herk, 1992).
template <int P, class Word, int ROWS, class AddRow>
__device__ void sum_down(Word (&sums)[2][ROWS], Word seed, AddRow add_row) {
#pragma unroll
    for (int first = 0; first < ROWS; first += 2 * P + 2) {
        int boundary = first + 2 * P + 1;
        Word above[2] = {seed, seed}, below[2] = {};
        each_pixel<2 * P + 1>([&](int side, int step) {
            int j = boundary - 1 - step;
            above[side] = add_row(above[side], side, j);
            if (j < ROWS) sums[side][j] = above[side];
        });
        each_pixel<2 * P + 1>([&](int side, int step) {
            int k = first + 1 + step;
            if (k >= ROWS) return;
            below[side] = add_row(below[side], side, k + 2 * P);
            sums[side][k] = k == boundary ? with_seed(below[side], seed) : sums[side][k] + below[side];
        });
    }
}

// The same for a radius that is known only at run time.
template <int MAX_RADIUS, class Word, int ROWS>
__device__ void sum_down_any(Word (&sums)[2][ROWS], Word seed, const Word (&rows)[2][ROWS + 2 * MAX_RADIUS],
                             int radius) {
    each_pixel<ROWS>([&](int side, int k) { sums[side][k] = with_seed(rows[side][k], seed); });
#pragma unroll
    for (int j = 1; j <= MAX_RADIUS; j++) {
        if (j > radius) break;
        each_pixel<ROWS>([&](int side, int k) { sums[side][k] += rows[side][k + 2 * j - 1] + rows[side][k + 2 * j]; });
    }
}

// The sum of the thread so many lanes before this one, or after it. One that is not a number has an overload.
template <bool BEFORE, class Word>
__device__ Word from_lane(Word sum, int lanes) {
    return BEFORE ? __shfl_up_sync(WHOLE_WARP, sum, lanes) : __shfl_down_sync(WHOLE_WARP, sum, lanes);
}

// Turns each column's sums into what, with `common`, makes those of the 2·radius + 1 columns around it.
template <int MAX_RADIUS, class Word, int ROWS>
__device__ void sum_across(Word (&sums)[2][ROWS], Word (&common)[ROWS], int radius) {
    if (radius == 0) return repeat<ROWS>([&](int k) { common[k] = {}; });
    auto before = [](Word sum, int lanes) { return from_lane<true>(sum, lanes); };
    auto after = [](Word sum, int lanes) { return from_lane<false>(sum, lanes); };
    // Both columns take all of the nearer lanes, and differ only in what they take from `reach` lanes away.
    int reach = (radius + 1) / 2;
    Word pair[ROWS];
    repeat<ROWS>([&](int k) { common[k] = pair[k] = sums[0][k] + sums[1][k]; });
#pragma unroll
    for (int lanes = 1; lanes < (MAX_RADIUS + 1) / 2; lanes++) {
        if (lanes == reach) break;
        repeat<ROWS>([&](int k) { common[k] += before(pair[k], lanes) + after(pair[k], lanes); });
    }
    repeat<ROWS>([&](int k) {
        Word left = before(sums[1][k], reach), right = after(sums[0][k], reach);
        sums[0][k] = left, sums[1][k] = right;
    });
    if (radius % 2 == 0) {
        repeat<ROWS>([&](int k) {
            Word left = before(pair[k], reach) + sums[1][k], right = after(pair[k], reach) + sums[0][k];
            sums[0][k] = left, sums[1][k] = right;
        });
    }
}
