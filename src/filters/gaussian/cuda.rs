//! Chooses among the Gaussian's kernels, and launches the general ones of `kernels/gaussian.cu`.

use std::f64::consts::LOG2_E;

use bytemuck::{Pod, Zeroable};

use super::matrix::Matrices;
use super::strips::Bells;
use super::{half_taps, radius};
use crate::cuda::{Module, module};
use crate::filters::separable::{self, Taps};
use crate::filters::{CudaPass, Settings, linear};

/// The tap at k is peak · 2^(falloff · k²). Blocks compute their taps, which would not fit a kernel's arguments.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bell {
    radius: u32,
    peak: f32,
    falloff: f32,
}

/// `Bell` of `kernels/separable_bytes.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table {
    radius: u32,
    taps: [f32; 65],
}

impl Taps for Bell {
    const MODULES: [Module; 2] = [module!("gaussian"), module!("gaussian_holes")];
    const TILES: &str = "gaussian_tiles";
    const ROWS: &str = "gaussian_rows";
    const COLUMNS: &str = "gaussian_columns";
    const LONG: Option<Module> = Some(module!("gaussian_long"));
    const MAX_TILED_RADIUS: usize = 28;
    const TILE_COLUMNS: usize = 288;

    const BYTES: &str = "gaussian_bytes";
    type ForBytes = Table;

    fn for_bytes(across: &Self, down: &Self) -> [Table; 2] {
        [across, down].map(|&Self { radius, peak, falloff }| {
            let tap = |place: usize| 256.0 * peak * (falloff * (place as f32 - radius as f32).powi(2)).exp2();
            Table { radius, taps: std::array::from_fn(tap) }
        })
    }

    fn radius(&self) -> usize {
        self.radius as usize
    }

    /// They find most of their samples in the cache.
    fn runs_per_column(&self) -> usize {
        4
    }
}

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    linear::on_cuda(sweeps(settings), 1, settings)
}

pub fn sweeps(settings: &Settings) -> linear::Sweeps {
    let mut sweeps = separable::passes(settings.length("sigma").map(|sigma| Bell {
        radius: radius(sigma) as u32,
        peak: half_taps(sigma)[0],
        falloff: (-0.5 * LOG2_E / (sigma * sigma)) as f32,
    }));
    for pass in &mut sweeps.passes {
        let (sigma, halo, general) = (settings.length("sigma"), pass.reads[0].halo, pass.run.clone());
        let (matrices, bells) = (Matrices::new(sigma), Bells::new(sigma));
        *pass = CudaPass::cuda(halo, move |job, gpu| {
            let special = match halo {
                [0, 0, _] => bells.depth(job, gpu),
                [0, ..] | [_, 0, _] => None,
                _ => {
                    matrices.as_ref().and_then(|matrices| matrices.launch(job, gpu)).or_else(|| bells.slices(job, gpu))
                }
            };
            special.unwrap_or_else(|| general(job, gpu))
        });
    }
    sweeps
}
