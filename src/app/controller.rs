//! The application without its window: keeps the engine drawing what the state asks for, and collects what comes back.

use std::sync::Arc;
use std::time::Instant;

use super::Options;
use super::action::{Action, FileAction, Notice};
use super::animation::Animation;
use super::chain::Chain;
use super::document::{Document, SCENE};
use super::engine::{Engine, Event, Feed, Frame, Request};
use super::files::Files;
use super::meter::{Meter, Summary};
use super::notices::Notices;
use super::preferences::Preferences;
use super::screen::{Pixels, Screen};
use super::shown::Shown;
use super::state::{Facts, State};
use super::task::Wake;
use super::waterfall::Waterfall;
use crate::bench::figure;
use crate::error::{Error, Result};
use crate::pipeline::{DeviceChoice, Runner};
use crate::raster::Raster;
use crate::view::{Histogram, Layout, View, same_channels};

/// Frames before `--frames` starts to count, which load the kernels and size the buffers.
const WARM_UP_FRAMES: usize = 3;

pub struct App {
    pub options: Options,
    pub state: State,
    pub document: Option<Document>,
    pub shown: Shown,
    pub meter: Meter,
    pub notices: Notices,
    pub files: Files,
    pub preferences: Preferences,
    pub wake: Wake,
    /// Of the picture's area, in physical pixels.
    pub size: [usize; 2],
    /// For the window to put on the clipboard.
    pub copied: Option<String>,
    /// Set when the application is to end, and with what.
    pub ending: Option<Result<()>>,
    pub(super) waterfall: Waterfall,
    engine: Engine,
    /// Keys that were pressed while the first file was being read.
    early: Vec<Action>,
    animation: Animation,
    /// The size of the canvas on loan, and whether a GPU was offered for it.
    lent: Option<([usize; 2], bool)>,
    sent: Option<Request>,
    probed: Option<[usize; 3]>,
    /// When the oldest request that has had no frame was made, and whether there is one.
    asked: (Instant, bool),
    /// For the meter, once the frame that has arrived is on screen.
    unmetered: Option<(Instant, [f64; 3])>,
    whole_frames: usize,
    /// The result's new channels were given windows before their samples were known.
    provisional_windows: bool,
    /// When the scene began, and the noise that its document was measured with.
    scene: (Instant, f64),
}

impl App {
    pub fn new(options: Options, preferences: Preferences, wake: Wake) -> Self {
        let mut state = State::new(Chain::new(options.recipe.clone()));
        (state.continuous, state.animating) = (options.frames.is_some(), options.animate);
        let mut app = Self {
            engine: Engine::start(options.device, options.device_memory, wake.clone()),
            state,
            document: None,
            shown: Shown::new(),
            meter: Meter::default(),
            notices: Notices::default(),
            files: Files::default(),
            preferences,
            wake,
            size: options.size.unwrap_or([1; 2]),
            copied: None,
            ending: None,
            waterfall: Waterfall::default(),
            early: Vec::new(),
            animation: Animation::default(),
            lent: None,
            sent: None,
            probed: None,
            asked: (Instant::now(), false),
            unmetered: None,
            whole_frames: 0,
            provisional_windows: false,
            scene: (Instant::now(), f64::NAN),
            options,
        };
        if app.options.changing.is_none() {
            app.open(app.options.inputs[0].clone(), app.options.open.clone());
        }
        app
    }

