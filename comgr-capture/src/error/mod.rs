//! Why a job could not be done. A kernel that fails to build is no error: it is a [`crate::Build`] with a status.

pub mod problem;
pub mod refusal;

use std::io;
use std::path::{Path, PathBuf};

use crate::error::problem::Problem;
use crate::error::refusal::{Refusal, with_cause};

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Each message names the cause. A next step that depends on the caller's own commands is
/// left to the caller.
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
    /// A request cannot be met.
    #[error(transparent)]
    Problem(Box<Problem>),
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

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem.into())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Problem::Refused(refusal).into()
    }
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
