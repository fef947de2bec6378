use std::f64::consts::LOG2_E;

use bytemuck::{Pod, Zeroable};

use crate::cuda::{Gpu, Grid, Kernel, MAX_SHARED_BYTES, Module, module};
use crate::error::Result;
use crate::filters::device::KernelJob;
use crate::filters::neighbours::can_pack;
use crate::filters::{CudaJob, CudaPass, Settings, taps};

/// As in `kernels/nlm.cuh`.
const PART_COLUMNS: usize = 8;

/// `Nlm` of `kernels/nlm.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Nlm {
    search: [i32; 3],
    patch: [i32; 2],
    part_height: i32,
    sharpness: f32,
    allowance: f32,
    rician: i32,
    pivot: f32,
    base: f32,
    bias: f32,
    sign: f32,
}

impl Nlm {
    fn new(settings: &Settings) -> Self {
        let (patch, rician) = (settings.radius("patch"), settings.switch("rician"));
        let samples = taps(patch) * settings.components as f64;
        let bias = 2.0 * settings.number("noise").powi(2);
        let sharpness = (LOG2_E / (samples * settings.number("h").powi(2))) as f32;
        let pivot = if rician { settings.zero.clamp(settings.limits[0], settings.limits[1]) as f32 } else { 0.0 };
        Self {
            search: settings.radius("search").map(|r| r as i32),
            patch: [patch[0] as i32, patch[1] as i32],
            part_height: 0,
            sharpness,
            // Rounded up, so that a distance of exactly the bias has full weight however small h is.
            allowance: ((f64::from(sharpness) * samples * bias) as f32).next_up(),
            rician: rician.into(),
            pivot,
            base: (f64::from(pivot) - settings.zero) as f32,
            bias: bias as f32,
            sign: settings.slope.signum() as f32,
        }
    }
}

/// A kernel, with the shape that it was compiled for.
#[derive(Clone, Copy)]
struct Variant {
    kernel: Kernel,
    threads: [usize; 2],
    /// Per thread.
    rows: usize,
    layers: usize,
}

impl Variant {
    const BYTES: Self =
        Self { kernel: module!("nlm_bytes", 70).kernel("nlm_bytes"), threads: [32, 4], rows: 6, layers: 1 };

    fn floats(components: usize, [patch_x, patch_y, patch_z]: [usize; 3]) -> Self {
        const VOLUME: Module = module!("nlm_volume");
        let (kernel, threads, rows) = match (components, patch_z) {
            (1, 0) => (module!("nlm_grey").kernel("nlm_grey"), [32, 4], 8),
            (1, 1) if patch_x.max(patch_y) <= 1 => (VOLUME.kernel("nlm_grey_1"), [16, 8], 8),
            (1, 1) => (VOLUME.kernel("nlm_grey_1_wide"), [16, 8], 4),
            (1, _) => (VOLUME.kernel("nlm_grey_2"), [16, 8], 4),
            (_, 0) => (module!("nlm_colour").kernel("nlm_colour"), [32, 4], 6),
            (_, 1) => (VOLUME.kernel("nlm_colour_1"), [16, 6], 3),
            (_, _) => (VOLUME.kernel("nlm_colour_2"), [16, 4], 2),
        };
        Self { kernel, threads, rows, layers: components * (2 * patch_z + 1) }
    }

    fn launch(self, job: CudaJob, gpu: &Gpu, nlm: Nlm) -> Result<()> {
        let ([lanes, stacked], [patch_x, patch_y]) = (self.threads, nlm.patch.map(|r| r as usize));
        let tile = [2 * (lanes - patch_x), stacked * self.rows, 1];
        let row_bytes = self.layers * (lanes + PART_COLUMNS - 1) * size_of::<[f32; 2]>();
        let (height, margin) = (2 * nlm.search[1] as usize + 1, tile[1] + 2 * patch_y - 1);
        let part_height = height.div_ceil(height.div_ceil(MAX_SHARED_BYTES / row_bytes - margin));
        let grid =
            Grid::covering(job.region.size(), tile, [lanes, stacked, 1]).shared((margin + part_height) * row_bytes);
        gpu.launch(self.kernel, grid, &[&KernelJob::from(job), &Nlm { part_height: part_height as i32, ..nlm }])
    }
}

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let (nlm, floats) = (Nlm::new(settings), Variant::floats(settings.components, settings.radius("patch")));
    let suits_bytes = settings.radius("patch")[2] == 0 && !settings.switch("rician");
    vec![CudaPass::cuda(super::halo(settings), move |job, gpu| {
        let variant = if suits_bytes && can_pack(&job, gpu) { Variant::BYTES } else { floats };
        variant.launch(job, gpu, nlm)
    })]
}
