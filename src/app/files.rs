//! Opening, exporting and screenshots, each in a task beside the window.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::FirstView;
use super::action::{Dialog, Edit, FileAction, Notice, Purpose};
use super::browse::{Picked, Wanted, browse};
use super::controller::App;
use super::document::{Document, SCENE, file_name};
use super::task::{Link, Task};
use crate::error::{Error, Result};
use crate::formats::{self, OpenOptions, Opened, SaveOptions};
use crate::pipeline::{DeviceChoice, Plan, Runner};
use crate::raster::Raster;
use crate::view::{Settings, View};

const SCREENSHOT: &str = "Saved";

#[derive(Default)]
pub struct Files {
    /// What is being read, and the task that reads it.
    reading: (PathBuf, Option<Task<Read>>),
    /// The neighbour that was last asked for, until a file opens.
    stepped_to: Option<PathBuf>,
    /// What the system's dialog is open for, with the path that it suggests.
    browsing: (Option<(Purpose, PathBuf)>, Option<Task<Picked>>),
    /// Each ends with the words for a notice.
    writing: Vec<(&'static str, Option<Task<PathBuf>>)>,
    /// Taken as soon as the picture is whole.
    pub wants_screenshot: bool,
    pub wants_window_screenshot: bool,
    pub wants_scene: bool,
    pub last_screenshot: Option<PathBuf>,
}

enum Read {
    Document(Box<(Document, View)>),
    Reference(Box<Raster>),
    Settings(Box<Settings>),
    Question(Dialog),
}

impl Files {
    /// The file that is being read, and the share that has been.
    pub fn reading(&self) -> Option<(&Path, f32)> {
        Some((&self.reading.0, self.reading.1.as_ref()?.progress()))
    }

    pub fn is_writing(&self) -> bool {
        !self.writing.is_empty()
    }

    /// Waits for everything that is being written, so that quitting loses none of it.
    pub fn finish(&mut self) -> Result<()> {
        self.writing.drain(..).filter_map(|(_, task)| task).try_for_each(|task| task.wait().map(drop))
    }
}

impl App {
    pub(super) fn act_on_files(&mut self, action: FileAction) {
        let spacing = || OpenOptions { spacing_mm: self.options.open.spacing_mm, ..OpenOptions::default() };
        if !matches!(action, FileAction::Screenshot | FileAction::WindowScreenshot) {
            self.state.dialog = None;
        }
        match action {
            FileAction::Browse(purpose) => self.browse(purpose),
            FileAction::Use(purpose, path) if purpose.writes() && path.exists() => {
                self.state.dialog = Some(Dialog::Overwrite(purpose, path))
            }
            FileAction::Use(Purpose::Open | Purpose::OpenFolder, path) => self.open(path, OpenOptions::default()),
            FileAction::Use(Purpose::Reference, path) => self.open_reference(path),
            FileAction::Use(Purpose::LoadRecipe, path) => {
                self.read(path, |path, _| Ok(Read::Settings(Box::new(Settings::load(path)?))))
            }
            FileAction::Use(purpose, path) => self.write(purpose, path, false),
            FileAction::Overwrite(purpose, path) => self.write(purpose, path, true),
            FileAction::Drop(path) => self.open_dropped(path),
            FileAction::OpenSeries(path, series) => self.open(path, OpenOptions { series: Some(series), ..spacing() }),
            FileAction::OpenRaw(path, raw) => self.open(path, OpenOptions { raw: Some(raw), ..spacing() }),
            FileAction::Neighbour(step) => self.open_neighbour(step),
            FileAction::CancelOpening => self.files.reading.1 = None,
            FileAction::Screenshot => self.files.wants_screenshot = self.document.is_some(),
            FileAction::WindowScreenshot => self.files.wants_window_screenshot = true,
        }
    }

    fn read(&mut self, path: PathBuf, work: impl FnOnce(&Path, &Link) -> Result<Read> + Send + 'static) {
        self.files.reading = (path.clone(), Some(Task::start(&self.wake, move |link| work(&path, link))));
    }

