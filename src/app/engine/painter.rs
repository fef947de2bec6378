//! Fills a canvas with the view, from wherever the pictures are held.

use std::ops::Deref;
use std::time::Instant;

use crate::app::screen::{Canvas, Pixels};
use crate::cpu::Cancel;
use crate::cuda::{Buffer, Gpu, Timer};
use crate::error::Result;
use crate::pipeline::{Held, Session};
use crate::raster::Raster;
use crate::view::{Backdrop, Quality, View, Viewer};

pub struct Painter {
    pub viewer: Viewer,
    timer: Option<Timer>,
    /// Where a GPU draws when the canvas is on the host.
    staging: Option<Buffer>,
}

impl Painter {
    pub fn new() -> Self {
        Self { viewer: Viewer::new(Backdrop { color: [0; 3], checkerboard: true }), timer: None, staging: None }
    }

    /// Gives the milliseconds that the view's own work took. A canvas on the device needs a session that is held there.
    pub fn paint(
        &mut self,
        session: &Session<impl Deref<Target = Raster>>,
        view: &View,
        quality: Quality,
        canvas: &mut Canvas,
        cancel: &Cancel,
    ) -> Result<f64> {
        let held = [session.source(), session.result()];
        match session.holder() {
            Some(gpu) => self.on_gpu(gpu, held, view, canvas),
            None => self.on_cpu(held, view, quality, canvas, cancel),
        }
    }

    fn on_gpu(&mut self, gpu: &Gpu, held: [Held<'_>; 2], view: &View, canvas: &mut Canvas) -> Result<f64> {
        let target = match &canvas.pixels {
            Pixels::Device(pointer, mapping) => mapping.synchronize().map(|()| *pointer)?,
            Pixels::Host(pixels) => {
                let staging = self.staging.take().filter(|staging| staging.bytes() >= pixels.len());
                self.staging.insert(staging.map_or_else(|| gpu.allocate(pixels.len()), Ok)?).pointer()
            }
        };
        let timer = self.timer.take().map_or_else(|| Timer::new(gpu), Ok)?;
        let milliseconds =
            self.timer.insert(timer).time(|| self.viewer.draw_cuda(gpu, held, view, canvas.size, target))?;
        if let Pixels::Host(pixels) = &mut canvas.pixels {
            gpu.download(pixels, target)?;
        }
        Ok(milliseconds)
    }

    fn on_cpu(
        &mut self,
        held: [Held<'_>; 2],
        view: &View,
        quality: Quality,
        canvas: &mut Canvas,
        cancel: &Cancel,
    ) -> Result<f64> {
        let Pixels::Host(pixels) = &mut canvas.pixels else { unreachable!("the CPU is given a canvas on the host") };
        let started = Instant::now();
        self.viewer.draw_cpu(held, view, canvas.size, quality, cancel, pixels)?;
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }
}
