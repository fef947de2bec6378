//! Splits a separable filter into sweeps on the GPU, and shapes their launches. `kernels/separable.cuh` is the other half.

use bytemuck::{Pod, Zeroable};

use super::device::KernelJob;
use super::{Block, CudaJob, CudaPass};
use crate::cuda::{Gpu, Grid, Kernel, MAX_SHARED_BYTES, Pointer};
use crate::error::{Error, Result};

const WARP: usize = 32;
/// Results per thread, as the kernels have them.
const RUN: usize = 16;
const ROW_RUN: usize = 15;
/// Floats after a tile, which the last run may read and not use.
const SLACK: usize = 2 * RUN;

/// Blocks of about these sizes keep a multiprocessor busy while some of them wait at a barrier.
const TILE_COLUMNS: usize = 320;
const ROW_THREADS: usize = 128;
const COLUMN_THREADS: usize = 128;

/// A filter along one axis, as its kernels take it.
pub trait Taps: Pod + Send + Sync {
    /// Filters along y and then x.
    const TILES: Kernel;
    /// Filters along x.
    const ROWS: Kernel;
    /// Filters along y or z.
    const COLUMNS: Kernel;
    /// Up to this radius, the halo that tiles compute twice costs less than a second trip through memory.
    const MAX_TILED_RADIUS: usize;

    fn radius(self) -> usize;
    /// The floats of shared memory that a block needs for it.
    fn table_len(self) -> usize;
    /// How many consecutive runs of a column one block takes, up to 16.
    fn runs_per_column(self) -> usize;
}

/// Where the samples lie in shared memory: component · plane + row · pitch + x.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    width: u32,
    pitch: u32,
    plane: u32,
}

impl Layout {
    /// For `width` results in each of `rows` rows. An odd pitch puts the rows in different banks. Planes that lie a
    /// third of the banks apart do the same for the interleaved components that a warp loads and stores.
    fn new(width: usize, radius: usize, rows: usize) -> Self {
        let pitch = (width + 2 * radius) | 1;
        let plane = (rows * pitch - 11).next_multiple_of(WARP) + 11;
        Self { width: width as u32, pitch: pitch as u32, plane: plane as u32 }
    }

    fn shared_bytes(self, job: &CudaJob, table_len: usize) -> usize {
        (table_len + job.components() * self.plane as usize + SLACK) * size_of::<f32>()
    }
}

/// The passes that apply `taps` along x, y and z.
pub fn passes<T: Taps>(taps: [T; 3]) -> Vec<CudaPass> {
    let [x, y, z] = taps;
    let [rx, ry, rz] = taps.map(T::radius);
    let mut passes = Vec::new();
    if rx.min(ry) > 0 && rx.max(ry) <= T::MAX_TILED_RADIUS {
        passes.push(CudaPass::cuda([rx, ry, 0], move |job, gpu| tiles(job, gpu, x, y)));
    } else {
        // Columns read each sample more often than rows do, so they get the source, which may be narrower than f32.
        passes.extend((ry > 0).then(|| CudaPass::cuda([0, ry, 0], move |job, gpu| columns(job, gpu, 1, y))));
        passes.extend((rx > 0).then(|| CudaPass::cuda([rx, 0, 0], move |job, gpu| rows(job, gpu, x))));
    }
    passes.extend((rz > 0).then(|| CudaPass::cuda([0, 0, rz], move |job, gpu| columns(job, gpu, 2, z))));
    passes
}

/// The least multiple of `step` that covers `length` in as few pieces as `most` does.
pub fn even_piece(length: usize, most: usize, step: usize) -> usize {
    let pieces = length.div_ceil(most / step * step).max(1);
    length.div_ceil(pieces).next_multiple_of(step).max(step)
}

/// The job as the kernels that read it through `kernels/line.cuh` take it. They step along `axis`, and from row to row,
/// by 32 bits of bytes.
pub fn in_lines(job: CudaJob, axis: usize) -> Result<KernelJob> {
    let stride =
        |block: Block<Pointer>| block.voxel_bytes() * block.region.size()[..axis.max(1)].iter().product::<usize>();
    let mut blocks = [job.source, job.target].into_iter().chain(job.finish.map(|finish| finish.original));
    if blocks.any(|block| stride(block) > u32::MAX as usize) {
        let what = if axis == 2 { "slices" } else { "rows" };
        return Err(Error::Device(format!("CUDA cannot filter across {what} of 4 GiB or more; use --device cpu")));
    }
    Ok(job.into())
}

fn tiles<T: Taps>(job: CudaJob, gpu: &Gpu, x: T, y: T) -> Result<()> {
    let (size, halo, tables) = (job.region.size(), 2 * x.radius(), x.table_len() + y.table_len());
    let fitting = (MAX_SHARED_BYTES / size_of::<f32>() - tables - SLACK) / job.components();
    let columns = ((fitting - WARP) / RUN - 1).min(TILE_COLUMNS);
    let width = even_piece(size[0], columns - halo, RUN);
    let layout = Layout::new(width, x.radius(), RUN);
    let grid = Grid::covering(size, [width, RUN, 1], [(width + halo).next_multiple_of(WARP), 1, 1]);
    gpu.launch(T::TILES, grid.shared(layout.shared_bytes(&job, tables)), &[&in_lines(job, 1)?, &layout, &x, &y])
}

fn rows<T: Taps>(job: CudaJob, gpu: &Gpu, taps: T) -> Result<()> {
    let size = job.region.size();
    let width = even_piece(size[0], ROW_THREADS * ROW_RUN, WARP * ROW_RUN);
    let layout = Layout::new(width, taps.radius(), 1);
    let grid = Grid::covering(size, [width, 1, 1], [width / ROW_RUN, 1, 1]);
    let shared_bytes = layout.shared_bytes(&job, taps.table_len());
    gpu.launch(T::ROWS, grid.shared(shared_bytes), &[&in_lines(job, 0)?, &layout, &taps])
}

fn columns<T: Taps>(job: CudaJob, gpu: &Gpu, axis: usize, taps: T) -> Result<()> {
    let size = job.region.size();
    let runs = even_piece(size[axis].div_ceil(RUN), taps.runs_per_column(), 1);
    let across = (COLUMN_THREADS / runs / WARP).max(1) * WARP;
    let samples = [size[0] * job.target.lanes, size[axis], size[3 - axis]];
    let grid = Grid::covering(samples, [across, runs * RUN, 1], [across, runs, 1]);
    let shared_bytes = taps.table_len() * size_of::<f32>();
    gpu.launch(T::COLUMNS, grid.shared(shared_bytes), &[&in_lines(job, axis)?, &(axis as i32), &taps])
}
