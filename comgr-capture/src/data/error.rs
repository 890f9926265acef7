//! Why a job could not be done. A kernel that fails to build is no error: it is a [`crate::Build`] with a status.

use std::io;
use std::path::{Path, PathBuf};

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Each message names the cause and, where there is one, the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be used.
    #[error("cannot {action} {}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// A manifest or launch file is damaged, too large, or from a later release.
    #[error("{}: {problem}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The caller asked for something that cannot be.
    #[error("{0}")]
    Usage(String),
    /// No device fits the request.
    #[error("{0}")]
    Device(String),
    /// The OpenCL runtime, or the process that hosts it, failed.
    #[error("{0}")]
    Runtime(String),
    /// The caller's stop flag was raised.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The message and its cause, for where no chain of errors can be kept.
    pub(crate) fn with_cause(&self) -> String {
        with_cause(self)
    }
}

pub(crate) fn with_cause(error: impl std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// Adds the action and the path to an I/O error.
pub(crate) trait IoContext<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}
