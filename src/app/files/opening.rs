//! Reading pictures, references and recipes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::FirstView;
use crate::app::action::{Dialog, Edit, Notice};
use crate::app::controller::App;
use crate::app::document::{Document, SCENE, file_name};
use crate::app::task::{Link, Task};
use crate::error::{Error, Result};
use crate::formats::{self, OpenOptions, Opened};
use crate::raster::Raster;
use crate::view::{Settings, View};

pub enum Read {
    Document(Box<(Document, View)>),
    Reference(Box<Raster>),
    Settings(Box<Settings>),
    Question(Dialog),
}

impl App {
    pub(super) fn read(&mut self, path: PathBuf, work: impl FnOnce(&Path, &Link) -> Result<Read> + Send + 'static) {
        self.files.reading = (path.clone(), Some(Task::start(&self.wake, move |link| work(&path, link))));
    }

    /// The command line's view for the first file. Later ones keep the way of looking, and where they are of the same
    /// size the place too.
    pub fn first_view(&self) -> FirstView {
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

    pub fn open(&mut self, path: PathBuf, options: OpenOptions) {
        self.files.wants_scene = path == Path::new(SCENE);
        self.files.reading.1 = None;
        if !self.files.wants_scene {
            let view = self.first_view();
            self.read(path, move |path, link| read_document(path, options, &view, link));
        }
    }

    pub(super) fn open_dropped(&mut self, path: PathBuf) {
        let view = self.first_view();
        self.read(path, move |path, link| match Settings::load(path) {
            Ok(settings) => Ok(Read::Settings(Box::new(settings))),
            Err(error) if formats::split_name(path).1.eq_ignore_ascii_case("toml") => Err(error),
            Err(_) => read_document(path, OpenOptions::default(), &view, link),
        });
    }

    pub(super) fn open_reference(&mut self, path: PathBuf) {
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
    pub(super) fn open_neighbour(&mut self, step: isize) {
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

    pub(super) fn take_read(&mut self, read: Read) {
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
    pub fn failed_to_open(&mut self, error: Error) {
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
