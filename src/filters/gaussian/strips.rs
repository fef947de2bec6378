//! Launches `kernels/gaussian_strips.cuh`, which filters one component with a small radius.

use bytemuck::{Pod, Zeroable};

use super::half_taps;
use crate::cuda::{Gpu, Grid, Module, module};
use crate::error::Result;
use crate::filters::CudaJob;
use crate::filters::separable::{even_piece, in_lines, strip_steps};

/// Each with the radius that it is compiled for.
const MODULES: [(usize, Module); 3] =
    [(8, module!("gaussian_strips_8")), (12, module!("gaussian_strips_12")), (16, module!("gaussian_strips_16"))];
/// As in the kernels.
const RUN: usize = 16;
const MAX_THREADS: usize = 256;
/// The threads whose registers fill a multiprocessor.
const RESIDENT: usize = 512;
const DEPTH_THREADS: [usize; 3] = [32, 4, 1];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bell {
    radius: u32,
    taps: [f32; 17],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    width: u32,
    length: u32,
    has_whole_rows: u32,
}

/// Along x, y and z.
pub struct Bells([Bell; 3]);

impl Bells {
    pub fn new(sigma: [f64; 3]) -> Self {
        Self(sigma.map(half_taps).map(|half| Bell {
            radius: half.len() as u32 - 1,
            taps: std::array::from_fn(|k| half.get(k).copied().unwrap_or(0.0)),
        }))
    }

    /// Along y and x. `None` unless the job suits the kernels.
    pub fn slices(&self, job: CudaJob, gpu: &Gpu) -> Option<Result<()>> {
        let [across, down, _] = &self.0;
        let (radius, module) = module_for(&job, across.radius.max(down.radius))?;
        let size = job.region.size();
        let has_whole_rows = size[0] == job.source.region.size()[0] && size[0] <= MAX_THREADS;
        let (width, halo) = match has_whole_rows {
            true => (size[0].next_multiple_of(32), 0),
            false => (even_piece(size[0], MAX_THREADS - 2 * radius, RUN), 2 * radius),
        };
        let threads = (width + halo).next_multiple_of(32);
        let count = size[0].div_ceil(width) * size[2];
        let length = RUN * strip_steps(gpu, (RESIDENT / threads).min(5), count, size[1].div_ceil(RUN));
        let strips = Strips { width: width as u32, length: length as u32, has_whole_rows: has_whole_rows.into() };
        let grid = Grid::covering(size, [width, length, 1], [threads, 1, 1]);
        Some(
            in_lines(job, 1)
                .and_then(|job| gpu.launch(module.kernel("gaussian_slices"), grid, &[&job, &strips, across, down])),
        )
    }

    /// The same along z.
    pub fn depth(&self, job: CudaJob, gpu: &Gpu) -> Option<Result<()>> {
        let (_, module) = module_for(&job, self.0[2].radius)?;
        let (size, [width, height, _]) = (job.region.size(), DEPTH_THREADS);
        let count = size[0].div_ceil(width) * size[1].div_ceil(height);
        let length = RUN * strip_steps(gpu, RESIDENT / (width * height), count, size[2].div_ceil(RUN));
        let strips = Strips { length: length as u32, ..Strips::zeroed() };
        let grid = Grid::covering(size, [width, height, length], DEPTH_THREADS);
        Some(
            in_lines(job, 2)
                .and_then(|job| gpu.launch(module.kernel("gaussian_depth"), grid, &[&job, &strips, &self.0[2]])),
        )
    }
}

fn module_for(job: &CudaJob, radius: u32) -> Option<(usize, Module)> {
    let suits = job.source.lanes == 1 && job.weights.is_none();
    MODULES.into_iter().find(|&(most, _)| suits && radius as usize <= most)
}
