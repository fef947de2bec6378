//! The median on the CPU: a selection network, run on vectors of samples in their stored type.

use std::sync::OnceLock;

use fearless_simd::prelude::*;

use super::network::{Network, Step};
use crate::cpu::vectorized;
use crate::error::Result;
use crate::filters::host::{Axes, Scratch, Tile, Tiling, part, part_mut, with_type};
use crate::filters::{CpuPass, Settings};
use crate::raster::Sample;

/// The bytes in a slot of the network: enough vectors that reading a step costs little beside doing it.
const SLOT_BYTES: usize = 128;
const ROW_BYTES: usize = 2048;

pub fn passes(settings: &Settings) -> Vec<CpuPass> {
    let halo = settings.radius("radius");
    let networks: [[OnceLock<Network>; 3]; 3] = Default::default();
    vec![CpuPass::cpu(halo, move |job, cancel| {
        let axes = Axes::for_size(job.region.size());
        let radius = axes.order(halo);
        let network = networks[axes.0[0]][axes.0[1]].get_or_init(|| Network::new(radius));
        let voxels = |bytes: usize| bytes / job.source.voxel_bytes();
        let largest = [voxels(ROW_BYTES), 64, if radius[2] == 0 { 1 } else { 4 }];
        let tiling = Tiling { axes, largest, overhead: [voxels(SLOT_BYTES), network.rows / 2, 0] };
        tiling.run(job.in_stored_units(), cancel, &|tile, scratch| {
            with_type!(tile.source.sample_type(), T => filter_tile::<T>(tile, scratch, radius, network))
        })
    })]
}

/// A stored type and its vectors.
pub trait Ordered: Sample {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
}

macro_rules! ordered {
    ($($stored:ty => $vector:ident),*) => {$(
        impl Ordered for $stored {
            type Vector<S: Simd> = S::$vector;
        }
    )*};
}
ordered!(u8 => u8s, u16 => u16s, i16 => i16s, f32 => f32s);

fn filter_tile<T: Ordered>(
    tile: &mut Tile<'_>,
    scratch: &mut Scratch,
    radius: [usize; 3],
    network: &Network,
) -> Result<()> {
    let [samples, slots, results, ..] = scratch;
    let ([width, height, depth], lanes, slot) = (tile.size, tile.source.lanes(), SLOT_BYTES / size_of::<T>());
    let (span, len) = (tile.source.span(radius[0], width + 2 * radius[0]), (width + 2 * radius[0]) * lanes);
    let stride = len.next_multiple_of(slot) + slot / 2;
    let slice = (height.next_multiple_of(network.rows) + 2 * radius[1]) * stride;
    let samples = samples.take::<T>((depth + 2 * radius[2]) * slice + slot);
    for z in 0..depth + 2 * radius[2] {
        for y in 0..height + 2 * radius[1] {
            let at = [y as isize - radius[1] as isize, z as isize - radius[2] as isize];
            tile.source.read_stored(span, at, &mut samples[z * slice + y * stride..][..len]);
        }
    }
    let (slots, results) = (slots.take(network.slots * slot), results.take(network.rows * stride));
    for z in 0..depth {
        for top in (0..height).step_by(network.rows) {
            tile.cancel.check()?;
            for x in (0..width * lanes).step_by(slot) {
                let samples = &samples[z * slice + top * stride + x..];
                vectorized!(simd => run(simd, &network.steps, samples, [lanes, stride, slice], slots, &mut results[x..]));
            }
            for (y, row) in (top..height).zip(results.chunks_exact(stride)) {
                tile.target.write_stored([y, z], row);
            }
        }
    }
    Ok(())
}

/// Rows of `results` lie as far apart as those of `samples`.
#[inline(always)]
fn run<S: Simd, T: Ordered>(
    simd: S,
    steps: &[Step],
    samples: &[T],
    strides: [usize; 3],
    slots: &mut [T],
    results: &mut [T],
) {
    let (slot, len) = (SLOT_BYTES / size_of::<T>(), T::Vector::<S>::LEN);
    for &step in steps {
        match step {
            Step::Sort { from, to } => {
                let ([a, b], [low, high]) = (from.map(|n| usize::from(n) * slot), to.map(|n| usize::from(n) * slot));
                assert!(a.max(b).max(low).max(high) + slot <= slots.len());
                for x in (0..slot).step_by(len) {
                    let first = T::Vector::from_slice(simd, part(slots, a + x, len));
                    let second = T::Vector::from_slice(simd, part(slots, b + x, len));
                    first.min(second).store_slice(part_mut(slots, low + x, len));
                    first.max(second).store_slice(part_mut(slots, high + x, len));
                }
            }
            Step::Load { offset: [x, y, z], to } => {
                let at = usize::from(x) * strides[0] + usize::from(y) * strides[1] + usize::from(z) * strides[2];
                part_mut(slots, usize::from(to) * slot, slot).copy_from_slice(part(samples, at, slot));
            }
            Step::Store { from, row } => {
                part_mut(results, usize::from(row) * strides[1], slot).copy_from_slice(part(
                    slots,
                    usize::from(from) * slot,
                    slot,
                ));
            }
        }
    }
}
