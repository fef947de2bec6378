//! The Gaussian on the CPU: down the columns of a ring of rows, then along each row.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;

use super::{half_taps, in_fixed_point, radius};
use crate::cpu::{Cancel, vectorized};
use crate::error::Result;
use crate::filters::host::{Ahead, Number, Run, Scratch, Tile, Tiling, is_8_bit, part, separable, stride_for};
use crate::filters::{CpuJob, CpuPass, Settings, linear};

/// Beyond this radius the columns at a tile's sides cost more than a pass of their own, and the rounding errors of so many
/// taps would add up in fixed point.
const FUSED_RADIUS: usize = 48;
/// Rows that are blurred together, so that a strip of the ring is read from the first-level cache.
const BATCH: usize = 16;
/// The part of a strip that so many taps need for a batch fits that cache.
const TAPS_AT_ONCE: usize = 24;
/// The ring stays in the second-level cache.
const RING_BYTES: usize = 256 << 10;

/// The passes of I + share · (gaussian(I) − I).
pub fn blur(settings: &Settings, share: f32) -> Vec<CpuPass> {
    linear::on_cpu(sweeps(settings, share), 1, settings)
}

/// The same for samples that all count alike.
pub fn sweeps(settings: &Settings, share: f32) -> Vec<CpuPass> {
    let sigma = settings.length("sigma");
    let floats = sigma.map(half_taps);
    let taps = Arc::new((floats.each_ref().map(|taps| in_fixed_point(taps)), floats));
    let pass = |halo: [usize; 3]| {
        let taps = taps.clone();
        CpuPass::cpu(halo, move |mut job, cancel| {
            if let Some(finish) = &mut job.finish {
                finish.mix *= share;
            }
            if is_8_bit(&job) && halo.iter().all(|&radius| radius <= FUSED_RADIUS) {
                sweep(job, cancel, halo, &taps.0)
            } else {
                sweep(job, cancel, halo, &taps.1)
            }
        })
    };
    separable::halos(sigma.map(radius), FUSED_RADIUS).into_iter().map(pass).collect()
}

fn sweep<N: Number>(job: CpuJob<'_>, cancel: &Cancel, halo: [usize; 3], taps: &[Vec<N>; 3]) -> Result<()> {
    let (axes, whole) = (separable::axes(halo, job.region.size()), [N::factor(1.0)]);
    let taps = axes.0.map(|axis| if halo[axis] > 0 { &taps[axis][..] } else { &whole });
    let [x, y, _] = axes.order(halo);
    let width = (RING_BYTES / (2 * y + BATCH)).max(1024)
        / (size_of::<N>() * (job.source.lanes + usize::from(job.role().weighs)));
    let tiling = Tiling { axes, largest: [width, 512 + 8 * y, 1], overhead: [x + 256, y / 4, 0] };
    tiling.run(job, cancel, &|tile, scratch| blur_tile(tile, scratch, taps[0], taps[1]))
}

fn blur_tile<N: Number>(tile: &mut Tile<'_>, scratch: &mut Scratch, along: &[N], down: &[N]) -> Result<()> {
    let [ring, columns, row, starts, ..] = scratch;
    let ([width, height, _], lanes, strip) = (tile.size, tile.source.lanes(), 2 * N::RUN);
    let (margin, reach) = (along.len() - 1, down.len() - 1);
    let (span, len) = (tile.span(margin), (width + 2 * margin) * lanes);
    let (stride, ring_rows) = (stride_for::<N>(len + strip), 2 * reach + BATCH);
    let (ring, columns) = (ring.take(ring_rows * stride), columns.zeroed(BATCH * stride));
    let (row, starts) = (row.take((width * lanes).next_multiple_of(strip)), starts.take::<u32>(ring_rows));
    for (slot, start) in starts.iter_mut().enumerate() {
        *start = (slot * stride) as u32;
        bytemuck::fill_zeroes(&mut ring[slot * stride..][len..stride]);
    }
    for top in (0..height).step_by(BATCH) {
        tile.cancel.check()?;
        let (rows, kept) = (BATCH.min(height - top), if top == 0 { 0 } else { 2 * reach });
        for slot in kept..2 * reach + rows {
            let y = (top + slot) as isize - reach as isize;
            N::read(tile, span, [y, 0], &mut ring[starts[slot] as usize..][..len]);
        }
        blur_columns(ring, &starts[..2 * reach + rows.next_multiple_of(2)], down, len, columns, stride);
        for (y, columns) in (top..top + rows).zip(columns.chunks_exact(stride)) {
            if margin > 0 {
                blur_row(columns, along, lanes, row, tile.ahead(span, (y + BATCH + reach) as isize, y));
            }
            N::write(tile, [y, 0], if margin > 0 { row } else { columns });
        }
        starts.rotate_left(BATCH);
    }
    Ok(())
}

