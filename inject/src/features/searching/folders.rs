//! The folders that hold the launches under way. Each launch uses the files of an earlier one, so neither memory nor disk
//! grows. Should the process die, ocldbg finds them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use crate::abi::mapped::Mapped;
use crate::abi::system::lock;
use crate::client::FOLDER;
use crate::launch::memory::Contents;
use crate::protocol::{EXIT_FILE, PROCESS_PREFIX, Phase, Recording, STATUS_FILE, data_file};
use crate::wire::frame;

/// The folder of one process. A child that was forked has its parent's, and then one of its own.
struct Process {
    id: u32,
    path: PathBuf,
    exited: Arc<Mapped>,
    idle: Mutex<Vec<LaunchFolder>>,
    statuses: Mutex<Vec<Weak<Status>>>,
    child: OnceLock<Result<Box<Process>, String>>,
}

static FIRST: OnceLock<Result<Box<Process>, String>> = OnceLock::new();

/// A new folder in `parent`.
fn create_numbered(parent: &Path, prefix: &str) -> Result<PathBuf, String> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let mut paths = (0..1000).map(|_| parent.join(format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))));
    paths.find(|path| fs::create_dir(path).is_ok()).ok_or_else(|| format!("cannot write in {}", parent.display()))
}

impl Process {
    fn create() -> Result<Box<Self>, String> {
        let id = std::process::id();
        let path = create_numbered(FOLDER.as_ref().ok_or("ocldbg is gone")?, &format!("{PROCESS_PREFIX}{id}-"))?;
        let exited = Mapped::create(&path.join(EXIT_FILE), 1)?;
        Ok(Box::new(Self {
            id,
            path,
            exited,
            idle: Mutex::default(),
            statuses: Mutex::default(),
            child: OnceLock::new(),
        }))
    }

    /// This process's, if it has one. It takes no lock.
    fn existing() -> Option<&'static Self> {
        let made = |cell: &'static OnceLock<Result<Box<Self>, String>>| cell.get()?.as_deref().ok();
        std::iter::successors(made(&FIRST), |process| made(&process.child)).find(|it| it.id == std::process::id())
    }

    fn own() -> Result<&'static Self, String> {
        let mut process = FIRST.get_or_init(Self::create).as_deref()?;
        while process.id != std::process::id() {
            process = process.child.get_or_init(Self::create).as_deref()?;
        }
        Ok(process)
    }
}

/// A process that ends in order has not crashed, whatever its other threads were doing.
pub fn mark_exit() {
    if let Some(process) = Process::existing() {
        process.exited.mark().store(1, Ordering::Release);
    }
}

/// Frees the disk of the folders that no launch has.
pub fn remove_idle() {
    let idle = Process::existing().map(|process| std::mem::take(&mut *lock(&process.idle)));
    idle.iter().flatten().for_each(|folder| _ = fs::remove_dir_all(&folder.path));
}

/// Adds to the time of each launch that is running. Gives whether one has had all of its time, and marks it so.
pub fn add_time(time: Duration) -> bool {
    let Some(process) = Process::existing() else { return false };
    let mut statuses = lock(&process.statuses);
    statuses.retain(|status| status.strong_count() > 0);
    statuses.iter().filter_map(Weak::upgrade).filter(|status| status.add_time(time)).count() > 0
}

/// A [`STATUS_FILE`].
pub struct Status {
    pub file: Arc<Mapped>,
    /// If the launch has a limit.
    time_left: Mutex<Option<Duration>>,
}

impl Status {
    pub fn is(&self, phase: Phase) -> bool {
        self.file.mark().load(Ordering::Acquire) == phase as u8
    }

    pub fn set(&self, phase: Phase) {
        self.file.mark().store(phase as u8, Ordering::Release);
    }

    fn add_time(&self, time: Duration) -> bool {
        let mut left = lock(&self.time_left);
        let Some(left) = left.as_mut().filter(|_| self.is(Phase::Running)) else { return false };
        *left = left.saturating_sub(time);
        let (running, hung) = (Phase::Running as u8, Phase::Hung as u8);
        left.is_zero() && self.file.mark().compare_exchange(running, hung, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

pub struct LaunchFolder {
    path: PathBuf,
    pub status: Arc<Status>,
    /// By the memory's number, and whether it is as after the launch.
    files: BTreeMap<(usize, bool), Arc<Mapped>>,
    /// By the memory's number, what its file from before the launch holds, if that is known.
    contents: BTreeMap<usize, Contents>,
}

impl LaunchFolder {
    /// One that no other launch has, for this one.
    pub fn take(recording: &Recording, time_limit: Option<Duration>) -> Result<Self, String> {
        let (process, frame) = (Process::own()?, frame(recording));
        let idle = lock(&process.idle).pop();
        let (path, status, files, contents) = match idle {
            Some(Self { path, status, files, contents }) => (path, Some(status), files, contents),
            None => (create_numbered(&process.path, "")?, None, BTreeMap::new(), BTreeMap::new()),
        };
        let status = match status.filter(|status| status.file.len() > frame.len()) {
            Some(status) => status,
            None => {
                let file = Mapped::create(&path.join(STATUS_FILE), (frame.len() + 1).next_multiple_of(4096))?;
                let status = Arc::new(Status { file, time_left: Mutex::default() });
                lock(&process.statuses).push(Arc::downgrade(&status));
                status
            }
        };
        status.set(Phase::Queued);
        status.file.write(1, &frame);
        *lock(&status.time_left) = time_limit;
        Ok(Self { path, status, files, contents })
    }

    /// Makes the file of an earlier launch's input that of this memory, if one holds these contents.
    pub fn reuse(&mut self, index: usize, contents: &Contents) -> bool {
        let Some(other) = self.contents.iter().find(|(_, it)| *it == contents).map(|(&other, _)| other) else {
            return false;
        };
        if other != index {
            let [ours, theirs, spare] =
                [data_file(index, false), data_file(other, false), "spare".into()].map(|name| self.path.join(name));
            let (file, held) = (self.files.remove(&(other, false)), self.contents.remove(&other));
            let (old_file, old) = (self.files.remove(&(index, false)), self.contents.remove(&index));
            let is_kept = old_file.is_some() && fs::rename(&ours, &spare).is_ok();
            if fs::rename(&theirs, &ours).is_err() {
                return false;
            }
            self.files.extend(file.map(|file| ((index, false), file)));
            self.contents.extend(held.map(|held| (index, held)));
            if is_kept && fs::rename(&spare, &theirs).is_ok() {
                self.files.extend(old_file.map(|file| ((other, false), file)));
                self.contents.extend(old.map(|old| (other, old)));
            }
        }
        true
    }

    /// Notes what the file of a memory holds from before the launch, or that this is not known.
    pub fn note(&mut self, index: usize, contents: Option<Contents>) {
        self.contents.remove(&index);
        self.contents.extend(contents.map(|contents| (index, contents)));
    }

    /// A file with room for a memory. It may be longer.
    pub fn file(&mut self, index: usize, after: bool, size: usize) -> Result<Arc<Mapped>, String> {
        let file = match self.files.remove(&(index, after)).filter(|file| file.len() >= size) {
            Some(file) => file,
            None => Mapped::create(&self.path.join(data_file(index, after)), size)?,
        };
        self.files.insert((index, after), file.clone());
        Ok(file)
    }

    /// Leaves it for a later launch. No command may still write to it.
    pub fn put_back(self) {
        _ = Process::own().map(|process| lock(&process.idle).push(self));
    }

    /// For one that a command may still write to.
    pub fn remove(self) {
        _ = fs::remove_dir_all(self.path);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
