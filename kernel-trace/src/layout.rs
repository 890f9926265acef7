//! The buffer that an instrumented kernel takes. It is a list of 64-bit words, in five parts.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | The orders, and the counts of what was recorded |
//! | Sizes | The bytes of memory behind each of the kernel's parameters |
//! | Marks | For each site, the lowest work-item that reported there, and how often any did |
//! | Reports | What all work-items found, as records of one size |
//! | Events | What the traced work-item did: a site's number, and then that site's words |

use crate::sites::Table;

/// The room for one work-item's events. An assignment of a scalar takes 16 bytes of it.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub(crate) const $name: usize = $value;)*
        const CONSTANTS: &[(&str, usize)] = &[$((stringify!($name), $name)),*];
    };
}

words! {
    /// The words of events that have been written, and the room for them.
    USED = 0;
    ROOM = 1;
    TRUNCATED = 2;
    /// The traced work-item's three coordinates.
    ITEM = 3;
    STEPS = 6;
    /// The watched parameter's number, counted from 1, and then the offset and the size of the watched bytes.
    WATCH = 7;
    /// Two 32-bit counts: of all reports, and of those that were not their site's first.
    REPORTED = 10;
    SIZES = 11;
    /// A report is its site, its work-item, and four words that its site explains.
    REPORT_WORDS = 8;
    MAX_REPORTS = 8192;
    /// In place of reports there may be two rows of so many 32-bit flags, for accesses that are out of bounds and for those
    /// to unknown memory. A flag is the number of a site, and a work-item's local id says which it takes.
    FLAGS = 1024;
    /// The most times that a site counts.
    MAX_COUNT = 1_000_000;
}

/// What one run is to record.
#[derive(Clone, Debug, Default)]
pub struct Orders {
    /// The work-item whose events are recorded. Without one, the kernel is only checked.
    pub work_item: Option<[u64; 3]>,
    /// For each parameter, the bytes of memory that it points to. Where that is not known, it is not checked.
    pub sizes: Vec<Option<u64>>,
    /// The iterations after which a loop is left, if the program [limits steps](crate::Options::limits_steps).
    pub max_steps: Option<u64>,
    /// Heeded if the program [finds writers](crate::Options::finds_writers).
    pub watch: Option<Watch>,
}

/// The bytes of a buffer whose writers are wanted. An image counts in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    /// Counted from 0.
    pub parameter: usize,
    pub offset: u64,
    pub size: u64,
}

impl Table {
    pub(crate) fn marks(&self) -> usize {
        SIZES + self.parameters
    }

    /// A site has two marks, as one kind of report must not hide another.
    pub(crate) fn reports(&self) -> usize {
        self.marks() + 2 * (self.sites.len() + 1)
    }

    pub(crate) fn events(&self) -> usize {
        self.reports() + MAX_REPORTS * REPORT_WORDS
    }

    /// The same places, for the probes.
    pub(crate) fn macros(&self) -> String {
        let own = [("MARKS", self.marks()), ("REPORTS", self.reports()), ("EVENTS", self.events())];
        CONSTANTS.iter().chain(&own).map(|(name, value)| format!("#define __OCLDBG_{name} {value}\n")).collect()
    }

    /// The first bytes of the buffer for one run, and its whole size. The rest of it must be zeros.
    pub fn buffer(&self, orders: &Orders) -> (Vec<u8>, usize) {
        let room = if orders.work_item.is_some() { MAX_EVENT_BYTES / 8 } else { 0 };
        let mut words = vec![0; self.marks()];
        words[ROOM] = room as u64;
        words[ITEM..ITEM + 3].copy_from_slice(&orders.work_item.unwrap_or([u64::MAX; 3]));
        words[STEPS] = orders.max_steps.unwrap_or(u64::MAX);
        if let Some(Watch { parameter, offset, size }) = orders.watch {
            words[WATCH..WATCH + 3].copy_from_slice(&[parameter as u64 + 1, offset, size]);
        }
        for (index, word) in words[SIZES..].iter_mut().enumerate() {
            *word = orders.sizes.get(index).copied().flatten().unwrap_or(u64::MAX);
        }
        (words.iter().flat_map(|word| word.to_le_bytes()).collect(), 8 * (self.events() + room))
    }

    /// The place in the buffer of [`Orders::sizes`], which take a 64-bit word each.
    pub fn sizes_offset(&self) -> usize {
        8 * SIZES
    }

    /// The bytes of the buffer that a program writes if it [only checks](crate::Options::checks_only). It needs none after
    /// them, and they are zeros after a run that found nothing.
    pub fn flags(&self) -> std::ops::Range<usize> {
        8 * self.reports()..8 * self.reports() + 2 * 4 * FLAGS
    }
}
