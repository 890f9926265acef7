//! One fault: its code, its launch, its places and its values.

use std::path::PathBuf;
use std::sync::Arc;

use dwarf_check::Severity;
use serde::{Serialize, Serializer};

use super::code::Code;
use super::facts::Facts;
use super::origin::{LastWrite, LaunchId, Site};

/// The most times that a probe counts in one launch. So a finding's count from here on may be too low.
pub const MAX_COUNT: usize = 1_000_000;

/// One fault, with its repeats at the same place folded into it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub code: &'static Code,
    pub severity: Severity,
    /// A failed call of the host's may belong to none.
    pub launch: Option<LaunchId>,
    /// Where it first happened. It is empty for a fault of the whole launch.
    pub site: Site,
    /// The other side of a race.
    pub other: Option<Site>,
    /// How often it happened there, in all work-items and launches.
    pub count: usize,
    pub facts: Arc<dyn Facts>,
    /// The launch file that a search has written for it.
    pub recording: Option<PathBuf>,
    /// Why there is no such file, or what it lacks.
    pub recording_problems: Vec<String>,
    /// The program's test that was running.
    pub test: Option<String>,
    pub last_writes: Vec<LastWrite>,
}

impl Finding {
    pub fn new(code: &'static Code, facts: impl Facts + 'static) -> Self {
        Self {
            code,
            severity: code.severity,
            launch: None,
            site: Site::default(),
            other: None,
            count: 1,
            facts: Arc::new(facts),
            recording: None,
            recording_problems: Vec::new(),
            test: None,
            last_writes: Vec::new(),
        }
    }

    /// What happened, in words. They name the launch if it is one of a program's many.
    pub fn message(&self) -> String {
        match &self.launch {
            Some(launch) if launch.number.is_some() => self.facts.message_in(launch),
            _ => self.facts.message(),
        }
    }
}

/// `docs/formats.md` describes the keys.
impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a> {
            code: &'static Code,
            severity: Severity,
            kernel: Option<&'a str>,
            launch: Option<u64>,
            device: Option<&'a str>,
            count: usize,
            message: String,
            #[serde(flatten)]
            site: &'a Site,
            other: &'a Option<Site>,
            #[serde(flatten)]
            values: serde_json::Map<String, serde_json::Value>,
            recording: Option<std::borrow::Cow<'a, str>>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            recording_problems: &'a [String],
            test: &'a Option<String>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            last_writes: &'a [LastWrite],
            #[serde(skip_serializing_if = "String::is_empty")]
            subject: String,
        }
        let launch = self.launch.as_ref();
        let keys = Keys {
            code: self.code,
            severity: self.severity,
            kernel: launch.map(|launch| &*launch.kernel),
            launch: launch.and_then(|launch| launch.number),
            device: launch.and_then(|launch| launch.device.as_deref()),
            count: self.count,
            message: self.message(),
            site: &self.site,
            other: &self.other,
            values: self.facts.values(),
            recording: self.recording.as_ref().map(|path| path.to_string_lossy()),
            recording_problems: &self.recording_problems,
            test: &self.test,
            last_writes: &self.last_writes,
            subject: self.facts.subject(),
        };
        keys.serialize(output)
    }
}
