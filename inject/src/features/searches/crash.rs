//! Keeps the inputs of each launch where they outlive the process. ocldbg finds them if that dies.

use super::search::{Begin, Inputs, Search, Watch};

pub(crate) const SEARCH: &dyn Search = &Crash;

struct Crash;

impl Search for Crash {
    fn begin(&self, _: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Inputs::All))
    }
}
