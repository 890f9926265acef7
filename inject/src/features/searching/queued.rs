//! Searches a launch that cannot be waited for: one from a callback, or one that may be behind a user event.
//!
//! ```text
//! the program's wait list → read the inputs → mark → the kernel → mark → read the outputs → mark
//! ```
//!
//! It is examined after the last mark: at a later launch, at a tick of the timer, or as the process exits.

use std::sync::{Arc, Mutex};

use opencl_sys::CL_COMPLETE;

use super::examination::{Examination, trouble};
use super::folders::LaunchFolder;
use crate::abi::chain::Chain;
use crate::abi::objects::{Event, Owned};
use crate::abi::system::lock;
use crate::features::feature::Next;
use crate::features::searches::search::{Contents, Inputs};
use crate::launch::arguments::Arguments;
use crate::launch::call::Launch;
use crate::protocol::{Gap, Phase};

/// Each has copies of its memory, so there are limits to the launches that wait, and to the bytes beside the first's.
const MAX_LAUNCHES: usize = 1024;
const MAX_BYTES: usize = 1 << 30;

static QUEUED: Mutex<Vec<Queued>> = Mutex::new(Vec::new());

struct Queued {
    examination: Examination,
    copies: Copies,
    /// The events of the kernel, and of the last mark.
    kernel: Arc<Owned<Event>>,
    last: Owned<Event>,
}

struct Copies {
    folder: LaunchFolder,
    sizes: Vec<usize>,
}

impl Copies {
    fn save(&mut self, chain: &mut Chain<'_>, arguments: &Arguments<'_>, after: bool) -> Result<(), String> {
        (0..arguments.memories.len()).for_each(|index| self.folder.note(index, None));
        (arguments.memories.iter().enumerate())
            .try_for_each(|(index, memory)| Ok(memory.read(chain, &self.folder.file(index, after, memory.size())?)?))
    }

    fn mark(&self, chain: &mut Chain<'_>, phase: Phase) -> Result<(), String> {
        Ok(chain.mark(&self.folder.status.file, phase as u8)?)
    }
}

impl Contents for Copies {
    fn compare(&mut self, index: usize, look: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String> {
        let [before, after] = [false, true].map(|after| self.folder.file(index, after, self.sizes[index]));
        look(before?.bytes(), after?.bytes());
        Ok(())
    }
}

fn has_room(sizes: &[usize]) -> bool {
    let queued = lock(&QUEUED);
    let bytes: usize = queued.iter().flat_map(|it| &it.copies.sizes).chain(sizes).sum();
    queued.is_empty() || queued.len() < MAX_LAUNCHES && bytes <= MAX_BYTES
}

pub fn search<'a>(
    mut examination: Examination,
    arguments: &Arguments<'a>,
    launch: &Launch<'a>,
    chain: &mut Chain<'a>,
    next: Next<'_, 'a>,
) {
    let sizes: Vec<_> = arguments.memories.iter().map(|memory| memory.size()).collect();
    if !has_room(&sizes) {
        let gap = Gap::new(
            "too many launches were already waiting behind a user event, or had been made from callbacks",
            "set user events sooner, or give the program a smaller input",
        );
        let gap = (examination.inputs() > Inputs::None).then_some(gap);
        return examination.pass(gap, launch, chain, next);
    }
    let mut copies = match LaunchFolder::take(&examination.recording, examination.time_limit()) {
        Ok(folder) => Copies { folder, sizes },
        Err(problem) => return examination.pass(Some(trouble(problem)), launch, chain, next),
    };
    if let Err(problem) = copies.save(chain, arguments, false).and_then(|()| copies.mark(chain, Phase::Running)) {
        copies.folder.remove();
        return examination.pass(Some(trouble(problem)), launch, chain, next);
    }
    if !examination.enqueue(launch, chain, next) {
        return copies.folder.remove();
    }
    let saved = (copies.mark(chain, Phase::Ended))
        .and_then(|()| examination.read_back(chain))
        .and_then(|()| copies.save(chain, arguments, true))
        .and_then(|()| copies.mark(chain, Phase::Saved));
    match (saved, launch.event.get().cloned().zip(chain.last())) {
        (Ok(()), Some((kernel, last))) => {
            lock(&QUEUED).push(Queued { examination, copies, kernel, last: last.retain() })
        }
        (saved, _) => {
            copies.folder.remove();
            examination.end(saved.err().map(trouble));
        }
    }
}

pub fn examine_those_that_have_ended() {
    // No lock is held over an OpenCL call, in which a runtime may run a callback that makes a launch.
    let mut all = std::mem::take(&mut *lock(&QUEUED));
    let has_ended = |it: &mut Queued| it.copies.folder.status.is(Phase::Saved) || it.last.get().status() <= CL_COMPLETE;
    let ended: Vec<_> = all.extract_if(.., has_ended).collect();
    lock(&QUEUED).splice(..0, all);
    ended.into_iter().for_each(Queued::examine);
}

impl Queued {
    fn examine(self) {
        let Self { mut examination, mut copies, kernel, last } = self;
        let (status, is_saved) = (kernel.get().status(), copies.folder.status.is(Phase::Saved));
        let fault = match status {
            ..CL_COMPLETE if !copies.folder.status.is(Phase::Queued) => examination.failed(status),
            _ if is_saved => {
                examination.check(&copies.folder, true);
                examination.examine(&mut copies)
            }
            _ => {
                copies.folder.remove();
                return examination
                    .end(Some(trouble(format!("a command before them had failed with {}", last.get().status()))));
            }
        };
        match fault {
            Some(fault) => examination.report(fault, copies.folder, Ok(None)),
            None => {
                if is_saved {
                    copies.folder.put_back()
                } else {
                    copies.folder.remove()
                }
                examination.end(None);
            }
        }
    }
}
