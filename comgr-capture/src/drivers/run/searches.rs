//! What the searches of a run find, each with its launch recorded.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use dwarf_check::Location;
use kernel_trace::Gap;

use super::album::{self, Album, Take};
use super::environment::path;
use super::protocol::{
    FLIGHT_PREFIX, Failure, Flags, Found, NotFinite, Orders, Phase, Progress, Recording, SHEET_FILE, Symptom, Value,
};
use super::recorder::Pending;
use super::server::Services;
use super::subjects::Subject;
use super::wire::{Wire, read_frame};
use super::{Event, causes};
use crate::data::datatype::DataType;
use crate::data::element::{Class, Scalar};
use crate::data::scratch::children;

/// What a run can look for. Each search reports the first that it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// A launch that writes a NaN or an infinity to a floating-point argument.
    NotFinite,
    /// A launch that goes outside a buffer or an array. The program runs kernels with checks, which leave such an access
    /// out.
    Bounds,
    /// A launch that is running when its process dies, or that the runtime says has failed.
    Crash,
    /// A launch that runs for longer than this. Its process is killed.
    Hang(Duration),
    /// An OpenCL call that fails, and that is no query.
    Error,
}

/// What a search has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The search.
    pub search: Search,
    /// What happened, with the kernel and the launch's number where there is one.
    pub message: String,
    /// The line of the kernel, or for a failed call that of the host's code.
    pub location: Option<Location>,
    /// The global id of the work-item that is to blame, where that is known.
    pub work_item: Option<Vec<usize>>,
    /// The launch file, if the launch could be recorded.
    pub file: Option<PathBuf>,
    /// Why there is none, or what it lacks.
    pub problems: Vec<String>,
}

impl Finding {
    fn new(search: Search, message: String) -> Self {
        Self { search, message, location: None, work_item: None, file: None, problems: Vec::new() }
    }
}

/// It may be used from many threads.
pub(super) struct Searches {
    wanted: Vec<Search>,
    /// Where the library keeps its flights, and where the capture will be.
    folder: PathBuf,
    destination: PathBuf,
    findings: Mutex<Vec<Finding>>,
    /// The launch of a failed call, with its name.
    refused: Mutex<Option<(String, Pending)>>,
    /// What has not been searched, and why.
    unsearched: Mutex<Vec<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

fn launch_name(subject: &Subject, recording: &Recording) -> String {
    format!("launch {} of {}", recording.number, subject.kernel)
}

impl Searches {
    pub fn new(wanted: &[Search], folder: &Path, destination: &Path) -> Self {
        let (wanted, folder, destination) = (wanted.into(), folder.into(), destination.into());
        Self {
            wanted,
            folder,
            destination,
            findings: Mutex::default(),
            refused: Mutex::default(),
            unsearched: Mutex::default(),
        }
    }

    /// Whether any search looks into launches.
    pub fn are_of_launches(&self) -> bool {
        self.wanted.iter().any(|search| *search != Search::Error)
    }
}

impl Services {
    pub fn unsearched(&self, what: String) {
        let mut all = lock(&self.searches.unsearched);
        if !all.contains(&what) {
            self.twins.catalogue().warn(what.clone());
            all.push(what);
        }
    }

    /// Takes a finding in, and `complete`s it, unless its search has one.
    fn find(&self, finding: Finding, complete: impl FnOnce(&mut Finding)) {
        let mut findings = lock(&self.searches.findings);
        if findings.iter().all(|other| other.search != finding.search) {
            self.twins.catalogue().tell(Event::Found(&finding));
            findings.push(finding);
            findings.last_mut().map(complete);
        }
    }

    /// Records a launch whose data is in a flight's folder.
    fn keep(&self, finding: &mut Finding, take: &Take<'_>) {
        if let Err(problem) = take.subject.signature() {
            return finding.problems.push(problem.into());
        }
        finding.problems.extend(album::gaps(take.subject, take.recording));
        let name = self.recorder.name(&take.subject.kernel, take.recording.number);
        match Album::new(self.twins.staging(), &name).add(&name, "", take) {
            Ok(file) => finding.file = Some(self.searches.destination.join(file.as_path())),
            Err(error) => finding.problems.push(error.with_cause()),
        }
    }

