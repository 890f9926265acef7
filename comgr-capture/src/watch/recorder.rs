//! Chooses the launches to record, and collects what the injected library has saved of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use ocldbg_inject::protocol::{Abandoned, Column, Orders, PROGRESS_FILE, Progress, Recording};

use super::capture::RunCapture;
use super::counters::Counts;
use super::kernels::Kernel;
use super::record_spec::RecordSpec;
use super::recordings::{self, RecordingFolder, Saved};
use crate::error::IoContext;
use crate::files::folder::RelPath;
use crate::files::names::{self, Namer};

/// What became of a launch that was to be recorded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The kernel's name.
    pub kernel: String,
    /// The launch's number.
    pub number: usize,
    /// The launch file, if there is one.
    pub file: Option<PathBuf>,
    /// Why there is none, or what it lacks.
    pub problems: Vec<String>,
    /// Those of the problems that are about its inputs, and were reported as it was launched. A launch with any does not
    /// replay as it ran.
    pub gaps: Vec<String>,
}

/// A launch that the library is saving.
pub(super) struct Pending {
    pub kernel: Arc<Kernel>,
    pub recording: Recording,
    pub folder: PathBuf,
}

impl Pending {
    /// Makes a folder for its data in `recordings`, and gives the library's orders.
    pub fn start(
        recordings: &RecordingFolder,
        kernel: Arc<Kernel>,
        recording: Recording,
        may_wait: bool,
    ) -> Result<(Self, Orders), String> {
        kernel.signature().map_err(|unknown| unknown.to_string())?;
        let create = || {
            fs::create_dir_all(recordings.path())?;
            tempfile::tempdir_in(recordings.path()).map(tempfile::TempDir::keep)
        };
        let folder = create().context("write in", &recordings.path()).map_err(|error| error.with_cause())?;
        let orders = Orders { folder: folder.clone().into(), may_wait };
        Ok((Self { kernel, recording, folder }, orders))
    }

    pub fn progress(&self) -> Option<Progress> {
        let mark = fs::read(self.folder.join(PROGRESS_FILE)).unwrap_or_default();
        [Progress::Inputs, Progress::Outputs].into_iter().find(|&progress| mark == [progress as u8])
    }

    /// Writes its launch file, if at least its inputs are whole.
    pub fn collect(
        self,
        recordings: &mut RecordingFolder,
        name: &str,
        prefix: &str,
    ) -> Result<Option<RelPath>, String> {
        let Self { kernel, recording, folder } = &self;
        let saved = |progress| Saved { kernel, recording, folder, progress, lacks: None, is_lent: false };
        let written = self.progress().map(|progress| recordings.add(name, prefix, &saved(progress))).transpose();
        _ = fs::remove_dir_all(&self.folder);
        _ = fs::remove_dir(recordings.path());
        written.map_err(|error| error.with_cause())
    }
}

/// One of the user's wishes, and its launches so far by their numbers.
struct Slot {
    spec: RecordSpec,
    name: String,
    recordings: RecordingFolder,
    launches: BTreeMap<usize, Entry>,
    /// The gaps that the user has been warned of.
    told: BTreeSet<String>,
}

#[derive(Default)]
struct Entry {
    pending: Option<Pending>,
    file: Option<RelPath>,
    gaps: Vec<String>,
    failure: Option<String>,
}

impl Entry {
    fn is_in(&self, folder: &Path) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.folder == folder)
    }
}

impl Slot {
    fn is_range(&self) -> bool {
        self.spec.last > self.spec.first
    }

