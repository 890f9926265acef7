//! Where everything is in the buffer, counted in 64-bit words. The host writes the first two sections, and the kernel the
//! others, which start as zeros.
//!
//! | Section | Holds |
//! |---|---|
//! | Sizes | The bytes of memory behind each of the kernel's parameters |
//! | Orders | For each probe, the place of its part, and then its orders |
//! | Reports | For each report, the 32-bit number of its site. An unused one has 0. |
//! | Counts | Two of 32 bits: of all reports, and of those that were not their site's first |
//! | Marks | For each site, the lowest work-item that reported there, and how often any did |
//! | Details | For each report, its work-item and four words that its site explains |
//! | Parts | What each probe keeps for itself, such as the events of the traced work-item |
//!
//! A program that [omits details](crate::Options::omits_details) has fewer reports, and no counts, marks or details.

use crate::finding::MAX_COUNT;

const MAX_REPORTS: usize = 8192;
/// Without counts, a work-item's local id says which report it takes. There are so many for faults, and as many again for
/// the rest, which thus cannot hide a fault.
const REPORTS_BY_ID: usize = 1024;
pub(super) const DETAIL_WORDS: usize = 7;

pub(crate) struct Layout {
    /// The most parameters that a kernel has.
    pub parameters: usize,
    /// For each probe, the word that gives the place of its part. Its orders follow.
    pub probes: Vec<usize>,
    pub reports: usize,
    pub(super) max_reports: usize,
    pub(super) marks: usize,
    pub(super) details: Option<usize>,
    pub parts: usize,
}

impl Layout {
    /// `orders` gives the number of words that each probe's orders take.
    pub fn new(parameters: usize, orders: impl Iterator<Item = usize>, sites: usize, has_details: bool) -> Self {
        let (mut probes, mut reports) = (Vec::new(), parameters);
        for words in orders {
            probes.push(reports);
            reports += 1 + words;
        }
        let max_reports = if has_details { MAX_REPORTS } else { 2 * REPORTS_BY_ID };
        // No site has the number 0, so the counts take the place of its mark.
        let marks = reports + max_reports / 2;
        let details = has_details.then_some(marks + 1 + sites);
        let parts = details.map_or(marks, |details| details + max_reports * DETAIL_WORDS);
        Self { parameters, probes, reports, max_reports, marks, details, parts }
    }

    /// The same places, for the OpenCL C.
    pub fn macros(&self) -> Vec<(&'static str, usize)> {
        let details = self.details.into_iter().flat_map(|details| {
            [("MARKS", self.marks), ("DETAILS", details), ("DETAIL_WORDS", DETAIL_WORDS), ("MAX_COUNT", MAX_COUNT)]
        });
        [("REPORTS", self.reports), ("MAX_REPORTS", self.max_reports)].into_iter().chain(details).collect()
    }
}
