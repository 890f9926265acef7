//! Times the program's commands by the device's own clock, and its builds by the host's.
//!
//! Nothing waits for a command. Its event is kept, and looked at when the program itself has waited, and at its end. A
//! callback would not do: some runtimes flush the queue for one, and some have yet to call it when the program exits.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex, Once};
use std::time::UNIX_EPOCH;

use opencl_sys as cl;

use super::feature::{Feature, Next};
use crate::abi::chain::Chain;
use crate::abi::objects::{Event, Id, Owned};
use crate::abi::system::{at_exit, guard, lock};
use crate::client;
use crate::launch::call::Launch;
use crate::protocol::{Clock, LIST, TIMES_FILE, Timed, Work};
use crate::wire::frame;

/// A queue's events are also looked at whenever it has so many more, for a program that seldom waits.
const BATCH: usize = 256;

/// The commands of each queue that have yet to be seen to end, oldest first.
static PENDING: Mutex<BTreeMap<Id, VecDeque<Pending>>> = Mutex::new(BTreeMap::new());

struct Pending {
    process: u32,
    event: Arc<Owned<Event>>,
    work: Work,
    called: u64,
}

impl Pending {
    /// There is none for a command that has failed or has not ended, or whose queue has no clock.
    fn frame(&self, Id(queue): Id) -> Option<Vec<u8>> {
        let names = [cl::CL_PROFILING_COMMAND_QUEUED, cl::CL_PROFILING_COMMAND_START, cl::CL_PROFILING_COMMAND_END];
        let event = Some(self.event.get()).filter(|event| event.status() == cl::CL_COMPLETE)?;
        let [queued, start, end] = names.map(|name| event.time(name));
        let clock = Clock::Device { queue, queued: queued?, start: start?, end: end? };
        Some(frame(&Timed { process: self.process, work: self.work.clone(), called: self.called, clock }))
    }
}

#[inline]
pub fn is_wanted() -> bool {
    static WANTED: LazyLock<bool> = LazyLock::new(|| client::wants(LIST));
    *WANTED
}

pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

pub fn enqueued(queue: Id, event: Arc<Owned<Event>>, work: Work, called: u64) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| at_exit(log_the_rest));
    let mut all = lock(&PENDING);
    let pending = all.entry(queue).or_default();
    pending.push_back(Pending { process: std::process::id(), event, work, called });
    let is_due = pending.len().is_multiple_of(BATCH);
    drop(all);
    if is_due {
        log_ended();
    }
}

/// Logs the oldest commands of each queue, as far as they have ended.
pub fn log_ended() {
    // The runtime is not asked under our lock, as it may hold its own while a callback of the program's enqueues.
    let (taken, mut frames) = (std::mem::take(&mut *lock(&PENDING)), Vec::new());
    for (queue, mut pending) in taken {
        let ended = pending.iter().take_while(|command| command.event.get().status() <= cl::CL_COMPLETE).count();
        frames.extend(pending.drain(..ended).filter_map(|command| command.frame(queue)).flatten());
        if !pending.is_empty() {
            let mut all = lock(&PENDING);
            pending.extend(all.remove(&queue).unwrap_or_default());
            all.insert(queue, pending);
        }
    }
    if !frames.is_empty() {
        client::append(TIMES_FILE, &frames);
    }
}

/// The events are not released, as the runtime may have begun to shut down. Those of a forked child are its parent's.
extern "C" fn log_the_rest() {
    guard(|| {
        let all = PENDING.try_lock().ok().map(|mut all| std::mem::ManuallyDrop::new(std::mem::take(&mut *all)))?;
        let commands = all.iter().flat_map(|(queue, pending)| pending.iter().map(move |command| (*queue, command)));
        let own = commands.filter(|(_, command)| command.process == std::process::id());
        client::append(TIMES_FILE, &Vec::from_iter(own.filter_map(|(queue, command)| command.frame(queue)).flatten()))
    });
}

/// Makes the program's own call of a `function` that builds. `kernels` gives the names of what that has made.
pub fn build<R: Copy>(function: &str, call: impl FnOnce() -> R, kernels: impl FnOnce(R) -> Option<String>) -> R {
    let (called, result, returned) = (now(), call(), now());
    if is_wanted() {
        guard(|| {
            let work = Work::Build { function: function.into(), kernels: kernels(result).unwrap_or_default() };
            let timed = Timed { process: std::process::id(), work, called, clock: Clock::Host { returned } };
            client::append(TIMES_FILE, &frame(&timed))
        });
    }
    result
}

pub struct Timing;

impl Feature for Timing {
    fn hears_every_launch(&self) -> bool {
        is_wanted()
    }

    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()> {
        let called = is_wanted().then(now)?;
        (next(chain) == cl::CL_SUCCESS && launch.substitute.get().is_none()).then_some(())?;
        let work = Work::Launch { kernel: launch.description()?.id, number: launch.number };
        enqueued(launch.queue.id(), launch.event.get()?.clone(), work, called);
        Some(())
    }
}
