//! Takes in what the searches see, and records the first launch at each finding's place.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use kernel_trace::codes::{NOT_CHECKED, OUT_OF_BOUNDS, UNINITIALISED};
use kernel_trace::finding::{Finding, NotChecked};
use ocldbg_inject::protocol::{
    Checked, Column, Description, Evidence, Found, FoundCall, Gap, Late, Orders, Progress, Recording, SavedLaunch,
    Verdict,
};

use super::callers;
use super::capture::RunCapture;
use super::checking::{self, Checking};
use super::counters::Counts;
use super::event::Event;
use super::extra_builds::ExtraBuilds;
use super::kernels::{Kernel, Kernels};
use super::leftovers::{self, Leftover};
use super::places::Places;
use super::plan::RunPlan;
use super::recorder::{Pending, Recorder};
use super::recordings::{self, RecordingFolder, Saved};
use super::searches::{self, Examined, METHODS, Method, Search, Seen, in_launch};

const LATE_INPUTS: &str =
    "the memory that it may write is as the failed launch left it; a search for crashes saves that first";
const LATE_OUTPUTS: &str =
    "a large buffer that it never reads lacks the values that it overwrote; a search for crashes saves those first";

/// What has been found so far. It may be used from many threads.
pub(super) struct Findings {
    /// The folder that we share with the library, and where the capture will be.
    shared: PathBuf,
    pub destination: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    places: Places,
    /// By a kernel's id and a launch's number, the file, or why there is none.
    recorded: HashMap<(usize, usize), Result<PathBuf, String>>,
    /// The launches of failed calls that are being saved, each with its finding's index and its name.
    refused: Vec<(usize, String, Pending)>,
    /// The ids of the kernels that have [spoilt](Examined::spoils) their outputs.
    spoiling: HashSet<usize>,
}

impl Findings {
    pub fn new(shared: &Path, destination: &Path) -> Self {
        Self { shared: shared.into(), destination: destination.into(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    pub fn count(&self) -> usize {
        self.state().places.findings.len()
    }
}

/// The parts of a run that the searches use.
pub(super) struct Searching<'a> {
    pub plan: &'a RunPlan,
    pub findings: &'a Findings,
    pub kernels: &'a Kernels,
    pub recorder: &'a Recorder,
    pub checking: &'a Checking,
    pub extra_builds: &'a ExtraBuilds,
    pub capture: &'a RunCapture,
}

fn method(module: &str) -> Option<&'static dyn Method> {
    METHODS.iter().find(|(name, _)| *name == module).map(|&(_, method)| method)
}

/// A launch in the library's files.
fn lent<'a>(kernel: &'a Kernel, SavedLaunch { recording, folder, .. }: &'a SavedLaunch) -> Saved<'a> {
    Saved { kernel, recording, folder: folder.as_ref(), progress: Progress::Inputs, lacks: None, is_lent: true }
}

impl Searching<'_> {
    /// Gives a kernel its number, and each search's orders for it.
    pub fn describe(&self, kernel: Kernel) -> Description {
        let (parameters, mut searches, mut gaps) = (kernel.takes(), Vec::new(), Vec::new());
        for search in self.plan.searches_of(&kernel.name) {
            let orders = search.method.orders(&kernel, self.plan.time_limit);
            searches.push((search.module.into(), orders.bytes));
            gaps.extend(orders.gaps);
        }
        Description { id: self.kernels.add(kernel), parameters, searches, gaps }
    }

    pub fn judge(&self, Evidence { search, kernel, bytes }: &Evidence) -> Verdict {
        let kernel = kernel.and_then(|id| self.kernels.get(id));
        method(search).map(|method| method.judge(kernel.as_deref(), bytes)).unwrap_or_default()
    }

    /// Runs the tracer's checks on a launch.
    pub fn check(&self, launch: &SavedLaunch) -> Option<Checked> {
        let kernel = self.kernels.get(launch.recording.kernel)?;
        let (saved, codes) = (lent(&kernel, launch), self.plan.checks_of(&kernel.name));
        let mut checked = match self.checking.check(self.plan, self.capture.staging(), &saved, codes.clone()) {
            Ok(checked) => checked,
            Err(gap) => return Some(Checked { gaps: vec![gap], ..Checked::default() }),
        };
        let mut gaps: Vec<_> = checked.not_checked.iter().take(1).map(checking::gap).collect();
        checked.findings.retain(|finding| codes.contains(&finding.code));
        if launch.has_run && launch.recording.memories.iter().any(|memory| !memory.unset.is_empty()) {
            let doubtful = checked.findings.extract_if(.., |finding| finding.code == &UNINITIALISED).count() > 0;
            let reason = "they may use unset values, but it is not known what was written while they waited to run";
            gaps.extend(doubtful.then(|| Gap::new(reason, "set user events before the launch")));
        }
        let is_unsafe = !launch.has_run && checked.findings.iter().any(|finding| finding.code == &OUT_OF_BOUNDS);
        // A baseline may excuse the finding, and the rest must not then look clean.
        for faults in checked.passed_over {
            let text = format!("{faults} cannot be looked for until its work-items neither race nor part at a barrier");
            self.findings.state().places.remark(&kernel.name, text);
        }
        self.add(checked.findings, &saved, None);
        let touched = checked.buffers.iter().filter_map(|buffer| checking::touched(&kernel, buffer)).collect();
        Some(Checked { gaps, touched, guarded: is_unsafe.then(|| self.extra_builds.guarded(&kernel)).flatten() })
    }