    pub fn facts(&self) -> Option<Facts<'_>> {
        facts(self.document.as_ref(), &self.shown, self.size)
    }

    pub fn act(&mut self, action: Action) {
        let needs_file = matches!(action, Action::Edit(_) | Action::Look(_) | Action::File(FileAction::Screenshot));
        if needs_file && self.document.is_none() && self.files.reading().is_some() {
            return self.early.push(action);
        }
        match self.state.apply(action, facts(self.document.as_ref(), &self.shown, self.size)) {
            Some(Action::File(action)) => self.act_on_files(action),
            Some(Action::Notify(notice)) => self.notices.add(notice),
            Some(Action::Dismiss(notice)) => self.notices.dismiss(&notice),
            Some(Action::CopyCommand) => self.copy_command(),
            Some(Action::Quit) => self.ending = Some(Ok(())),
            _ => {}
        }
    }

    /// Shows a file that has been read.
    pub(super) fn show(&mut self, document: Document, view: View) {
        self.state.view = view;
        self.state.profile.take_if(|_| {
            self.document.as_ref().is_some_and(|last| last.raster.header().size != document.raster.header().size)
        });
        self.document = Some(document);
        (self.shown.result, self.shown.probe, self.probed) = (None, None, None);
        self.provisional_windows = false;
        std::mem::take(&mut self.early).into_iter().for_each(|action| self.act(action));
    }

    /// Takes what the engine and the tasks have finished.
    pub fn collect(&mut self, screen: &mut dyn Screen) {
        self.collect_files();
        while let Some(event) = self.engine.next_event() {
            match event {
                Event::Drawn(canvas, frame) => {
                    let started = Instant::now();
                    screen.take_back(canvas, frame.is_some());
                    self.lent = None;
                    self.lend(screen);
                    if let Some(frame) = frame {
                        self.arrived(*frame, started.elapsed().as_secs_f64() * 1e3);
                    }
                }
                Event::Progress(progress) => self.shown.progress = progress,
                Event::Hardware(hardware) => self.shown.hardware = hardware,
                Event::Probed(probe) => self.shown.probe = Some(probe).filter(|probe| Some(probe.at) == self.probed),
                Event::Settled(request, result) => self.settled(&request, result),
                Event::Trouble(message)
                    if self.options.frames.is_none() || self.shown.hardware.device.gpu().is_some() =>
                {
                    self.notices.add(Notice::Error(message));
                }
                Event::Trouble(message) => self.ending = Some(Err(Error::Failed(message))),
                Event::Failed(error) => self.ending = Some(Err(error)),
            }
        }
    }

    fn arrived(&mut self, frame: Frame, present_ms: f64) {
        let refined =
            self.shown.frame.as_ref().is_some_and(|last| last.draft && !frame.draft && last.request == frame.request);
        if !refined {
            self.unmetered = Some((self.asked.0, [self.shown.filter_ms(), frame.view_milliseconds, present_ms]));
        }
        self.asked.1 = false;
        let earlier = self.shown.frame.replace(frame);
        let (Some(frame), Some(document)) = (&self.shown.frame, &self.document) else { return };
        if !Arc::ptr_eq(&frame.request.source, &document.raster) {
            return;
        }
        let (view, source) = (&mut self.state.view, document.raster.header());
        let others = earlier.is_some_and(|earlier| {
            earlier.request.view.channels == view.channels
                && !same_channels(&earlier.header, &frame.header)
                && Arc::ptr_eq(&earlier.request.source, &document.raster)
        });
        if frame.request.recipe == self.state.chain.recipe
            && (others || view.original_channels.is_some() == same_channels(source, &frame.header))
        {
            view.follow_channels(source, &frame.header, |_| Histogram::default());
            self.provisional_windows = view.original_channels.is_some();
        }
    }

    fn settled(&mut self, request: &Request, result: Arc<Raster>) {
        if self
            .sent
            .as_ref()
            .is_some_and(|sent| sent.recipe == request.recipe && Arc::ptr_eq(&sent.source, &request.source))
        {
            if std::mem::take(&mut self.provisional_windows) {
                let frame = self.state.view.frame.min(result.header().frames - 1);
                self.state.view.follow_channels(request.source.header(), result.header(), |channel| {
                    Histogram::of(&result, channel, frame)
                });
            }
            self.shown.result = Some(result);
        }
    }

    /// The frame that [`App::collect`] took is on screen.
    pub fn presented(&mut self) {
        let Some((asked, [filter_ms, view_ms, present_ms])) = self.unmetered.take() else { return };
        self.meter.record(asked, filter_ms, view_ms, present_ms);
        if self.options.frames.is_none() || self.shown.hardware.starting {
            return;
        }
        if let Some(refusal) = &self.shown.progress.refusal {
            self.ending = Some(Err(Error::Usage(refusal.clone())));
        }
        // The first round's pictures come while it is being computed, and are no frames of continuous mode.
        self.whole_frames += usize::from(self.shown.frame.as_ref().is_some_and(|frame| frame.request.round > 0));
        // What takes long is not worth doing three times over.
        let warm = self.whole_frames >= if filter_ms > 200.0 { 1 } else { WARM_UP_FRAMES };
        let on_its_device = |frame: &Frame| frame.on_gpu == self.shown.hardware.device.gpu().is_some();
        if self.meter.recorded().is_none() && warm && self.shown.frame.as_ref().is_some_and(on_its_device) {
            self.meter.start_recording();
        } else if self.has_measured() {
            self.ending.get_or_insert(Ok(()));
        }
    }

    /// Whether all the frames that the options ask for have been drawn.
    pub fn has_measured(&self) -> bool {
        let both = self.options.frames.zip(self.meter.recorded());
        both.is_some_and(|(wanted, (drawn, span))| drawn >= wanted && span.end - span.start >= self.options.least_time)
    }

    /// For work beside the engine: the kind of device that it uses.
    pub fn device_choice(&self) -> DeviceChoice {
        let on_cpu = self.shown.hardware.device.gpu().is_none() && !self.shown.hardware.starting;
        if on_cpu { DeviceChoice::Cpu } else { self.options.device }
    }

    pub fn runner(&self) -> Runner {
        Runner::new(self.device_choice()).with_device_memory(self.options.device_memory)
    }

    pub fn stop_engine(&mut self) {
        self.engine.stop();
    }

    pub fn summary(&self) -> Option<Summary> {
        self.meter.summary(self.shown.hardware.device.to_string(), self.shown.interop, self.size)
    }

    /// Whether the picture on screen is the whole and final answer to the last request.
    pub fn is_current(&self) -> bool {
        let answers =
            |frame: &Frame| Some(&frame.request) == self.sent.as_ref() && frame.stale.is_empty() && !frame.draft;
        self.shown.frame.as_ref().is_some_and(answers)
    }

    /// Gives the engine what it needs to draw the state.
    pub fn send(&mut self, screen: &mut dyn Screen) {
        if let Err(error) = self.measure_scene(screen) {
            self.failed_to_open(error);
        }
        self.follow_waterfall();
        self.lend(screen);
        // Only the pointer and the keys may overtake a picture; what moves by itself waits for each one.
        let answered = self
            .shown
            .frame
            .as_ref()
            .is_some_and(|frame| Some(&frame.request) == self.sent.as_ref() && frame.stale.is_empty());
        let Some(facts) = facts(self.document.as_ref(), &self.shown, self.size) else { return };
        let due = answered && !self.files.wants_screenshot;
        if due {
            self.animation.advance(&mut self.state, facts);
        }
        let recipe = self.animation.recipe(&self.state, facts);
        let (edition, round, feed) = self.sent.as_ref().map_or((1, 0, None), |sent| {
            (sent.edition + u64::from(sent.recipe != recipe), sent.round, sent.feed.clone())
        });
        let (source, feed) = (facts.document.raster.clone(), feed.filter(|_| facts.document.is_scene()));
        let mut request =
            Request { source, recipe, edition, view: self.state.drawn_view(), size: self.size, round, feed };
        if due && (self.state.continuous || facts.document.is_scene()) {
            request.round += 1;
            if facts.document.is_scene() {
                let (seconds, noise) = (self.scene.0.elapsed().as_secs_f32(), self.state.scene_noise as f32 / 255.0);
                request.feed = screen
                    .scene(seconds, noise, self.shown.hardware.holder.as_ref().filter(|_| self.shown.interop))
                    .ok();
            }
        }
        let pane = self
            .state
            .pointer
            .and_then(|at| Layout::new(facts.header, &request.view, self.size).pane_at(at)?.sample_at(at));
        if self.sent.as_ref() != Some(&request) {
            self.shown.result.take_if(|_| self.sent.as_ref().is_none_or(|sent| sent.recipe != request.recipe));
            self.asked = if self.asked.1 { self.asked } else { (Instant::now(), true) };
            self.engine.request(request.clone());
            self.sent = Some(request);
        }
        if std::mem::replace(&mut self.probed, pane) != pane {
            match pane {
                Some(at) => self.engine.probe(at),
                None => self.shown.probe = None,
            }
        }
        if self.files.wants_screenshot && self.is_current() {
            self.save_screenshot(screen.picture());
        }
    }

    /// Keeps a canvas of the right size and kind with the engine.
    fn lend(&mut self, screen: &mut dyn Screen) {
        let gpu = self.shown.hardware.holder.as_ref().filter(|_| self.options.interop);
        let wanted = (self.size, gpu.is_some());
        if self.lent.is_some_and(|lent| lent != wanted)
            && let Some(canvas) = self.engine.reclaim()
        {
            screen.take_back(canvas, false);
            self.lent = None;
        }
        if self.lent.is_none() {
            let canvas = screen.lend(self.size, gpu);
            self.shown.interop = matches!(canvas.pixels, Pixels::Device(..));
            self.engine.lend(canvas);
            self.lent = Some(wanted);
        }
    }

    /// The scene's document is one frame read back, from which its range and noise are taken.
    fn measure_scene(&mut self, screen: &mut dyn Screen) -> Result<()> {
        let opening = std::mem::take(&mut self.files.wants_scene);
        let changed = self.document.as_ref().is_some_and(Document::is_scene) && self.scene.1 != self.state.scene_noise;
        if opening || changed {
            self.scene.1 = self.state.scene_noise;
            let Feed::Host(raster) =
                screen.scene(self.scene.0.elapsed().as_secs_f32(), self.scene.1 as f32 / 255.0, None)?
            else {
                return Ok(());
            };
            let view = if opening { self.first_view()(&raster)? } else { self.state.view.clone() };
            self.show(Document::new(SCENE.into(), Arc::unwrap_or_clone(raster), Default::default()), view);
        }
        Ok(())
    }

    pub fn title(&self) -> String {
        let Some(document) = &self.document else { return "Filterscope".into() };
        let filters: Vec<&str> = self.state.chain.recipe.active().map(|step| step.spec.name).collect();
        let filters = if filters.is_empty() { "no filter".into() } else { filters.join(" + ") };
        let figures = self.meter.recent().map(|reading| {
            format!(" — {} FPS, {} ms", figure(reading.fps()), figure(self.shown.filter_ms() + reading.view_ms))
        });
        format!("{} — {filters}{} — Filterscope", document.name(), figures.unwrap_or_default())
    }
}

fn facts<'a>(document: Option<&'a Document>, shown: &'a Shown, size: [usize; 2]) -> Option<Facts<'a>> {
    let document = document?;
    let frame = shown.frame.as_ref().filter(|frame| Arc::ptr_eq(&frame.request.source, &document.raster));
    let header = frame.map_or(document.raster.header(), |frame| &frame.header);
    let result = shown.result.as_deref().filter(|result| same_channels(result.header(), header));
    Some(Facts { document, header, result, size })
}
