//! Threads and SIMD dispatch.

mod cancel;
mod level;
mod threads;

pub use cancel::Cancel;
pub(crate) use level::vectorized;
pub use level::{Level, check_level, level};
#[cfg(test)]
pub use threads::with_level;
pub use threads::{set_threads, threads, with_threads};
