//! Reads DWARF into [`Evidence`], in one pass over the debugging entries and one over the line tables.
//!
//! A location expression is read only as far as it says "undefined", and attributes are skipped by form, so vendor
//! extensions to either cannot trip the reader.

mod entries;
mod lines;
mod sections;
mod split;
mod units;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use entries::Subprograms;
pub use lines::LineTable;
pub use sections::{DebugSections, short_name};
pub use units::Units;

use crate::checker::Checker;
use crate::evidence::Evidence;
use crate::read_error::{ReadError, Result};

pub type Reader<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
pub type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;
pub type Unit<'a> = gimli::Unit<Reader<'a>>;

/// Adds all that `sections` say to `evidence`. A fault in one unit is noted, and the next unit is still read.
pub fn read(sections: &DebugSections<'_>, evidence: &mut Evidence<'_>, checker: &Checker<'_>) {
    let dwarf = sections.dwarf();
    let mut fuel = Fuel::new(sections.size());
    let mut subprograms = Subprograms::default();
    let split_files = split::SplitFiles::new(sections, checker);
    let mut tables = BTreeMap::new();

    let mut units = Units::new(&dwarf);
    while let Some(unit) = units.next(&mut fuel) {
        let (unit, table) = match unit {
            Ok(unit) => unit,
            Err(failure) => {
                evidence.entry_fault.get_or_insert(failure);
                continue;
            }
        };
        // An emptied section is a finding of its own.
        let table = table.filter(|_| sections.has(".debug_line"));
        if let Some(offset) = table.filter(|offset| !tables.contains_key(&offset.0)) {
            let table = LineTable::open(&dwarf, &unit, offset, &mut evidence.files, &mut fuel);
            tables.insert(offset.0, table);
        }
        let table = table.and_then(|offset| tables.get(&offset.0)?.as_ref().ok());
        let files = table.map_or(&[][..], |table| &table.files);
        let described = match unit.dwo_id {
            Some(id) => split_files.read(&dwarf, &unit, id, files, evidence, &mut fuel),
            None => subprograms.read(&dwarf, &unit, files, &evidence.functions, &mut fuel),
        };
        if let Err(failure) = described {
            evidence.entry_fault.get_or_insert(at("the unit", unit.header.offset().0, failure));
        }
    }
    // Rows are judged against where each function is declared, so the entries go first.
    subprograms.describe(evidence);

    for (offset, table) in tables {
        if let Err(failure) = table.and_then(|table| table.read(evidence)) {
            evidence.line_fault.get_or_insert(at("the table", offset, failure));
        }
    }
}

/// Says where in its section a fault lies.
fn at(what: &str, offset: usize, failure: ReadError) -> ReadError {
    match failure {
        ReadError::Damaged(fault) => ReadError::Damaged(format!("{what} at offset {offset:#x}: {fault}")),
        other => other,
    }
}

/// Bounds the work spent on one object by a multiple of its size.
///
/// DWARF lets many small things refer to one large thing, so a crafted file could otherwise take quadratic time.
pub struct Fuel(usize);

impl Fuel {
    pub fn new(size: usize) -> Self {
        let mut fuel = Self(4 << 20);
        fuel.add(size);
        fuel
    }

    fn add(&mut self, size: usize) {
        self.0 = self.0.saturating_add(size.saturating_mul(32));
    }

    #[inline]
    fn burn(&mut self, amount: usize) -> Result<()> {
        self.0 = self.0.saturating_sub(amount);
        if self.0 == 0 { Err(Self::spent()) } else { Ok(()) }
    }

    #[cold]
    fn spent() -> ReadError {
        ReadError::Limit("the DWARF refers to the same data far more often than any compiler would".into())
    }
}

/// A path from the bytes that a binary holds.
pub fn path_from(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}
