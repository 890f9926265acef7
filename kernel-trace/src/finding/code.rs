//! A kind of finding, with its explanation.

use std::fmt;

use dwarf_check::Severity;
use serde::{Serialize, Serializer};

/// A kind of finding. Whatever finds it declares it as a `static`. Two are equal if their names are.
pub struct Code {
    /// It never changes, as users' scripts and settings hold it.
    pub name: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
    /// How that comes about, and what it does, in whole sentences.
    pub cause: &'static str,
    /// What to do about it: a clause that starts in lower case and has no full stop.
    pub cure: &'static str,
    /// That of its findings, unless a baseline excuses one.
    pub severity: Severity,
    /// Whether users may leave it out.
    pub ignorable: bool,
    /// Whether a kernel with this fault could crash or hang if it ran without probes.
    pub is_unsafe: bool,
}

impl Code {
    /// One that fails a run, and that can be ignored.
    pub const fn error(name: &'static str, summary: &'static str, cause: &'static str, cure: &'static str) -> Self {
        Self { name, summary, cause, cure, severity: Severity::Error, ignorable: true, is_unsafe: false }
    }

    pub const fn unsafe_without_probes(self) -> Self {
        Self { is_unsafe: true, ..self }
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Code {}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name)
    }
}
