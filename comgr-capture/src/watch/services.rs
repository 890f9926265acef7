//! What the answers to the injected library come from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use super::caches::Caches;
use super::checking::Checking;
use super::counters::Counters;
use super::event::Event;
use super::extra_builds::ExtraBuilds;
use super::kernels::Kernels;
use super::recorder::Recorder;
use super::searching::{Findings, Searching};
use super::twins::Twins;

pub(super) struct Services {
    pub twins: Twins,
    pub recorder: Recorder,
    pub counters: Counters,
    pub kernels: Kernels,
    pub caches: Caches,
    pub extra_builds: ExtraBuilds,
    /// The file in which the library logs launches.
    pub log: PathBuf,
    findings: Findings,
    checking: Checking,
    buffered: Mutex<BTreeMap<String, u64>>,
}

impl Services {
    pub fn new(twins: Twins, recorder: Recorder, counters: Counters, findings: Findings, log: PathBuf) -> Self {
        let (kernels, caches, buffered) = (Kernels::default(), Caches::new(), Mutex::default());
        let checking = Checking::new(&findings.destination, twins.wait_limit().clone());
        let extra_builds = ExtraBuilds::new(twins.wait_limit().clone());
        Self { twins, recorder, counters, kernels, caches, extra_builds, log, findings, checking, buffered }
    }

    pub fn searching(&self) -> Searching<'_> {
        let Self { twins, recorder, kernels, findings, checking, extra_builds, .. } = self;
        Searching { plan: twins.plan(), findings, kernels, recorder, checking, extra_builds, capture: twins.capture() }
    }

    pub fn tell_progress(&self) {
        if let Some(counts) = (!self.twins.plan().searches.is_empty()).then(|| self.counters.read().ok()).flatten() {
            let (launches, kernels) = (counts.launches(), counts.kernels.len());
            self.twins.capture().tell(Event::Progress { launches, kernels, findings: self.findings.count() });
        }
    }

    /// How often each kernel has gone into a command buffer.
    pub fn buffered(&self) -> BTreeMap<String, u64> {
        self.buffered.lock().expect("no holder panics").clone()
    }

    pub fn note_buffered(&self, kernel: String) {
        let mut buffered = self.buffered.lock().expect("no holder panics");
        let is_wanted = self.twins.plan().lists_launches || !self.recorder.wanted(&kernel).is_empty();
        if is_wanted && !buffered.contains_key(&kernel) {
            let text = format!("{kernel} goes into a command buffer, whose launches are not counted or recorded");
            self.twins.capture().warn(text);
        }
        *buffered.entry(kernel).or_default() += 1;
    }
}
