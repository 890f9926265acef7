//! Searches a launch before the program's call returns.

use opencl_sys::CL_COMPLETE;

use super::examination::{Examination, trouble};
use super::folders::LaunchFolder;
use crate::abi::chain::Chain;
use crate::abi::dispatch::{Error, Status};
use crate::features::feature::Next;
use crate::features::searches::search::{Contents, Inputs};
use crate::launch::arguments::Arguments;
use crate::launch::call::Launch;
use crate::launch::memory::Reachable;
use crate::launch::substitute;
use crate::protocol::{Checked, Late, Phase};
use crate::state::events::USER_EVENTS;

/// A launch's memories, and their copies.
struct Memories<'b, 'a> {
    launch: &'b Launch<'a>,
    arguments: &'b Arguments<'a>,
    folder: LaunchFolder,
    /// Whether the folder has each one's input.
    is_saved: Vec<bool>,
}

impl Memories<'_, '_> {
    /// Saves some of them, once `chain` has got that far.
    fn save(&mut self, mut chain: Chain<'_>, after: bool, is_chosen: impl Fn(usize) -> bool) -> Result<(), String> {
        let chosen = self.arguments.memories.iter().enumerate().filter(|(index, _)| is_chosen(*index));
        let mut chosen: Vec<_> =
            chosen.map(|(index, memory)| (index, memory, memory.contents().filter(|_| !after))).collect();
        // Most launches have some inputs that no command has written since the last one saved them.
        chosen.retain(|(index, _, contents)| contents.as_ref().is_none_or(|it| !self.folder.reuse(*index, it)));
        let read = chosen.into_iter().try_for_each(|(index, memory, contents)| -> Result<(), String> {
            if !after {
                self.folder.note(index, contents);
            }
            Ok(memory.read(&mut chain, &self.folder.file(index, after, memory.size())?)?)
        });
        // A driver may go on failing every wait after a kernel's failure, though it still reads.
        let waited =
            chain.wait().or_else(|error| chain.last().filter(|it| it.status() == CL_COMPLETE).map(drop).ok_or(error));
        waited.map_err(|error| format!("a command before them had failed, as {error}")).and(read)
    }

    fn now(&self) -> Chain<'_> {
        Chain::new(self.launch.queue, &[])
    }
}

impl Contents for Memories<'_, '_> {
    fn compare(&mut self, index: usize, look: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String> {
        let memory = &self.arguments.memories[index];
        let before = self.folder.file(index, false, memory.size())?;
        memory.view(&mut self.now(), |after| look(before.bytes(), after))
    }

    fn on_device(&self, index: usize) -> Option<(&Reachable<'_>, Chain<'_>)> {
        Some((&self.arguments.memories[index], self.now()))
    }

    fn supply(&mut self, index: usize, bytes: &[u8]) -> Result<(), String> {
        if !std::mem::replace(&mut self.is_saved[index], true) {
            self.folder.note(index, None);
            self.folder.file(index, false, bytes.len())?.write(0, bytes);
        }
        Ok(())
    }
}

pub fn search<'a>(
    mut examination: Examination,
    arguments: &Arguments<'a>,
    launch: &Launch<'a>,
    chain: &mut Chain<'a>,
    next: Next<'_, 'a>,
) {
    // A CPU's memory can still be read after a kernel's failure, so what no search needs is saved only then.
    let inputs =
        if launch.queue.device().is_some_and(|device| device.is_cpu()) { examination.inputs() } else { Inputs::All };
    let all = 0..arguments.memories.len();
    let is_overwritten = |index| inputs == Inputs::Writable && examination.may_write(index);
    let is_spared: Vec<_> = all.clone().map(|index| is_overwritten(index) && examination.spares(index)).collect();
    let is_early = |index: usize| inputs >= Inputs::All || is_overwritten(index) && !is_spared[index];
    let is_early: Vec<_> = all.clone().map(is_early).collect();
    let mut memories = match LaunchFolder::take(&examination.recording, examination.time_limit()) {
        Ok(folder) => Memories { launch, arguments, folder, is_saved: is_early.clone() },
        Err(problem) => return examination.pass(Some(trouble(problem)), launch, chain, next),
    };
    // The kernel must not depend on these commands, which might fail.
    if let Err(problem) = memories.save(launch.chain(), false, |index| is_early[index]) {
        memories.folder.remove();
        return examination.pass(Some(trouble(problem)), launch, chain, next);
    }

    if let Some(Checked { touched, guarded, .. }) = examination.check(&memories.folder, false) {
        launch.touched.replace(Some(touched));
        _ = guarded
            .and_then(|twin| substitute::of(launch, arguments, &twin))
            .map(|kernel| launch.substitute.set(kernel));
    }

    memories.folder.status.set(Phase::Running);
    let ended = examination.enqueue(launch, chain, next).then(|| chain.wait());
    memories.folder.status.set(Phase::Ended);
    let fault = match ended.map(|waited| failure(launch, waited)) {
        None => return memories.folder.put_back(),
        Some(Some(status)) => examination.failed(status),
        Some(None) => match read_back(&examination, memories.now()) {
            Ok(()) => examination.examine(&mut memories),
            Err(problem) => {
                memories.folder.put_back();
                return examination.end(Some(trouble(problem)));
            }
        },
    };
    let Some(fault) = fault else {
        memories.folder.put_back();
        return examination.end(None);
    };

    let now = || Chain::new(launch.queue, &[]);
    let is_lost = all.clone().any(|index| !is_early[index] && !is_spared[index] && examination.may_write(index));
    let late = if is_lost { Some(Late::Inputs) } else { is_spared.contains(&true).then_some(Late::Outputs) };
    let (is_saved, mut saved) = (memories.is_saved.clone(), Ok(()));
    if is_saved.contains(&false) {
        saved = memories.save(now(), false, |index| !is_saved[index]);
    }
    if fault.failure.is_none() {
        saved = saved.and_then(|()| memories.save(now(), true, |_| true));
    }
    examination.report(fault, memories.folder, saved.map(|()| late));
}

/// The error, if the kernel has failed. Drivers tell of it in its event, in a wait for that, or only in `clFinish`.
fn failure(launch: &Launch<'_>, waited: Result<(), Error>) -> Option<Status> {
    let own = launch.event.get().map(|event| event.get().status()).filter(|&status| status < CL_COMPLETE);
    // Another thread may meanwhile have put a command in the queue that waits for this one to set an event.
    let finished = || if USER_EVENTS.are_used() { Ok(()) } else { launch.queue.finish() };
    own.or_else(|| waited.and_then(|()| finished()).err().map(|error| error.status))
}

fn read_back(examination: &Examination, mut chain: Chain<'_>) -> Result<(), String> {
    let read = examination.read_back(&mut chain);
    if chain.last().is_some() {
        chain.wait()?;
    }
    read
}
