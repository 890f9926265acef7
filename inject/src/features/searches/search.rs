//! What a search can do in the program.

use std::time::Duration;

use crate::abi::chain::Chain;
use crate::features::feature::FailedCall;
use crate::launch::arguments::Arguments;
use crate::launch::call::Launch;
use crate::launch::memory::Reachable;
use crate::protocol::Gap;
use crate::state::commands::Conflict;
use crate::wire::Bytes;

pub trait Search: Sync {
    /// Gets ready for a launch that is about to be made.
    fn begin(&self, begin: Begin<'_, '_>) -> Result<Box<dyn Watch>, String>;

    fn hears_failures(&self) -> bool {
        false
    }

    fn call_failed(&self, _: &FailedCall<'_>) {}

    fn hears_conflicts(&self) -> bool {
        false
    }

    fn conflict(&self, _: &Conflict, _is_partial: bool) {}
}

pub struct Begin<'b, 'a> {
    pub launch: &'b Launch<'a>,
    pub arguments: &'b Arguments<'a>,
    /// From the search's other half, for this kernel.
    pub orders: &'b [u8],
    /// What it will not see of this launch.
    pub gaps: &'b mut Vec<Gap>,
}

/// The inputs that a search needs saved before a launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inputs {
    None,
    /// Those that the kernel may write.
    Writable,
    All,
    /// All, and ocldbg is to run the kernel with probes on a copy of them.
    Checked,
}

/// The memory of a launch that has ended.
pub trait Contents {
    /// Shows `look` one of the recording's memories, before the launch and after it. It must be among the saved inputs.
    fn compare(&mut self, memory: usize, look: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String>;

    /// The memory itself, and a way to it, if no later command can have changed it.
    fn on_device(&self, _memory: usize) -> Option<(&Reachable<'_>, Chain<'_>)> {
        None
    }

    /// Makes these bytes the input of a memory, unless that has been saved.
    fn supply(&mut self, _memory: usize, _bytes: &[u8]) -> Result<(), String> {
        Ok(())
    }
}

/// One search's part in one launch. Every launch that has one is watched for a failure on the device.
pub trait Watch: Send {
    fn inputs(&self) -> Inputs;

    /// Whether it can do without one of those.
    fn spares(&self, _memory: usize) -> bool {
        self.inputs() == Inputs::None
    }

    /// The time after which the process is killed.
    fn time_limit(&self) -> Option<Duration> {
        None
    }

    /// Surrounds the call that enqueues the kernel.
    fn around(&self, _: &Launch<'_>, enqueue: &mut dyn FnMut()) -> Result<(), String> {
        enqueue();
        Ok(())
    }

    /// Adds the commands that read what the kernel has left for the search.
    fn read_back(&self, _: &mut Chain<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Looks at the launch once those have ended. ocldbg judges the evidence, if there is any.
    fn examine(self: Box<Self>, _: &mut dyn Contents) -> Result<Option<Bytes>, String> {
        Ok(None)
    }
}

/// For a search that needs no more than these inputs.
impl Watch for Inputs {
    fn inputs(&self) -> Inputs {
        *self
    }
}

impl Begin<'_, '_> {
    pub fn orders<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        Ok(crate::wire::decode(self.orders).ok_or("ocldbg's orders cannot be read")?)
    }
}