    /// The command line's view for the first file. Later ones keep the way of looking, and where they are of the same
    /// size the place too.
    pub(super) fn first_view(&self) -> FirstView {
        let Some(document) = &self.document else { return self.options.view.clone() };
        let (last, header) = (self.state.view.clone(), document.raster.header().clone());
        Arc::new(move |raster| {
            let fresh = View::for_raster(raster);
            let alike = (header.size, header.geometry.ras_from_voxel.is_some())
                == (raster.header().size, raster.header().geometry.ras_from_voxel.is_some());
            Ok(match alike {
                true => {
                    View { channels: fresh.channels, original_channels: None, invert: fresh.invert, ..last.clone() }
                }
                false => View { sampler: last.sampler, compare: last.compare, loupe: last.loupe, ..fresh },
            })
        })
    }

    pub(super) fn open(&mut self, path: PathBuf, options: OpenOptions) {
        self.files.wants_scene = path == Path::new(SCENE);
        self.files.reading.1 = None;
        if !self.files.wants_scene {
            let view = self.first_view();
            self.read(path, move |path, link| read_document(path, options, &view, link));
        }
    }

    fn open_dropped(&mut self, path: PathBuf) {
        let view = self.first_view();
        self.read(path, move |path, link| match Settings::load(path) {
            Ok(settings) => Ok(Read::Settings(Box::new(settings))),
            Err(error) if formats::split_name(path).1.eq_ignore_ascii_case("toml") => Err(error),
            Err(_) => read_document(path, OpenOptions::default(), &view, link),
        });
    }

    fn open_reference(&mut self, path: PathBuf) {
        let Some(source) = self.document.as_ref().map(|document| document.raster.clone()) else { return };
        self.read(path, move |path, link| {
            let clean = formats::open(path, &following(OpenOptions::default(), link))?;
            let shape = |raster: &Raster| (raster.header().size, raster.header().channels, raster.header().frames);
            if shape(&clean) != shape(&source) {
                return Err(Error::file(path, "a reference must have the size, channels and frames of the open file"));
            }
            Ok(Read::Reference(Box::new(clean)))
        });
    }

    /// Steps from the file last asked for, so that one that does not open is no dead end.
    fn open_neighbour(&mut self, step: isize) {
        let Some(document) = &self.document else { return };
        let from = self.files.stepped_to.clone().unwrap_or(document.path.clone());
        let files = match &self.options.inputs[..] {
            inputs if inputs.len() > 1 && inputs.contains(&from) => inputs.to_vec(),
            _ if !from.exists() => formats::sample_names().map(|name| format!("sample:{name}").into()).collect(),
            _ => formats::neighbours(&from),
        };
        let same_name = |path: &PathBuf| path.file_name() == from.file_name();
        let place = files.iter().position(|path| *path == from).or_else(|| files.iter().position(same_name));
        match files.get(place.map_or(0, |place| (place as isize + step).rem_euclid(files.len() as isize) as usize)) {
            Some(path) if place.is_none() || files.len() > 1 => {
                let options = OpenOptions { series: None, ..document.options.clone() };
                self.open(path.clone(), options);
                self.files.stepped_to = Some(path.clone());
            }
            _ => self.notices.add(Notice::Done("There is no other file in this folder.".into())),
        }
    }

    fn browse(&mut self, purpose: Purpose) {
        let file = self.document.as_ref().map_or(PathBuf::from("-"), |document| document.path.clone());
        let (wanted, near) = match (purpose, &self.document) {
            _ if self.files.browsing.1.is_some() => return,
            (Purpose::Export | Purpose::SaveRecipe, None) => return,
            (Purpose::Export, Some(open)) => {
                (Wanted::NewFile, file.with_file_name(format!("{}_filtered.{}", open.stem(), export_extension(open))))
            }
            (Purpose::SaveRecipe, _) => (Wanted::NewFile, file.with_file_name("recipe.toml")),
            (Purpose::OpenFolder, _) => (Wanted::Folder, file),
            (Purpose::Open | Purpose::Reference | Purpose::LoadRecipe, _) => (Wanted::File, file),
        };
        self.files.browsing = (Some((purpose, near.clone())), Some(browse(&self.wake, purpose.title(), wanted, near)));
    }

