//! The filters, each declared once in its own file or folder, and what they share.

mod device;
mod host;
mod job;
mod neighbours;
mod parameter;
#[cfg(test)]
pub mod reference;
mod separable;
mod settings;
mod spec;
mod step;

mod bilateral;
mod box_blur;
mod gaussian;
mod knn;
mod median;
mod nlm;
mod quick_nlm;
mod sharpen;
pub mod unmix;

pub use device::KernelBlock;
pub use device::copy as cuda_copy;
pub use host::copy as cpu_copy;
pub use job::{Block, CpuJob, CpuPass, CudaJob, CudaPass, Finish, Job, Load};
pub use parameter::{Intensity, Kind, LengthUnit, Parameter, Value};
pub use settings::Settings;
pub use spec::{ChannelMap, PlaneFilter, Spec, Work};
pub use step::Step;

/// Every filter, in the order of menus and keys.
pub const FILTERS: &[&Spec] = &[
    &box_blur::BOX,
    &gaussian::GAUSSIAN,
    &bilateral::BILATERAL,
    &nlm::NLM,
    &quick_nlm::QUICK_NLM,
    &knn::KNN,
    &median::MEDIAN,
    &sharpen::SHARPEN,
    &unmix::UNMIX,
];

/// The number of samples in a window.
fn taps(radius: [usize; 3]) -> f64 {
    radius.iter().map(|r| 2 * r + 1).product::<usize>() as f64
}
