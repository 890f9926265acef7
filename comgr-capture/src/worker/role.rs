//! What our executable can be started as, beside the caller's own program.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::problem::Problem;
use crate::error::{IoContext, Result};

/// Each is a first argument, and takes one more.
pub(crate) const SERVE: &str = "--internal-worker";
/// Runs one launch and ends, as a debugger's inferior does.
pub(crate) const EXECUTE: &str = "--internal-launch";
/// Loads a library and ends.
pub(crate) const LOAD: &str = "--internal-load";
/// Disassembles what it is sent.
pub(crate) const DISASSEMBLE: &str = "--internal-disassembler";
/// Waits for our end, and removes what we have left.
pub(crate) const CLEAR: &str = "--internal-cleanup";
/// Asks whether a text still shows the fault that is being reduced.
pub(crate) const CANDIDATE: &str = "--internal-candidate";

static HAS_ENTRY: AtomicBool = AtomicBool::new(false);

/// Notes that the executable looks for a role before it does anything else.
pub(super) fn note_entry() {
    HAS_ENTRY.store(true, Ordering::Relaxed);
}

/// Our executable. One that knows no roles would do the caller's own work once more, and is refused.
pub(crate) fn executable() -> Result<PathBuf> {
    if !HAS_ENTRY.load(Ordering::Relaxed) {
        return Err(Problem::NoWorkerEntry.into());
    }
    std::env::current_exe().context("find", "our own executable".as_ref())
}
