//! The mean of a window weighted by w = exp(−Σ falloff·o² − ‖I(p+o) − I(p)‖²·likeness), for bilateral and knn.
//!
//! A weight is the same seen from either of its two voxels, so each is computed once and added to both. What is summed is
//! w·(I(p+o) − I(p)), which stays precise far from zero.

use std::f64::consts::LOG2_E;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::{Axes, Brick, EXP2_BIAS, Scratch, Tile, Tiling, biased_exp2, part, part_mut};
use crate::cpu::vectorized;
use crate::error::Result;
use crate::filters::CpuPass;

/// The weights of a window.
#[derive(Debug, Clone, Copy)]
pub struct Weights {
    pub radius: [usize; 3],
    pub falloff: [f64; 3],
    pub likeness: f64,
}

/// Makes a filter's result depend on how many neighbours agree with a voxel.
pub struct Vote {
    /// A neighbour with more weight than this agrees. The voxel itself is not counted.
    pub agreeing_weight: f64,
    pub conclude: Box<Conclude>,
}

/// Turns a row of one component's means into results, given the voxels' own values and their counts.
pub type Conclude = dyn Fn(&mut [f32], &[f32], &[f32]) + Send + Sync;

pub fn pass(weights: Weights, vote: Option<Vote>) -> CpuPass {
    CpuPass::cpu(weights.radius, move |job, cancel| {
        let axes = Axes::for_size(job.region.size());
        let weights = Weights { radius: axes.order(weights.radius), falloff: axes.order(weights.falloff), ..weights };
        let [x, y, z] = weights.radius;
        // A tile and its sums fit the second-level cache, or in 3D the slices that a row looks at do.
        let largest = if z == 0 { [480, 64 + 4 * y, 1] } else { [128, 32, 24] };
        let tiling = Tiling { axes, largest, overhead: [x + 8, y / 2 + 1, z / 2] };
        tiling.run(job, cancel, &|tile, scratch| filter_tile(tile, scratch, &weights, vote.as_ref()))
    })
}

/// A row that the voxels of another are paired with, and the biased exponent of its spatial weight at two steps along x.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Partner {
    start: u32,
    exponents: [f32; 2],
}

/// The scaled values, and laid out like them the sums: one plane for each component, the weights and perhaps the counts.
struct Planes<'a> {
    values: &'a [f32],
    sums: &'a mut [f32],
    plane: usize,
    /// The biased exponent above which a neighbour agrees.
    agreeing: f32,
}

fn filter_tile(tile: &mut Tile<'_>, scratch: &mut Scratch, weights: &Weights, vote: Option<&Vote>) -> Result<()> {
    let [values, sums, partners, spare, _] = scratch;
    let brick = Brick::new(tile, weights.radius);
    // With this scale a squared difference is an exponent of 2.
    let scale = (weights.likeness * LOG2_E).sqrt() as f32;
    tile.source.load.gain *= scale;
    let values = brick.load(tile, values, spare);
    let sums = sums.zeroed((brick.components + 1 + usize::from(vote.is_some())) * brick.plane);
    let agreeing = vote.map_or(0.0, |vote| EXP2_BIAS + vote.agreeing_weight.log2() as f32);
    let mut planes = Planes { values, sums, plane: brick.plane, agreeing };
    let add_row = match (brick.components, vote.is_some()) {
        (1, false) => add_row::<1, 2, false>,
        (1, true) => add_row::<1, 2, true>,
        (_, false) => add_row::<3, 1, false>,
        (_, true) => add_row::<3, 1, true>,
    };
    let [reach, rows, slices] = weights.radius;
    let partners = partners.take((reach + 1) * (2 * rows + 1) * (2 * slices + 1));
    for z in -(slices as isize)..(tile.size[2] + slices) as isize {
        for y in -(rows as isize)..(tile.size[1] + rows) as isize {
            tile.cancel.check()?;
            let row = Row::new(&brick, tile.size, [y, z], weights, partners);
            add_row(&mut planes, &row);
        }
    }
    for at in tile.rows() {
        let (start, width) = (brick.row(at), tile.size[0]);
        let (means, rest) = sums.split_at_mut(brick.components * brick.plane);
        for start_of_component in (start..means.len()).step_by(brick.plane) {
            let (means, own) = (&mut means[start_of_component..][..width], &mut values[start_of_component..][..width]);
            to_means(means, own, &rest[start..], scale.recip());
            if let Some(vote) = vote {
                let counts = &rest[brick.plane + start..][..width];
                (vote.conclude)(means, own, counts);
            }
        }
        brick.store(tile, at, means, spare);
    }
    Ok(())
}

