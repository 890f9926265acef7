//! How far a build departs from the user's own, so that it can be debugged.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of a build. One that fails is tried again at the later levels, which debug less well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DebugLevel {
    /// Debug information, and no optimisation.
    Unoptimised,
    /// The same, with GNU's meaning of `inline`, under which such a function links without being inlined.
    GnuInline,
    /// Debug information, at `-O1`.
    LightlyOptimised,
    /// Debug information, at the optimisation of the user's own options.
    OwnOptimisation,
    /// Line tables alone, which are meant to leave the instructions as they are.
    LineTables,
    /// The user's own options alone.
    Plain,
}

impl DebugLevel {
    /// The level to try first.
    pub(crate) fn asked_for(keep_opt: bool) -> Self {
        if keep_opt { Self::OwnOptimisation } else { Self::Unoptimised }
    }

    /// Whether the optimiser may have run.
    pub fn is_optimised(self) -> bool {
        self > Self::GnuInline
    }
}

impl fmt::Display for DebugLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unoptimised => "at -O0",
            Self::GnuInline => "at -O0 with -fgnu89-inline",
            Self::LightlyOptimised => "at -O1",
            Self::OwnOptimisation => "at the program's own optimisation",
            Self::LineTables => "with line tables alone",
            Self::Plain => "without debug options",
        })
    }
}

/// A level at which a build failed, before it succeeded at another.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedLevel {
    /// The level.
    pub debug_level: DebugLevel,
    /// What the compiler said there, or how it died.
    pub error: String,
}

/// How the instructions of a release build compare with those of a build that has the user's options alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PlainBuild {
    /// Every function has the same bytes.
    Same,
    /// Some have not.
    Differs {
        /// Those that differ, or that only one build has.
        functions: Vec<String>,
    },
    /// It is not known.
    NotCompared {
        /// The reason.
        why: String,
    },
}
