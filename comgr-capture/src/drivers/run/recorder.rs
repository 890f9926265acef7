//! Chooses the launches to record, and collects what the injected library has saved of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard};

use super::album::{self, Album, Take};
use super::catalogue::Catalogue;
use super::protocol::{Abandoned, COUNTERS, COUNTERS_FILE, Counter, Orders, PROGRESS_FILE, Progress, Recording, Span};
use super::subjects::Subject;
use crate::data::error::{IoContext, Result};
use crate::data::folder::RelPath;
use crate::data::names::{self, Namer};

/// The most launches in one range.
const MAX_RANGE: usize = 10_000;

/// `KERNEL[:N[-M]]`: the Nth launch of a kernel, counted from 1, or the Nth to the Mth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordSpec {
    pub(super) kernel: String,
    first: usize,
    last: usize,
}

impl FromStr for RecordSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kernel, numbers) = text.split_once(':').unwrap_or((text, "1"));
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        match (first.parse(), last.parse::<usize>()) {
            (Ok(first @ 1..), Ok(last)) if last >= first && last - first < MAX_RANGE => {
                Ok(Self { kernel: kernel.into(), first, last })
            }
            (Ok(first @ 1..), Ok(last)) if last >= first => Err(format!("a range has at most {MAX_RANGE} launches")),
            _ => Err("expected KERNEL, KERNEL:N or KERNEL:N-M, where launches count from 1".into()),
        }
    }
}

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
    pub subject: Arc<Subject>,
    pub recording: Recording,
    pub folder: PathBuf,
}

impl Pending {
    /// Makes a folder for its data in `album`, and gives the library's orders.
    pub fn start(
        album: &Album,
        subject: Arc<Subject>,
        recording: Recording,
        may_wait: bool,
    ) -> Result<(Self, Orders), String> {
        subject.signature()?;
        let create = || {
            fs::create_dir_all(album.folder())?;
            tempfile::tempdir_in(album.folder()).map(tempfile::TempDir::keep)
        };
        let folder = create().context("write in", &album.folder()).map_err(|error| error.with_cause())?;
        let orders = Orders { folder: folder.as_os_str().as_encoded_bytes().into(), may_wait };
        Ok((Self { subject, recording, folder }, orders))
    }

    pub fn progress(&self) -> Option<Progress> {
        let mark = fs::read(self.folder.join(PROGRESS_FILE)).unwrap_or_default();
        [Progress::Inputs, Progress::Outputs].into_iter().find(|&progress| mark == [progress as u8])
    }

    /// Writes its launch file, if at least its inputs are whole.
    pub fn collect(self, album: &mut Album, name: &str, prefix: &str) -> Result<Option<RelPath>, String> {
        let take =
            |progress| Take { subject: &self.subject, recording: &self.recording, folder: &self.folder, progress };
        let written = self.progress().map(|progress| album.add(name, prefix, &take(progress))).transpose();
        _ = fs::remove_dir_all(&self.folder);
        _ = fs::remove_dir(album.folder());
        written.map_err(|error| error.with_cause())
    }
}

/// One of the user's wishes, and its launches so far by their numbers.
struct Slot {
    spec: RecordSpec,
    name: String,
    album: Album,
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
            match pending.collect(&mut self.album, &name, &prefix) {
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
    /// The file in which the program's processes count launches, and each kernel's place there.
    counters: PathBuf,
    places: Mutex<BTreeMap<String, usize>>,
    /// The kernels that have gone into command buffers.
    buffered: Mutex<Vec<String>>,
}

impl Recorder {
    /// Launches go in `staging`. The counters, if launches are `counted`, go in `folder`.
    pub fn new(specs: &[RecordSpec], counted: bool, staging: &Path, folder: &Path) -> Result<Self> {
        let mut specs = specs.to_vec();
        // A launch is recorded once, so wishes that overlap become one.
        while let Some((a, b)) = (0..specs.len()).flat_map(|b| (0..b).map(move |a| (a, b))).find(|&(a, b)| {
            specs[a].kernel == specs[b].kernel && specs[a].first <= specs[b].last && specs[b].first <= specs[a].last
        }) {
            let other = specs.remove(b);
            (specs[a].first, specs[a].last) = (specs[a].first.min(other.first), specs[a].last.max(other.last));
        }
        let (mut slots, mut taken, mut places) = (Vec::new(), Namer::default(), BTreeMap::new());
        for spec @ RecordSpec { kernel, first, last } in &specs {
            let numbers = match specs.iter().any(|other| other.kernel == *kernel && other != spec) {
                _ if last > first => format!("-{first}-{last}"),
                true => format!("-{first}"),
                false => String::new(),
            };
            let (name, next) = (taken.unique(&(names::safe(kernel) + &numbers)), places.len());
            places.entry(kernel.clone()).or_insert(next);
            let album = Album::new(staging, &name);
            slots.push(Slot { spec: spec.clone(), album, name, launches: BTreeMap::new(), told: BTreeSet::new() });
        }
        let counters = folder.join(COUNTERS_FILE);
        // Written out, as a process that met a hole on a full disk would die.
        fs::write(&counters, vec![0; if counted { COUNTERS * 8 } else { 0 }]).context("write", &counters)?;
        Ok(Self {
            slots: slots.into(),
            names: taken.into(),
            counters,
            places: places.into(),
            buffered: Mutex::default(),
        })
    }

