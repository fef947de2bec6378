//! Adds up the weighted neighbours of one tile on the CPU.
//!
//! The offsets that differ only in x are taken together, row by row, so that their work stays in the first-level cache. The
//! squared differences of a row are summed over the patch along z, y and x in turn, always afresh, so that a bright edge
//! leaves no rounding error behind. Each distance serves both of its voxels, which halves the offsets.

use fearless_simd::prelude::*;

use super::squares::{Pairs, sum_squares, usual};
use crate::cpu::vectorized;
use crate::filters::host::{EXP2_BIAS, Padded, RUN, Run};

/// The most squared differences at one x and y of a patch: three components in five slices, or more for a patch turned on
/// its side.
const MOST_TERMS: usize = 3 * 11;

#[derive(Debug, Clone, Copy)]
pub struct Nlm {
    pub search: [usize; 3],
    pub patch: [usize; 3],
    /// The samples of a patch.
    pub terms: f32,
    /// A weight is 2^(slope · max(sum of squares − excused, 0)).
    pub slope: f32,
    pub excused: f32,
}

/// One tile's buffers. Those up to `totals` are laid out like the padded tile.
pub struct Sweep<'a> {
    pub nlm: &'a Nlm,
    pub padded: Padded,
    pub size: [usize; 3],
    /// What is missing is NaN.
    pub values: &'a [f32],
    /// What the weights average, times each voxel's opacity.
    pub averaged: &'a [f32],
    /// Where the noise varies: the factor on each voxel's sums of squares.
    pub precision: Option<&'a [f32]>,
    pub sums: &'a mut [f32],
    pub totals: &'a mut [f32],
    /// For each step along x and each run of a row, the squared differences of the patch's earlier rows.
    pub earlier: &'a mut [f32],
    /// For each step along x, a row: first of sums over the patch's columns, and then of weights. Where the noise varies
    /// they stay sums, since each of a pair's voxels has its own weight.
    pub weights: &'a mut [f32],
    pub holes: Option<Holes<'a>>,
}

pub struct Holes<'a> {
    pub opacity: &'a [f32],
    /// The numbers of pairs that count, laid out like the squared differences.
    pub earlier: &'a mut [f32],
    pub pairs: &'a mut [f32],
}

impl Nlm {
    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, excess: Run<S>) -> Run<S> {
        let bias = Run::splat(simd, EXP2_BIAS);
        excess.mul_add(Run::splat(simd, self.slope), bias).min(bias).minus_exp2(simd)
    }
}

