//! Saves a launch's memory with commands in the program's own queue, and with no thread or user event of ours. The thread
//! that enqueues may be the one that the launch is waiting for, and some runtimes run the kernel on it.
//!
//! The reads go into mapped files, so they survive a crash, and a mark after them tells ocldbg how far it got.

use std::path::Path;
use std::sync::Arc;

use super::arguments::Arguments;
use crate::abi::chain::Chain;
use crate::abi::mapped::Mapped;
use crate::client::tell;
use crate::protocol::{Abandoned, Orders, PROGRESS_FILE, Progress, Request, data_file};
use crate::state::events;

/// A recording that ocldbg has ordered.
pub struct Saving {
    pub orders: Orders,
    progress: Option<Arc<Mapped>>,
}

impl Saving {
    pub fn new(orders: Orders) -> Self {
        Self { orders, progress: None }
    }

    /// Enqueues the saving of every memory, as a faulty kernel changes read-only ones too. Gives whether it could.
    pub fn save(&mut self, chain: &mut Chain<'_>, arguments: &Arguments<'_>, progress: Progress) -> bool {
        let folder = Path::new(&self.orders.folder);
        let mut save = || -> Result<(), String> {
            let mark = self.progress.take().map_or_else(|| Mapped::create(&folder.join(PROGRESS_FILE), 1), Ok)?;
            for (index, memory) in arguments.memories.iter().enumerate() {
                let path = folder.join(data_file(index, progress == Progress::Outputs));
                memory.read(chain, &Mapped::create_write_only(&path, memory.size())?)?;
            }
            Ok(chain.mark(self.progress.insert(mark), progress as u8)?)
        };
        save().map_err(|problem| self.abandon(Some(problem))).is_ok()
    }

    /// Without a problem, the launch was refused, and a later one takes its number.
    pub fn abandon(&self, problem: Option<String>) {
        tell(Request::Abandoned(Abandoned { folder: self.orders.folder.clone(), problem }));
    }

    /// Waits for the commands, if ocldbg wants that and it is safe.
    pub fn end(self, chain: &mut Chain<'_>) {
        if self.orders.may_wait && events::may_wait() {
            _ = chain.wait();
        }
    }
}
