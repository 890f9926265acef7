//! The best case so far, and the rule for a better one.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::export::case::Case;
use crate::export::fault::Shown;
use crate::export::tester::{Reference, Tester};
use crate::worker::client::WaitLimit;

/// How large a case is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Those of its source that are not blank.
    pub lines: usize,
    /// Those of its source that are not white space.
    pub characters: usize,
    /// There are none without a launch.
    pub work_items: usize,
    /// Of its buffers and images.
    pub bytes: usize,
}

impl Size {
    pub(in crate::export) fn of(case: &Case) -> Self {
        let launch = case.launch.as_ref().map(|launch| &launch.description);
        Self {
            lines: case.lines(),
            characters: case.characters(),
            work_items: launch.map_or(0, |it| it.global.iter().fold(1, |all, side| side.saturating_mul(all))),
            bytes: launch.iter().flat_map(|it| it.memory.values()).map(|memory| memory.size).sum(),
        }
    }
}

/// It may be used from many threads.
pub(in crate::export) struct Reduction<'a> {
    pub device: &'a Device,
    pub reference: &'a Reference,
    /// Its flag is raised when the time is up, too.
    pub wait_limit: WaitLimit,
    /// For one run of a kernel, which may have lost the end of a loop.
    pub time_limit: Duration,
    pub identity: String,
    /// Whether the first case [builds strictly](Tester::builds_strictly), as every later one then must.
    pub is_strict: bool,
    pub best: Mutex<Shown>,
    pub on_progress: &'a (dyn Fn(Size) + Sync),
}

impl Reduction<'_> {
    pub fn tester(&self) -> Result<Tester> {
        Tester::new(self.device, self.reference, &self.wait_limit, self.time_limit)
    }

    pub fn best(&self) -> MutexGuard<'_, Shown> {
        self.best.lock().expect("no holder panics")
    }

    /// Whether a case shows the same fault. It then becomes the best, if `is_better` than that.
    pub fn offer(&self, tester: &mut Tester, case: Case, is_better: impl Fn(&Case, &Case) -> bool) -> Result<bool> {
        let shown = match self.with_same_fault(tester, case) {
            _ if self.wait_limit.stopped() => return Err(Error::Interrupted),
            Ok(Some(shown)) => shown,
            // A case that cannot be run is one more that does not show the fault.
            Ok(None) | Err(_) => return Ok(false),
        };
        let mut best = self.best();
        if is_better(&shown.case, &best.case) {
            (self.on_progress)(Size::of(&shown.case));
            *best = shown;
        }
        Ok(true)
    }

    fn with_same_fault(&self, tester: &mut Tester, case: Case) -> Result<Option<Shown>> {
        let Some(case) = tester.fit(case)? else { return Ok(None) };
        let Some(shown) = tester.observe(case)?.ok().filter(|it| it.identity() == self.identity) else {
            return Ok(None);
        };
        Ok((!self.is_strict || tester.builds_strictly(&shown.case)?).then_some(shown))
    }
}
