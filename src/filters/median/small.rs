//! The medians of 3×3 and 5×5, whose networks are small enough to run in registers.

use fearless_simd::prelude::*;

use super::cpu::Ordered;
use crate::cpu::{Cancel, vectorized};
use crate::error::Result;
use crate::filters::CpuJob;
use crate::filters::host::{Ahead, Axes, Scratch, Tile, Tiling, part, part_mut, with_type};

/// So many voxels are a whole number of vectors, whatever their type and the level.
const BLOCK: usize = 64;
/// The eight rows that are in use at once fit the first-level cache.
const ROW_BYTES: usize = 4096;

/// Orders each pair of places in turn.
macro_rules! exchange {
    ($values:ident: $($low:literal $high:literal),*) => {$(
        ($values[$low], $values[$high]) = ($values[$low].min($values[$high]), $values[$low].max($values[$high]));
    )*};
}

/// Goes row by row, straight from the source into the target, since memory is what limits it.
pub fn three_by_three(job: CpuJob<'_>, axes: Axes, cancel: &Cancel) -> Result<()> {
    let tiling = Tiling { axes, largest: [ROW_BYTES / job.source.voxel_bytes(), 256, 1], overhead: [1024, 1, 0] };
    tiling.run(job, cancel, &|tile, scratch| {
        with_type!(tile.source.sample_type(), T => three_by_three_tile::<T>(tile, scratch));
        Ok(())
    })
}

fn three_by_three_tile<T: Ordered>(tile: &mut Tile<'_>, [padded, sorted, ..]: &mut Scratch) {
    let ([width, height, _], lanes) = (tile.size, tile.source.lanes());
    let len = width.next_multiple_of(BLOCK) * lanes;
    let (padded, sorted) = (padded.take::<T>((BLOCK + 2) * lanes), sorted.take::<T>(6 * len));
    let (mut older, mut newer) = sorted.split_at_mut(3 * len);
    // Only a row's first and last block can meet an edge, and need a padded copy.
    let cuts = [0, BLOCK, ((width - 1) / BLOCK * BLOCK).max(BLOCK), width.next_multiple_of(BLOCK)];
    for y in -1..=height as isize {
        let ahead = tile.ahead(tile.span(0), y + 1, y.max(0) as usize);
        let mut fill = |medians: &mut [T]| {
            for (index, &[start, end]) in cuts.array_windows().enumerate().filter(|(_, [start, end])| start < end) {
                let span = tile.source.span(start as isize - 1, end - start + 2);
                let row = if index == 1 {
                    tile.source.stored(span, [[y, 0]])[0]
                } else {
                    tile.source.read_stored(span, [y, 0], padded);
                    &*padded
                };
                let (first, threes) = (start * lanes, 3 * start * lanes..3 * end * lanes);
                let medians = medians.get_mut(first..).unwrap_or_default();
                next_row(row, lanes, &mut older[threes.clone()], &newer[threes], medians, ahead.from(first));
            }
        };
        match usize::try_from(y - 1) {
            Ok(above) => tile.target.write_with([above, 0], fill),
            Err(_) => fill(&mut []),
        }
        std::mem::swap(&mut older, &mut newer);
    }
}

/// `older` and `newer` hold the sorted threes of the two rows above. Those of `row` replace the older ones.
fn next_row<T: Ordered>(row: &[T], lanes: usize, older: &mut [T], newer: &[T], medians: &mut [T], ahead: Ahead) {
    #[inline(always)]
    fn next<S: Simd, V: SimdBase<S>>(
        simd: S,
        row: &[V::Element],
        lanes: usize,
        older: &mut [V::Element],
        newer: &[V::Element],
        medians: &mut [V::Element],
        ahead: Ahead,
    ) {
        let len = V::LEN;
        let threes = older.chunks_exact_mut(3 * len).zip(newer.chunks_exact(3 * len));
        let (left, centre, right) =
            (row.chunks_exact(len), row[lanes..].chunks_exact(len), row[2 * lanes..].chunks_exact(len));
        for (index, ((older, newer), ((left, centre), right))) in threes.zip(left.zip(centre).zip(right)).enumerate() {
            ahead.fetch(index * len);
            let mut new = [V::from_slice(simd, left), V::from_slice(simd, centre), V::from_slice(simd, right)];
            exchange!(new: 0 1, 1 2, 0 1);
            let (old, middle) = (load::<S, V, 3>(simd, older, 0, len), load::<S, V, 3>(simd, newer, 0, len));
            for (sorted, older) in new.iter().zip(older.chunks_exact_mut(len)) {
                sorted.store_slice(older);
            }
            let (low, high) = (old[0].max(middle[0]).max(new[0]), old[2].min(middle[2]).min(new[2]));
            let median = middle_of(low, middle_of(old[1], middle[1], new[1]), high);
            if let Some(whole) = medians.get_mut(index * len..(index + 1) * len) {
                median.store_slice(whole);
            } else if let Some(rest) = medians.get_mut(index * len..) {
                rest.copy_from_slice(&median.to_array().as_ref()[..rest.len()]);
            }
        }
    }
    vectorized!(move simd => next::<_, T::Vector<_>>(simd, row, lanes, older, newer, medians, ahead));
}

