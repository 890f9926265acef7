//! A launch that goes outside a buffer or an array. The program runs kernels with checks, which are made to be fast and
//! tell only of a line. The tracer then finds the work-item in the recording.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use kernel_trace::codes;
use kernel_trace::finding::{Code, Facts, Finding, Location, NotChecked, Severity};
use ocldbg_inject::protocol::{Gap, Verdict};
use ocldbg_inject::wire::encode;

use super::method::{Examined, Method, Orders, Seen};
use crate::job::recipe::Text;
use crate::launch::file::Launch;
use crate::replay::Replayer;
use crate::trace::{Side, TraceRequest};
use crate::watch::kernels::Kernel;
use crate::worker::client::WaitLimit;

pub(super) const METHOD: &dyn Method = &Bounds;

static CODE: Code = Code::error(
    "bounds",
    "A launch of a program goes outside a buffer or an array",
    "The program ran its kernels with the checks that find out-of-bounds. The access was not made, and a read gave 0, \
     so the program's results may differ from that launch on.",
    "give the recording to `ocldbg trace`, which shows how the work-item came by its index",
);

struct Bounds;

fn gap(kernel_trace::Gap { file, line, reason, .. }: &kernel_trace::Gap) -> Gap {
    Gap::new(format!("not every access is checked, as at {file}:{line}, where {reason}"), "")
}

impl Method for Bounds {
    fn codes(&self) -> Vec<&'static Code> {
        vec![&CODE]
    }

    fn stands_for(&self) -> Option<&'static Code> {
        Some(&codes::OUT_OF_BOUNDS)
    }

    fn needs_checks(&self) -> bool {
        true
    }

    fn needs_the_end(&self) -> bool {
        true
    }

    fn orders(&self, kernel: &Kernel, _: Duration) -> Orders {
        let gaps = match (kernel.signature(), &kernel.checked) {
            (Err(unknown), _) => vec![unknown.into()],
            (_, Err(why)) => vec![Gap::new(format!("their bounds are not checked, as {why}"), "")],
            (_, Ok(checked)) => checked.gaps_of(&kernel.name).take(1).map(gap).collect(),
        };
        Orders { bytes: encode(&kernel.checked.as_ref().ok().map(|checked| checked.layout())), gaps }
    }

    fn judge(&self, kernel: Option<&Kernel>, report: &[u8]) -> Verdict {
        let Some(Ok(checked)) = kernel.map(|kernel| &kernel.checked) else { return Verdict::default() };
        let trace = checked.read(report);
        Verdict { is_finding: !trace.findings.is_empty(), gaps: trace.gaps.iter().take(1).map(gap).collect() }
    }

    fn examine(&self, seen: &Seen<'_>) -> Option<Examined> {
        let found = seen.kernel?.checked.as_ref().ok()?.read(seen.evidence).findings.into_iter();
        Some(Examined {
            findings: found.map(|found| Finding { code: &CODE, ..found }).collect(),
            ..Examined::default()
        })
    }

    /// Adds the work-item and the index, if the recording has the same fault on the same device. If a whole recording has
    /// not, the finding is only a warning, and the launch counts as not searched.
    fn complete(&self, finding: &mut Finding, wait_limit: &WaitLimit) -> Option<NotChecked> {
        let ours = finding.site.location.as_mut()?;
        let Some(outside) = finding.recording.as_ref().and_then(|recording| outside(recording, wait_limit)) else {
            finding.facts = Arc::new(Unconfirmed(finding.facts.message(), "no trace could be made to confirm that"));
            return None;
        };
        let is_here = |found: &Finding| found.site.location.as_ref().is_some_and(|at| at.line == ours.line);
        let Some(first) = outside.iter().find(|found| is_here(found)) else {
            finding.facts =
                Arc::new(Unconfirmed(finding.facts.message(), "a trace of the recording does not show that"));
            // A recording that lacks something is no evidence against it.
            if !finding.recording_problems.is_empty() {
                return None;
            }
            finding.severity = Severity::Warning;
            let reason = "a trace of the recording does not confirm what the checks reported";
            let advice =
                "look for a race or an unset value with `ocldbg replay --sanitize`, or search on another device";
            return Some(NotChecked::launches(&*finding.launch.as_ref()?.kernel, 1, reason).advise(advice));
        };
        let at = first.site.location.as_ref()?;
        if at.file.file_name() != ours.file.file_name() {
            *ours = Location { file: std::path::absolute(&at.file).ok()?, line: at.line };
        }
        (finding.site.work_item, finding.facts) = (first.site.work_item, first.facts.clone());
        None
    }
}

/// The accesses out of bounds that a trace finds in a recording, which are none if it fails. `None` if it cannot be tried.
fn outside(recording: &Path, wait_limit: &WaitLimit) -> Option<Vec<Finding>> {
    let (launch, mut replayer) = (Launch::open(recording).ok()?, Replayer::start(wait_limit).ok()?);
    let device = replayer.devices().iter().find(|device| !device.offline && launch.was_recorded_on(device))?.clone();
    let ignored = codes::of_tracer().filter(|&code| code != &codes::OUT_OF_BOUNDS).collect();
    let request = TraceRequest { ignored, ..TraceRequest::default() };
    let traced = replayer.trace(&[Side { launch, device, text: Text::Copies }], &request).ok()?;
    let findings = traced.traces.into_iter().flat_map(|trace| trace.findings);
    Some(findings.filter(|finding| finding.code == &codes::OUT_OF_BOUNDS).collect())
}

/// What the checks said, and why it is not given as fact.
#[derive(Debug, serde::Serialize)]
struct Unconfirmed(String, &'static str);

impl Facts for Unconfirmed {
    fn message(&self) -> String {
        format!("the checks reported that {}, but {}", self.0, self.1)
    }
}
