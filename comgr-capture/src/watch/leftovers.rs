//! What the program's processes have left of their searched launches.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ocldbg_inject::protocol::{EXIT_FILE, PROCESS_PREFIX, Phase, Recording, STATUS_FILE};
use ocldbg_inject::wire;

use super::searches::Ending;
use crate::files::folder::children;

/// A launch of a process that did not end in order.
pub(super) struct Leftover {
    /// It holds the launch's inputs.
    pub folder: PathBuf,
    pub recording: Recording,
    /// `None` if the launch had ended.
    pub ending: Option<Ending>,
}

/// Those in the folder that we share with the library. The process `exited` is known to have ended in order.
pub(super) fn of(shared: &Path, exited: Option<u32>) -> Vec<Leftover> {
    let starts_with =
        |dir: &Path, start: &str| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
    let has_exited = |dir: &Path| exited.is_some_and(|id| starts_with(dir, &format!("{PROCESS_PREFIX}{id}-")));
    let processes = children(shared).into_iter().filter(|dir| starts_with(dir, PROCESS_PREFIX) && !has_exited(dir));
    let mut all: Vec<_> = processes.filter(|dir| has_died(dir)).flat_map(|dir| of_process(&dir)).collect();
    all.sort_by_key(|launch| {
        (launch.ending != Some(Ending::TimedOut), launch.recording.kernel, launch.recording.number)
    });
    all
}

fn has_died(process: &Path) -> bool {
    let mark = process.join(EXIT_FILE);
    // A process that lives holds the lock.
    File::open(&mark).is_ok_and(|file| file.try_lock_shared().is_ok()) && fs::read(mark).is_ok_and(|bytes| bytes == [0])
}

fn of_process(process: &Path) -> Vec<Leftover> {
    let read = |folder: PathBuf| {
        let status = fs::read(folder.join(STATUS_FILE)).ok()?;
        let (&phase, frame) = status.split_first()?;
        Some((phase, wire::read(frame).ok()?, folder))
    };
    let launches: Vec<_> = children(process).into_iter().filter_map(read).collect();
    let was_killed = launches.iter().any(|(phase, ..)| *phase == Phase::Hung as u8);
    let leftover = |(phase, recording, folder)| {
        let ending = match phase {
            _ if phase == Phase::Queued as u8 => return None,
            _ if phase == Phase::Hung as u8 => Some(Ending::TimedOut),
            _ if phase == Phase::Running as u8 => {
                Some(if was_killed { Ending::KilledForAnother } else { Ending::Died })
            }
            _ => None,
        };
        Some(Leftover { folder, recording, ending })
    };
    launches.into_iter().filter_map(leftover).collect()
}
