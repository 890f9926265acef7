//! How the figures of kernels differ from those of a baseline.

use std::collections::BTreeMap;
use std::fmt;

use dwarf_check::{Kernel, Object};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Comparison {
    /// How many kernels the baseline does not have.
    pub new_kernels: usize,
    pub changes: Vec<Change>,
}

impl Comparison {
    /// Worst first.
    pub fn sort(&mut self) {
        self.changes.sort_by(|a, b| b.worst().total_cmp(&a.worst()));
    }
}

/// The figures of one kernel that differ.
#[derive(Serialize)]
pub struct Change {
    pub path: String,
    pub target: String,
    pub kernel: String,
    pub figures: BTreeMap<&'static str, Growth>,
}

impl Change {
    /// `figures` gives the key, the earlier value and the present one of each. `None` if there are none.
    pub fn new(
        object: &Object,
        kernel: &Kernel,
        figures: impl Iterator<Item = (&'static str, u64, u64)>,
    ) -> Option<Self> {
        let figures: BTreeMap<_, _> = figures.map(|(key, before, after)| (key, Growth { before, after })).collect();
        (!figures.is_empty()).then(|| Self {
            path: object.path.clone(),
            target: object.target.clone(),
            kernel: kernel.name.clone(),
            figures,
        })
    }

    fn worst(&self) -> f64 {
        // More occupancy is the one growth that is welcome.
        let harm =
            |(&key, growth): (&&str, &Growth)| if key == "occupancy" { -growth.percent() } else { growth.percent() };
        self.figures.iter().map(harm).fold(f64::MIN, f64::max)
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Growth {
    pub before: u64,
    pub after: u64,
}

impl Growth {
    /// Infinite from zero.
    pub fn percent(self) -> f64 {
        if self.after == self.before {
            0.0
        } else {
            (self.after as f64 - self.before as f64) * 100.0 / self.before as f64
        }
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {}", self.before, self.after)?;
        if self.before == 0 { Ok(()) } else { write!(f, " ({:+.1}%)", self.percent()) }
    }
}
