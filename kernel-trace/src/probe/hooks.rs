//! What a probe can subscribe to.

use super::access::{Access, Transfer};
use super::arithmetic::{Lanewise, Operand, Operation};
use super::context::Context;
use super::flow::{Barrier, Branch, Call, Declaration, Jump, Loop, Return, Vote};
use super::follow_up::FollowUp;
use crate::buffer::{Orders, Report, Words};
use crate::finding::Code;
use crate::regions::Regions;
use crate::sites::Sites;
use crate::trace::Trace;

/// What a module of `checks` declares as `CHECK`.
pub struct Check {
    pub code: &'static Code,
    pub when: When,
    pub probe: fn() -> Box<dyn Probe>,
}

/// When a check is compiled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Even if its code is not wanted, as the kernel could otherwise crash on what another check has left out.
    Always,
    UnlessIgnored,
    OnRequest,
}

/// A probe's OpenCL C, piece by piece. `prelude.cl` shows where each goes, and what is in scope there.
///
/// Wherever a variable `buffer` is the kernel's buffer, `@orders` points to the probe's [orders](Probe::orders), and
/// `@part` to its [part](Probe::room).
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub functions: &'static str,
    /// Fields of the work-item's state, which a compiler keeps in registers.
    pub state: &'static str,
    /// Fields that functions which are not inlined can reach too.
    pub item: &'static str,
    /// Statements that run when a work-item starts.
    pub start: &'static str,
    /// Statements that run for each pointer or image that the kernel takes.
    pub argument: &'static str,
    /// Statements that run when any probe reports a fault with its details.
    pub fault: &'static str,
    /// A parameter that each function of the program gains. [`Probe::call`] gives its argument.
    pub parameter: &'static str,
}

/// What a probe has to read after a run.
pub struct Results<'a> {
    /// Those of all probes.
    pub reports: &'a [Report],
    /// Its orders, and whatever follows them.
    pub orders: Words<'a>,
    /// Its part of the buffer, and whatever follows that.
    pub part: Words<'a>,
    pub sites: &'a Sites,
    pub regions: &'a Regions,
}

/// Code that is compiled into a kernel. A probe implements only what it needs, and the rest leaves the program as it is.
///
/// What it returns is OpenCL C. Where it is given `text`, it returns that, or code around it that evaluates it once. No
/// probe may put a barrier under a condition.
#[expect(unused_variables, reason = "the names are for those who implement it")]
pub trait Probe: Send + Sync {
    fn source(&self) -> Source {
        Source::default()
    }

    /// It is told this once all units have been rewritten.
    fn finish(&mut self, regions: &Regions) {}

    /// Whether it makes calls so often that a CPU does better not to run work-items side by side.
    fn calls_often(&self) -> bool {
        false
    }

    /// The words that the host gives it for a run. Their number may depend only on that of the arguments.
    fn orders(&self, orders: &Orders) -> Vec<u64> {
        Vec::new()
    }

    /// The words of its own part of the buffer, which start as zeros.
    fn room(&self, orders: &Orders) -> usize {
        0
    }

    /// Two words of that part: one that stays 0 unless it has something to tell from the other on. It may then be read without that.
    fn tail(&self, orders: &Orders) -> Option<[usize; 2]> {
        None
    }

    /// Adds to the trace what its part and its [records](Context::record_site) say. Faults and gaps are there already.
    fn read(&self, results: Results<'_>, trace: &mut Trace) {}

    /// Judges what one run cannot tell. `None` says that a further run has failed.
    fn follow_up(&self, follow_up: &mut FollowUp<'_>) -> Option<()> {
        Some(())
    }

    /// The conditions, each 0 or 1, without which an access is not made, and a load gives zeros. Each can report only if those
    /// before it hold.
    fn guards(&mut self, cx: &mut Context<'_>, access: &Access) -> Vec<String> {
        Vec::new()
    }

    /// Statements that run after an access has been made. Unless probes are inlined, they may also run after one that has been
    /// refused. `__OCLDBG_IS_REFUSED` then says so, and they must do nothing but make reports, which are dropped.
    fn accessed(&mut self, cx: &mut Context<'_>, access: &Access, values: Transfer<'_>) -> String {
        String::new()
    }

    /// `text` is the call.
    fn barrier(&mut self, cx: &mut Context<'_>, barrier: &Barrier<'_>, text: String) -> String {
        text
    }

    /// `text` is the condition. A constant one is no branch, unless it keeps a loop going, and nor is a vector.
    fn branch(&mut self, cx: &mut Context<'_>, branch: &Branch<'_>, text: String) -> String {
        text
    }

    /// Whether it wants [`Self::vote`]. Only then are jumps put off to where the group is together.
    fn takes_votes(&self) -> bool {
        false
    }

    /// `text` is 0 or 1. Every work-item of the group comes here, so what it returns may hold a barrier.
    fn vote(&mut self, cx: &mut Context<'_>, vote: &Vote, text: String) -> String {
        text
    }

    /// `text` calls a function of the program's in which the group waits.
    fn waiting_call(&mut self, cx: &mut Context<'_>, at: usize, text: String) -> String {
        text
    }

    /// An expression that is evaluated before the statement at this place. A block and a label do not count as one.
    fn statement(&mut self, cx: &mut Context<'_>, at: usize) -> Option<String> {
        None
    }

    /// Statements that run after a declaration.
    fn declared(&mut self, cx: &mut Context<'_>, declaration: &Declaration<'_>) -> String {
        String::new()
    }

    /// `text` is the whole loop, whose condition has been through [`Self::branch`].
    fn repetition(&mut self, cx: &mut Context<'_>, repetition: &Loop, text: String) -> String {
        text
    }

    /// `text` is the statement.
    fn jump(&mut self, cx: &mut Context<'_>, jump: &Jump, text: String) -> String {
        text
    }

    /// The argument for [`Source::parameter`].
    fn call(&mut self, cx: &mut Context<'_>, call: &Call<'_>) -> Option<String> {
        None
    }

    /// Statements for the top of a function. One that is not `is_called` is a kernel, and lacks [`Source::parameter`].
    fn entered(&mut self, cx: &mut Context<'_>, is_called: bool) -> String {
        String::new()
    }

    /// Statements that run when a function has its result.
    fn returning(&mut self, cx: &mut Context<'_>, exit: &Return<'_>) -> String {
        String::new()
    }

    /// Statements for the end of a kernel's body.
    fn ended(&mut self, cx: &mut Context<'_>) -> String {
        String::new()
    }

    /// What to compute in place of an operator on integers. The first probe that answers is heeded.
    fn replace(&mut self, cx: &mut Context<'_>, operation: &Operation<'_>) -> Option<Lanewise> {
        None
    }

    /// Whether it wants [`Self::computed`] for an operation. Only then are the operands and the result held.
    fn watches(&self, operation: &Operation<'_>) -> bool {
        false
    }

    /// Statements that run after an operation, and may change its `result`. A sum has the factors of its products as operands, as it may be fused.
    fn computed(
        &mut self,
        cx: &mut Context<'_>,
        operation: &Operation<'_>,
        operands: &[Operand],
        result: &str,
    ) -> String {
        String::new()
    }
}
