//! Kills the process when a launch has had its time. Its orders are that time.

use std::time::Duration;

use super::search::{Begin, Inputs, Search, Watch};

pub(crate) const SEARCH: &dyn Search = &Hang;

struct Hang;

impl Search for Hang {
    fn begin(&self, begin: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        Ok(Box::new(Limit(begin.orders()?)))
    }
}

struct Limit(Duration);

impl Watch for Limit {
    fn inputs(&self) -> Inputs {
        Inputs::All
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(self.0)
    }
}