    /// Says what the searches cannot see of a kernel. `unchecked` is why its program has no build with checks.
    pub fn note_limits(&self, subject: &Subject, unchecked: Option<String>) {
        let (wanted, kernel) = (|search| self.searches.wanted.contains(&search), &subject.kernel);
        match (subject.signature(), &subject.checked) {
            (Err(why), _) if wanted(Search::NotFinite) || wanted(Search::Bounds) => {
                self.unsearched(format!("{kernel} is not searched: {why}"));
            }
            (Ok(_), None) if wanted(Search::Bounds) => {
                let why = unchecked.unwrap_or("the program runs its own kernels".into());
                self.unsearched(format!("the bounds of {kernel} are not checked: {why}"));
            }
            _ => self.note_gap(subject),
        }
    }

    fn note_gap(&self, subject: &Subject) {
        let gap = subject.checked.as_ref().and_then(|checked| checked.gap());
        if let Some((Gap { file, line, reason }, build)) = gap.zip(subject.build.as_ref()) {
            let program = &build.program;
            self.unsearched(format!("not every access of {program} is checked, as at {file}:{line}, where {reason}"));
        }
    }

    /// Whether the flags of a launch's checks tell of an access out of bounds.
    pub fn flagged(&self, Flags { subject, flags }: &Flags) -> bool {
        let Some(subject) = self.subjects.get(*subject) else { return false };
        let found = subject.checked.as_ref().and_then(|checked| checked.read(flags));
        self.note_gap(&subject);
        found.is_some()
    }

    pub fn found(&self, Found { folder, recording, symptoms, problem }: Found) -> Option<()> {
        let (subject, folder) = (self.subjects.get(recording.subject)?, path(&folder));
        // After an access that was not made, the outputs are not those of the program's own kernel.
        let is_whole = symptoms.iter().all(|symptom| matches!(symptom, Symptom::NotFinite(_)));
        let progress = if is_whole { Progress::Outputs } else { Progress::Inputs };
        let (take, mut kept) = (Take { subject: &subject, recording: &recording, folder: &folder, progress }, None);
        for finding in symptoms.iter().filter_map(|symptom| finding(&subject, &recording, symptom)) {
            self.find(finding, |finding| {
                match (&problem, &kept) {
                    (Some(problem), _) => finding.problems.push(problem.clone()),
                    (None, Some(kept)) => (finding.file, finding.problems) = Clone::clone(kept),
                    (None, None) => self.keep(finding, &take),
                }
                kept = Some((finding.file.clone(), finding.problems.clone()));
            });
        }
        // It is named by a process of the program's, and only a flight of ours is removed.
        (folder.parent() == Some(&self.searches.folder)).then(|| _ = fs::remove_dir_all(folder))
    }

    pub fn failed(&self, failure: Failure) -> Option<Orders> {
        let subject = failure.subject.and_then(|id| self.subjects.get(id));
        if subject.as_ref().is_some_and(|subject| !self.twins.chooses(&subject.kernel)) {
            return None;
        }
        let finding = Finding {
            location: causes::place(&failure.callers),
            ..Finding::new(Search::Error, causes::message(&failure, subject.as_deref()))
        };
        let mut orders = None;
        self.find(finding, |finding| {
            let Some((subject, launch)) = subject.zip(failure.launch) else { return };
            let name = self.recorder.name(&subject.kernel, launch.recording.number);
            finding.problems = album::gaps(&subject, &launch.recording);
            match Pending::start(&Album::new(self.twins.staging(), &name), subject, launch.recording, true) {
                Ok((pending, given)) => (*lock(&self.searches.refused), orders) = (Some((name, pending)), Some(given)),
                Err(problem) => finding.problems.push(problem),
            }
        });
        orders
    }

    /// The launch that a flight held when its process ended, and how far that had got.
    fn left_in(&self, flight: &Path) -> Option<(u8, Arc<Subject>, Recording)> {
        let sheet = flight.join(SHEET_FILE);
        // A process that lives holds the lock.
        File::open(&sheet).ok()?.try_lock_shared().ok()?;
        let sheet = fs::read(sheet).ok()?;
        let (&phase, frame) = sheet.split_first()?;
        let recording = Recording::take(&mut &read_frame(frame).ok()?[..])?;
        Some((phase, self.subjects.get(recording.subject)?, recording))
    }

