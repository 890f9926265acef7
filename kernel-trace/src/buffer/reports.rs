//! The one form in which all work-items tell the host something.

use super::layout::{DETAIL_WORDS, Layout};
use super::words::Words;
use crate::finding::MAX_COUNT;

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub site: usize,
    /// There are none if the program [omits them](crate::Options::omits_details).
    pub details: Option<Details>,
}

#[derive(Clone, Copy, Debug)]
pub struct Details {
    pub work_item: [u64; 3],
    pub words: [u64; 4],
    /// How often any work-item came to report at this site. It stops at a million.
    pub count: usize,
}

impl Layout {
    /// In the order of their work-items and then of time, or else of their sites.
    pub fn read_reports(&self, buffer: &[u8]) -> Vec<Report> {
        let pairs = Words::from(buffer, self.reports).first(self.max_reports / 2);
        let sites = pairs.flat_map(|pair| [pair as u32 as usize, (pair >> 32) as usize]);
        let details = |index: usize, site: usize| {
            let [x, y, z, words @ ..] =
                Words::from(buffer, self.details? + index * DETAIL_WORDS).array::<DETAIL_WORDS>()?;
            let count = Words::from(buffer, self.marks + site).next()? >> 32;
            Some(Details { work_item: [x, y, z], words, count: MAX_COUNT.min(count as usize) })
        };
        let used = sites.enumerate().filter(|&(_, site)| site != 0);
        let mut reports: Vec<_> = used.map(|(index, site)| Report { site, details: details(index, site) }).collect();
        reports.sort_by_key(|report| {
            report.details.map(|Details { work_item: [x, y, z], .. }| [z, y, x]).ok_or(report.site)
        });
        reports
    }
}
