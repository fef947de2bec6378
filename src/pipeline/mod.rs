//! Runs a recipe over regions of a raster: tiles, buffers, the cache, the choice of device, cancellation and timings.

mod clock;
mod device;
mod executor;
mod passes;
mod plan;
mod recipe;
mod recipe_file;
mod runner;
mod session;
mod stage;
mod store;
mod stream;
#[cfg(test)]
pub mod tests;
mod tiling;
mod timing;

pub use clock::StepTime;
pub use device::{Device, DeviceChoice};
pub use executor::Executor;
pub use plan::{Action, Plan, PlannedStep};
pub use recipe::Recipe;
pub use runner::Runner;
pub use session::{Part, Session};
pub use store::{Data, Held};
pub use stream::{Event, Latencies, Stream, Waterfall};
pub use timing::{Timing, time};