    /// Writes the launch files of the launches that have ended or, once the program has, of all.
    fn collect(&mut self, names: &Mutex<Namer>, has_ended: bool) {
        let is_range = self.is_range();
        for (number, entry) in &mut self.launches {
            let is_whole = |pending: &Pending| pending.progress() == Some(Progress::Outputs);
            let Some(pending) = entry.pending.take_if(|pending| has_ended || is_whole(pending)) else { continue };
            if !is_whole(&pending) {
                entry.failure.get_or_insert("the launch failed, or the program ended before it did".into());
            }
            let (name, prefix) = match is_range {
                true => {
                    (lock(names).unique(&format!("{}-{number}", names::safe(&self.spec.kernel))), format!("{number}-"))
                }
                false => (self.name.clone(), String::new()),
            };
            match pending.collect(&mut self.recordings, &name, &prefix) {
                Ok(file) => entry.file = file,
                Err(problem) => entry.failure = Some(problem),
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

/// It may be used from many threads.
pub(super) struct Recorder {
    slots: Mutex<Vec<Slot>>,
    /// Those of the launch files and their folders.
    names: Mutex<Namer>,
}

impl Recorder {
    /// Launches go in `staging`.
    pub fn new(specs: &[RecordSpec], staging: &Path) -> Self {
        let mut specs = specs.to_vec();
        // A launch is recorded once, so wishes that overlap become one.
        while let Some((a, b)) = (0..specs.len()).flat_map(|b| (0..b).map(move |a| (a, b))).find(|&(a, b)| {
            specs[a].kernel == specs[b].kernel && specs[a].first <= specs[b].last && specs[b].first <= specs[a].last
        }) {
            let other = specs.remove(b);
            (specs[a].first, specs[a].last) = (specs[a].first.min(other.first), specs[a].last.max(other.last));
        }
        let (mut slots, mut taken) = (Vec::new(), Namer::default());
        for spec @ RecordSpec { kernel, first, last } in &specs {
            let numbers = match specs.iter().any(|other| other.kernel == *kernel && other != spec) {
                _ if last > first => format!("-{first}-{last}"),
                true => format!("-{first}"),
                false => String::new(),
            };
            let name = taken.unique(&(names::safe(kernel) + &numbers));
            let recordings = RecordingFolder::new(staging, &name);
            slots.push(Slot { spec: spec.clone(), recordings, name, launches: BTreeMap::new(), told: BTreeSet::new() });
        }
        Self { slots: slots.into(), names: taken.into() }
    }

    /// A name for the launch file of a launch that a search has found.
    pub fn name(&self, kernel: &str, number: usize) -> String {
        lock(&self.names).unique(&format!("{}-{number}", names::safe(kernel)))
    }

    /// The numbers of a kernel's launches that are to be recorded.
    pub fn wanted(&self, kernel: &str) -> Vec<RangeInclusive<usize>> {
        lock(&self.slots)
            .iter()
            .filter(|slot| slot.spec.kernel == kernel)
            .map(|it| it.spec.first..=it.spec.last)
            .collect()
    }

    pub fn launching(&self, launched: Arc<Kernel>, recording: Recording, capture: &RunCapture) -> Option<Orders> {
        let (mut slots, kernel, number) = (lock(&self.slots), launched.name.clone(), recording.number);
        let is_wanted = |spec: &RecordSpec| spec.kernel == kernel && (spec.first..=spec.last).contains(&number);
        // A debugger that starts the program again comes to the same numbers.
        let slot =
            slots.iter_mut().find(|slot| is_wanted(&slot.spec)).filter(|slot| !slot.launches.contains_key(&number))?;
        slot.collect(&self.names, false);
        let gaps = recordings::gaps(&launched, &recording, None);
        // Unless it waits, a program can enqueue a whole range before equal data is seen to be equal.
        let (entry, orders) = match Pending::start(&slot.recordings, launched, recording, slot.is_range()) {
            Ok((pending, orders)) => (Entry { pending: Some(pending), gaps, ..Entry::default() }, Some(orders)),
            Err(problem) => {
                if slot.launches.is_empty() {
                    capture.warn(format!("launch {number} of {kernel} cannot be recorded: {problem}"));
                }
                (Entry { failure: Some(problem), ..Entry::default() }, None)
            }
        };
        slot.launches.insert(number, entry);
        orders
    }

    /// Warns of what a recording will lack, now that the runtime has not refused its launch.
    pub fn launched(&self, folder: &Path, capture: &RunCapture) {
        for Slot { spec: RecordSpec { kernel, .. }, launches, told, .. } in lock(&self.slots).iter_mut() {
            let Some((number, entry)) = launches.iter().rfind(|(_, entry)| entry.is_in(folder)) else { continue };
            for gap in entry.gaps.iter().filter(|&gap| told.insert(gap.clone())) {
                capture.warn(format!("launch {number} of {kernel} will not replay as it runs: {gap}"));
            }
        }
    }

    pub fn abandoned(&self, Abandoned { folder, problem }: Abandoned) {
        let folder = PathBuf::from(folder);
        for slot in lock(&self.slots).iter_mut() {
            let is_it = |entry: &Entry| entry.is_in(&folder);
            match &problem {
                Some(_) => slot
                    .launches
                    .values_mut()
                    .filter(|entry| is_it(entry))
                    .for_each(|entry| entry.failure.clone_from(&problem)),
                None if slot.launches.values().any(is_it) => {
                    slot.launches.retain(|_, entry| !is_it(entry));
                    _ = fs::remove_dir_all(&folder);
                    _ = fs::remove_dir(slot.recordings.path());
                }
                None => {}
            }
        }
    }

    /// Writes the launch files that are left. The capture will be at `destination`.
    pub fn finish(&self, destination: &Path, counts: &Counts, buffered: &BTreeMap<String, u64>) -> Vec<Recorded> {
        let mut recorded = Vec::new();
        for mut slot in std::mem::take(&mut *lock(&self.slots)) {
            slot.collect(&self.names, true);
            let kernel = slot.spec.kernel;
            let missing = (slot.spec.first..=slot.spec.last).find(|number| !slot.launches.contains_key(number));
            for (number, Entry { file, gaps, failure, .. }) in slot.launches {
                let failure =
                    failure.map(|why| if file.is_some() { format!("only the inputs are saved: {why}") } else { why });
                let (file, problems) =
                    (file.map(|file| destination.join(file.as_path())), gaps.iter().cloned().chain(failure).collect());
                recorded.push(Recorded { kernel: kernel.clone(), number, file, problems, gaps });
            }
            if let Some(number) = missing {
                let problems = vec![never_happened(&kernel, number, counts, buffered)];
                recorded.push(Recorded { kernel, number, file: None, problems, gaps: Vec::new() });
            }
        }
        recorded
    }
}

fn never_happened(kernel: &str, number: usize, counts: &Counts, buffered: &BTreeMap<String, u64>) -> String {
    if buffered.contains_key(kernel) {
        return format!("{kernel} is launched through a command buffer, whose launches cannot be recorded");
    }
    if counts.kernels.get(kernel).is_some_and(|row| row.get(Column::Launched) >= number as u64) {
        return format!("the runtime could not describe launch {number} of {kernel}");
    }
    let list: String =
        counts.kernels.iter().map(|(kernel, row)| format!("\n  {kernel}: {}", row.get(Column::Launched))).collect();
    let others =
        if list.is_empty() { "no kernel was launched" } else { "these kernels were launched, this many times:" };
    format!("launch {number} of {kernel} never happened; {others}{list}")
}
