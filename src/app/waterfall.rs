//! A picture that another thread keeps changing, such as the latest lines of a camera.

use std::sync::Arc;
use std::time::Duration;

use super::controller::App;
use super::document::Document;
use super::task::Task;
use crate::raster::Raster;
use crate::view::{Channels, View};

const LOOK_EVERY: Duration = Duration::from_millis(30);

/// Gives the picture if it has changed since the last call.
pub type Changing = Arc<dyn Fn() -> Option<Raster> + Send + Sync>;

#[derive(Default)]
pub struct Waterfall {
    next: Option<Task<(Document, View)>>,
    /// The windows follow the data for as long as the user leaves them as they were set here.
    automatic: Option<Channels>,
}

impl App {
    /// Asks for the next picture only once the last one is on screen.
    pub(super) fn follow_waterfall(&mut self) {
        let Some(changing) = self.options.changing.clone() else { return };
        if let Some(Ok((document, fresh))) = Task::finished(&mut self.waterfall.next) {
            let mut view = if self.document.is_some() { self.state.view.clone() } else { fresh.clone() };
            if self.waterfall.automatic.as_ref().is_none_or(|automatic| *automatic == view.channels) {
                view.channels = self.waterfall.automatic.insert(fresh.channels).clone();
            }
            self.show(document, view);
        } else if self.waterfall.next.is_none() && (self.document.is_none() || self.is_current()) {
            let name = self.options.inputs[0].clone();
            self.waterfall.next = Some(Task::start(&self.wake, move |link| {
                loop {
                    std::thread::sleep(LOOK_EVERY);
                    link.cancel.check()?;
                    if let Some(raster) = changing() {
                        let view = View::for_raster(&raster);
                        return Ok((Document::new(name, raster, Default::default()), view));
                    }
                }
            }));
        }
    }
}
