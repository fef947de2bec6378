use std::f64::consts::LOG2_E;

use bytemuck::{Pod, Zeroable};

use crate::cuda::{Gpu, Grid, Kernel, MAX_SHARED_BYTES, Module, module};
use crate::error::Result;
use crate::filters::device::KernelJob;
use crate::filters::{CudaJob, CudaPass, Settings, taps};
use crate::raster::SampleType;

const GREY: Module = module!("nlm_grey");
const COLOUR: Module = module!("nlm_colour");
const BYTES: Module = module!("nlm_bytes", 70);
const VOLUME: Module = module!("nlm_volume");
const ANY: Module = module!("nlm_any");

/// The least compute capability for which `nlm_bytes.cu` has kernels.
const BYTES_CAPABILITY: u32 = 70;
/// As in `kernels/nlm_tiled.cuh`.
const PART_COLUMNS: usize = 8;

/// `Nlm` of `kernels/nlm.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Nlm {
    search: [i32; 3],
    patch: [i32; 3],
    sharpness: f32,
    allowance: f32,
    rician: i32,
    pivot: f32,
    base: f32,
    bias: f32,
    sign: f32,
    part_height: i32,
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
            patch: patch.map(|r| r as i32),
            sharpness,
            // Rounded up, so that a distance of exactly the bias has full weight however small h is.
            allowance: ((f64::from(sharpness) * samples * bias) as f32).next_up(),
            rician: rician.into(),
            pivot,
            base: (f64::from(pivot) - settings.zero) as f32,
            bias: bias as f32,
            sign: settings.slope.signum() as f32,
            part_height: 0,
        }
    }
}

/// A kernel of `kernels/nlm_tiled.cuh`, with the shape that it was compiled for.
#[derive(Clone, Copy)]
struct Tiled {
    kernel: Kernel,
    threads: [usize; 2],
    /// Per thread.
    rows: usize,
    layers: usize,
}

macro_rules! by_patch {
    ($name:literal, $patch:expr) => {
        by_patch!($name, $patch, 0 1 2 3 4 5)
    };
    ($name:literal, $patch:expr, $($radius:literal)*) => {
        [$(concat!($name, "_", $radius)),*][$patch]
    };
}

impl Tiled {
    fn floats(components: usize, patch: [usize; 3]) -> Option<Self> {
        let (kernel, threads, rows) = match (components, patch) {
            (1, [x, y, 0]) if x == y => (GREY.kernel(by_patch!("nlm_grey", x)), [32, 4], 8),
            (3, [x, y, 0]) if x == y => (COLOUR.kernel(by_patch!("nlm_colour", x)), [32, 4], 6),
            (1, [1, 1, 1]) => (VOLUME.kernel("nlm_volume_1"), [16, 8], 8),
            (1, [2, 2, 2]) => (VOLUME.kernel("nlm_volume_2"), [16, 4], 8),
            _ => return None,
        };
        Some(Self { kernel, threads, rows, layers: components * (2 * patch[2] + 1) })
    }

    fn bytes(patch: usize) -> Self {
        Self { kernel: BYTES.kernel(by_patch!("nlm_bytes", patch)), threads: [32, 4], rows: 8, layers: 1 }
    }

    fn launch(self, job: CudaJob, gpu: &Gpu, nlm: Nlm) -> Result<()> {
        let ([lanes, stacked], margin) = (self.threads, 2 * nlm.patch[0] as usize);
        let tile = [2 * lanes - margin, stacked * self.rows, 1];
        let row_bytes = self.layers * (lanes + PART_COLUMNS - 1) * size_of::<[f32; 2]>();
        let tallest = MAX_SHARED_BYTES / row_bytes + 1 - tile[1] - margin;
        let height = 2 * nlm.search[1] as usize + 1;
        let part_height = height.div_ceil(height.div_ceil(tallest));
        let shared_bytes = (tile[1] + margin + part_height - 1) * row_bytes;
        let grid = Grid::covering(job.region.size(), tile, [lanes, stacked, 1]).shared(shared_bytes);
        gpu.launch(self.kernel, grid, &[&KernelJob::from(job), &Nlm { part_height: part_height as i32, ..nlm }])
    }
}

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let (nlm, patch) = (Nlm::new(settings), settings.radius("patch"));
    let Some(floats) = Tiled::floats(settings.components, patch) else { return any_patch(settings, nlm) };
    let is_bytes = settings.components == 3 && settings.source_type == SampleType::U8 && !settings.switch("rician");
    vec![CudaPass::cuda(super::halo(settings), move |job, gpu| {
        let tiled = if is_bytes && gpu.capability() >= BYTES_CAPABILITY { Tiled::bytes(patch[0]) } else { floats };
        tiled.launch(job, gpu, nlm)
    })]
}

/// The passes of `kernels/nlm_any.cu`.
fn any_patch(settings: &Settings, nlm: Nlm) -> Vec<CudaPass> {
    const THREADS: [usize; 3] = [32, 4, 1];
    const ROWS: usize = 8;
    let names =
        if settings.components == 1 { ["widen_grey", "nlm_any_grey"] } else { ["widen_colour", "nlm_any_colour"] };
    let [widen, filter] = names.map(|name| ANY.kernel(name));
    let tile = [THREADS[0] - 2 * settings.radius("patch")[0], THREADS[1] * ROWS, 1];
    vec![
        CudaPass::cuda([0; 3], move |job, gpu| {
            gpu.launch(widen, Grid::covering(job.region.size(), THREADS, THREADS), &[&KernelJob::from(job)])
        }),
        CudaPass::cuda(super::halo(settings), move |job, gpu| {
            gpu.launch(filter, Grid::covering(job.region.size(), tile, THREADS), &[&KernelJob::from(job), &nlm])
        }),
    ]
}