/// Makes a row of `columns` from each window of the ring's rows, which begin at `starts`. There is an even number.
fn blur_columns<N: Number>(ring: &[N], starts: &[u32], taps: &[N], len: usize, columns: &mut [N], stride: usize) {
    let reach = taps.len() - 1;
    vectorized!(move simd => for x in (0..len).step_by(2 * N::RUN) {
        for first in (1..reach.max(1) + 1).step_by(TAPS_AT_ONCE) {
            let taken = first..taps.len().min(first + TAPS_AT_ONCE);
            for (window, rows) in starts.windows(2 * reach + 2).step_by(2).zip(columns.chunks_exact_mut(2 * stride)) {
                let (upper, lower) = rows.split_at_mut(stride);
                let strips = [&mut upper[x..x + 2 * N::RUN], &mut lower[x..x + 2 * N::RUN]];
                if is_wide(simd) {
                    blur_two_rows::<_, N, 4>(simd, &ring[x..], window, taps, taken.clone(), strips);
                } else {
                    blur_two_rows::<_, N, 1>(simd, &ring[x..], window, taps, taken.clone(), strips);
                }
            }
        }
    });
}

/// Whether one register holds a [`Number::Vector`].
#[inline(always)]
fn is_wide<S: Simd>(_: S) -> bool {
    size_of::<S::f32s>() == 64
}

/// Adds some taps to the strips of two rows, `WIDTH` vectors at a time. Loads limit the pace, and what one row takes of
/// either side with a tap, the other takes with the next.
#[inline(always)]
fn blur_two_rows<S: Simd, N: Number, const WIDTH: usize>(
    simd: S,
    ring: &[N],
    window: &[u32],
    taps: &[N],
    taken: Range<usize>,
    mut strips: [&mut [N]; 2],
) {
    let (reach, len) = (taps.len() - 1, N::RUN / 2);
    for x in (0..2 * N::RUN).step_by(WIDTH * len) {
        let mut before = vectors::<S, N, WIDTH>(simd, ring, window[reach + 1 - taken.start] as usize + x);
        let mut after = vectors::<S, N, WIDTH>(simd, ring, window[reach + taken.start] as usize + x);
        let mut sums = [before, after];
        for (sums, strip) in sums.iter_mut().zip(&strips) {
            if taken.start > 1 {
                *sums = vectors::<S, N, WIDTH>(simd, strip, x);
                continue;
            }
            let [tap, start] = [N::Vector::splat(simd, taps[0]), N::Vector::splat(simd, N::start_of_sum(taps.len()))];
            for sum in sums {
                *sum = N::mul_add(*sum, tap, start);
            }
        }
        let starts = window[..reach + 1 - taken.start].iter().rev().zip(&window[reach + 1 + taken.start..]);
        for (&tap, (&above, &below)) in taps[taken.clone()].iter().zip(starts) {
            let tap = N::Vector::splat(simd, tap);
            let above = vectors::<S, N, WIDTH>(simd, ring, above as usize + x);
            let below = vectors::<S, N, WIDTH>(simd, ring, below as usize + x);
            for index in 0..WIDTH {
                sums[0][index] = N::mul_add(above[index] + after[index], tap, sums[0][index]);
                sums[1][index] = N::mul_add(before[index] + below[index], tap, sums[1][index]);
            }
            (before, after) = (above, below);
        }
        for (sums, strip) in sums.iter().zip(&mut strips) {
            for (sum, place) in sums.iter().zip(strip[x..x + WIDTH * len].chunks_exact_mut(len)) {
                sum.store_slice(place);
            }
        }
    }
}

#[inline(always)]
fn vectors<S: Simd, N: Number, const WIDTH: usize>(simd: S, samples: &[N], at: usize) -> [N::Vector<S>; WIDTH] {
    let (samples, len) = (part(samples, at, WIDTH * N::RUN / 2), N::RUN / 2);
    let mut vectors = [N::Vector::from_slice(simd, &samples[..len]); WIDTH];
    for (vector, samples) in vectors.iter_mut().zip(samples.chunks_exact(len)) {
        *vector = N::Vector::from_slice(simd, samples);
    }
    vectors
}

fn blur_row<N: Number>(samples: &[N], taps: &[N], lanes: usize, row: &mut [N], ahead: Ahead) {
    vectorized!(move simd => for (index, strip) in row.chunks_exact_mut(2 * N::RUN).enumerate() {
        ahead.fetch_run::<N>(index * 2 * N::RUN);
        ahead.fetch_run::<N>((index * 2 + 1) * N::RUN);
        let centre = index * 2 * N::RUN + (taps.len() - 1) * lanes;
        let (tap, start) = (Run::splat(simd, taps[0]), Run::splat(simd, N::start_of_sum(taps.len())));
        let [low, high] = two_runs(simd, samples, centre);
        let (mut low, mut high) = (low.mul_add(tap, start), high.mul_add(tap, start));
        for (k, &tap) in (1..).zip(&taps[1..]) {
            let tap = Run::splat(simd, tap);
            let (before, after) = (two_runs(simd, samples, centre - k * lanes), two_runs(simd, samples, centre + k * lanes));
            low = (before[0] + after[0]).mul_add(tap, low);
            high = (before[1] + after[1]).mul_add(tap, high);
        }
        low.store(strip, 0);
        high.store(strip, N::RUN);
    });
}

/// Enough registers that no sum waits for itself.
#[inline(always)]
fn two_runs<S: Simd, N: Number>(simd: S, samples: &[N], at: usize) -> [Run<S, N>; 2] {
    let strip = part(samples, at, 2 * N::RUN);
    [Run::load(simd, strip, 0), Run::load(simd, strip, N::RUN)]
}
