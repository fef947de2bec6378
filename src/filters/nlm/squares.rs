//! The squared differences of one row of pairs, summed over the columns of their patches.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::cpu::vectorized;
use crate::filters::host::{RUN, Run, part, part_mut};

/// The pairs (p, p + o) of one slice whose offsets differ only in x.
pub struct Pairs {
    pub steps: Range<isize>,
    /// How far the other two parts of o move an index.
    pub across: isize,
    /// Whether p, and whether p + o, lies in one of the tile's slices.
    pub forward: bool,
    pub backward: bool,
    /// The length of a row of weights.
    pub stride: usize,
}

impl Pairs {
    /// The x of the first p that needs a weight.
    #[inline(always)]
    pub fn first(&self, step: isize) -> isize {
        if self.forward && self.backward { (-step).min(0) } else { -step * isize::from(self.backward) }
    }
}

/// `terms` are the places, for x = 0, whose squared differences make up one row of the patch's first column. `squares`
/// and `counts` are each the earlier rows, and the columns to fill.
#[inline(always)]
pub fn sum_squares<S: Simd, const HOLES: bool>(
    simd: S,
    values: &[f32],
    terms: &[usize],
    ring: [usize; 2],
    pairs: &Pairs,
    [mut earlier, columns]: [&mut [f32]; 2],
    [mut earlier_counts, mut counts]: [&mut [f32]; 2],
) {
    for (step, columns) in pairs.steps.clone().zip(columns.chunks_exact_mut(pairs.stride)) {
        let mut own = pairs.first(step);
        let distance = pairs.across + step;
        for columns in columns.chunks_exact_mut(RUN) {
            let mut squares = Run::splat(simd, 0.0);
            let mut count = Run::splat(simd, 0.0);
            for term in terms {
                let at = term.wrapping_add_signed(own);
                let mut difference =
                    Run::load(simd, values, at) - Run::load(simd, values, at.wrapping_add_signed(distance));
                if HOLES {
                    count = count + difference.unless_nan(Run::splat(simd, 1.0));
                    difference = difference.unless_nan(difference);
                }
                squares = difference.mul_add(difference, squares);
            }
            down(simd, squares, &mut earlier, ring).store(columns, 0);
            if HOLES {
                down(simd, count, &mut earlier_counts, ring)
                    .store(counts.split_off_mut(..RUN).expect("each run has its counts"), 0);
            }
            own += RUN as isize;
        }
    }
}

/// The sum of a run's new row and its `rows` earlier ones, which are taken off `rest`. The new one replaces the `oldest`.
#[inline(always)]
fn down<S: Simd>(simd: S, new: Run<S>, rest: &mut &mut [f32], [rows, oldest]: [usize; 2]) -> Run<S> {
    let earlier = rest.split_off_mut(..rows * RUN).expect("each run has its earlier rows");
    let mut sum = new;
    for row in earlier.chunks_exact(RUN) {
        sum = sum + Run::load(simd, row, 0);
    }
    if rows > 0 {
        new.store(earlier, oldest * RUN);
    }
    sum
}

/// Takes the values, the terms, the oldest row, the pairs and the squares, as [`sum_squares`] does.
pub type SumUsual = fn(&[f32], &[usize], usize, &Pairs, [&mut [f32]; 2]);

/// The quicker code for the usual numbers of terms and of earlier rows. It knows no holes, and has its own order of rows.
pub fn usual(terms: usize, rows: usize) -> Option<SumUsual> {
    Some(match (terms, rows) {
        (3, 2) => sum_usual::<3, 2>,
        (3, 4) => sum_usual::<3, 4>,
        (3, 6) => sum_usual::<3, 6>,
        _ => return None,
    })
}

/// Loads limit the pace, and from one step to the next only one voxel of a pair moves. So the other stays in registers.
fn sum_usual<const TERMS: usize, const ROWS: usize>(
    values: &[f32],
    terms: &[usize],
    oldest: usize,
    pairs: &Pairs,
    [earlier, columns]: [&mut [f32]; 2],
) {
    const LEN: usize = 16;
    let (Range { start, end }, stride) = (pairs.steps.clone(), pairs.stride as isize);
    // Up to this step it is p + o that moves, and from there on p, backwards.
    let turn = (start..end).find(|&step| pairs.first(step) != 0).unwrap_or(end);
    let turn = if pairs.forward { turn } else { start };
    let ways = [
        (turn - start, [0, pairs.across + start], 0, stride),
        (end - turn, [pairs.across, 1 - end], (end - 1 - start) * stride, -stride),
    ];
    vectorized!(move simd => {
        let mut earlier = earlier.as_chunks_mut::<LEN>().0.as_chunks_mut::<ROWS>().0;
        for (steps, [resting, moving], first, apart) in ways.into_iter().filter(|way| way.0 > 0) {
            let steps = steps as usize;
            for x in (0..pairs.stride).step_by(LEN) {
                let (mut own, mut others) = ([f32x16::splat(simd, 0.0); TERMS], [values; TERMS]);
                for term in 0..TERMS {
                    let at = terms[term] + x;
                    own[term] = f32x16::from_slice(simd, part(values, at.wrapping_add_signed(resting), LEN));
                    others[term] = part(values, at.wrapping_add_signed(moving), steps + LEN - 1);
                }
                let mut column = first as usize + x;
                let rings = earlier.split_off_mut(..steps).expect("each step has its earlier rows");
                for (step, ring) in rings.iter_mut().enumerate() {
                    let mut squares = f32x16::splat(simd, 0.0);
                    for term in 0..TERMS {
                        let difference = f32x16::from_slice(simd, &others[term][step..step + LEN]) - own[term];
                        squares = difference.mul_add(difference, squares);
                    }
                    let mut sum = f32x16::load_array_ref(simd, &ring[0]);
                    for row in &ring[1..] {
                        sum += f32x16::load_array_ref(simd, row);
                    }
                    squares.store_slice(&mut ring[oldest]);
                    (sum + squares).store_slice(part_mut(columns, column, LEN));
                    column = column.wrapping_add_signed(apart);
                }
            }
        }
    });
}
