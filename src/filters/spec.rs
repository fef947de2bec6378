//! How a filter declares itself. Sliders, parsing, recipes, help and the sweep of tests all derive from this.

use super::{CpuJob, CpuPass, CudaJob, CudaPass, Parameter, Settings, Step};
use crate::cpu::Cancel;
use crate::cuda::Gpu;
use crate::error::Result;
use crate::raster::Header;

/// A filter.
#[derive(Debug)]
pub struct Spec {
    /// As it is typed in a step.
    pub name: &'static str,
    /// As it is shown in the window.
    pub label: &'static str,
    pub help: &'static str,
    /// The key that picks it.
    pub key: Option<char>,
    /// Its own parameters. [`Spec::all_parameters`] adds those that every plane filter has.
    pub parameters: &'static [Parameter],
    /// Names that stand for this filter with some settings.
    pub presets: &'static [(&'static str, &'static str)],
    pub work: Work,
}

#[derive(Debug)]
pub enum Work {
    Planes(PlaneFilter),
    /// Prepares a step for input with the given header.
    Channels(fn(&Step, &Header) -> Result<Box<dyn ChannelMap>>),
}

/// A filter that sees one plane at a time. An empty list of passes leaves the input as it is.
#[derive(Debug)]
pub struct PlaneFilter {
    /// It takes each slice of a volume alone, whatever `slicewise` says.
    pub always_slicewise: bool,
    /// Roughly the arithmetic operations per voxel, over all passes and components.
    pub cost: fn(&Settings) -> f64,
    pub cpu: fn(&Settings) -> Vec<CpuPass>,
    pub cuda: fn(&Settings) -> Vec<CudaPass>,
    /// The formula, written plainly in f64, that the tests hold both to.
    #[cfg(test)]
    pub reference: fn(&Settings, &super::reference::Plane) -> super::reference::Plane,
}

/// A step that maps all of a pixel's channels to new ones, in f32 and real units.
///
/// In its jobs, `source` and `target` each hold all planes of one frame, one after the other, each covering the block's
/// region. `load.fill` is set as for any pass; there is no offset, gain or `finish`.
pub trait ChannelMap: Send + Sync {
    /// The header of the result.
    fn header(&self) -> &Header;
    /// Roughly the arithmetic operations per pixel.
    fn cost(&self) -> f64;
    fn run_cpu(&self, job: CpuJob<'_>, cancel: &Cancel) -> Result<()>;
    fn run_cuda(&self, job: CudaJob, gpu: &Gpu) -> Result<()>;
}

const MIX: Parameter = Parameter::number("mix", 0.0, 1.0, "1").help("How much of the result replaces the input");
pub(super) const SLICEWISE: Parameter =
    Parameter::switch("slicewise").help("Filters each stored slice of a volume alone, in 2D");
const CHANNELS: Parameter = Parameter::channels("channels").help("Limits the step to these channels, as in 0+2");

impl Spec {
    pub fn all_parameters(&self) -> impl Iterator<Item = &'static Parameter> + use<> {
        let shared: &'static [Parameter] = match &self.work {
            Work::Planes(filter) if filter.always_slicewise => &[MIX, CHANNELS],
            Work::Planes(_) => &[MIX, SLICEWISE, CHANNELS],
            Work::Channels(_) => &[],
        };
        self.parameters.iter().chain(shared)
    }

    pub(super) fn always_slicewise(&self) -> bool {
        matches!(&self.work, Work::Planes(filter) if filter.always_slicewise)
    }

    /// By its name, in any letter case.
    pub fn parameter(&self, name: &str) -> Option<&'static Parameter> {
        self.all_parameters().find(|parameter| parameter.name.eq_ignore_ascii_case(name.trim()))
    }

    /// The parameter that `[` and `]` move.
    pub fn main_parameter(&self) -> Option<&'static Parameter> {
        self.parameters.iter().find(|parameter| parameter.main)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
