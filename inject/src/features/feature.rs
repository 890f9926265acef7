//! The events that a feature can hear of.

use crate::abi::chain::Chain;
use crate::abi::dispatch::Status;
use crate::abi::objects::{Kernel, Ref};
use crate::launch::call::Launch;
use crate::state::commands::Conflict;

/// Adds the kernel to the chain, and gives the runtime's answer. Only the first call does anything.
pub type Next<'n, 'a> = &'n mut dyn FnMut(&mut Chain<'a>) -> Status;

pub trait Feature: Sync {
    /// Otherwise it hears only of the launches that are to be recorded.
    fn hears_every_launch(&self) -> bool {
        false
    }

    /// The program is making a launch. Commands of the feature's own may go into the chain before and after `next`. If
    /// it returns without calling that, the launch is made then.
    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()>;

    fn hears_failures(&self) -> bool {
        false
    }

    fn call_failed(&self, _: &FailedCall<'_>) {}

    /// Whether the program's memory and commands are to be followed, and whether their conflicts are wanted too.
    fn hears_commands(&self) -> bool {
        false
    }

    fn hears_conflicts(&self) -> bool {
        false
    }

    /// Unless `is_partial`, we have seen every command that could order the two.
    fn conflict(&self, _: &Conflict, _is_partial: bool) {}

    /// The process is ending in order. This may be in a signal's handler, so it takes no lock and allocates nothing.
    fn exiting(&self) {}
}

/// One of the program's calls, which has just failed.
pub struct FailedCall<'a> {
    pub function: &'static str,
    pub status: Status,
    /// Its arguments. One that is shorter than a word may have anything in the rest.
    pub words: &'a [usize],
    pub details: Details<'a>,
}

/// What a failed call's arguments are, as far as its error shows that they were sound.
#[derive(Default)]
pub struct Details<'a> {
    pub kernel: Option<Ref<'a, Kernel>>,
    /// The name of a kernel that could not be made.
    pub name: Option<String>,
    /// Those of its buffers.
    pub sizes: Vec<usize>,
    pub launch: Option<Launch<'a>>,
}