    fn write(&mut self, purpose: Purpose, path: PathBuf, force: bool) {
        let Some(raster) = self.document.as_ref().map(|document| document.raster.clone()) else { return };
        let (recipe, mut runner) = (self.state.chain.recipe.clone(), self.runner());
        let task = Task::start(&self.wake, move |link| {
            if purpose == Purpose::SaveRecipe {
                formats::write_whole(&path, force, |file| file.write_all(recipe.to_toml().as_bytes()))?;
                return Ok(path);
            }
            let (plan, options) = (Plan::new(&recipe, &raster)?, SaveOptions { force, ..SaveOptions::default() });
            formats::check_writable(plan.header(), &path, &options)?;
            formats::save(&runner.run(&plan, &raster, &link.cancel)?, &path, &options)?;
            Ok(path)
        });
        self.files
            .writing
            .push((if purpose == Purpose::Export { "Exported" } else { "Saved the recipe as" }, Some(task)));
    }

    /// For work beside the engine: the kind of device that it uses.
    pub fn device_choice(&self) -> DeviceChoice {
        let on_cpu = self.shown.hardware.device.gpu().is_none() && !self.shown.hardware.starting;
        if on_cpu { DeviceChoice::Cpu } else { self.options.device }
    }

    pub fn runner(&self) -> Runner {
        Runner::new(self.device_choice()).with_device_memory(self.options.device_memory)
    }

    /// Saves RGBA pixels under the first free number, with the recipe and view that made the picture.
    pub(super) fn save_screenshot(&mut self, picture: Option<([usize; 2], Vec<u8>)>) {
        self.files.wants_screenshot = false;
        let Some((size, pixels)) = picture else { return };
        let settings = self.shown.frame.as_ref().map_or_else(Settings::default, |frame| Settings {
            recipe: frame.request.recipe.clone(),
            view: Some(View { size: Some(frame.request.size), ..frame.view.clone() }),
        });
        let stem = self.document.as_ref().map_or("filterscope".into(), Document::stem);
        let (folder, filter) = (
            self.options.screenshot_folder.clone(),
            settings.recipe.active().last().map_or("original", |step| step.spec.name),
        );
        let task = Task::start(&self.wake, move |_| {
            std::fs::create_dir_all(&folder).map_err(|error| Error::file(&folder, error))?;
            let mut free = (1..)
                .map(|number| folder.join(format!("{stem}-{filter}-{number:03}.png")))
                .filter(|path| !path.exists());
            loop {
                let path = free.next().unwrap_or_default();
                match settings.save_png(size, &pixels, &path, false) {
                    // Another screenshot took the name meanwhile.
                    Err(_) if path.exists() => {}
                    outcome => return outcome.map(|()| path),
                }
            }
        });
        self.files.writing.push((SCREENSHOT, Some(task)));
    }

    pub(super) fn copy_command(&mut self) {
        let Some(document) = &self.document else { return };
        let command = crate::batch::command_line(&self.state.chain.recipe, &document.path, &document.options);
        self.notices.add(Notice::Done(format!("Copied: {command}")));
        self.copied = Some(command);
    }

