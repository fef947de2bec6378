//! The Gaussian on the CPU: down the columns of a ring of rows, then along each row.

use std::sync::Arc;

use fearless_simd::Simd;

use super::{half_taps, radius};
use crate::cpu::vectorized;
use crate::error::Result;
use crate::filters::host::{RUN, Run, Scratch, Tile, Tiling, part, separable, stride_for};
use crate::filters::{CpuPass, Settings};

/// Beyond this radius the columns at a tile's sides cost more than a pass of their own.
const FUSED_RADIUS: usize = 48;
/// Rows that are blurred together, so that a strip of the ring is read from the first-level cache.
const BATCH: usize = 8;
/// Samples in the ring, which stays in the second-level cache.
const RING_SAMPLES: usize = 64 << 10;
/// Samples that are summed at once.
const STRIP: usize = 2 * RUN;

pub fn passes(settings: &Settings) -> Vec<CpuPass> {
    blur(settings.length("sigma"), 1.0)
}

/// The passes of I + share · (gaussian(I) − I).
pub fn blur(sigma: [f64; 3], share: f32) -> Vec<CpuPass> {
    let taps = Arc::new(sigma.map(half_taps));
    let pass = |halo: [usize; 3]| {
        let taps = taps.clone();
        CpuPass::cpu(halo, move |mut job, cancel| {
            if let Some(finish) = &mut job.finish {
                finish.mix *= share;
            }
            let axes = separable::axes(halo, job.region.size());
            let taps = axes.0.map(|axis| if halo[axis] > 0 { &taps[axis][..] } else { &[1.0] });
            let [x, y, _] = axes.order(halo);
            let width = (RING_SAMPLES / (2 * y + BATCH)).clamp(2 * STRIP, 4096) / job.source.lanes;
            let tiling = Tiling { axes, largest: [width, 512 + 8 * y, 1], overhead: [x + 32, y / 4, 0] };
            tiling.run(job, cancel, &|tile, scratch| blur_tile(tile, scratch, taps[0], taps[1]))
        })
    };
    separable::halos(sigma.map(radius), FUSED_RADIUS).into_iter().map(pass).collect()
}

fn blur_tile(tile: &mut Tile<'_>, scratch: &mut Scratch, along: &[f32], down: &[f32]) -> Result<()> {
    let [ring, columns, row, starts, _] = scratch;
    let ([width, height, _], lanes) = (tile.size, tile.source.lanes());
    let (margin, reach) = (along.len() - 1, down.len() - 1);
    let (span, len) = (tile.source.span(margin, width + 2 * margin), (width + 2 * margin) * lanes);
    let (stride, ring_rows) = (stride_for(len + STRIP), 2 * reach + BATCH);
    let (ring, columns) = (ring.take(ring_rows * stride), columns.zeroed(BATCH * stride));
    let (row, starts) = (row.take((width * lanes).next_multiple_of(STRIP)), starts.take::<u32>(ring_rows));
    for (slot, start) in starts.iter_mut().enumerate() {
        *start = (slot * stride) as u32;
        ring[slot * stride..][len..stride].fill(0.0);
    }
    for top in (0..height).step_by(BATCH) {
        tile.cancel.check()?;
        let (rows, kept) = (BATCH.min(height - top), if top == 0 { 0 } else { 2 * reach });
        for slot in kept..2 * reach + rows {
            let y = (top + slot) as isize - reach as isize;
            tile.source.read(span, [y, 0], &mut ring[starts[slot] as usize..][..len]);
        }
        blur_columns(ring, &starts[..2 * reach + rows], down, len, columns, stride);
        for (y, columns) in (top..top + rows).zip(columns.chunks_exact(stride)) {
            if margin > 0 {
                blur_row(columns, along, lanes, row);
            }
            tile.target.write([y, 0], if margin > 0 { row } else { columns }, lanes);
        }
        starts.rotate_left(BATCH);
    }
    Ok(())
}

/// Makes a row of `columns` from each window of the ring's rows, which begin at `starts`.
fn blur_columns(ring: &[f32], starts: &[u32], taps: &[f32], len: usize, columns: &mut [f32], stride: usize) {
    let reach = taps.len() - 1;
    vectorized!(simd => for x in (0..len).step_by(STRIP) {
        for (window, columns) in starts.windows(2 * reach + 1).zip(columns.chunks_exact_mut(stride)) {
            let place = |start: &u32| *start as usize + x;
            let pairs = window[..reach].iter().rev().map(place).zip(window[reach + 1..].iter().map(place));
            weigh(simd, ring, place(&window[reach]), pairs, taps, &mut columns[x..x + STRIP]);
        }
    });
}

fn blur_row(samples: &[f32], taps: &[f32], lanes: usize, row: &mut [f32]) {
    vectorized!(simd => for (index, strip) in row.chunks_exact_mut(STRIP).enumerate() {
        let centre = index * STRIP + (taps.len() - 1) * lanes;
        let pairs = (1..taps.len()).map(|k| (centre - k * lanes, centre + k * lanes));
        weigh(simd, samples, centre, pairs, taps, strip);
    });
}

/// The first tap times the strip at `centre`, plus each other tap times the two strips of its pair.
#[inline(always)]
fn weigh<S: Simd>(
    simd: S,
    samples: &[f32],
    centre: usize,
    pairs: impl Iterator<Item = (usize, usize)>,
    taps: &[f32],
    strip: &mut [f32],
) {
    let (tap, centre) = (Run::splat(simd, taps[0]), part(samples, centre, STRIP));
    let (mut low, mut high) = (Run::load(simd, centre, 0) * tap, Run::load(simd, centre, RUN) * tap);
    for (&tap, (before, after)) in taps[1..].iter().zip(pairs) {
        let (tap, before, after) = (Run::splat(simd, tap), part(samples, before, STRIP), part(samples, after, STRIP));
        low = (Run::load(simd, before, 0) + Run::load(simd, after, 0)).mul_add(tap, low);
        high = (Run::load(simd, before, RUN) + Run::load(simd, after, RUN)).mul_add(tap, high);
    }
    low.store(strip, 0);
    high.store(strip, RUN);
}
