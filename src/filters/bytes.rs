//! The launch of the kernels that take four 8-bit samples at once. `kernels/bytes.cuh` is the other half.

use bytemuck::{Pod, Zeroable};

use super::CudaJob;
use super::separable::even_piece;
use crate::cuda::Grid;
use crate::raster::SampleType;

const WORD: usize = 4;
/// As in the kernels.
const THREADS: usize = 128;
const ROWS: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    width: u32,
    margin: u32,
}

/// The bytes of a row of the job's region, from the start of its first word. `None` unless the job goes from 8 bits
/// straight to 8 bits.
pub fn row_bytes(job: &CudaJob) -> Option<usize> {
    let lanes = job.target.lanes;
    let row = |width: usize| (WORD..1 << 31).contains(&(width * lanes));
    let suits =
        [job.source, job.target].iter().all(|block| block.sample_type == SampleType::U8 && row(block.region.size()[0]));
    if !suits || job.weights.is_some() || job.finish?.mix != 1.0 || job.load.offset != 0.0 {
        return None;
    }
    Some((job.region.start[0] - job.target.region.start[0]) * lanes % WORD + job.region.size()[0] * lanes)
}

/// For a window of a radius along x, and blocks whose width is a multiple of `run` voxels.
pub fn plan(job: &CudaJob, radius: usize, run: usize) -> Option<(Grid, Layout)> {
    let (bytes, lanes, [_, height, depth]) = (row_bytes(job)?, job.target.lanes, job.region.size());
    let margin = (radius * lanes).next_multiple_of(WORD);
    let width = even_piece(bytes, WORD * THREADS - 2 * margin, run * lanes);
    let threads = ((width + 2 * margin) / WORD).next_multiple_of(32);
    let grid = Grid::covering([bytes, height, depth], [width, ROWS, 1], [threads, 1, 1]);
    Some((grid, Layout { width: width as u32, margin: margin as u32 }))
}
