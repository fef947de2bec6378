//! What can go wrong, worded for the user: the file or parameter, the cause, and what to do.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The result of everything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and is fit to show to a user.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call is wrong: an unknown name, or a value out of range or unfit for the input.
    #[error("{0}")]
    Usage(String),
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: String,
    },
    /// CUDA is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// The GPU has too little free memory.
    #[error("the GPU is out of memory")]
    DeviceMemory,
    /// The work was dropped for newer work, or at the user's wish.
    #[error("cancelled")]
    Cancelled,
    /// Any other failure.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn file(path: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::File { path: path.as_ref().to_owned(), cause: cause.to_string() }
    }

    /// Refuses a misspelt `name`, suggesting the nearest of the `known` ones or else listing them.
    pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        Self::Usage(match nearest.filter(|nearest| likeness(nearest) > 0.75) {
            Some(nearest) => format!("unknown {what} '{name}'; did you mean '{nearest}'?"),
            None => format!("unknown {what} '{name}'; choose from {}", known.join(", ")),
        })
    }
}
