//! Filterscope's filters as a library: open an [`Image`], run a [`Recipe`] on it, and save the result.
//!
//! ```
//! use filterscope::{Device, Image, Recipe};
//!
//! let photo = Image::open("sample:photo")?;
//! let smooth = Recipe::new(&["median", "bilateral:sigma-range=12%"])?.run(&photo, Device::Auto)?;
//! assert_eq!(smooth.size(), photo.size());
//! # Ok::<(), filterscope::Error>(())
//! ```
#![deny(missing_docs)]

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

mod library;

#[cfg(feature = "board")]
#[doc(hidden)]
pub use cli::board::main as board_main;
#[doc(hidden)]
pub use cli::main;
pub use error::{Error, Result};
pub use library::{Device, Image, Recipe};
