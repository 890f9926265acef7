//! The uses of one memory that a later command may still be unordered with.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeSet;

use super::label::Label;
use super::order::{Clock, Order, Stamp};

/// The most uses that are kept.
const MAX_USES: usize = 1024;

/// How well the bytes of a use are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// They are all that a launch could touch, and the user has left that launch out.
    LeftOut,
    /// They are all that the command could touch.
    Possible,
    Sure,
}

#[derive(Clone)]
pub struct Use {
    pub command: Arc<Label>,
    /// Of a launch.
    pub parameter: Option<u32>,
    pub bytes: RangeSet<usize>,
    pub writes: bool,
    pub certainty: Certainty,
}

impl Use {
    /// The first bytes that both have, if either writes.
    pub fn clash(&self, other: &Self) -> Option<Range<usize>> {
        (self.writes || other.writes).then(|| self.bytes.intersection(&other.bytes).next())?
    }

    /// Whether all that clashes with `other` does with this too.
    fn covers(&self, other: &Self) -> bool {
        (self.writes || !other.writes)
            && self.certainty >= other.certainty
            && other.bytes.iter().all(|range| self.bytes.gaps(range).next().is_none())
    }
}

#[derive(Default)]
pub struct History {
    uses: Vec<(Stamp, Use)>,
    /// The reads, and the writes, for which there was no room.
    forgotten: [Clock; 2],
}

impl History {
    /// Enters a use by a command that is released now. Gives the earlier ones that it clashes with and does not follow, and
    /// whether there may be more.
    pub fn add<T>(&mut self, order: &Order<T>, (stamp, clock): (Stamp, &Clock), new: &Use) -> (Vec<Use>, bool) {
        let mut clashes = Vec::new();
        self.uses.retain(|(earlier, old)| {
            let follows = order.follows(clock, *earlier);
            clashes.extend((!follows && old.clash(new).is_some()).then(|| old.clone()));
            let replaced = follows && new.covers(old);
            !(replaced || order.has_ended(*earlier))
        });
        let mut forgotten = self.forgotten[usize::from(!new.writes)..].iter().flat_map(Clock::stamps);
        let may_be_more = forgotten.any(|earlier| !order.follows(clock, earlier));
        drop(forgotten);
        if self.uses.len() == MAX_USES {
            let (stamp, oldest) = self.uses.remove(0);
            self.forgotten[usize::from(oldest.writes)].add(stamp);
        }
        if self.uses.is_empty() && self.forgotten.iter().flat_map(Clock::stamps).all(|it| order.has_ended(it)) {
            self.forgotten = Default::default();
        }
        self.uses.push((stamp, new.clone()));
        (clashes, may_be_more)
    }
}
