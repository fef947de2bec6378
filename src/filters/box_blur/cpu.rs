//! The box on the CPU: running sums down the columns, then windows along each row that are put together from shorter ones.
//!
//! The column sums are integers, or f64 for floats, and rows are only ever added, so a bright area leaves no trace.

use std::ops::{Add, Sub};

use crate::cpu::vectorized;
use crate::error::Result;
use crate::filters::host::{RUN, Run, Scratch, Tile, Tiling, separable, with_type};
use crate::filters::{CpuPass, Settings};
use crate::raster::Sample;

/// The samples in a row of a tile, whose few buffers then stay in the first-level cache.
const ROW_SAMPLES: usize = 1536;

pub fn passes(settings: &Settings) -> Vec<CpuPass> {
    let round: Vec<_> = separable::halos(settings.radius("radius"), usize::MAX).into_iter().map(pass).collect();
    std::iter::repeat_n(round, settings.count("passes")).flatten().collect()
}

fn pass(halo: [usize; 3]) -> CpuPass {
    let stages = halo.map(|radius| stages(2 * radius + 1));
    CpuPass::cpu(halo, move |job, cancel| {
        let axes = separable::axes(halo, job.region.size());
        let ([x, y, _], stages) = (axes.order(halo), &stages[axes.0[0]]);
        let largest = [(ROW_SAMPLES / job.source.lanes).max(16 * x), 512 + 16 * y, 1];
        let tiling = Tiling { axes, largest, overhead: [2 * x + 64, y / 2, 0] };
        tiling.run(
            job,
            cancel,
            &|tile, scratch| with_type!(tile.source.sample_type(), T => blur_tile::<T>(tile, scratch, [x, y], stages)),
        )
    })
}

/// Makes the sums of a longer window: `parts` windows of `length` voxels in a row, and then `singles` more voxels.
#[derive(Debug, Clone, Copy)]
struct Stage {
    length: usize,
    parts: usize,
    singles: usize,
}

/// The cheapest stages that lead from single voxels to a window of `length`. Their cost grows with its logarithm.
fn stages(length: usize) -> Vec<Stage> {
    // Storing a stage's sums costs about as much as loading two terms.
    let cost = |stages: &Vec<Stage>| stages.iter().map(|stage| stage.parts + stage.singles + 2).sum::<usize>();
    let with_parts = |parts: usize| {
        let last = Stage { length: length / parts, parts, singles: length % parts };
        [stages(last.length), vec![last]].concat()
    };
    (3..=length.min(7)).map(with_parts).min_by_key(cost).unwrap_or_else(|| match length {
        2 => vec![Stage { length: 1, parts: 2, singles: 0 }],
        _ => Vec::new(),
    })
}

/// A stored type, and one that sums a column of it without loss.
trait Summand: Sample {
    type Sum: bytemuck::Pod + From<Self> + Add<Output = Self::Sum> + Sub<Output = Self::Sum>;

    fn sum_of(value: f64) -> Self::Sum;
    fn scaled(sum: Self::Sum, factor: f64) -> f32;
}

macro_rules! summands {
    ($($stored:ty => $sum:ty, $float:ty);*) => {$(
        impl Summand for $stored {
            type Sum = $sum;

            fn sum_of(value: f64) -> $sum {
                value as $sum
            }

            #[inline(always)]
            fn scaled(sum: $sum, factor: f64) -> f32 {
                (sum as $float * factor as $float) as f32
            }
        }
    )*};
}
summands!(u8 => i32, f32; u16 => i32, f32; i16 => i32, f32; f32 => f64, f64);

fn blur_tile<T: Summand>(
    tile: &mut Tile<'_>,
    scratch: &mut Scratch,
    radius: [usize; 2],
    stages: &[Stage],
) -> Result<()> {
    let [sums, row, ..] = scratch;
    let ([width, height, _], lanes, load) = (tile.size, tile.source.lanes(), tile.source.load);
    let ([margin, reach], [columns, rows]) = (radius, radius.map(|radius| (2 * radius + 1) as f64));
    let (span, len) = (tile.source.span(margin, width + 2 * margin), (width + 2 * margin) * lanes);
    let (singles, windows) =
        row.zeroed(2 * (len + RUN).next_multiple_of(RUN)).split_at_mut((len + RUN).next_multiple_of(RUN));
    let sums = sums.take::<T::Sum>(span.inside().len());
    sums.fill(T::sum_of(-rows * f64::from(load.offset)));
    let (reach, factor) = (reach as isize, f64::from(load.gain) / (rows * columns));
    for y in -reach..reach {
        let [entering] = tile.source.stored::<T, 1>(span, [[y, 0]]);
        vectorized!(_ => for (sum, &sample) in sums.iter_mut().zip(entering) {
            *sum = *sum + T::Sum::from(sample);
        });
    }
    for y in 0..height {
        if y % 64 == 63 {
            tile.cancel.check()?;
        }
        let [entering, leaving] = tile.source.stored::<T, 2>(span, [reach, -reach].map(|dy| [y as isize + dy, 0]));
        slide(sums, entering, leaving, factor, &mut singles[span.inside()]);
        span.repeat_edges(&mut singles[..len]);
        sum_windows(singles, windows, stages, lanes, len);
        tile.target.write([y, 0], if stages.is_empty() { singles } else { windows }, lanes);
    }
    Ok(())
}

/// Completes the sums with one row, hands them out, and takes another row off.
fn slide<T: Summand>(sums: &mut [T::Sum], entering: &[T], leaving: &[T], factor: f64, singles: &mut [f32]) {
    vectorized!(_ => for (((sum, single), &entering), &leaving) in sums.iter_mut().zip(singles).zip(entering).zip(leaving) {
        let whole = *sum + T::Sum::from(entering);
        *single = T::scaled(whole, factor);
        *sum = whole - T::Sum::from(leaving);
    });
}

/// Each stage works in place, since a window's parts start at or after it.
fn sum_windows(singles: &[f32], windows: &mut [f32], stages: &[Stage], lanes: usize, len: usize) {
    vectorized!(simd => for &Stage { length, parts, singles: extra } in stages {
        let (step, joined) = (length * lanes, length * parts * lanes);
        for x in (0..len + lanes - joined - extra * lanes).step_by(RUN) {
            let shorter = if length == 1 { singles } else { &*windows };
            let mut sum = Run::load(simd, shorter, x);
            for part in 1..parts {
                sum = sum + Run::load(simd, shorter, x + part * step);
            }
            for single in 0..extra {
                sum = sum + Run::load(simd, singles, x + joined + single * lanes);
            }
            sum.store(windows, x);
        }
    });
}
