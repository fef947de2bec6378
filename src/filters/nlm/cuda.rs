use std::f64::consts::LOG2_E;

use crate::cuda::{Gpu, Grid, Kernel, MAX_SHARED_BYTES, Module, kernel_struct, module};
use crate::error::Result;
use crate::filters::device::{KernelBlock, KernelJob};
use crate::filters::neighbours::can_pack;
use crate::filters::{CudaJob, CudaPass, Settings, taps};

/// For even noise, for noise that varies, and for holes.
const GREY: [Module; 3] = [module!("nlm_grey"), module!("nlm_uneven_grey"), HOLES];
const COLOUR: [Module; 3] = [module!("nlm_colour"), module!("nlm_uneven_colour"), HOLES];
const VOLUME: [Module; 3] = [module!("nlm_volume"), module!("nlm_uneven_volume"), module!("nlm_holes_volume")];
const BYTES: [Module; 2] = [module!("nlm_bytes", 70), module!("nlm_uneven_bytes", 70)];
const HOLES: Module = module!("nlm_holes");
const SLABS: Module = module!("nlm_slabs");
/// The float whose last bit is worth 1.
const INTEGERS: f32 = 8_388_608.0;

kernel_struct! {
    /// `Nlm` of `kernels/nlm.cuh`.
    struct Nlm<'a> {
        precision: KernelBlock<'a>,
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
        terms: f32,
        square: f32,
        linear: f32,
        seed: u32,
        least: u32,
    }
}

impl Nlm<'_> {
    fn new(settings: &Settings) -> Self {
        let (patch, rician) = (settings.radius("patch"), settings.switch("rician"));
        let samples = taps(patch) * settings.components as f64;
        let bias = 2.0 * settings.number("noise").powi(2);
        let sharpness = (LOG2_E / (samples * settings.number("h").powi(2))) as f32;
        let [low, high] = settings.limits;
        let nearest = settings.zero.clamp(low, high);
        let is_near_zero = (nearest - settings.zero).abs() <= (high - low) / 4.0;
        let pivot = if !rician {
            0.0
        } else if is_near_zero {
            settings.zero as f32
        } else {
            nearest as f32
        };
        let base = if is_near_zero { 0.0 } else { (f64::from(pivot) - settings.zero) as f32 };
        // Sums wrap around, and an odd count of columns divides one of these.
        let columns = 2 * patch[0] as u32 + 1;
        let multiples = (0..u64::from(columns)).map(|turns| turns << 32 | u64::from(INTEGERS.to_bits()));
        let seed = multiples.filter(|bits| bits % u64::from(columns) == 0).map(|bits| bits / u64::from(columns)).next();
        Self {
            seed: seed.unwrap_or_default() as u32,
            least: (INTEGERS + (samples * bias).min(f64::from(INTEGERS)).round() as f32).to_bits(),
            precision: None.into(),
            square: rician.into(),
            linear: if rician { 2.0 * base } else { 1.0 },
            terms: samples as f32,
            search: settings.radius("search").map(|r| r as i32),
            patch: [patch[0] as i32, patch[1] as i32],
            part_height: 0,
            sharpness,
            // Rounded up, so that a distance of exactly the bias has full weight however small h is.
            allowance: ((f64::from(sharpness) * samples * bias) as f32).next_up(),
            rician: rician.into(),
            pivot,
            base,
            bias: bias as f32,
            sign: settings.slope.signum() as f32,
        }
    }

    /// Whether the even kernel for bytes is accurate. It rounds the allowance to a whole sum, and takes a sum beyond 2²³
    /// for more than it is.
    fn suits_integers(&self) -> bool {
        let beyond_has_no_weight = self.sharpness * INTEGERS - self.allowance > 30.0;
        self.sharpness < 0.01 && (self.terms * 255.0 * 255.0 < INTEGERS || beyond_has_no_weight)
    }

    /// Whether the even kernels for slabs are accurate. They multiply samples by the root of the sharpness, which must
    /// neither overflow nor tip a patch over the allowance, and square them as they are.
    fn suits_scaling(&self) -> bool {
        (1e-12..1e12).contains(&self.sharpness) && self.allowance < 100.0 && (self.rician == 0 || self.base == 0.0)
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
    fn choose(job: &CudaJob, gpu: &Gpu, [patch_x, patch_y, patch_z]: [usize; 3], nlm: &Nlm) -> Self {
        let rician = nlm.rician != 0;
        let has_holes = job.weights.is_some();
        let kind = if has_holes { 2 } else { usize::from(job.others[0].is_some()) };
        let is_usual = patch_x == patch_y && (2..=3).contains(&patch_x) && !(rician && job.components() == 3);
        let usual_or_any = |usual: &'static str, any: &'static str| if is_usual { usual } else { any };
        if patch_z == 0 && !rician && can_pack(job, gpu) {
            return Self {
                kernel: BYTES[kind.max(usize::from(!nlm.suits_integers()))]
                    .kernel(usual_or_any("nlm_bytes", "nlm_bytes_any")),
                threads: [32, 4],
                rows: 6,
                layers: 1,
            };
        }
        let (modules, name, threads, rows) = match (job.components(), patch_z) {
            (1, 0) => (GREY, usual_or_any("nlm_grey", "nlm_grey_any"), [32, 4], 8),
            (1, 1) if patch_x.max(patch_y) <= 1 => (VOLUME, "nlm_grey_1", [16, 8], 8),
            (1, 1) => (VOLUME, "nlm_grey_1_wide", [16, 8], 4),
            (1, _) => (VOLUME, "nlm_grey_2", [16, 8], 4),
            (_, 0) => (COLOUR, usual_or_any("nlm_colour", "nlm_colour_any"), [32, 4], if has_holes { 4 } else { 6 }),
            (_, 1) => (VOLUME, "nlm_colour_1", [16, 6], 3),
            (_, _) => (VOLUME, "nlm_colour_2", [16, 4], 2),
        };
        let layers = job.components() * (2 * patch_z + 1) + usize::from(has_holes);
        Self { kernel: modules[kind].kernel(name), threads, rows, layers }
    }

    /// `ROW` of the kernel, in bytes.
    fn row_bytes(self) -> usize {
        let [lanes, _] = self.threads;
        let words = self.layers * 2 * (lanes + if lanes == 32 { 15 } else { 7 });
        size_of::<f32>() * (words..).find(|words| lanes == 32 || self.rows * words % 32 == 16).unwrap_or(words)
    }

    fn launch(self, job: CudaJob, gpu: &Gpu, nlm: Nlm) -> Result<()> {
        let ([lanes, stacked], [patch_x, patch_y]) = (self.threads, nlm.patch.map(|r| r as usize));
        let tile = [2 * (lanes - patch_x), stacked * self.rows, 1];
        let row_bytes = self.row_bytes();
        let (height, margin) = (2 * nlm.search[1] as usize + 1, tile[1] + 2 * patch_y - 1);
        let part_height = height.div_ceil(height.div_ceil(MAX_SHARED_BYTES / row_bytes - margin));
        let grid =
            Grid::covering(job.region.size(), tile, [lanes, stacked, 1]).shared((margin + part_height) * row_bytes);
        gpu.launch(
            self.kernel,
            grid,
            &[&KernelJob::from(job), &Nlm { precision: job.others[0].into(), part_height: part_height as i32, ..nlm }],
        )
    }
}

