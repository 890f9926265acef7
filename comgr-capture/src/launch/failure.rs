//! Why a kernel did not run to its end, where the kernel is to blame.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// Why a kernel did not run to its end. In JSON it is its message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LaunchFailure {
    /// Its program does not build. The text names the device, and has the log.
    DoesNotBuild(String),
    /// It took its process down, as on a CPU. The text says how that ended.
    Crashed(String),
    /// The device stopped it, and the process lived, as on a GPU. The text names the runtime's error.
    Faulted(String),
    /// It was still running after this long.
    Endless(Duration),
    /// The sanitiser could not run it, and says why.
    Unsupported(String),
}

impl LaunchFailure {
    /// The log, if it is a build that failed.
    pub(crate) fn build_log(&self) -> Option<&String> {
        if let Self::DoesNotBuild(log) = self { Some(log) } else { None }
    }

    /// Its message, or of a log the first error.
    pub(crate) fn in_one_line(&self) -> String {
        first_error(&self.to_string())
    }

    /// Rewrites the text that may name files.
    pub(crate) fn map_text(self, rewrite: impl Fn(&str) -> String) -> Self {
        match self {
            Self::DoesNotBuild(text) => Self::DoesNotBuild(rewrite(&text)),
            Self::Crashed(text) => Self::Crashed(rewrite(&text)),
            other => other,
        }
    }
}

/// The first line of a log that tells of an error, or else its first.
pub(crate) fn first_error(log: &str) -> String {
    log.lines().find(|line| line.contains("error")).or(log.lines().next()).unwrap_or_default().into()
}

impl fmt::Display for LaunchFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DoesNotBuild(text) | Self::Unsupported(text) => f.write_str(text),
            Self::Crashed(how) => write!(f, "the launch crashed with {how}"),
            Self::Faulted(error) => write!(
                f,
                "the device stopped the kernel with {error}, as a GPU does after a bad memory access, or when a kernel \
                 runs longer than its driver allows"
            ),
            Self::Endless(limit) => {
                write!(f, "the kernel was still running after {} s, and may never end", limit.as_secs())
            }
        }
    }
}

impl Serialize for LaunchFailure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl kernel_trace::finding::Facts for LaunchFailure {
    fn message(&self) -> String {
        self.to_string()
    }
}
