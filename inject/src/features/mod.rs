//! What the library does for ocldbg. `exports/` tells each feature of the events that it wants.

pub mod caches;
mod debugger;
mod feature;
mod listing;
mod recording;
pub mod searches;
mod searching;
pub mod timing;
pub mod twins;

use std::sync::LazyLock;

use feature::Feature;
pub use feature::{Details, FailedCall};

use crate::abi::chain::Chain;
use crate::abi::dispatch::Status;
use crate::abi::system::guard;
use crate::launch::call::Launch;
use crate::state::commands::{Conflict, Tracker, tracker};
use crate::state::counters;

/// Each has those after it inside.
const ALL: [&dyn Feature; 5] =
    [&listing::Listing, &searching::Searching, &recording::Recording, &debugger::Debugger, &timing::Timing];

/// Whether launches, their events and their memory need hooks.
#[inline]
pub fn hear_launches() -> bool {
    static HEAR: LazyLock<bool> = LazyLock::new(|| crate::client::wants_launches() || hear_every_launch());
    *HEAR
}

/// Otherwise a launch that is not to be recorded needs only its number.
#[inline(always)]
pub fn hear_every_launch() -> bool {
    static HEAR: LazyLock<bool> = LazyLock::new(|| ALL.iter().any(|feature| feature.hears_every_launch()));
    *HEAR
}

#[inline]
pub fn hear_failures() -> bool {
    static HEAR: LazyLock<bool> = LazyLock::new(|| ALL.iter().any(|feature| feature.hears_failures()));
    *HEAR
}

#[inline(always)]
pub fn hear_commands() -> bool {
    static HEAR: LazyLock<bool> = LazyLock::new(|| ALL.iter().any(|feature| feature.hears_commands()));
    *HEAR
}

pub fn hear_conflicts() -> bool {
    ALL.iter().any(|feature| feature.hears_conflicts())
}

/// Tells the tracker of what the program does, if that is wanted, and the features of the conflicts that this gives.
#[inline(always)]
pub fn track<C: IntoIterator<Item = Conflict>>(tell: impl FnOnce(&mut Tracker) -> C) {
    let track = || {
        let mut tracker = tracker();
        tracker.finds_conflicts = hear_conflicts();
        let (conflicts, is_partial) = (tell(&mut tracker), tracker.order.is_partial);
        drop(tracker);
        conflicts
            .into_iter()
            .for_each(|conflict| ALL.iter().for_each(|feature| feature.conflict(&conflict, is_partial)));
    };
    if hear_commands() && guard(track).is_none() {
        counters::count_unknown();
    }
}

/// The same for what cannot give any.
#[inline(always)]
pub fn note(tell: impl FnOnce(&mut Tracker)) {
    track(|tracker| {
        tell(tracker);
        None
    });
}

/// Passes a launch through every feature to `enqueue`, which is called once whatever they do.
pub fn launch<'a>(launch: &Launch<'a>, chain: &mut Chain<'a>, enqueue: &dyn Fn(&mut Chain<'a>) -> Status) -> Status {
    pass(&ALL, launch, chain, enqueue)
}

fn pass<'a>(
    features: &[&dyn Feature],
    launch: &Launch<'a>,
    chain: &mut Chain<'a>,
    enqueue: &dyn Fn(&mut Chain<'a>) -> Status,
) -> Status {
    let Some((feature, rest)) = features.split_first() else { return enqueue(chain) };
    let mut status = None;
    let mut next = |chain: &mut Chain<'a>| *status.get_or_insert_with(|| pass(rest, launch, chain, enqueue));
    if guard(|| feature.launch(launch, chain, &mut next)).is_none() {
        counters::count_unknown();
    }
    next(chain)
}

pub fn call_failed(call: &FailedCall<'_>) {
    ALL.iter().for_each(|feature| _ = guard(|| feature.call_failed(call)));
}

/// The process is ending in order, and runs no more code.
pub fn exiting() {
    ALL.iter().for_each(|feature| feature.exiting());
}