    /// A name for the launch file of a launch that a search has found.
    pub fn name(&self, kernel: &str, number: usize) -> String {
        lock(&self.names).unique(&format!("{}-{number}", names::safe(kernel)))
    }

    pub fn counter(&self, kernel: &str) -> Counter {
        let mut places = lock(&self.places);
        let next = places.len();
        let index = Some(*places.entry(kernel.into()).or_insert(next)).filter(|&index| index < COUNTERS);
        let slots = lock(&self.slots);
        let specs = slots.iter().map(|slot| &slot.spec).filter(|spec| spec.kernel == kernel);
        Counter { index, wanted: specs.map(|spec| Span { first: spec.first, last: spec.last }).collect() }
    }

    pub fn launching(&self, subject: Arc<Subject>, recording: Recording, catalogue: &Catalogue) -> Option<Orders> {
        let (mut slots, kernel, number) = (lock(&self.slots), subject.kernel.clone(), recording.number);
        let is_wanted = |spec: &RecordSpec| spec.kernel == kernel && (spec.first..=spec.last).contains(&number);
        // A debugger that starts the program again comes to the same numbers.
        let slot =
            slots.iter_mut().find(|slot| is_wanted(&slot.spec)).filter(|slot| !slot.launches.contains_key(&number))?;
        slot.collect(&self.names, false);
        let gaps = album::gaps(&subject, &recording);
        // Unless it waits, a program can enqueue a whole range before equal data is seen to be equal.
        let (entry, orders) = match Pending::start(&slot.album, subject, recording, slot.is_range()) {
            Ok((pending, orders)) => (Entry { pending: Some(pending), gaps, ..Entry::default() }, Some(orders)),
            Err(problem) => {
                if slot.launches.is_empty() {
                    catalogue.warn(format!("launch {number} of {kernel} cannot be recorded: {problem}"));
                }
                (Entry { failure: Some(problem), ..Entry::default() }, None)
            }
        };
        slot.launches.insert(number, entry);
        orders
    }

    /// Warns of what a recording will lack, now that the runtime has not refused its launch.
    pub fn launched(&self, folder: &Path, catalogue: &Catalogue) {
        for Slot { spec: RecordSpec { kernel, .. }, launches, told, .. } in lock(&self.slots).iter_mut() {
            let Some((number, entry)) = launches.iter().rfind(|(_, entry)| entry.is_in(folder)) else { continue };
            for gap in entry.gaps.iter().filter(|&gap| told.insert(gap.clone())) {
                catalogue.warn(format!("launch {number} of {kernel} will not replay as it runs: {gap}"));
            }
        }
    }

    pub fn abandoned(&self, Abandoned { folder, problem }: Abandoned) {
        let folder = super::environment::path(&folder);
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
                    _ = fs::remove_dir(slot.album.folder());
                }
                None => {}
            }
        }
    }

    /// Notes that a kernel goes into a command buffer. Gives whether that is news, and whether its launches are wanted.
    pub fn buffered(&self, kernel: &str) -> (bool, bool) {
        let mut buffered = lock(&self.buffered);
        let is_new = buffered.iter().all(|known| known != kernel);
        buffered.extend(is_new.then(|| kernel.to_owned()));
        (is_new, lock(&self.slots).iter().any(|slot| slot.spec.kernel == kernel))
    }

    /// Writes the launch files that are left. The capture will be at `destination`.
    pub fn finish(&self, destination: &Path) -> Vec<Recorded> {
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
                let problems = vec![self.never_happened(&kernel, number)];
                recorded.push(Recorded { kernel, number, file: None, problems, gaps: Vec::new() });
            }
        }
        recorded
    }

    /// How often each kernel has been launched, if at all.
    pub fn counts(&self) -> Vec<(String, u64)> {
        let counters = fs::read(&self.counters).unwrap_or_default();
        let count = |place: usize| {
            counters.as_chunks().0.get(place).copied().map(u64::from_ne_bytes).filter(|&count| count > 0)
        };
        lock(&self.places).iter().filter_map(|(kernel, &place)| Some((kernel.clone(), count(place)?))).collect()
    }

    fn never_happened(&self, kernel: &str, number: usize) -> String {
        if lock(&self.buffered).iter().any(|known| known == kernel) {
            return format!("{kernel} is launched through a command buffer, whose launches cannot be recorded");
        }
        if self.counts().iter().any(|(known, count)| known == kernel && *count >= number as u64) {
            return format!("the runtime could not describe launch {number} of {kernel}");
        }
        let list: String = self.counts().iter().map(|(kernel, count)| format!("\n  {kernel}: {count}")).collect();
        let others =
            if list.is_empty() { "no kernel was launched" } else { "these kernels were launched, this many times:" };
        format!("launch {number} of {kernel} never happened; {others}{list}")
    }
}