    /// Gives the findings that the user wants and the gaps, and notes the rest of what a search makes of its evidence.
    fn examine(
        &self,
        evidence: &Evidence,
        recording: Option<&Recording>,
        saved: Result<&Saved<'_>, &str>,
    ) -> Option<(Vec<Finding>, Vec<Gap>)> {
        let kernel = evidence.kernel.and_then(|id| self.kernels.get(id));
        let writers = recording.iter().flat_map(|it| &it.memories).filter_map(|it| it.last_write.as_ref()?.0.launch);
        let has_spoilt_input =
            writers.into_iter().any(|launch| self.findings.state().spoiling.contains(&launch.kernel));
        let check = &|codes| self.checking.check(self.plan, self.capture.staging(), saved.ok()?, codes).ok();
        let compare =
            &|| self.checking.compare(self.plan, self.capture.staging(), saved.map_err(|why| Gap::new(why, ""))?);
        let seen = Seen {
            evidence: &evidence.bytes,
            kernel: kernel.as_deref(),
            recording,
            kernels: self.kernels,
            check,
            compare,
            has_spoilt_input,
        };
        let Examined { mut findings, doubts, gaps, remarks, spoils } = method(&evidence.search)?.examine(&seen)?;

        let wants = |code, finding: &Finding| {
            self.plan.wants(code, finding.launch.as_ref().map(|it| &*it.kernel).or(kernel.as_ref().map(|it| &*it.name)))
        };
        let mut state = self.findings.state();
        state.spoiling.extend(evidence.kernel.filter(|_| spoils));
        let doubts = doubts.iter().filter(|(finding, _)| wants(finding.code, finding) && wants(&NOT_CHECKED, finding));
        doubts.for_each(|(finding, why)| state.places.doubt(finding, why));
        kernel
            .iter()
            .for_each(|kernel| remarks.iter().for_each(|text| state.places.remark(&kernel.name, text.clone())));
        // What the checks find in this launch has been counted, if they are a search too.
        let counted = kernel.as_ref().map(|kernel| self.plan.checks_of(&kernel.name)).unwrap_or_default();
        findings.retain(|finding| wants(finding.code, finding) && !counted.contains(&finding.code));
        Some((findings, gaps))
    }

    /// Takes in the findings of one launch, and records it if any is the first at its place.
    fn add(&self, findings: Vec<Finding>, saved: &Saved<'_>, problem: Option<&String>) {
        let mut state = self.findings.state();
        for finding in findings {
            let Some(finding) = state.places.fold(in_launch(finding, saved.kernel, saved.recording)) else { continue };
            self.capture.tell(Event::Found(&finding));
            let finding = self.recorded(&mut state, finding, saved, problem);
            state.places.add(finding);
        }
    }

    fn recorded(&self, state: &mut State, finding: Finding, saved: &Saved<'_>, problem: Option<&String>) -> Finding {
        let Saved { kernel, recording, lacks, .. } = saved;
        let record = || {
            problem.cloned().map_or(Ok(()), Err)?;
            kernel.signature().map_err(|unknown| unknown.to_string())?;
            let name = self.recorder.name(&kernel.name, recording.number);
            let file = RecordingFolder::new(self.capture.staging(), &name).add(&name, "", saved);
            Ok(self.findings.destination.join(file.map_err(|error| error.with_cause())?.as_path()))
        };
        let (file, recording_problems) =
            match state.recorded.entry((recording.kernel, recording.number)).or_insert_with(record) {
                Ok(file) => (Some(file.clone()), recordings::gaps(kernel, recording, *lacks)),
                Err(problem) => (None, vec![problem.clone()]),
            };
        let last_writes = callers::last_writes(kernel, recording, self.kernels);
        Finding { recording: file, recording_problems, last_writes, ..finding }
    }

