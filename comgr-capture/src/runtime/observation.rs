//! Facts about a machine, for whoever is mending it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How much an [`Observation`] matters. Worse sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// As it should be.
    Ok,
    /// Worth knowing, and it may be meant.
    Note,
    /// Something cannot work until this is mended.
    Problem,
}

/// One fact about the machine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Observation {
    /// What it is about: `loader`, `icd`, `comgr`, `kfd`, `variable`, or a word of the caller's.
    pub topic: &'static str,
    /// How much it matters.
    pub health: Health,
    /// The fact.
    pub message: String,
    /// The shell command that mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
}

impl Observation {
    /// An observation with no cure.
    pub fn new(topic: &'static str, health: Health, message: impl Into<String>) -> Self {
        Self { topic, health, message: message.into(), cure: None }
    }

    /// Adds the command that mends it.
    pub fn cured_by(self, command: impl Into<String>) -> Self {
        Self { cure: Some(command.into()), ..self }
    }
}

/// What came of loading a library.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LoadedLibrary {
    /// Every file that is mapped once it has started.
    pub files: Vec<PathBuf>,
    /// How many platforms it offers, if it is an ICD.
    pub platforms: Option<u32>,
}

impl LoadedLibrary {
    pub fn file(&self, name_start: &str) -> Option<&PathBuf> {
        self.files
            .iter()
            .find(|file| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(name_start)))
    }
}
