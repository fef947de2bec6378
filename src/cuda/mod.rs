//! The CUDA driver: devices, memory, kernels and event timers. It is loaded at run time, so nothing here needs a toolkit.
#![allow(unsafe_code)]

mod driver;
mod exchange;
mod gpu;
mod interop;
mod launch;
mod memory;
mod properties;
mod telemetry;
mod texture;
mod timer;

pub use exchange::Exchange;
pub use gpu::Gpu;
pub use interop::GlResource;
pub(crate) use launch::module;
pub use launch::{Grid, Kernel, Launch, MAX_SHARED_BYTES, Module};
pub use memory::{Buffer, Pinned, Pointer};
pub use properties::Properties;
pub use telemetry::{Draw, Monitor};
pub use texture::{Lookup, Texture, TextureShape};
pub use timer::Timer;