    pub(super) fn collect_files(&mut self) {
        match Task::finished(&mut self.files.reading.1) {
            Some(Ok(read)) => self.take_read(read),
            Some(Err(error)) => self.failed_to_open(error),
            None => {}
        }
        match (Task::finished(&mut self.files.browsing.1), self.files.browsing.0.clone()) {
            (Some(Ok(Picked::Path(path))), Some((purpose, _))) if purpose.writes() => {
                self.write(purpose, path.clone(), path.exists())
            }
            (Some(Ok(Picked::Path(path))), Some((purpose, _))) => self.act_on_files(FileAction::Use(purpose, path)),
            (Some(Ok(Picked::NoDialog)), Some((purpose, near))) => {
                self.state.dialog = Some(Dialog::Path(
                    purpose,
                    if purpose.writes() { near.display().to_string() } else { String::new() },
                ));
            }
            _ => {}
        }
        for (words, task) in &mut self.files.writing {
            match Task::finished(task) {
                Some(Ok(path)) => {
                    self.notices.add(Notice::Done(format!("{words} {}", path.display())));
                    self.files.last_screenshot =
                        Some(path).filter(|_| *words == SCREENSHOT).or(self.files.last_screenshot.take());
                }
                Some(Err(error)) => self.notices.add(Notice::Error(error.to_string())),
                None => {}
            }
        }
        self.files.writing.retain(|(_, task)| task.is_some());
    }

    fn take_read(&mut self, read: Read) {
        match read {
            Read::Document(opened) => {
                let (document, view) = *opened;
                self.notices.clear_problems();
                document
                    .raster
                    .header()
                    .metadata
                    .notices
                    .iter()
                    .for_each(|notice| self.notices.add(Notice::Warning(notice.clone())));
                self.preferences.opened(&document.path);
                self.files.stepped_to = None;
                self.show(document, view);
            }
            Read::Reference(clean) => {
                self.document.iter_mut().zip([*clean]).for_each(|(open, clean)| open.reference = Some(Arc::new(clean)))
            }
            Read::Settings(settings) => {
                self.act(Edit::Replace(settings.recipe).into());
                self.state.view = settings.view.unwrap_or_else(|| self.state.view.clone());
                self.notices.add(Notice::Done(format!("Took the settings of {}", file_name(&self.files.reading.0))));
            }
            Read::Question(_) if self.options.frames.is_some() => {
                // With no one to ask, `open` says which flag would answer.
                let refusal = formats::open(&self.files.reading.0, &self.options.open).err();
                self.ending = refusal.map(Err);
            }
            Read::Question(dialog) => self.state.dialog = Some(dialog),
        }
    }

    /// The picture that is open stays. A wrong flag, or a run that nobody watches, ends the program.
    pub(super) fn failed_to_open(&mut self, error: Error) {
        if self.document.is_none()
            && (self.options.frames.is_some()
                || (matches!(error, Error::Usage(_)) && self.files.reading.0 == self.options.inputs[0]))
        {
            self.ending = Some(Err(error));
        } else {
            self.notices.add(Notice::Error(error.to_string()));
        }
    }
}

fn following(options: OpenOptions, link: &Link) -> OpenOptions {
    let reporter = link.clone();
    OpenOptions {
        progress: Some(Arc::new(move |share| reporter.progress(share.into()))),
        cancel: link.cancel.clone(),
        ..options
    }
}

fn read_document(path: &Path, options: OpenOptions, view: &FirstView, link: &Link) -> Result<Read> {
    Ok(match formats::try_open(path, &following(options.clone(), link))? {
        Opened::Raster(raster) => {
            let view = view(&raster)?;
            Read::Document(Box::new((Document::new(path.to_owned(), *raster, options), view)))
        }
        Opened::NeedsSeries(series) => Read::Question(Dialog::Series(path.to_owned(), series)),
        Opened::NeedsRawShape { file_bytes } => Read::Question(Dialog::RawShape { path: path.to_owned(), file_bytes }),
    })
}

fn export_extension(document: &Document) -> String {
    let header = document.raster.header();
    match document.path.exists() {
        true => formats::default_extension(&document.path),
        false if header.metadata.photo => "png".into(),
        false if header.is_volume() => "nii.gz".into(),
        false => "tif".into(),
    }
}
