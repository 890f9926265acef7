//! What the sites of a profile stand for.

use std::collections::BTreeMap;
use std::ops::Range;

/// By the numbers of their sites.
pub(super) type Places = BTreeMap<usize, Place>;

pub(super) struct Place {
    /// In the text of all units together.
    pub position: usize,
    pub role: Role,
}

pub(super) enum Role {
    /// With its place among the counters, and the position of its function.
    Statement {
        counter: usize,
        function: usize,
    },
    /// With its text, and what it does.
    Access {
        text: String,
        verb: &'static str,
    },
    /// The condition of the loop that takes these positions is about to be asked.
    Turn(Range<usize>),
    /// A function has been entered from here.
    Call,
    Return,
}
