//! The orthonormal cosine transform of a block, and its bands of frequency.

use std::array::from_fn;
use std::f32::consts::PI;
use std::sync::LazyLock;

pub const SIDE: usize = 8;
pub const COEFFICIENTS: usize = SIDE * SIDE;
/// Rings of coefficients, coarsest first. The mean is in none.
pub const BANDS: usize = 7;
/// The squared radii, in steps of the transform, up to which each band goes.
const BAND_ENDS: [usize; BANDS] = [2, 5, 10, 19, 32, 53, 98];
/// The typical radius of each.
pub const BAND_RADII: [f64; BANDS] = [1.14, 2.12, 3.03, 3.96, 5.15, 6.6, 8.3];

pub type Square = [[f32; SIDE]; SIDE];

/// The band of each coefficient, row by row. The mean is put with the coarsest.
pub const BAND_OF: [usize; COEFFICIENTS] = {
    let mut bands = [0; COEFFICIENTS];
    let mut index = 0;
    while index < COEFFICIENTS {
        while (index % SIDE).pow(2) + (index / SIDE).pow(2) > BAND_ENDS[bands[index]] {
            bands[index] += 1;
        }
        index += 1;
    }
    bands
};

pub const BAND_SIZES: [f64; BANDS] = {
    let mut sizes = [0.0; BANDS];
    let mut index = 1;
    while index < COEFFICIENTS {
        sizes[BAND_OF[index]] += 1.0;
        index += 1;
    }
    sizes
};

/// The colour of a coefficient on a chessboard. The two halves have independent noise, and alike detail.
pub const fn half_of(index: usize) -> usize {
    (index + index / SIDE) % 2
}

/// The sums of the squares of all coefficients but the mean, by half and band.
#[inline(always)]
pub fn energies(coefficients: &[f32; COEFFICIENTS]) -> [[f32; BANDS]; 2] {
    let mut energies = [[0.0; BANDS]; 2];
    // With constant places the sums stay in registers.
    macro_rules! rows {
        ($($y:literal)*) => {$(
            for index in (SIDE * $y).max(1)..SIDE * ($y + 1) {
                energies[half_of(index)][BAND_OF[index]] += coefficients[index] * coefficients[index];
            }
        )*};
    }
    rows!(0 1 2 3 4 5 6 7);
    energies
}

/// The rows of the transform of `N` samples.
pub fn cosines<const N: usize>() -> [[f32; N]; N] {
    let scale = |k: usize| (if k == 0 { 1.0 } else { 2.0 } / N as f32).sqrt();
    from_fn(|k| from_fn(|n| scale(k) * (PI * ((2 * n + 1) * k) as f32 / (2 * N) as f32).cos()))
}

/// Row by row, with the frequency along x fastest.
#[inline(always)]
pub fn transform(square: &Square) -> [f32; COEFFICIENTS] {
    static BASIS: LazyLock<[Square; 2]> = LazyLock::new(|| {
        let rows = cosines::<SIDE>();
        [rows, from_fn(|n| from_fn(|k| rows[k][n]))]
    });
    let [rows, columns] = &*BASIS;
    bytemuck::cast(product(&product(rows, square), columns))
}

#[inline(always)]
fn product(left: &Square, right: &Square) -> Square {
    let mut result = [[0.0; SIDE]; SIDE];
    for y in 0..SIDE {
        let mut sums = [0.0; SIDE];
        for k in 0..SIDE {
            for x in 0..SIDE {
                sums[x] += left[y][k] * right[k][x];
            }
        }
        result[y] = sums;
    }
    result
}
