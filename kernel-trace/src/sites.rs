//! The places in a program where a probe may report or record, each with a number and a meaning.

use std::collections::HashMap;

use crate::finding::{self, Finding, Location, NotChecked};
use crate::regions::Regions;

/// Something that is not followed or not checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub file: String,
    pub line: usize,
    pub reason: String,
}

impl From<Gap> for NotChecked {
    fn from(Gap { file, line, reason }: Gap) -> Self {
        Self { location: Some(Location { file: file.into(), line: line as u64 }), ..Self::part(reason) }
    }
}

/// Makes a finding of a report's four words, or of a report that has none.
pub(crate) type Reader = Box<dyn Fn(Option<[u64; 4]>, &Regions) -> Option<Finding> + Send + Sync>;

/// What a report from a site says.
pub(crate) enum Meaning {
    Fault(Reader),
    /// Something could not be checked, for this reason.
    Gap(String),
    /// It is a record, which the probe that made the site reads for itself.
    Record,
    /// Nothing reports from it. It only names a place.
    Place,
}

pub(crate) struct Site {
    file: usize,
    pub line: usize,
    /// Its place in the text of all units together.
    pub position: usize,
    pub meaning: Meaning,
}

/// All sites of a program, and the gaps that are known before it runs.
#[derive(Default)]
pub struct Sites {
    /// A site's number is its place here plus one, so that 0 is none.
    all: Vec<Site>,
    files: Vec<String>,
    file_numbers: HashMap<String, usize>,
    /// Each with the name of the function that holds it.
    pub(crate) gaps: Vec<(Gap, String)>,
}

impl Sites {
    /// Gives its number.
    pub(crate) fn add(&mut self, (name, line): (&str, usize), position: usize, meaning: Meaning) -> usize {
        let file = self.file_numbers.get(name).copied().unwrap_or_else(|| {
            self.files.push(name.into());
            *self.file_numbers.entry(name.into()).or_insert(self.files.len() - 1)
        });
        self.all.push(Site { file, line, position, meaning });
        self.all.len()
    }

    pub(crate) fn all(&self) -> &[Site] {
        &self.all
    }

    pub(crate) fn get(&self, number: usize) -> Option<&Site> {
        self.all.get(number.checked_sub(1)?)
    }

    pub(crate) fn file(&self, site: &Site) -> &str {
        &self.files[site.file]
    }

    pub(crate) fn files(&self) -> &[String] {
        &self.files
    }

    pub(crate) fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        let names = self.files.iter_mut().chain(self.gaps.iter_mut().map(|(gap, _)| &mut gap.file));
        names.for_each(|name| *name = rename(name));
    }

    /// The file and the line of a site.
    pub fn place(&self, number: usize) -> Option<(&str, usize)> {
        self.get(number).map(|site| (self.file(site), site.line))
    }

    /// The finding that a report tells of, if it tells of one.
    pub(crate) fn finding(&self, site: &Site, words: Option<[u64; 4]>, regions: &Regions) -> Option<Finding> {
        let Meaning::Fault(read) = &site.meaning else { return None };
        Some(Finding { site: finding::Site::at(self.file(site), site.line), ..read(words, regions)? })
    }
}
