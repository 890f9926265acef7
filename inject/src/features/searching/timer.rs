//! What happens beside the program's calls: on a thread of ours, and as the process exits.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once};
use std::thread;
use std::time::Duration;

use super::{folders, queued};
use crate::abi::system::{at_exit, guard, kill_this_process, lock};

const TICK: Duration = Duration::from_millis(50);

/// The process that the thread runs in. A child that was forked has none yet.
static TICKS_IN: AtomicU32 = AtomicU32::new(0);
static SEARCHES_IN: AtomicU32 = AtomicU32::new(0);
/// Once it is set, the runtime may be gone.
static IS_EXITING: Mutex<bool> = Mutex::new(false);

pub fn start(needs_thread: bool) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| {
        SEARCHES_IN.store(std::process::id(), Ordering::Relaxed);
        at_exit(exit);
    });
    if needs_thread && TICKS_IN.swap(std::process::id(), Ordering::Relaxed) != std::process::id() {
        _ = thread::Builder::new().name("ocldbg".into()).spawn(tick);
    }
}

/// Ticks are counted, so that time for which the process is stopped is not.
fn tick() {
    loop {
        thread::sleep(TICK);
        if folders::add_time(TICK) {
            kill_this_process();
        }
        // The lock is held meanwhile, so that an exit waits.
        let is_exiting = lock(&IS_EXITING);
        if !*is_exiting {
            guard(queued::examine_those_that_have_ended);
        }
    }
}

extern "C" fn exit() {
    // A child that was forked has its parent's launches, and may have its locks too.
    if SEARCHES_IN.load(Ordering::Relaxed) == std::process::id() {
        *lock(&IS_EXITING) = true;
        guard(queued::examine_those_that_have_ended);
        guard(folders::remove_idle);
    }
    folders::mark_exit();
}
