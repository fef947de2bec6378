//! A job as kernels take it. `kernels/job.cuh` is the other half.

use bytemuck::{Pod, Zeroable};

use super::{Block, CudaJob, CudaPass, Load};
use crate::cuda::{Grid, Kernel, Pointer, module};

const COPY: Kernel = module!("copy").kernel("copy");

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct KernelBlock {
    data: Pointer,
    start: [i32; 3],
    size: [i32; 3],
    sample_type: i32,
    lanes: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelLoad {
    offset: f32,
    gain: f32,
    fill: f32,
    has_fill: i32,
}

/// `Job` of `kernels/job.cuh`: the first argument of a filter's kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KernelJob {
    source: KernelBlock,
    target: KernelBlock,
    original: KernelBlock,
    load: KernelLoad,
    original_load: KernelLoad,
    start: [i32; 3],
    size: [i32; 3],
    store_gain: f32,
    mix: f32,
    reads_original: i32,
    padding: i32,
}

impl From<Block<Pointer>> for KernelBlock {
    fn from(block: Block<Pointer>) -> Self {
        Self {
            data: block.data,
            start: block.region.start.map(|at| at as i32),
            size: block.region.size().map(|length| length as i32),
            sample_type: block.sample_type as i32,
            lanes: block.lanes as i32,
        }
    }
}

impl From<Load> for KernelLoad {
    fn from(load: Load) -> Self {
        Self {
            offset: load.offset,
            gain: load.gain,
            fill: load.fill.unwrap_or(0.0),
            has_fill: load.fill.is_some().into(),
        }
    }
}

impl From<CudaJob> for KernelJob {
    fn from(job: CudaJob) -> Self {
        let (load, mix) = job.finish.map_or((Load::AS_IS, 1.0), |finish| (finish.load, finish.mix));
        Self {
            source: job.source.into(),
            target: job.target.into(),
            original: job.finish.map(|finish| finish.original.into()).unwrap_or_default(),
            load: job.load.into(),
            original_load: load.into(),
            start: job.region.start.map(|at| at as i32),
            size: job.region.size().map(|length| length as i32),
            store_gain: load.gain.recip(),
            mix,
            reads_original: (mix < 1.0 || load.fill.is_some() || job.target.lanes == 4).into(),
            padding: 0,
        }
    }
}

/// The pass of a step that changes nothing but, perhaps, the sample type.
pub fn copy() -> CudaPass {
    const THREADS: [usize; 3] = [64, 4, 1];
    CudaPass::cuda([0; 3], |job, gpu| {
        gpu.launch(
            COPY,
            Grid::covering(job.region.size(), THREADS, THREADS),
            &[&KernelJob::from(job.in_stored_units())],
        )
    })
}
