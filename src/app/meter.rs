//! Frame times and kernel times, as the clock and the engine measured them.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::Serialize;

/// The frames in the rolling plot.
pub const HISTORY: usize = 120;
/// With no frame for this long, the window is idle.
pub const IDLE_AFTER: Duration = Duration::from_millis(600);
/// The readout is the mean over about this much busy time.
const SMOOTHING_MS: f64 = 500.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    /// From the request, or from the frame before if that is later, until it was on screen.
    pub frame_ms: f64,
    /// The recipe's work for the result that is shown.
    pub filter_ms: f64,
    pub view_ms: f64,
    /// Handing the canvas to the screen, and getting the next one.
    pub present_ms: f64,
}

#[derive(Default)]
pub struct Meter {
    pub readings: VecDeque<Reading>,
    last_frame: Option<Instant>,
    /// The time of [`Meter::start_recording`], and every reading since.
    recording: Option<(Instant, Vec<Reading>)>,
}

/// What `--frames` prints.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub device: String,
    pub interop: bool,
    pub frames: usize,
    pub fps: f64,
    pub frame_ms: f64,
    /// `filter_ms` and `view_ms` together.
    pub kernel_ms: f64,
    pub filter_ms: f64,
    pub view_ms: f64,
    pub present_ms: f64,
    pub size: [usize; 2],
}

impl Reading {
    pub fn kernel_ms(self) -> f64 {
        self.filter_ms + self.view_ms
    }

    pub fn fps(self) -> f64 {
        1e3 / self.frame_ms.max(1e-6)
    }

    fn mean(readings: &[Self]) -> Option<Self> {
        let mean = |field: fn(&Self) -> f64| readings.iter().map(field).sum::<f64>() / readings.len() as f64;
        (!readings.is_empty()).then(|| Self {
            frame_ms: mean(|reading| reading.frame_ms),
            filter_ms: mean(|reading| reading.filter_ms),
            view_ms: mean(|reading| reading.view_ms),
            present_ms: mean(|reading| reading.present_ms),
        })
    }
}

impl Meter {
    /// A frame that was asked for at `requested` has reached the screen.
    pub fn record(&mut self, requested: Instant, filter_ms: f64, view_ms: f64, present_ms: f64) {
        let now = Instant::now();
        let since = self.last_frame.replace(now).map_or(requested, |last| last.max(requested));
        let reading = Reading { frame_ms: (now - since).as_secs_f64() * 1e3, filter_ms, view_ms, present_ms };
        self.readings.drain(..self.readings.len().saturating_sub(HISTORY - 1));
        self.readings.push_back(reading);
        self.recording.iter_mut().for_each(|(_, recording)| recording.push(reading));
    }

    pub fn is_idle(&self) -> bool {
        self.last_frame.is_none_or(|last| last.elapsed() > IDLE_AFTER)
    }

    /// The frame time of late, with the kernel times of the last frame.
    pub fn recent(&self) -> Option<Reading> {
        let mut recent: Vec<Reading> = Vec::new();
        for &reading in self.readings.iter().rev().take(30) {
            if recent.iter().map(|reading| reading.frame_ms).sum::<f64>() < SMOOTHING_MS {
                recent.push(reading);
            }
        }
        Some(Reading { frame_ms: Reading::mean(&recent)?.frame_ms, ..recent[0] })
    }

    pub fn start_recording(&mut self) {
        self.recording = Some((Instant::now(), Vec::new()));
    }

    /// The frames of the recording, and the time that it spans.
    pub fn recorded(&self) -> Option<(usize, Range<Instant>)> {
        let (started, readings) = self.recording.as_ref()?;
        Some((readings.len(), *started..self.last_frame?.max(*started)))
    }

    /// The means over the recording.
    pub fn summary(&self, device: String, interop: bool, size: [usize; 2]) -> Option<Summary> {
        let (_, readings) = self.recording.as_ref()?;
        let mean = Reading::mean(readings)?;
        let Reading { frame_ms, filter_ms, view_ms, present_ms } = mean;
        let (frames, fps, kernel_ms) = (readings.len(), mean.fps(), mean.kernel_ms());
        Some(Summary { device, interop, frames, fps, frame_ms, kernel_ms, filter_ms, view_ms, present_ms, size })
    }
}
