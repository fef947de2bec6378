//! Splits a separable filter into the sweeps of `kernels/separable.cuh`, and shapes their launches.

use bytemuck::{Pod, Zeroable};

use super::device::KernelJob;
use super::linear::Sweeps;
use super::{CudaJob, CudaPass, bytes};
use crate::cuda::{DeviceSlice, Gpu, Grid, Kernel, MAX_SHARED_BYTES, Module, module};
use crate::error::{Error, Result};
use crate::raster::Block;

const BYTES: Module = module!("separable_bytes");

const WARP: usize = 32;
/// Results per thread, as the kernels have them.
const RUN: usize = 16;
const ROW_RUN: usize = 17;
/// The floats that a column of a tile takes.
const COLUMN_PITCH: usize = RUN + 1;
/// The samples past the last window that a filter may read and not use.
const OVERRUN: usize = RUN;
/// The floats of shared memory that are left to a filter beside a tile.
const TILE_TABLES: usize = 128;

/// Blocks of about these sizes keep a multiprocessor busy while some of them wait at a barrier.
const ROW_THREADS: usize = 128;
const COLUMN_THREADS: usize = 128;

/// A filter along one axis, as its kernels take it.
pub trait Taps: Pod + Send + Sync {
    /// For jobs without weights, and with them.
    const MODULES: [Module; 2];
    /// Filters along y and then x.
    const TILES: &str;
    /// Filters along x.
    const ROWS: &str;
    /// Filters along y or z.
    const COLUMNS: &str;
    /// The last two again, with runs twice as long, for a radius beyond the next.
    const LONG: Option<Module>;
    /// Up to this radius, the halo that tiles compute twice costs less than a second trip through memory.
    const MAX_TILED_RADIUS: usize;
    /// The most columns of a tile, halo included: a number of threads whose registers fill a multiprocessor well.
    const TILE_COLUMNS: usize;

    /// The kernel of `kernels/separable_bytes.cu`, and the filter as it takes it.
    const BYTES: &str;
    type ForBytes: Pod + Send + Sync;

    fn for_bytes(across: &Self, down: &Self) -> [Self::ForBytes; 2];
    fn radius(&self) -> usize;
    /// How many consecutive runs of a column one block takes. Each takes a warp or more.
    fn runs_per_column(&self) -> usize;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    /// Results along x per block.
    width: u32,
    /// The floats of shared memory from one component to the next.
    plane: u32,
}

impl Layout {
    /// For planes of `length` voxels that lie `pitch` floats apart. A warp that loads or stores interleaved components
    /// takes up to 11 voxels of each, so planes that are 11 voxels apart in the banks do not conflict.
    fn new(width: usize, length: usize, pitch: usize) -> Self {
        let shift = 11 * pitch % WARP;
        Self { width: width as u32, plane: ((length * pitch - shift).next_multiple_of(WARP) + shift) as u32 }
    }

    fn shared_bytes(self, planes: usize, pitch: usize) -> usize {
        (planes * self.plane as usize + OVERRUN * pitch) * size_of::<f32>()
    }
}

/// The passes that apply `taps` along x, y and z.
pub fn passes<T: Taps>(taps: [T; 3]) -> Sweeps {
    let [x, y, z] = taps;
    let [rx, ry, rz] = taps.each_ref().map(T::radius);
    let mut passes = Vec::new();
    let is_tiled = rx.min(ry) > 0 && rx.max(ry) <= T::MAX_TILED_RADIUS;
    if is_tiled {
        let [across, down] = T::for_bytes(&x, &y);
        passes.push(CudaPass::cuda([rx, ry, 0], move |job, gpu| match bytes::plan(&job, rx, RUN) {
            Some((grid, layout)) => {
                gpu.launch(BYTES.kernel(T::BYTES), grid, &[&KernelJob::from(job), &layout, &across, &down])
            }
            None => tiles(job, gpu, &x, &y),
        }));
    } else {
        // Columns read each sample more often than rows do, so they get the source, which may be narrower than f32.
        passes.extend((ry > 0).then(|| CudaPass::cuda([0, ry, 0], move |job, gpu| columns(job, gpu, 1, &y))));
        passes.extend((rx > 0).then(|| CudaPass::cuda([rx, 0, 0], move |job, gpu| rows(job, gpu, &x))));
    }
    passes.extend((rz > 0).then(|| CudaPass::cuda([0, 0, rz], move |job, gpu| columns(job, gpu, 2, &z))));
    Sweeps { passes, can_divide: is_tiled && rz == 0 }
}

/// The least multiple of `step` that covers `length` in as few pieces as `most` does.
pub fn even_piece(length: usize, most: usize, step: usize) -> usize {
    let pieces = length.div_ceil(most / step * step).max(1);
    length.div_ceil(pieces).next_multiple_of(step).max(step)
}

