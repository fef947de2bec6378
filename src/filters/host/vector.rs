//! Vector arithmetic on rows of numbers.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::prelude::*;

use super::Number;

/// `values[at..at + len]` within a tile. A 32-bit index cannot overflow, which halves the bounds checks.
#[inline(always)]
pub fn part<T>(values: &[T], at: usize, len: usize) -> &[T] {
    let at = at as u32 as usize;
    &values[at..at + len]
}

#[inline(always)]
pub fn part_mut<T>(values: &mut [T], at: usize, len: usize) -> &mut [T] {
    let at = at as u32 as usize;
    &mut values[at..at + len]
}

/// 128 bytes of neighbouring numbers: several registers at every level, which hides latency and shares a loop's cost.
#[derive(Clone, Copy)]
pub struct Run<S: Simd, N: Number = f32>(N::Vector<S>, N::Vector<S>);

/// The length of a [`Run`] of floats.
pub const RUN: usize = f32::RUN;

impl<S: Simd, N: Number> Run<S, N> {
    #[inline(always)]
    pub fn splat(simd: S, value: N) -> Self {
        let half = N::Vector::splat(simd, value);
        Self(half, half)
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[N], at: usize) -> Self {
        let (low, high) = part(values, at, N::RUN).split_at(N::RUN / 2);
        Self(N::Vector::from_slice(simd, low), N::Vector::from_slice(simd, high))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [N], at: usize) {
        let (low, high) = part_mut(values, at, N::RUN).split_at_mut(N::RUN / 2);
        self.0.store_slice(low);
        self.1.store_slice(high);
    }

    /// self · factor + term
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(N::mul_add(self.0, factor.0, term.0), N::mul_add(self.1, factor.1, term.1))
    }
}

impl<S: Simd> Run<S> {
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    /// `then` where it is a number, and 0 where it is NaN.
    #[inline(always)]
    pub fn unless_nan(self, then: Self) -> Self {
        let zero = fearless_simd::f32x16::splat(self.0.simd, 0.0);
        Self(self.0.simd_eq(self.0).select(then.0, zero), self.1.simd_eq(self.1).select(then.1, zero))
    }

    #[inline(always)]
    pub fn minus_exp2(self, simd: S) -> Self {
        Self(minus_exp2(simd, self.0), minus_exp2(simd, self.1))
    }
}

impl<S: Simd, N: Number> Add for Run<S, N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

macro_rules! float_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Run<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )*};
}
float_operators!(Sub sub, Mul mul, Div div);

/// What [`minus_exp2`] wants added to an exponent: 127, as in a float, and 256 to fix the place of the binary point.
pub const EXP2_BIAS: f32 = 383.0;

/// −2^(t − [`EXP2_BIAS`]) within a relative 1.2e-4, for a power up to 1. That stays above 2⁻⁹⁰, clear of denormals.
///
/// Between 256 and 512 a float's mantissa has 8 whole bits and 15 of a fraction f. Shifted up by 8, they are the exponent
/// and mantissa of the float 2^whole · (1 + f), so adding 2^f − 1 − f to t first makes that the power. The lowest bit of
/// t's own exponent lands in the sign, where it may stay: a weighted mean is the same if all weights are negative.
///
/// Unlike `bitcast`, `to_bits` and `from_bits` are not always inlined.
#[inline(always)]
pub fn minus_exp2<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, t: V) -> V {
    // The minimax cubic for 2^f − 1 − f that is 0 at 0.
    const CUBIC: [f32; 3] = [-0.304_883_2, 0.227_644_98, 0.077_067_05];
    let t = t.max(V::splat(simd, EXP2_BIAS - 90.0));
    let fraction = t - (t.bitcast::<V::Bits>() & (u32::MAX << 15)).bitcast::<V>();
    let slope = fraction.mul_add(CUBIC[2], CUBIC[1]).mul_add(fraction, CUBIC[0]);
    (slope.mul_add(fraction, t).bitcast::<V::Bits>() << 8u32).bitcast()
}

/// −2^exponent within a relative 4e-6, in the same range, for three more operations.
#[inline(always)]
pub fn precise_minus_exp2<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, exponent: V) -> V {
    // The minimax quartic for 2^f − 1 that is 0 at 0.
    const QUARTIC: [f32; 4] = [0.693_044_6, 0.241_281_34, 0.052_240_75, 0.013_427_509];
    let exponent = exponent.max(V::splat(simd, -90.0));
    let (whole, fraction) = (exponent.floor(), exponent - exponent.floor());
    let slope = fraction.mul_add(QUARTIC[3], QUARTIC[2]).mul_add(fraction, QUARTIC[1]).mul_add(fraction, QUARTIC[0]);
    slope.mul_add(fraction, 1.0) * ((whole + EXP2_BIAS).bitcast::<V::Bits>() << 8u32).bitcast::<V>()
}

#[cfg(test)]
mod tests {
    use fearless_simd::f32x16;

    use super::*;
    use crate::cpu::{Level, vectorized, with_level};

    /// The fast ones, and the precise ones.
    fn powers(exponents: [f32; 16]) -> [[f32; 16]; 2] {
        vectorized!(simd => {
            let exponents = f32x16::load_array(simd, exponents);
            [*-minus_exp2(simd, exponents + EXP2_BIAS), *-precise_minus_exp2(simd, exponents)]
        })
    }

    #[test]
    fn powers_of_two_are_accurate_and_never_denormal() {
        for level in Level::supported() {
            with_level(level, || {
                for start in (0..80_000).step_by(16) {
                    let exponents = std::array::from_fn(|lane| -((start + lane) as f32) / 1000.0);
                    for (powers, tolerance) in powers(exponents).into_iter().zip([1.2e-4, 4e-6]) {
                        for (power, exponent) in powers.into_iter().zip(exponents) {
                            assert!(
                                (power / exponent.exp2() - 1.0).abs() < tolerance,
                                "2^{exponent} came out as {power}"
                            );
                        }
                    }
                }
                assert_eq!(powers([0.0; 16]), [[1.0; 16]; 2]);
                assert_eq!(powers([f32::NEG_INFINITY; 16]), [[2f32.powi(-90); 16]; 2]);
            });
        }
    }
}
