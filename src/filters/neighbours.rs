//! The launch that bilateral and knn share. `kernels/neighbours.cuh` is the other half.

use std::f64::consts::LOG2_E;

use bytemuck::{NoUninit, Pod, Zeroable};

use super::device::KernelJob;
use super::{CudaJob, CudaPass};
use crate::cuda::{Gpu, Grid, Kernel, MAX_SHARED_BYTES, Module};
use crate::raster::SampleType;

const THREADS: [usize; 3] = [32, 4, 1];
/// The pixels that a thread has, in the kernels for floats.
const GREY_ROWS: usize = 8;
const COLOUR_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct Kernels {
    /// For jobs without weights, and with them.
    pub modules: [Module; 2],
    pub grey: &'static str,
    pub colour: &'static str,
    /// For where [`can_pack`] holds: to a target of any type, and to one of 8 bits.
    pub packed: [Kernel; 2],
    /// The pixels that a thread has in those.
    pub packed_rows: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    radius: [i32; 3],
    falloff: [f32; 3],
    part_width: i32,
    pitch: i32,
}

/// Whether a job's source is 8-bit colour, and the card has the instructions of `kernels/packed.cuh`.
pub fn can_pack(job: &CudaJob, gpu: &Gpu) -> bool {
    job.components() == 3 && job.source.sample_type == SampleType::U8 && gpu.capability() >= 70
}

/// For a spatial weight of exp(−Σ (o / reach)²), as the kernels take it.
pub fn falloff(radius: [usize; 3], reach: [f64; 3]) -> [f32; 3] {
    std::array::from_fn(|axis| if radius[axis] == 0 { 0.0 } else { (LOG2_E.sqrt() / reach[axis]) as f32 })
}

/// The kernels take `rule` as their last argument.
pub fn pass(kernels: Kernels, radius: [usize; 3], falloff: [f32; 3], rule: impl NoUninit + Send + Sync) -> CudaPass {
    CudaPass::cuda(radius, move |job, gpu| {
        let has_weights = usize::from(job.weights.is_some());
        let module = kernels.modules[has_weights];
        let (kernel, rows, voxel_bytes) = if can_pack(&job, gpu) {
            (kernels.packed[usize::from(job.target.sample_type == SampleType::U8)], kernels.packed_rows, 16)
        } else if job.components() == 3 {
            (module.kernel(kernels.colour), COLOUR_ROWS, 16)
        } else {
            (module.kernel(kernels.grey), GREY_ROWS, 4 << has_weights)
        };
        let tile = [THREADS[0], THREADS[1] * rows, 1];
        let (width, pitch) = (2 * radius[0] + 1, (tile[1] + 2 * radius[1]) | 1);
        let widest = MAX_SHARED_BYTES / (pitch * voxel_bytes) + 1 - tile[0];
        let part_width = width.div_ceil(width.div_ceil(widest));
        let window =
            Window { radius: radius.map(|r| r as i32), falloff, part_width: part_width as i32, pitch: pitch as i32 };
        let shared_bytes = (tile[0] + part_width - 1) * pitch * voxel_bytes;
        let grid = Grid::covering(job.region.size(), tile, THREADS).shared(shared_bytes);
        gpu.launch(kernel, grid, &[&KernelJob::from(job), &window, &rule])
    })
}