/// How many of its `steps` a block should go along one of `strips`, where a multiprocessor holds `resident` blocks. A long
/// way repays its start, which takes about a step, and short ones fill the last wave of blocks.
pub fn strip_steps(gpu: &Gpu, resident: usize, strips: usize, steps: usize) -> usize {
    let waves = |each: usize| (strips * steps.div_ceil(each)).div_ceil(resident * gpu.multiprocessors());
    (1..=steps.min(16)).min_by_key(|&each| waves(each) * (each + 1)).unwrap_or(1)
}

/// The job as the kernels that read it through `kernels/line.cuh` take it. They step along `axis`, and from row to row,
/// by 32 bits of bytes.
pub fn in_lines(job: CudaJob, axis: usize) -> Result<KernelJob> {
    let stride =
        |block: Block<&DeviceSlice>| block.voxel_bytes() * block.region.size()[..axis.max(1)].iter().product::<usize>();
    let mut blocks = [job.source, job.target]
        .into_iter()
        .chain(job.finish.map(|finish| finish.original))
        .chain(job.weights.map(|weights| weights.samples));
    if blocks.any(|block| stride(block) > u32::MAX as usize) {
        let what = if axis == 2 { "slices" } else { "rows" };
        return Err(Error::Device(format!("CUDA cannot filter across {what} of 4 GiB or more; use --device cpu")));
    }
    Ok(job.into())
}

fn kernel<T: Taps>(name: &'static str, job: &CudaJob) -> Kernel {
    T::MODULES[usize::from(job.weights.is_some())].kernel(name)
}

fn tiles<T: Taps>(job: CudaJob, gpu: &Gpu, x: &T, y: &T) -> Result<()> {
    let (size, halo) = (job.region.size(), 2 * x.radius());
    let planes = job.components() + usize::from(job.role().divides && job.others[0].is_none());
    let room = (MAX_SHARED_BYTES / size_of::<f32>() - OVERRUN * COLUMN_PITCH - TILE_TABLES) / planes - WARP;
    let width = even_piece(size[0], T::TILE_COLUMNS.min(room / COLUMN_PITCH) - halo, WARP);
    let layout = Layout::new(width, width + halo, COLUMN_PITCH);
    let grid = Grid::covering(size, [width, RUN, 1], [(width + halo).next_multiple_of(WARP), 1, 1]);
    let grid = grid.shared(layout.shared_bytes(planes, COLUMN_PITCH));
    gpu.launch(kernel::<T>(T::TILES, &job), grid, &[&in_lines(job, 1)?, &layout, x, y])
}

/// The module with long runs, if the job repays them.
fn long<T: Taps>(job: &CudaJob, taps: &T) -> Option<Module> {
    T::LONG.filter(|_| job.weights.is_none() && taps.radius() > T::MAX_TILED_RADIUS)
}

fn rows<T: Taps>(job: CudaJob, gpu: &Gpu, taps: &T) -> Result<()> {
    let size = job.region.size();
    let plan = |kernel: Kernel, run: usize| {
        let runs = size[0].div_ceil(run);
        // Short rows get half a warp each.
        let (across, rows) = if runs <= WARP / 2 { (WARP / 2, 2) } else { (even_piece(runs, ROW_THREADS, WARP), 1) };
        let layout = Layout::new(across * run, across * run + 2 * taps.radius(), 1);
        let grid = Grid::covering(size, [across * run, rows, 1], [across, rows, 1]);
        (kernel, grid.shared(layout.shared_bytes(rows * job.components(), run.div_ceil(ROW_RUN))), layout)
    };
    let covered = |(_, grid, layout): &(Kernel, Grid, Layout)| grid.blocks[0] * layout.width as usize;
    let usual = plan(kernel::<T>(T::ROWS, &job), ROW_RUN);
    let longer = long(&job, taps).map(|module| plan(module.kernel(T::ROWS), 2 * RUN - 1));
    // Long runs gain a tenth, and the table of taps must fit beside them.
    let repays = |longer: &(Kernel, Grid, Layout)| {
        10 * covered(longer) <= 11 * covered(&usual) && longer.1.shared_bytes <= MAX_SHARED_BYTES * 7 / 8
    };
    let (kernel, grid, layout) = longer.filter(repays).unwrap_or(usual);
    gpu.launch(kernel, grid, &[&in_lines(job, 0)?, &layout, taps])
}

fn columns<T: Taps>(job: CudaJob, gpu: &Gpu, axis: usize, taps: &T) -> Result<()> {
    let size = job.region.size();
    let (kernel, run) = match long(&job, taps).filter(|_| size[axis] >= 8 * RUN) {
        Some(module) => (module.kernel(T::COLUMNS), 2 * RUN),
        None => (kernel::<T>(T::COLUMNS, &job), RUN),
    };
    let runs = even_piece(size[axis].div_ceil(run), taps.runs_per_column(), 1);
    let across = (COLUMN_THREADS / runs / WARP).max(1) * WARP;
    let samples = [size[0] * job.target.lanes, size[axis], size[3 - axis]];
    let grid = Grid::covering(samples, [across, runs * run, 1], [across, runs, 1]);
    gpu.launch(kernel, grid, &[&in_lines(job, axis)?, &(axis as i32), taps])
}
