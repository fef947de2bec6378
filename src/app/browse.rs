//! The system's dialog for choosing a file or a folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::task::{Task, Wake};

/// The dialog answers "nothing" both for Cancel and where there is no dialog. No person cancels this fast.
const NO_DIALOG_WITHIN: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Of any extension: the content decides, and DICOM files often have none.
    File,
    Folder,
    /// The dialog asks before it lets one be replaced.
    NewFile,
}

pub enum Picked {
    Path(PathBuf),
    Cancelled,
    /// There is no desktop portal or zenity, so the path must be typed.
    NoDialog,
}

/// `near` gives the folder to start in, and the name to suggest for a new file.
pub fn browse(wake: &Wake, title: &'static str, wanted: Wanted, near: PathBuf) -> Task<Picked> {
    Task::start(wake, move |_| {
        let (started, near) = (Instant::now(), std::path::absolute(&near).unwrap_or(near));
        let dialog = rfd::FileDialog::new().set_title(title).set_directory(near.parent().unwrap_or(&near));
        let picked = match wanted {
            Wanted::File => dialog.pick_file(),
            Wanted::Folder => dialog.pick_folder(),
            Wanted::NewFile => dialog.set_file_name(super::document::file_name(&near)).save_file(),
        };
        Ok(picked.map_or(
            if started.elapsed() > NO_DIALOG_WITHIN { Picked::Cancelled } else { Picked::NoDialog },
            Picked::Path,
        ))
    })
}