/// Turns sums into means and brings the values back to working units. A voxel's own weight is 1.
fn to_means(sums: &mut [f32], values: &mut [f32], weights: &[f32], unit: f32) {
    vectorized!(_ => for ((sum, value), weight) in sums.iter_mut().zip(values).zip(weights) {
        *sum = (*value + *sum / (weight + 1.0)) * unit;
        *value *= unit;
    });
}

/// The pairs that start in one row: those that lead to a larger x, or at the same x to a later row.
struct Row<'a> {
    start: usize,
    width: usize,
    reach: usize,
    /// For each step along x, from 0 to `reach`, `count` partners.
    partners: &'a [Partner],
    count: usize,
    /// How many of them are not later rows.
    earlier: usize,
}

impl<'a> Row<'a> {
    /// A row of the halo is paired only with rows of the tile.
    fn new(
        brick: &Brick,
        size: [usize; 3],
        [y, z]: [isize; 2],
        weights: &Weights,
        partners: &'a mut [Partner],
    ) -> Self {
        let inside = (0..size[1] as isize).contains(&y) && (0..size[2] as isize).contains(&z);
        let steps = |axis: usize, at: isize| {
            let radius = weights.radius[axis] as isize;
            if inside { -radius..radius + 1 } else { (-radius).max(-at)..(radius + 1).min(size[axis] as isize - at) }
        };
        let falloff = weights.falloff.map(|falloff| (falloff * LOG2_E) as f32);
        let far = |axis: usize, step: isize| falloff[axis] * (step * step) as f32;
        let (reach, count) = (weights.radius[0], steps(1, y).len() * steps(2, z).len());
        let (mut index, mut earlier) = (0, 0);
        for dz in steps(2, z) {
            for dy in steps(1, y) {
                let (start, across) = (brick.index([0, y + dy, z + dz]) as u32, far(1, dy) + far(2, dz));
                for dx in 0..reach + 1 {
                    let exponent = |dx: usize| EXP2_BIAS - (across + far(0, dx as isize));
                    partners[dx * count + index] = Partner { start, exponents: [exponent(dx), exponent(dx + 1)] };
                }
                index += 1;
                earlier += usize::from((dz, dy) <= (0, 0));
            }
        }
        Self { start: brick.index([0, y, z]), width: size[0], reach, partners, count, earlier }
    }
}

/// Adds a row's pairs, `STEPS` steps along x at a time where registers allow, which then share each partner's sums.
fn add_row<const C: usize, const STEPS: usize, const VOTE: bool>(planes: &mut Planes<'_>, row: &Row<'_>) {
    #[inline(always)]
    fn add<S: Simd, const C: usize, const STEPS: usize, const VOTE: bool>(simd: S, planes: &mut Planes, row: &Row) {
        for x in (0..row.width + row.reach).step_by(S::f32s::LEN) {
            let mut step = 0;
            while step <= row.reach {
                let partners = &row.partners[step * row.count..][..row.count];
                let start = row.start + x - step;
                if STEPS > 1 && step > 0 && step + STEPS <= row.reach + 1 {
                    add_pairs::<S, C, STEPS, VOTE>(simd, planes, start, x, partners);
                    step += STEPS;
                } else {
                    let skipped = if step == 0 { row.earlier } else { 0 };
                    add_pairs::<S, C, 1, VOTE>(simd, planes, start, x, &partners[skipped..]);
                    step += 1;
                }
            }
        }
    }
    vectorized!(simd => add::<_, C, STEPS, VOTE>(simd, planes, row));
}

