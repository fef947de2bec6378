//! What the blurs compute in: f32, or from 8 bits to 8 bits a 16-bit fixed point, of which a vector holds twice as many.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x32};

use super::Tile;
use super::load::Span;
use crate::cpu::vectorized;
use crate::filters::CpuJob;
use crate::raster::SampleType;

/// One level in fixed point. The sum of two values still fits.
pub const FIXED_ONE: u16 = 128;

/// Whether a pass may compute in fixed point, where each product is off by up to 1/256 of a level.
pub fn is_8_bit(job: &CpuJob<'_>) -> bool {
    [job.source.sample_type, job.target.sample_type] == [SampleType::U8; 2]
        && job.finish.is_some_and(|finish| finish.mix == 1.0)
}

pub trait Number: Pod + Send + Sync {
    /// Half a [`Run`](super::Run).
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
    const RUN: usize = 128 / size_of::<Self>();

    /// A factor from 0 to 1.
    fn factor(share: f64) -> Self;
    /// What a sum of so many products starts from, to make up for their rounding.
    fn start_of_sum(products: usize) -> Self;
    fn mul_add<S: Simd>(value: Self::Vector<S>, factor: Self::Vector<S>, term: Self::Vector<S>) -> Self::Vector<S>;
    /// Fills `row` with a span of the source.
    fn read(tile: &mut Tile<'_>, span: Span, at: [isize; 2], row: &mut [Self]);
    /// Stores a row that has the source's lanes.
    fn write(tile: &mut Tile<'_>, at: [usize; 2], row: &[Self]);
}

impl Number for f32 {
    type Vector<S: Simd> = f32x16<S>;

    fn factor(share: f64) -> Self {
        share as f32
    }

    #[inline(always)]
    fn start_of_sum(_: usize) -> Self {
        0.0
    }

    #[inline(always)]
    fn mul_add<S: Simd>(value: f32x16<S>, factor: f32x16<S>, term: f32x16<S>) -> f32x16<S> {
        value.mul_add(factor, term)
    }

    fn read(tile: &mut Tile<'_>, span: Span, at: [isize; 2], row: &mut [Self]) {
        tile.source.read(span, at, row);
    }

    fn write(tile: &mut Tile<'_>, at: [usize; 2], row: &[Self]) {
        tile.target.write(at, row, tile.source.lanes());
    }
}

impl Number for u16 {
    type Vector<S: Simd> = u16x32<S>;

    fn factor(share: f64) -> Self {
        (share * 65536.0).round() as u16
    }

    #[inline(always)]
    fn start_of_sum(products: usize) -> Self {
        (products / 2) as u16
    }

    #[inline(always)]
    fn mul_add<S: Simd>(value: u16x32<S>, factor: u16x32<S>, term: u16x32<S>) -> u16x32<S> {
        mul_high(value, factor) + term
    }

    fn read(tile: &mut Tile<'_>, span: Span, at: [isize; 2], row: &mut [Self]) {
        let ([bytes], inside) = (tile.source.stored::<u8, 1>(span, [at]), &mut row[span.inside()]);
        vectorized!(move _ => for (value, &byte) in inside.iter_mut().zip(bytes) {
            *value = u16::from(byte) * FIXED_ONE;
        });
        span.repeat_edges(row);
    }

    fn write(tile: &mut Tile<'_>, at: [usize; 2], row: &[Self]) {
        // The errors are too small to lift 255 by half a level.
        tile.target.write_with(at, |bytes: &mut [u8]| {
            vectorized!(move _ => for (byte, value) in bytes.iter_mut().zip(row) {
                *byte = ((value + FIXED_ONE / 2) / FIXED_ONE) as u8;
            });
        });
    }
}

/// The upper half of each product: one instruction on x86, for which the portable vectors have no name.
#[inline(always)]
fn mul_high<S: Simd>(a: u16x32<S>, b: u16x32<S>) -> u16x32<S> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_mulhi_epu16, _mm256_mulhi_epu16, _mm512_mulhi_epu16};

        use fearless_simd::{Level, kernel, u16x8, u16x16};

        macro_rules! with {
            ($token:ident: $level:ident, $register:ident, $instruction:ident) => {{
                kernel!(
                    #[inline(always)]
                    fn product(token: $level, a: &mut [u16; 32], b: &[u16; 32]) {
                        let len = $register::<fearless_simd::$level>::LEN;
                        for (a, b) in a.chunks_exact_mut(len).zip(b.chunks_exact(len)) {
                            let (left, right) = ($register::from_slice(token, a), $register::from_slice(token, b));
                            $register::simd_from(token, $instruction(left.into(), right.into())).store_slice(a);
                        }
                    }
                );
                let mut a = a;
                product($token, &mut a, &b);
                return a;
            }};
        }
        match a.simd.level() {
            Level::Avx512(token) => with!(token: Avx512, u16x32, _mm512_mulhi_epu16),
            Level::Avx2(token) => with!(token: Avx2, u16x16, _mm256_mulhi_epu16),
            Level::Sse2(token) => with!(token: Sse2, u16x8, _mm_mulhi_epu16),
            _ => {}
        }
    }
    let (a, b) = (a.split(), b.split());
    let (first, second) = (a.0.widening_mul(b.0), a.1.widening_mul(b.1));
    (first.0 >> 16u32).narrow(first.1 >> 16u32).combine((second.0 >> 16u32).narrow(second.1 >> 16u32))
}
