//! A step's passes, made for one device.

use super::store::Bytes;
use super::{Device, tiling};
use crate::cpu::Cancel;
use crate::error::Result;
use crate::filters::{self, Block, CpuJob, CpuPass, CudaJob, CudaPass, Finish, Job, Load, PlaneFilter, Settings};

/// The operations that one launch may ask of each multiprocessor: about a tenth of a second on the oldest card, whose
/// driver kills a kernel after two seconds.
const LAUNCH_OPERATIONS: f64 = 1e10;
/// The most blocks that a grid has along y or z.
const GRID_LIMIT: usize = 65535;

pub type AnyJob<'a> = Job<Bytes<&'a [u8]>, Bytes<&'a mut [u8]>>;

pub enum AnyPass {
    Cpu(CpuPass),
    Cuda(CudaPass),
}

/// One step on one group of channels.
pub struct Passes {
    /// The step's place in the plan.
    pub step: usize,
    pub list: Vec<AnyPass>,
    pub load: Load,
    pub mix: f32,
    /// Operations per voxel.
    pub cost: f64,
}

impl Passes {
    /// `None` where the filter has nothing to do.
    pub fn new(step: usize, filter: &PlaneFilter, settings: &Settings, device: &Device) -> Option<Self> {
        let list: Vec<AnyPass> = match device {
            Device::Cpu => (filter.cpu)(settings).into_iter().map(AnyPass::Cpu).collect(),
            Device::Cuda(_) => (filter.cuda)(settings).into_iter().map(AnyPass::Cuda).collect(),
        };
        let (load, mix, cost) = (settings.load, settings.number("mix") as f32, (filter.cost)(settings));
        (!list.is_empty()).then_some(Self { step, list, load, mix, cost })
    }

    /// For a group that no step changes. With a fill the storer looks for non-finite samples, and keeps them.
    pub fn copy(step: usize, device: &Device) -> Self {
        let pass = match device {
            Device::Cpu => AnyPass::Cpu(filters::cpu_copy()),
            Device::Cuda(_) => AnyPass::Cuda(filters::cuda_copy()),
        };
        Self { step, list: vec![pass], load: Load { fill: Some(0.0), ..Load::AS_IS }, mix: 1.0, cost: 4.0 }
    }

    pub fn halo(&self) -> [usize; 3] {
        tiling::sum(self.list.iter().map(AnyPass::halo))
    }
}

impl AnyPass {
    pub fn halo(&self) -> [usize; 3] {
        match self {
            Self::Cpu(pass) => pass.halo,
            Self::Cuda(pass) => pass.halo,
        }
    }

    /// `cost` is in operations per voxel.
    pub fn run(&self, job: AnyJob<'_>, cost: f64, device: &Device, cancel: &Cancel) -> Result<()> {
        match (self, device) {
            (Self::Cuda(pass), Device::Cuda(gpu)) => {
                launches(on_device(&job), cost, gpu.multiprocessors()).try_for_each(|job| (pass.run)(job, gpu))
            }
            (Self::Cpu(pass), _) => (pass.run)(on_host(job, [1, 1]), cancel),
            (Self::Cuda(_), Device::Cpu) => unreachable!("passes run on the device that they were made for"),
        }
    }
}

/// `planes` says how many planes the source and the target hold.
pub fn on_host(job: AnyJob<'_>, planes: [usize; 2]) -> CpuJob<'_> {
    fn read(block: Block<Bytes<&[u8]>>, planes: usize) -> Block<&[u8]> {
        block.with(&block.data.host()[..planes * block.bytes()])
    }
    let target = job.target.with(());
    Job {
        source: read(job.source, planes[0]),
        load: job.load,
        target: target.with(&mut job.target.data.host()[..planes[1] * target.bytes()]),
        region: job.region,
        finish: job.finish.map(|finish| Finish {
            original: read(finish.original, 1),
            load: finish.load,
            mix: finish.mix,
        }),
    }
}

pub fn on_device(job: &AnyJob<'_>) -> CudaJob {
    let read = |block: Block<Bytes<&[u8]>>| block.with(block.data.pointer());
    Job {
        source: read(job.source),
        load: job.load,
        target: job.target.with(job.target.data.pointer()),
        region: job.region,
        finish: job.finish.map(|finish| Finish { original: read(finish.original), load: finish.load, mix: finish.mix }),
    }
}

/// Splits a job so that each launch fits a grid and stays far below the watchdog of a desktop driver.
pub fn launches(job: CudaJob, cost: f64, multiprocessors: usize) -> impl Iterator<Item = CudaJob> {
    let voxels = (LAUNCH_OPERATIONS * multiprocessors as f64 / cost) as usize;
    let [x, y, z] = tiling::piece_size(job.region, [0; 3], voxels, usize::MAX);
    job.region.tiles([x, y.min(GRID_LIMIT), z.min(GRID_LIMIT)]).map(move |region| Job { region, ..job })
}
