//! Gives ocldbg each launch with its inputs and its outputs, to be run in another way and compared.

use super::search::{Begin, Contents, Inputs, Search, Watch};
use crate::wire::Bytes;

pub(crate) const SEARCH: &dyn Search = &Differs;

struct Differs;

impl Search for Differs {
    fn begin(&self, _: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Self))
    }
}

impl Watch for Differs {
    fn inputs(&self) -> Inputs {
        Inputs::All
    }

    fn examine(self: Box<Self>, _: &mut dyn Contents) -> Result<Option<Bytes>, String> {
        Ok(Some(Bytes::default()))
    }
}