    pub fn found(&self, Found { saved: launch, failure, evidence, late, problem }: Found) -> Option<Vec<Gap>> {
        let kernel = self.kernels.get(launch.recording.kernel)?;
        let saved = Saved { lacks: (late == Some(Late::Inputs)).then_some(LATE_INPUTS), ..lent(&kernel, &launch) };
        let whole = problem.as_deref().map_or(Ok(&saved), Err);
        let examined = evidence.iter().filter_map(|evidence| self.examine(evidence, Some(&launch.recording), whole));
        let (findings, gaps): (Vec<_>, Vec<_>) = examined.unzip();
        let mut findings = findings.concat();
        // After an access that was not made, the outputs are not those of the program's own kernel.
        let is_own = findings.iter().filter_map(Search::of).all(|search| !search.needs_checks());
        findings.extend(failure.map(searches::failed_launch).filter(|it| self.plan.wants(it.code, Some(&kernel.name))));
        let progress = if is_own && failure.is_none() { Progress::Outputs } else { Progress::Inputs };
        let lacks = saved.lacks.or(late.map(|_| LATE_OUTPUTS));
        self.add(findings, &Saved { progress, lacks, ..saved }, problem.as_ref());
        Some(gaps.concat())
    }

    /// Gives the orders for the inputs of a launch that was refused.
    pub fn found_call(&self, FoundCall { evidence, test, recording }: FoundCall) -> Option<Orders> {
        let mut finding =
            Finding { test, ..self.examine(&evidence, recording.as_ref(), Err("it was refused"))?.0.pop()? };
        let launch = evidence.kernel.and_then(|id| self.kernels.get(id)).zip(recording);
        if let Some((kernel, recording)) = &launch {
            finding = in_launch(finding, kernel, recording);
        }
        let mut state = self.findings.state();
        let mut finding = state.places.fold(finding)?;
        self.capture.tell(Event::Found(&finding));
        let started = launch.map(|(kernel, recording)| {
            let name = self.recorder.name(&kernel.name, recording.number);
            finding.recording_problems = recordings::gaps(&kernel, &recording, None);
            finding.last_writes = callers::last_writes(&kernel, &recording, self.kernels);
            let started = Pending::start(&RecordingFolder::new(self.capture.staging(), &name), kernel, recording, true);
            started.map(|started| (name, started)).map_err(|problem| finding.recording_problems.push(problem))
        });
        let index = state.places.add(finding);
        let (name, (pending, orders)) = started?.ok()?;
        state.refused.push((index, name, pending));
        Some(orders)
    }

    /// Looks at what processes that have died have left. The process `exited` has not died. A launch that is found
    /// there is counted as searched. Gives every finding and doubt, and the last launch of a process that died with none running.
    pub fn finish(
        &self,
        exited: Option<u32>,
        counts: &mut Counts,
    ) -> ((Vec<Finding>, Vec<NotChecked>), Option<String>) {
        let (mut state, mut last) = (std::mem::take(&mut *self.findings.state()), None);
        self.checking.stop();
        for (index, name, pending) in std::mem::take(&mut state.refused) {
            let finding = &mut state.places.findings[index];
            match pending.collect(&mut RecordingFolder::new(self.capture.staging(), &name), &name, "") {
                Ok(Some(file)) => finding.recording = Some(self.findings.destination.join(file.as_path())),
                Ok(None) => {
                    finding.recording_problems.push("the program ended before the launch's inputs were saved".into())
                }
                Err(problem) => finding.recording_problems.push(problem),
            }
        }
        for Leftover { folder, recording, ending } in leftovers::of(&self.findings.shared, exited) {
            let Some(kernel) = self.kernels.get(recording.kernel) else { continue };
            let Some(ending) = ending else {
                last = Some(format!("launch {} of {}", recording.number, kernel.name));
                continue;
            };
            let searches = self.plan.searches_of(&kernel.name);
            let Some(finding) = searches.iter().find_map(|it| it.method.unfinished(ending, self.plan.time_limit))
            else {
                continue;
            };
            counts.kernels.entry(kernel.name.clone()).or_default().0[Column::Searched as usize] += 1;
            // Any of the launches that were running may be the cause, so none is folded into another.
            let (kernel, recording, folder) = (&*kernel, &recording, &*folder);
            let saved = Saved { kernel, recording, folder, progress: Progress::Inputs, lacks: None, is_lent: false };
            let finding = self.recorded(&mut state, in_launch(finding, kernel, recording), &saved, None);
            state.places.add(finding);
        }
        (state.places.into_parts(), last)
    }
}