#[inline(always)]
fn middle_of<S: Simd, V: SimdBase<S>>(a: V, b: V, c: V) -> V {
    a.min(b).max(a.max(b).min(c))
}

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>, const N: usize>(simd: S, samples: &[V::Element], at: usize, step: usize) -> [V; N] {
    let mut vectors = [V::from_slice(simd, part(samples, at, V::LEN)); N];
    for (index, vector) in vectors.iter_mut().enumerate().skip(1) {
        *vector = V::from_slice(simd, part(samples, at + index * step, V::LEN));
    }
    vectors
}

/// Makes `size` samples by rows of medians, rounded up to an even number of rows. `strides` lead to the next voxel and to
/// the next row, of both `samples` and `results`.
pub fn five_by_five<T: Ordered>(samples: &[T], strides: [usize; 2], size: [usize; 2], results: &mut [T]) {
    vectorized!(move simd => walk_down::<_, T::Vector<_>>(simd, samples, strides, size, results));
}

/// Two results share four rows, of whose 20 samples only the middle six can be a median.
#[inline(always)]
fn walk_down<S: Simd, V: SimdBase<S>>(
    simd: S,
    samples: &[V::Element],
    [lanes, stride]: [usize; 2],
    [width, height]: [usize; 2],
    results: &mut [V::Element],
) {
    for x in (0..width).step_by(V::LEN) {
        let any = V::from_slice(simd, &samples[..V::LEN]);
        // The sorted rows y − 4, y − 2 and y − 1, and the rows y − 3 and y − 2 merged.
        let (mut top, mut previous, mut above, mut upper) = ([any; 5], [any; 5], [any; 5], [any; 10]);
        for y in (0..height + 4).step_by(2) {
            let own = sorted_five(load::<S, V, 5>(simd, samples, y * stride + x, lanes));
            let lower = merged_fives(above, own);
            above = sorted_five(load::<S, V, 5>(simd, samples, (y + 1) * stride + x, lanes));
            if y >= 4 {
                let shared = middle_six(upper, lower);
                median_of_eleven(shared, top).store_slice(part_mut(results, (y - 4) * stride + x, V::LEN));
                median_of_eleven(shared, above).store_slice(part_mut(results, (y - 3) * stride + x, V::LEN));
            }
            (top, previous, upper) = (previous, own, lower);
        }
    }
}

#[inline(always)]
fn sorted_five<S: Simd, V: SimdBase<S>>(mut all: [V; 5]) -> [V; 5] {
    exchange!(all: 0 1, 3 4, 2 4, 2 3, 0 3, 0 2, 1 4, 1 3, 1 2);
    all
}

/// Batcher's odd-even merge.
#[inline(always)]
fn merged_fives<S: Simd, V: SimdBase<S>>(a: [V; 5], b: [V; 5]) -> [V; 10] {
    let mut all = [a[0], a[1], a[2], a[3], a[4], b[0], b[1], b[2], b[3], b[4]];
    exchange!(all: 0 5, 4 9, 4 5, 2 7, 2 4, 7 5, 1 6, 3 8, 3 6, 1 2, 3 4, 6 7);
    exchange!(all: 8 5);
    [all[0], all[1], all[2], all[3], all[4], all[6], all[7], all[8], all[5], all[9]]
}

/// As much of Batcher's merge as the ranks 7 to 12 need.
#[inline(always)]
fn middle_six<S: Simd, V: SimdBase<S>>(a: [V; 10], b: [V; 10]) -> [V; 6] {
    let mut all = [a[0]; 20];
    all[..10].copy_from_slice(&a);
    all[10..].copy_from_slice(&b);
    exchange!(all: 0 10, 8 18, 8 10, 4 14, 4 8, 14 10, 2 12, 6 16, 6 12, 6 8, 12 14, 1 11);
    exchange!(all: 9 19, 9 11, 5 15, 5 9, 15 11, 3 13, 7 17, 7 13, 7 9, 13 15, 7 8, 9 12);
    exchange!(all: 13 14);
    [all[7], all[8], all[9], all[12], all[13], all[14]]
}

/// The sixth smallest is the least, over all ways to take six from the starts of the two, of the greatest one taken.
#[inline(always)]
fn median_of_eleven<S: Simd, V: SimdBase<S>>(six: [V; 6], five: [V; 5]) -> V {
    let mut median = six[5];
    for (index, &value) in five.iter().enumerate() {
        median = median.min(value.max(six[4 - index]));
    }
    median
}
