//! The probes that find no faults: those of one work-item's events, of one element's writers, and of each buffer's use.

mod buffers;
mod events;
mod names;
mod shapes;
mod targets;
mod writers;

pub use events::MAX_EVENT_BYTES;

use crate::options::Options;
use crate::probe::Probe;

pub(crate) fn probes(options: &Options) -> impl Iterator<Item = Box<dyn Probe>> {
    let all: [(bool, Box<dyn Probe>); 3] = [
        (options.records_events, Box::new(events::Events::default())),
        (options.finds_writers, Box::new(writers::Writers::default())),
        (options.sums_up_buffers, Box::new(buffers::Buffers)),
    ];
    all.into_iter().filter_map(|(is_wanted, probe)| is_wanted.then_some(probe))
}
