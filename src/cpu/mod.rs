//! Threads and SIMD dispatch.

mod cancel;

pub use cancel::Cancel;