    /// Looks at what processes that have died have left. Gives the findings, what was not searched, and the last launch of
    /// a process that died with none running.
    pub fn conclude(&self) -> (Vec<Finding>, Vec<String>, Option<String>) {
        let (searches, mut last) = (&self.searches, None);
        let is_flight =
            |dir: &PathBuf| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FLIGHT_PREFIX));
        for folder in children(&searches.folder).into_iter().filter(is_flight) {
            let Some((phase, subject, recording)) = self.left_in(&folder) else { continue };
            let launch = launch_name(&subject, &recording);
            let finding = searches.wanted.iter().find_map(|&search| match search {
                Search::Hang(limit) if phase == Phase::Hung as u8 => {
                    let message =
                        format!("{launch} was still running after {} s, so its process was killed", limit.as_secs());
                    Some(Finding::new(search, message))
                }
                Search::Crash | Search::Hang(_) if phase == Phase::Running as u8 => {
                    let search = if searches.wanted.contains(&Search::Crash) { Search::Crash } else { search };
                    Some(Finding::new(search, format!("{launch} was running when its process died")))
                }
                _ => None,
            });
            let take = Take { subject: &subject, recording: &recording, folder: &folder, progress: Progress::Inputs };
            match finding {
                Some(finding) => self.find(finding, |finding| self.keep(finding, &take)),
                None => last = Some(launch),
            }
        }
        let mut findings = std::mem::take(&mut *lock(&searches.findings));
        let error = findings.iter_mut().find(|finding| finding.search == Search::Error);
        if let Some((finding, (name, pending))) = error.zip(lock(&searches.refused).take()) {
            match pending.collect(&mut Album::new(self.twins.staging(), &name), &name, "") {
                Ok(Some(file)) => finding.file = Some(searches.destination.join(file.as_path())),
                Ok(None) => finding.problems.push("the program ended before the launch's inputs were saved".into()),
                Err(problem) => finding.problems.push(problem),
            }
        }
        (findings, std::mem::take(&mut *lock(&searches.unsearched)), last)
    }
}

fn finding(subject: &Subject, recording: &Recording, symptom: &Symptom) -> Option<Finding> {
    let launch = launch_name(subject, recording);
    Some(match symptom {
        Symptom::NotFinite(found) => {
            Finding::new(Search::NotFinite, format!("{launch} {}", not_finite(subject, recording, found)?))
        }
        Symptom::OutOfBounds(flags) => {
            let found = subject.checked.as_ref()?.read(flags)?;
            Finding {
                location: found
                    .file
                    .zip(found.line)
                    .map(|(file, line)| Location { file: file.into(), line: line as u64 }),
                ..Finding::new(Search::Bounds, format!("{launch}: {}", found.message))
            }
        }
        Symptom::Failed(()) => Finding::new(Search::Crash, format!("{launch} failed on the device")),
    })
}

/// Such as `writes NaN to out[37].x, and to 2 more`.
fn not_finite(subject: &Subject, recording: &Recording, found: &NotFinite) -> Option<String> {
    let parameter = subject.parameters().get(found.argument)?;
    let Value::Memory(Some(part)) = recording.arguments.get(found.argument)? else { return None };
    let image = part.image.as_ref().or(recording.memories.get(part.memory)?.image.as_ref()).and_then(album::image);
    let datatype = image.map_or(parameter.datatype(), |image| DataType::Element(image.pixel()));
    let (index, offset) = (found.offset / datatype.size(), found.offset % datatype.size());
    let field = datatype.fields().into_iter().rfind(|field| field.offset <= offset)?;
    let lane = (field.element.lanes > 1).then(|| format!("s{:x}", (offset - field.offset) / field.element.scalar.size));
    let path: String =
        [field.name].into_iter().chain(lane).filter(|part| !part.is_empty()).map(|part| format!(".{part}")).collect();
    let value = Scalar::find(Class::Float, found.value.len())?.format(&found.value);
    let more =
        if found.count > 1 { format!(", the first of {} that are not finite", found.count) } else { String::new() };
    Some(format!("writes {value} to {}[{index}]{path}{more}", parameter.name))
}
