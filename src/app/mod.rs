//! The window. Keys, widgets and drops become [`action::Action`]s, which change a [`state::State`]; the [`controller::App`]
//! has the [`engine`] draw that state; [`panels`] show it. Only [`window`] knows of winit and OpenGL.

mod action;
mod animation;
mod browse;
mod chain;
mod controller;
mod document;
mod engine;
mod files;
mod fonts;
mod keys;
mod meter;
mod notices;
mod offscreen;
mod panels;
mod preferences;
mod scales;
mod screen;
mod shown;
mod state;
mod task;
#[cfg(test)]
mod tests;
mod theme;
mod waterfall;
mod window;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use meter::Summary;
pub use window::{connect, measure};

use crate::formats::OpenOptions;
use crate::pipeline::{DeviceChoice, Recipe};
use crate::raster::Raster;
use crate::view::View;

/// The view to start with, given the first file.
pub type FirstView = Arc<dyn Fn(&Raster) -> crate::error::Result<View> + Send + Sync>;

/// How the window starts.
#[derive(Clone)]
pub struct Options {
    /// At least one. Left and Right step through them, or through the folder of a single one.
    pub inputs: Vec<PathBuf>,
    pub open: OpenOptions,
    pub recipe: Recipe,
    pub view: FirstView,
    /// Of the picture's area, in physical pixels.
    pub size: Option<[usize; 2]>,
    pub device: DeviceChoice,
    pub device_memory: Option<usize>,
    pub interop: bool,
    pub screenshot_folder: PathBuf,
    /// Draw this many frames in continuous mode, and end.
    pub frames: Option<usize>,
    /// With `frames`, go on drawing until so much time has passed too.
    pub least_time: Duration,
    pub animate: bool,
    /// Shown in place of a file, under the name of the first input.
    pub changing: Option<waterfall::Changing>,
}

impl Options {
    /// One input as it is, on the CPU.
    pub fn new(input: PathBuf) -> Self {
        Self {
            inputs: vec![input],
            open: OpenOptions::default(),
            recipe: Recipe::default(),
            view: Arc::new(|raster| Ok(View::for_raster(raster))),
            size: None,
            device: DeviceChoice::Cpu,
            device_memory: None,
            interop: true,
            screenshot_folder: ".".into(),
            frames: None,
            least_time: Duration::ZERO,
            animate: false,
            changing: None,
        }
    }
}

/// What a run that ended by itself has to report.
pub struct Outcome {
    pub summary: Summary,
    /// Saved where there was no display.
    pub screenshot: Option<PathBuf>,
}

/// Call it before any thread starts. glibc would give every thread a heap of its own, each keeping what was freed in it, so
/// that on many cores a window grows by hundreds of megabytes as its tasks come and go.
#[allow(unsafe_code)]
pub fn share_heaps() {
    // SAFETY: this only sets a limit, and no other thread is allocating.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// Opens the window, or with no display runs the same view without one.
pub fn run(display: Option<window::Connection>, options: Options) -> anyhow::Result<Option<Outcome>> {
    match display {
        Some(event_loop) => window::run(event_loop, options),
        None => offscreen::run(options).map(Some),
    }
}
