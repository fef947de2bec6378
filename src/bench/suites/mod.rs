//! The suites. Each times its cases over sizes, and checks what the timed code computed.

mod arrays;
mod bandwidth;
mod filters;
mod frames;
mod gemm;
mod inputs;
mod samplers;
mod task;
mod variants;

pub(super) use bandwidth::copy_on_host;
pub use frames::{Drawn, Witness, showings, time_per_showing};

use super::Suite;
use super::lab::Lab;
use crate::error::Result;

/// Runs the lab's current suite.
pub(super) fn run(lab: &mut Lab) -> Result<()> {
    match lab.suite {
        Suite::Filters => filters::run(lab),
        Suite::Frames => frames::run(lab),
        Suite::Bandwidth => bandwidth::run(lab),
        Suite::Gemm => gemm::run(lab),
        Suite::Arrays => arrays::run(lab),
        Suite::Variants => variants::run(lab),
    }
}
