//! Reads DWARF into [`Evidence`], in one pass over the debugging entries and one over the line tables.
//!
//! A location expression is read only as far as it says "undefined", and attributes are skipped by form, so vendor
//! extensions to either cannot trip the reader.

mod entries;
mod lines;
mod reading;
mod sections;
mod split;
mod units;

use std::collections::BTreeMap;

pub use entries::Subprograms;
pub use lines::LineTable;
use reading::at;
pub use reading::{Dwarf, Fuel, Reader, Unit, path_from};
pub use sections::{DebugSections, short_name};
pub use units::Units;

use crate::checker::Checker;
use crate::evidence::Evidence;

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
