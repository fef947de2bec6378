//! The launch that bilateral and knn share. `kernels/neighbours.cuh` is the other half.

use bytemuck::{NoUninit, Pod, Zeroable};

use super::CudaPass;
use super::device::KernelJob;
use crate::cuda::{Grid, Kernel, MAX_SHARED_BYTES};

const TILE: [usize; 3] = [32, 32, 1];
const THREADS: [usize; 3] = [32, 4, 1];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    radius: [i32; 3],
    falloff: [f32; 3],
    part_width: i32,
    pitch: i32,
}

/// A pass whose spatial weight is exp(−Σ (o / reach)²). `kernels` are for grey and colour, and take `rule` last.
pub fn pass(kernels: [Kernel; 2], radius: [usize; 3], reach: [f64; 3], rule: impl NoUninit + Send + Sync) -> CudaPass {
    let falloff = |axis: usize| if radius[axis] == 0 { 0.0 } else { std::f64::consts::LOG2_E.sqrt() / reach[axis] };
    let falloff = std::array::from_fn(|axis| falloff(axis) as f32);
    CudaPass::cuda(radius, move |job, gpu| {
        let (kernel, voxel_bytes) = if job.components() == 1 { (kernels[0], 4) } else { (kernels[1], 16) };
        let (width, pitch) = (2 * radius[0] + 1, (TILE[1] + 2 * radius[1]) | 1);
        let widest = MAX_SHARED_BYTES / (pitch * voxel_bytes) + 1 - TILE[0];
        let part_width = width.div_ceil(width.div_ceil(widest));
        let window =
            Window { radius: radius.map(|r| r as i32), falloff, part_width: part_width as i32, pitch: pitch as i32 };
        let shared_bytes = (TILE[0] + part_width - 1) * pitch * voxel_bytes;
        let grid = Grid::covering(job.region.size(), TILE, THREADS).shared(shared_bytes);
        gpu.launch(kernel, grid, &[&KernelJob::from(job), &window, &rule])
    })
}
