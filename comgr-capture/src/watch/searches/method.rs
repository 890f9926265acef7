//! What a search does on ocldbg's side.

use std::time::Duration;

use kernel_trace::finding::{Code, Finding, LaunchId, NotChecked};
use ocldbg_inject::protocol::{Gap, Recording, Verdict};
use ocldbg_inject::wire::Bytes;

use crate::differences;
use crate::trace::Checked;
use crate::watch::kernels::{Kernel, Kernels};
use crate::worker::client::WaitLimit;

pub(crate) trait Method: Sync {
    /// The codes that it declares.
    fn codes(&self) -> Vec<&'static Code>;

    /// What users can ask of it.
    fn choices(&self) -> Vec<Choice> {
        self.codes()
            .into_iter()
            .map(|code| Choice { name: code.name, summary: code.summary, codes: vec![code] })
            .collect()
    }

    /// The tracer's code for the faults that this finds. `all` has that in its place.
    fn stands_for(&self) -> Option<&'static Code> {
        None
    }

    fn needs_checks(&self) -> bool {
        false
    }

    fn needs_clang(&self) -> bool {
        self.needs_checks()
    }

    /// Whether it runs each launch in a second way, which the user chooses. `all` leaves it out.
    fn compares(&self) -> bool {
        false
    }

    fn limits_time(&self) -> bool {
        false
    }

    fn watches_calls(&self) -> bool {
        false
    }

    /// Whether a launch is searched only once it has ended, and not by being watched while it runs.
    fn needs_the_end(&self) -> bool {
        false
    }

    fn trace_flags(&self) -> &'static str {
        ""
    }

    /// What its other half needs for a kernel's launches.
    fn orders(&self, _: &Kernel, _time_limit: Duration) -> Orders {
        Orders::default()
    }

    /// Whether its other half's evidence may be a finding, before the launch is saved for it.
    fn judge(&self, _: Option<&Kernel>, _evidence: &[u8]) -> Verdict {
        Verdict { is_finding: true, gaps: Vec::new() }
    }

    fn examine(&self, _: &Seen<'_>) -> Option<Examined> {
        None
    }

    /// The finding of a launch that was running when its process ended, and not in order.
    fn unfinished(&self, _: Ending, _time_limit: Duration) -> Option<Finding> {
        None
    }

    /// Adds to a finding what its recording shows, once the program has ended. Gives what that leaves in doubt.
    fn complete(&self, _: &mut Finding, _: &WaitLimit) -> Option<NotChecked> {
        None
    }
}

pub(crate) struct Choice {
    pub name: &'static str,
    pub summary: &'static str,
    pub codes: Vec<&'static Code>,
}

#[derive(Default)]
pub(crate) struct Orders {
    pub bytes: Bytes,
    /// What it will not see of any of the kernel's launches.
    pub gaps: Vec<Gap>,
}

/// A search's evidence. That of a call may have no kernel, and no launch.
pub(crate) struct Seen<'a> {
    pub evidence: &'a [u8],
    pub kernel: Option<&'a Kernel>,
    pub recording: Option<&'a Recording>,
    pub kernels: &'a Kernels,
    /// Runs the launch again from its inputs, with these checks, if that can be done.
    pub check: &'a dyn Fn(Vec<&'static Code>) -> Option<Checked>,
    /// Runs it in the second way, and compares its outputs.
    pub compare: &'a dyn Fn() -> Result<differences::Verdict, Gap>,
    /// Whether one of its inputs was last written by a kernel that has [spoilt](Examined::spoils) its outputs.
    pub has_spoilt_input: bool,
}

/// What a search makes of its evidence.
#[derive(Default)]
pub(crate) struct Examined {
    pub findings: Vec<Finding>,
    /// What may be findings, each with why that is not known.
    pub doubts: Vec<(Finding, String)>,
    /// Why the launch has not been searched after all.
    pub gaps: Vec<Gap>,
    /// What the user should know of a launch that passes.
    pub remarks: Vec<String>,
    /// Whether later launches may go wrong only through this one's outputs.
    pub spoils: bool,
}

impl From<Finding> for Examined {
    fn from(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Died,
    /// The launch had had its time.
    TimedOut,
    /// Another had.
    KilledForAnother,
}

/// Says which launch a finding is in.
pub(crate) fn in_launch(finding: Finding, kernel: &Kernel, recording: &Recording) -> Finding {
    let launch = LaunchId {
        kernel: kernel.name.clone(),
        number: Some(recording.number as u64),
        dimensions: recording.sizes.global.len(),
        device: Some(kernel.device.id.clone()),
    };
    Finding { launch: Some(launch), test: recording.test.clone(), ..finding }
}
