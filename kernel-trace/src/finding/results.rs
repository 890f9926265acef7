//! What was found, what was not checked, and the verdict that follows from both.

use dwarf_check::{Location, Severity};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::fault::Finding;

/// Something that was asked for and not looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotChecked {
    /// There is none if it is not known, as for launches through a command buffer.
    pub kernel: Option<String>,
    /// How many launches it concerns.
    pub launches: u64,
    /// The place in the source, if only that was left out.
    pub location: Option<Location>,
    pub reason: String,
    /// What to do about it.
    pub advice: Option<String>,
    /// Whether the launches went unchecked altogether. Else they were checked, but for a place or a kind of fault.
    pub is_whole: bool,
}

impl NotChecked {
    /// Launches that went unchecked altogether.
    pub fn launches(kernel: impl Into<String>, launches: u64, reason: impl Into<String>) -> Self {
        Self { kernel: Some(kernel.into()), launches, is_whole: true, ..Self::part(reason) }
    }

    /// A place or a kind of fault that was left out of one launch.
    pub fn part(reason: impl Into<String>) -> Self {
        Self { kernel: None, launches: 1, location: None, reason: reason.into(), advice: None, is_whole: false }
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }
}

impl Serialize for NotChecked {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut keys = output.serialize_struct("NotChecked", 7)?;
        keys.serialize_field("kernel", &self.kernel)?;
        keys.serialize_field("launches", &self.launches)?;
        keys.serialize_field("whole", &self.is_whole)?;
        keys.serialize_field("file", &self.location.as_ref().map(|at| at.file.to_string_lossy()))?;
        keys.serialize_field("line", &self.location.as_ref().map(|at| at.line))?;
        keys.serialize_field("reason", &self.reason)?;
        keys.serialize_field("advice", &self.advice)?;
        keys.end()
    }
}

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// There is too little evidence to pass.
    Incomplete,
}

/// What came of checking some launches.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// How many there were, checked or not.
    pub launches: u64,
    /// The kernels of those that were checked.
    pub kernels: Vec<String>,
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
}

impl Results {
    /// An error fails, whatever else was left out, as more evidence could not make it pass.
    pub fn verdict(&self) -> Verdict {
        if self.findings.iter().any(|finding| finding.severity == Severity::Error) {
            Verdict::Failed
        } else if self.not_checked.iter().any(|entry| entry.is_whole) {
            Verdict::Incomplete
        } else {
            Verdict::Passed
        }
    }
}

impl Serialize for Results {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut keys = output.serialize_struct("Results", 5)?;
        keys.serialize_field("format", &1)?;
        keys.serialize_field("passed", &(self.verdict() == Verdict::Passed))?;
        keys.serialize_field("launches", &self.launches)?;
        keys.serialize_field("findings", &self.findings)?;
        keys.serialize_field("not_checked", &self.not_checked)?;
        keys.end()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::finding::{Code, Facts, LaunchId, Site};

    static RACE: Code = Code::error("race", "", "", "");

    #[derive(Debug, serde::Serialize)]
    struct Race {
        lockstep: u32,
    }

    impl Facts for Race {
        fn message(&self) -> String {
            format!("needs {} in lockstep", self.lockstep)
        }
    }

    #[test]
    fn only_an_error_fails_and_only_whole_launches_leave_it_open() {
        let error = Finding::new(&RACE, Race { lockstep: 32 });
        let excused = Finding { severity: Severity::Note, ..error.clone() };
        let (whole, part) = (NotChecked::launches("blur", 20, "a binary"), NotChecked::part("assembly"));
        for (findings, not_checked, verdict) in [
            (vec![], vec![], Verdict::Passed),
            (vec![excused.clone()], vec![part.clone()], Verdict::Passed),
            (vec![excused], vec![part, whole.clone()], Verdict::Incomplete),
            (vec![error], vec![whole], Verdict::Failed),
        ] {
            assert_eq!(Results { launches: 20, findings, not_checked, ..Results::default() }.verdict(), verdict);
        }
    }

    #[test]
    fn json_has_the_launch_both_sites_and_the_values() {
        let site = |x| Site { work_item: Some([x, 0, 0]), ..Site::at("sum.cl", 7) };
        let finding = Finding {
            launch: Some(LaunchId { kernel: "sum".into(), number: Some(3), dimensions: 1, device: None }),
            site: site(0),
            other: Some(site(16)),
            recording: Some("sum-3.launch.json".into()),
            ..Finding::new(&RACE, Race { lockstep: 32 })
        };
        let not_checked = vec![NotChecked::launches("blur", 20, "a binary").advise("build it from source")];
        assert_eq!(
            serde_json::to_value(Results {
                launches: 4000,
                findings: vec![finding],
                not_checked,
                ..Results::default()
            })
            .unwrap(),
            json!({
                "format": 1, "passed": false, "launches": 4000,
                "findings": [{
                    "code": "race", "severity": "error", "kernel": "sum", "launch": 3, "device": null, "count": 1,
                    "message": "launch 3 of sum: needs 32 in lockstep", "lockstep": 32,
                    "file": "sum.cl", "line": 7, "work_item": [0, 0, 0], "group": null,
                    "other": {"file": "sum.cl", "line": 7, "work_item": [16, 0, 0], "group": null},
                    "recording": "sum-3.launch.json", "test": null,
                }],
                "not_checked": [{
                    "kernel": "blur", "launches": 20, "whole": true, "file": null, "line": null,
                    "reason": "a binary", "advice": "build it from source",
                }],
            })
        );
    }
}
