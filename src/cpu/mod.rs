//! Threads and SIMD dispatch.

mod cancel;
mod level;
mod threads;

pub use cancel::Cancel;
#[cfg(any(test, target_arch = "x86", target_arch = "x86_64"))]
pub use level::Level;
#[cfg(target_arch = "x86_64")]
pub(crate) use level::align_frame;
pub(crate) use level::vectorized;
pub use level::{check_level, level};
#[cfg(test)]
pub use threads::with_level;
pub use threads::{ahead_of_others, set_threads, threads, with_baseline, with_threads};
