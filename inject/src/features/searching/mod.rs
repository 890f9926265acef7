//! Shows each launch to the searches, and counts it as searched or not.
//!
//! Where that is safe, the launch is [waited](waited) for, so that it is the only one of its thread that can be to blame.
//! Otherwise it is [queued](queued) between commands of ours, and examined when those have ended.

mod examination;
mod folders;
mod queued;
mod sampling;
mod timer;
mod waited;

use std::sync::LazyLock;

use examination::Examination;

use super::feature::{FailedCall, Feature, Next};
use super::searches::ALL;
use super::searches::search::Search;
use crate::abi::chain::Chain;
use crate::client;
use crate::launch::call::Launch;
use crate::protocol::SAMPLE;
use crate::state::commands::Conflict;
use crate::state::events;

static WANTED: LazyLock<Vec<&dyn Search>> =
    LazyLock::new(|| ALL.iter().filter(|(name, _)| client::wants(name)).map(|&(_, search)| search).collect());

pub struct Searching;

impl Feature for Searching {
    fn hears_every_launch(&self) -> bool {
        !WANTED.is_empty()
    }

    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()> {
        self.hears_every_launch().then_some(())?;
        queued::examine_those_that_have_ended();
        (!client::wants(SAMPLE) || sampling::takes(launch)).then_some(())?;
        let (examination, arguments) = Examination::begin(launch, chain, next)?;
        let may_wait = events::may_wait();
        timer::start(!may_wait || examination.time_limit().is_some());
        let search = if may_wait { waited::search } else { queued::search };
        search(examination, &arguments, launch, chain, next);
        Some(())
    }

    fn hears_failures(&self) -> bool {
        WANTED.iter().any(|search| search.hears_failures())
    }

    fn call_failed(&self, call: &FailedCall<'_>) {
        WANTED.iter().for_each(|search| search.call_failed(call));
    }

    fn hears_commands(&self) -> bool {
        self.hears_every_launch()
    }

    fn hears_conflicts(&self) -> bool {
        WANTED.iter().any(|search| search.hears_conflicts())
    }

    fn conflict(&self, conflict: &Conflict, is_partial: bool) {
        WANTED.iter().for_each(|search| search.conflict(conflict, is_partial));
    }

    fn exiting(&self) {
        folders::mark_exit();
    }
}
