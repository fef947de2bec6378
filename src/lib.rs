//! Filterscope: live image and volume filtering on CUDA or the CPU.
#![allow(dead_code, unused_imports)]

mod error;

mod cpu;

mod cuda;

mod raster;

mod formats;

mod filters;

mod pipeline;

mod view;

mod measure;

mod batch;

mod bench;

mod app;

mod cli;

#[doc(hidden)]
pub use cli::main;