/// `kernels/nlm_slabs.cu`, whose threads take two slices.
fn launch_slabs(job: CudaJob, gpu: &Gpu, nlm: Nlm) -> Result<()> {
    const THREADS: [usize; 3] = [16, 4, 1];
    const ROW_BYTES: usize = 2 * (THREADS[0] + 7) * 4 * size_of::<f32>();
    let is_even = job.others[0].is_none() && nlm.suits_scaling();
    let name = match (is_even, nlm.rician) {
        (true, 0) => "nlm_slabs",
        (true, _) => "nlm_slabs_rician",
        (false, _) => "nlm_slabs_uneven",
    };
    let tile = [2 * (THREADS[0] - 1), THREADS[1] * 8, 2];
    let shared_bytes = (tile[1] + 2 + 2 * nlm.search[1] as usize) * ROW_BYTES;
    let grid = Grid::covering(job.region.size(), tile, THREADS).shared(shared_bytes);
    gpu.launch(SLABS.kernel(name), grid, &[&KernelJob::from(job), &Nlm { precision: job.others[0].into(), ..nlm }])
}

pub fn passes(settings: &Settings) -> Vec<CudaPass> {
    let nlm = Nlm::new(settings);
    let patch = settings.radius("patch");
    let filter = CudaPass::cuda(super::halo(settings), move |job, gpu| {
        if patch == [1; 3] && job.components() == 1 && job.weights.is_none() && job.region.size()[2] > 1 {
            return launch_slabs(job, gpu, nlm);
        }
        Variant::choose(&job, gpu, patch, &nlm).launch(job, gpu, nlm)
    });
    super::precision::before(filter, settings, super::precision::on_cuda)
}
