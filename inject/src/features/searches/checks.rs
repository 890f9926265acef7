//! Has ocldbg run the tracer's checks on a copy of each launch's inputs. The program runs its own kernel.

use super::search::{Begin, Inputs, Search, Watch};

pub(crate) const SEARCH: &dyn Search = &Checks;

struct Checks;

impl Search for Checks {
    fn begin(&self, _: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Inputs::Checked))
    }
}