impl Sweep<'_> {
    pub fn add_slice(&mut self, z: isize, dy: isize, dz: isize) {
        let [_, height, depth] = self.size.map(|n| n as isize);
        let Nlm { search, patch, .. } = *self.nlm;
        let forward = z >= 0;
        let backward = (0..depth).contains(&(z + dz));
        let (rows, shift) = match (forward, backward) {
            (true, true) => ((-dy).min(0)..height + (-dy).max(0), search[0]),
            (true, false) => (0..height, 0),
            (false, true) => (-dy..height - dy, 0),
            (false, false) => return,
        };
        let steps = if (dy, dz) == (0, 0) { 1 } else { -(search[0] as isize) }..search[0] as isize + 1;
        let stride = (self.size[0] + shift + 2 * patch[0]).next_multiple_of(RUN);
        let pairs = Pairs { steps, across: self.padded.distance([0, dy, dz]), forward, backward, stride };
        let reach = patch[1] as isize;
        for (count, y) in (rows.start - 2 * reach..rows.end).enumerate() {
            self.sum_columns(&pairs, self.padded.index([0, y + reach, z]), count % (2 * patch[1]).max(1));
            let forward = forward && (0..height).contains(&y);
            let backward = backward && (0..height).contains(&(y + dy));
            if forward || backward {
                self.weigh(pairs.steps.len() * stride);
            }
            for (wanted, backward) in [(forward, false), (backward, true)] {
                if wanted {
                    self.gather(&pairs, self.padded.index([0, y, z]), backward);
                }
            }
        }
    }

    /// Takes the squared differences of the row at `start` in place of the `oldest` of the earlier rows, and sums them all.
    fn sum_columns(&mut self, pairs: &Pairs, start: usize, oldest: usize) {
        let [reach, rows, slices] = self.nlm.patch.map(|radius| radius as isize);
        let padded = self.padded;
        let mut terms = [0; MOST_TERMS];
        let mut count = 0;
        for component in 0..padded.components {
            for z in -slices..=slices {
                terms[count] = (start + component * padded.plane).wrapping_add_signed(padded.distance([-reach, 0, z]));
                count += 1;
            }
        }
        let values = self.values;
        let terms = &terms[..count];
        let ring = [2 * rows as usize, oldest];
        let squares = [&mut *self.earlier, &mut *self.weights];
        match (&mut self.holes, usual(count, ring[0])) {
            (None, Some(sum)) => sum(values, terms, oldest, pairs, squares),
            (None, None) => {
                vectorized!(move simd => sum_squares::<_, false>(simd, values, terms, ring, pairs, squares, [&mut [], &mut []]))
            }
            (Some(Holes { earlier, pairs: counts, .. }), _) => {
                vectorized!(move simd => sum_squares::<_, true>(simd, values, terms, ring, pairs, squares, [earlier, counts]));
            }
        }
    }

    /// Turns the first `len` sums of columns into weights, in place, since a patch starts where its weight goes.
    fn weigh(&mut self, len: usize) {
        let nlm = *self.nlm;
        let weights = &mut *self.weights;
        if self.holes.is_none() && self.precision.is_none() {
            return vectorized!(move simd => for x in (0..len).step_by(RUN) {
                nlm.weight(simd, across(simd, weights, x, nlm.patch[0], -nlm.excused)).store(weights, x);
            });
        }
        let pairs = self.holes.as_ref().map(|holes| &*holes.pairs);
        let is_even = self.precision.is_none();
        vectorized!(move simd => for x in (0..len).step_by(RUN) {
            let mut squares = across(simd, weights, x, nlm.patch[0], 0.0);
            if let Some(pairs) = pairs {
                squares = squares * Run::splat(simd, nlm.terms) / across(simd, pairs, x, nlm.patch[0], 0.0).max(Run::splat(simd, 1.0));
            }
            if is_even { nlm.weight(simd, squares - Run::splat(simd, nlm.excused)) } else { squares }.store(weights, x);
        });
    }

    /// Adds each p + o to the sums of the row of p, which is at `start`, or `backward` each p to the row of p + o.
    fn gather(&mut self, pairs: &Pairs, start: usize, backward: bool) {
        match (self.padded.components, self.holes.is_none() && self.precision.is_none()) {
            (1, true) => vectorized!(move simd => self.gather_components::<_, 1, true>(simd, pairs, start, backward)),
            (_, true) => vectorized!(move simd => self.gather_components::<_, 3, true>(simd, pairs, start, backward)),
            (1, false) => vectorized!(move simd => self.gather_components::<_, 1, false>(simd, pairs, start, backward)),
            (_, false) => vectorized!(move simd => self.gather_components::<_, 3, false>(simd, pairs, start, backward)),
        }
    }

    /// `PLAIN` is for even noise without holes.
    #[inline(always)]
    fn gather_components<S: Simd, const C: usize, const PLAIN: bool>(
        &mut self,
        simd: S,
        pairs: &Pairs,
        start: usize,
        backward: bool,
    ) {
        let other = start.wrapping_add_signed(pairs.across);
        let plane = self.padded.plane;
        let (to, from) = if backward { (other, start) } else { (start, other) };
        let mut places = [(0, 0); 31];
        for (index, step) in pairs.steps.clone().enumerate() {
            let (p, neighbour) = if backward { (-step, -step) } else { (0, step) };
            places[index] =
                (index * pairs.stride + (p - pairs.first(step)) as usize, from.wrapping_add_signed(neighbour));
        }
        let places = &places[..pairs.steps.len()];
        let nlm = *self.nlm;
        let weights = &*self.weights;
        let averaged = self.averaged;
        let precision = self.precision.filter(|_| !PLAIN);
        let opacity = self.holes.as_ref().map(|holes| holes.opacity).filter(|_| !PLAIN);
        for x in (0..self.size[0]).step_by(RUN) {
            let mut sums = [Run::splat(simd, 0.0); C];
            let mut total = Run::splat(simd, 0.0);
            for &(weight, neighbour) in places {
                let mut weight = Run::load(simd, weights, weight + x);
                if let Some(precision) = precision {
                    weight = nlm.weight(
                        simd,
                        weight.mul_add(Run::load(simd, precision, to + x), Run::splat(simd, -nlm.excused)),
                    );
                }
                for (c, sum) in sums.iter_mut().enumerate() {
                    *sum = Run::load(simd, averaged, neighbour + c * plane + x).mul_add(weight, *sum);
                }
                total = match opacity {
                    Some(opacity) => Run::load(simd, opacity, neighbour + x).mul_add(weight, total),
                    None => total + weight,
                };
            }
            for (c, sum) in sums.into_iter().enumerate() {
                (Run::load(simd, self.sums, to + c * plane + x) + sum).store(self.sums, to + c * plane + x);
            }
            (Run::load(simd, self.totals, to + x) + total).store(self.totals, to + x);
        }
    }
}

/// `start`, plus the columns of the patches that begin at `x`.
#[inline(always)]
fn across<S: Simd>(simd: S, columns: &[f32], x: usize, reach: usize, start: f32) -> Run<S> {
    let mut sum = Run::splat(simd, start);
    for column in columns[x..x + 2 * reach + RUN].windows(RUN) {
        sum = sum + Run::load(simd, column, 0);
    }
    sum
}
