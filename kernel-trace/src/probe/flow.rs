//! Statements, branches and barriers. An `at` is a place in the unit's text, and a range is of that text.

use std::ops::Range;

use super::text::Held;
use crate::front::types::{Number, Type};

/// A variable of a function that has come to be, or a parameter.
pub struct Declaration<'a> {
    pub at: usize,
    pub name: &'a str,
    /// The number of the region that it is.
    pub region: u64,
    pub is_parameter: bool,
    /// Its first value, if it is given one that can be held.
    pub value: Option<Held<'a>>,
    pub of: &'a Type,
    /// What it holds or, if it is a kernel's parameter, what it points to.
    pub contents: Contents,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// It has a value before anything can read it.
    Set,
    Unset,
    /// Local memory that is unset, at a place that not every work-item need come to.
    UnsetAfterReturn,
}

/// A condition that may differ between the work-items of a group, and that decides whether they reach a barrier.
#[derive(Clone)]
pub struct Vote {
    /// The condition, or the jump that it leads to.
    pub at: usize,
    /// Where the group is together to decide on it.
    pub held_at: usize,
    /// The value that leads to the barrier.
    pub toward: bool,
    /// The part of the function that work-items with the other value leave out.
    pub scope: Range<usize>,
}

pub struct Branch<'a> {
    /// There is none in `for (;;)`.
    pub condition: Option<Range<usize>>,
    pub at: usize,
    pub kind: BranchKind<'a>,
}

pub enum BranchKind<'a> {
    If,
    /// A `?:`.
    Selection,
    /// Whether this loop goes on. Only a `for` has an increment.
    Loop {
        span: Range<usize>,
        increment: Option<Range<usize>>,
    },
    /// Its condition is a variable of this type. That of the others is 0 or 1, and is to be evaluated once.
    Switch(&'a Type),
}

pub struct Loop {
    pub span: Range<usize>,
    /// Whether its body runs before its condition is first asked.
    pub is_do: bool,
    /// Whether it is an innermost one whose text may stand twice: it has nothing that must be unique, and no barrier.
    pub may_be_copied: bool,
}

/// A `goto`.
pub struct Jump {
    pub at: usize,
    pub is_backward: bool,
}

/// A call of one of the program's own functions.
pub struct Call<'a> {
    pub at: usize,
    pub name: &'a str,
}

/// A `return`, or the end of a function that was called.
pub struct Return<'a> {
    pub at: usize,
    pub value: Option<Held<'a>>,
}

/// A call in which work-items wait for each other, or that orders one work-item's accesses.
pub struct Barrier<'a> {
    pub at: usize,
    pub name: &'a str,
    pub ordering: Ordering,
    /// Its fence flags. A work-group function and `wait_group_events` have none.
    pub flags: Option<&'a str>,
    /// The type that it gives.
    pub result: Option<Number>,
}

/// Whose accesses a call puts in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    Group,
    SubGroup,
    /// It is a fence, and waits for nobody.
    WorkItem,
}
