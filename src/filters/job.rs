//! What the pipeline hands to one pass of a filter.

use std::sync::Arc;

use crate::cpu::Cancel;
use crate::cuda::{Gpu, Pointer};
use crate::error::Result;
use crate::raster::{Header, Raster, Region, SampleType};

/// The samples of one plane within `region`, packed with x fastest and `lanes` interleaved. `data` is aligned to its
/// sample type, and to nothing more.
#[derive(Debug, Clone, Copy)]
pub struct Block<Data> {
    pub data: Data,
    /// In the raster's coordinates.
    pub region: Region,
    pub sample_type: SampleType,
    /// 1, 3, or 4 with alpha last.
    pub lanes: usize,
}

impl<Data> Block<Data> {
    pub fn voxel_bytes(&self) -> usize {
        self.lanes * self.sample_type.bytes()
    }

    pub fn bytes(&self) -> usize {
        self.region.len() * self.voxel_bytes()
    }

    /// The same layout over other data.
    pub fn with<Other>(&self, data: Other) -> Block<Other> {
        Block { data, region: self.region, sample_type: self.sample_type, lanes: self.lanes }
    }
}

/// working = (stored − offset) · gain, where a non-finite sample is first replaced by `fill`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Load {
    pub offset: f32,
    pub gain: f32,
    /// In stored units. `None` promises that every sample is finite.
    pub fill: Option<f32>,
}

impl Load {
    /// For samples that are in working units already.
    pub const AS_IS: Self = Self { offset: 0.0, gain: 1.0, fill: None };

    /// The value in the file's range that is nearest to 0 in real units, if input with this header may need it.
    pub fn fill_for(header: &Header, file: Option<&Raster>) -> Option<f32> {
        let zero = header.scale.stored(0.0);
        match file {
            None => (header.sample_type == SampleType::F32).then_some(zero as f32),
            Some(file) if file.header().sample_type != SampleType::F32 => None,
            Some(file) => {
                let statistics = file.statistics();
                statistics.non_finite.then(|| zero.clamp(statistics.all.min, statistics.all.max) as f32)
            }
        }
    }
}

/// What the last pass of a step does to each result before storing it:
///
/// 1. back to stored units: value / `load.gain` + `load.offset`;
/// 2. where `mix` is below 1: original + mix · (value − original);
/// 3. where the original is not finite: the original itself, or `load.fill` in an integer type;
/// 4. a fourth lane is copied from the original;
/// 5. an integer type is clamped and rounded to nearest.
#[derive(Debug, Clone, Copy)]
pub struct Finish<In> {
    /// The step's input. It covers the job's region, and has the target's lanes.
    pub original: Block<In>,
    /// How the step's first pass read it.
    pub load: Load,
    pub mix: f32,
}

/// Computes `region` of `target`, and leaves the rest of it alone.
///
/// `source` covers the region and the pass's halo as far as the raster goes, so a coordinate clamped to the source's
/// own region follows the edge rule.
#[derive(Debug, Clone, Copy)]
pub struct Job<In, Out> {
    pub source: Block<In>,
    pub load: Load,
    pub target: Block<Out>,
    pub region: Region,
    /// `None` between the passes of a step, where the target is f32 in working units with no alpha.
    pub finish: Option<Finish<In>>,
}

impl<In, Out> Job<In, Out> {
    /// The lanes that are filtered: 1 or 3.
    pub fn components(&self) -> usize {
        self.source.lanes.min(3)
    }

    /// Has the only pass of a step work in stored units, so that samples which it merely selects stay exact.
    pub fn in_stored_units(mut self) -> Self {
        self.load = Load { fill: self.load.fill, ..Load::AS_IS };
        if let Some(finish) = &mut self.finish {
            finish.load = self.load;
        }
        self
    }
}

pub type CpuJob<'a> = Job<&'a [u8], &'a mut [u8]>;
pub type CudaJob = Job<Pointer, Pointer>;

/// One sweep over a region.
pub struct Pass<Run: ?Sized> {
    /// How far a result looks, along each axis.
    pub halo: [usize; 3],
    pub run: Arc<Run>,
}

impl<Run: ?Sized> Clone for Pass<Run> {
    fn clone(&self) -> Self {
        Self { halo: self.halo, run: self.run.clone() }
    }
}

/// Runs on the threads of the current rayon pool, and returns when it is done or cancelled.
pub type CpuPass = Pass<dyn Fn(CpuJob<'_>, &Cancel) -> Result<()> + Send + Sync>;
/// Queues its kernels, and neither allocates nor waits. A job's region is never more than 65535 along y or z.
pub type CudaPass = Pass<dyn Fn(CudaJob, &Gpu) -> Result<()> + Send + Sync>;

impl CpuPass {
    pub fn cpu(halo: [usize; 3], run: impl Fn(CpuJob<'_>, &Cancel) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { halo, run: Arc::new(run) }
    }
}

impl CudaPass {
    pub fn cuda(halo: [usize; 3], run: impl Fn(CudaJob, &Gpu) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { halo, run: Arc::new(run) }
    }
}