/// Pairs the vectors at `start`, `start` − 1 and so on with the vector at `x` in each partner's row. Only the partners'
/// sums pass through memory in the loop, and they are aligned.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain indices keep the small arrays in registers")]
fn add_pairs<S: Simd, const C: usize, const STEPS: usize, const VOTE: bool>(
    simd: S,
    planes: &mut Planes<'_>,
    start: usize,
    x: usize,
    partners: &[Partner],
) {
    let (len, plane, zero) = (S::f32s::LEN, planes.plane, S::f32s::splat(simd, 0.0));
    let (agreeing, one) = (S::f32s::splat(simd, planes.agreeing), S::f32s::splat(simd, 1.0));
    // Slices of one length share their bounds checks.
    let values: [&[f32]; C] = std::array::from_fn(|c| &planes.values[c * plane..][..plane]);
    let mut rest = &mut *planes.sums;
    let mut next_plane = || rest.split_off_mut(..plane).expect("there is a plane for each sum");
    let sums: [&mut [f32]; C] = std::array::from_fn(|_| next_plane());
    let (weights, counts) = (next_plane(), if VOTE { next_plane() } else { &mut [] });
    let mut own = [[zero; C]; STEPS];
    for step in 0..STEPS {
        for c in 0..C {
            own[step][c] = load(simd, values[c], start - step);
        }
    }
    let (mut own_sums, mut own_weights, mut own_counts) = ([[zero; C]; STEPS], [zero; STEPS], [zero; STEPS]);
    for partner in partners {
        let at = partner.start as usize + x;
        let (mut other, mut other_sums) = ([zero; C], [zero; C]);
        for c in 0..C {
            (other[c], other_sums[c]) = (load(simd, values[c], at), load(simd, sums[c], at));
        }
        let (mut other_weight, mut other_count) =
            (load(simd, weights, at), if VOTE { load(simd, counts, at) } else { zero });
        for step in 0..STEPS {
            let (mut exponent, mut difference) = (S::f32s::splat(simd, partner.exponents[step]), [zero; C]);
            for c in 0..C {
                difference[c] = other[c] - own[step][c];
                exponent = (-difference[c]).mul_add(difference[c], exponent);
            }
            let weight = biased_exp2(simd, exponent);
            for c in 0..C {
                own_sums[step][c] = weight.mul_add(difference[c], own_sums[step][c]);
                other_sums[c] = (-weight).mul_add(difference[c], other_sums[c]);
            }
            (own_weights[step], other_weight) = (own_weights[step] + weight, other_weight + weight);
            if VOTE {
                let agrees = exponent.simd_gt(agreeing).select(one, zero);
                (own_counts[step], other_count) = (own_counts[step] + agrees, other_count + agrees);
            }
        }
        for c in 0..C {
            other_sums[c].store_slice(part_mut(sums[c], at, len));
        }
        other_weight.store_slice(part_mut(weights, at, len));
        if VOTE {
            other_count.store_slice(part_mut(counts, at, len));
        }
    }
    for step in 0..STEPS {
        for c in 0..C {
            add_to(simd, sums[c], start - step, own_sums[step][c]);
        }
        add_to(simd, weights, start - step, own_weights[step]);
        if VOTE {
            add_to(simd, counts, start - step, own_counts[step]);
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, part(values, at, S::f32s::LEN))
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, sums: &mut [f32], at: usize, term: S::f32s) {
    (load(simd, sums, at) + term).store_slice(part_mut(sums, at, S::f32s::LEN));
}
