//! A run's findings, with one for each place.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use kernel_trace::finding::{Finding, NotChecked, Site};

/// The code, the kernel, the lines in their order, and the subject.
type Place = (&'static str, Option<String>, Vec<Option<(PathBuf, u64)>>, String);

fn place(finding: &Finding) -> Place {
    let line = |site: &Site| site.location.as_ref().map(|at| (at.file.clone(), at.line));
    let mut lines: Vec<_> = [&finding.site].into_iter().chain(&finding.other).map(line).collect();
    lines.sort();
    let subject = finding.facts.subject();
    // Two kernels that are in conflict may each come second.
    let kernel = finding
        .launch
        .as_ref()
        .map(|launch| launch.kernel.clone())
        .filter(|_| finding.other.is_none() || subject.is_empty());
    (finding.code.name, kernel, lines, subject)
}

#[derive(Default)]
pub(super) struct Places {
    pub findings: Vec<Finding>,
    known: HashMap<Place, usize>,
    doubts: BTreeMap<Place, NotChecked>,
    /// By the kernel and the text, in how many launches.
    remarks: BTreeMap<(String, String), u64>,
}

impl Places {
    /// Counts a finding with the first at its place, or else gives it back.
    pub fn fold(&mut self, finding: Finding) -> Option<Finding> {
        let Some(&first) = self.known.get(&place(&finding)) else { return Some(finding) };
        self.findings[first].count = self.findings[first].count.saturating_add(finding.count);
        None
    }

    /// Gives its index.
    pub fn add(&mut self, finding: Finding) -> usize {
        self.known.insert(place(&finding), self.findings.len());
        self.findings.push(finding);
        self.findings.len() - 1
    }

    /// Notes what may be a finding, and why that is not known.
    pub fn doubt(&mut self, finding: &Finding, why: &str) {
        let entry = || NotChecked {
            kernel: finding.launch.as_ref().map(|launch| launch.kernel.clone()),
            location: finding.site.location.clone(),
            ..NotChecked::launches("", 0, format!("it may be that {}, but {why}", finding.message()))
        };
        self.doubts.entry(place(finding)).or_insert_with(entry).launches += 1;
    }

    pub fn remark(&mut self, kernel: &str, text: String) {
        *self.remarks.entry((kernel.into(), text)).or_default() += 1;
    }

    /// With the doubts at the places that have none, and the remarks.
    pub fn into_parts(self) -> (Vec<Finding>, Vec<NotChecked>) {
        let doubts = self.doubts.into_iter().filter(|(place, _)| !self.known.contains_key(place));
        let remark =
            |((kernel, text), launches)| NotChecked { kernel: Some(kernel), launches, ..NotChecked::part(text) };
        (self.findings, doubts.map(|(_, entry)| entry).chain(self.remarks.into_iter().map(remark)).collect())
    }
}
