//! Opening, exporting and screenshots, each in a task beside the window.

mod opening;
mod saving;

use std::path::{Path, PathBuf};

use super::action::{Dialog, FileAction, Notice, Purpose};
use super::browse::{Picked, Wanted, browse};
use super::controller::App;
use super::document::Document;
use super::task::Task;
use crate::error::Result;
use crate::formats::{self, OpenOptions};
use crate::view::Settings;
use opening::Read;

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
        let ended: Vec<_> = self.writing.drain(..).filter_map(|(_, task)| task).map(Task::wait).collect();
        ended.into_iter().try_for_each(|outcome| outcome.map(drop))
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
