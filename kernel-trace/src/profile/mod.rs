//! How often each line runs, and what its accesses would cost a GPU's waves.
//!
//! Every run counts statements, bytes and operations in all work-items. Given a [`Sample`], it also logs each step of the
//! work-items of some groups, and the host works out from those which of them a wave would take together.

mod counting;
mod hot_spots;
mod places;
mod report;
mod sample;
mod waves;

pub use hot_spots::{Cause, HotSpot};
pub use report::{Line, Profile, Totals};
pub use sample::Sample;

use crate::options::Options;
use crate::probe::Probe;

pub(crate) fn probe(options: &Options) -> Option<Box<dyn Probe>> {
    options.profiles.then(|| Box::<counting::Counting>::default() as _)
}
