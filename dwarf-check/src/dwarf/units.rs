//! The units of `.debug_info`.
//!
//! `gimli::Unit::new` also parses the unit's line table, and fails as a whole if that is corrupt or absent. Here
//! the two are kept apart, so that a finding can say which of them is at fault.

use std::collections::BTreeMap;
use std::sync::Arc;

use gimli::{AttributeValue, DebugAbbrev, DebugAbbrevOffset, DebugLineOffset, Section as _, UnitHeader, UnitType};

use super::{Dwarf, Fuel, Reader, Unit, at};
use crate::read_error::{ReadError, Result};

pub struct Units<'d, 'a> {
    dwarf: &'d Dwarf<'a>,
    headers: gimli::DebugInfoUnitHeadersIter<Reader<'a>>,
    /// Every offset at which a unit's abbreviations start, with those that have been parsed.
    abbreviations: BTreeMap<usize, Option<Result<Arc<gimli::Abbreviations>>>>,
}

impl<'d, 'a> Units<'d, 'a> {
    pub fn new(dwarf: &'d Dwarf<'a>) -> Self {
        let mut abbreviations = BTreeMap::new();
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            abbreviations.insert(header.debug_abbrev_offset().0, None);
        }
        Self { dwarf, headers: dwarf.units(), abbreviations }
    }

    /// The next unit that can hold code, and the offset of its line table.
    pub fn next(&mut self, fuel: &mut Fuel) -> Option<Result<(Unit<'a>, Option<DebugLineOffset>)>> {
        loop {
            fuel.burn(0).ok()?;
            let header = match self.headers.next() {
                Ok(header) => header?,
                Err(error) => {
                    return Some(Err(ReadError::Damaged(format!("a unit header: {}", ReadError::from(error)))));
                }
            };
            if !matches!(header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. }) {
                let offset = header.offset().0;
                return Some(self.open(header, fuel).map_err(|failure| at("the unit", offset, failure)));
            }
        }
    }

    /// Parses each table once, and no further than the start of the next.
    fn abbreviations(&mut self, start: usize) -> Result<Arc<gimli::Abbreviations>> {
        let section = *self.dwarf.debug_abbrev.reader();
        let end = self.abbreviations.range(start..).nth(1).map_or(section.len(), |(&end, _)| end.min(section.len()));
        let parse = || Ok(DebugAbbrev::from(section.range_to(..end)).abbreviations(DebugAbbrevOffset(start))?.into());
        self.abbreviations.entry(start).or_default().get_or_insert_with(parse).clone()
    }

    fn open(&mut self, header: UnitHeader<Reader<'a>>, fuel: &mut Fuel) -> Result<(Unit<'a>, Option<DebugLineOffset>)> {
        let (encoding, file_type) = (header.encoding(), self.dwarf.file_type);
        let abbreviations = self.abbreviations(header.debug_abbrev_offset().0)?;
        let mut unit = Unit {
            header,
            abbreviations: abbreviations.clone(),
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: gimli::DebugStrOffsetsBase::default_for_encoding_and_file(encoding, file_type),
            addr_base: gimli::DebugAddrBase(0),
            loclists_base: gimli::DebugLocListsBase::default_for_encoding_and_file(encoding, file_type),
            rnglists_base: gimli::DebugRngListsBase::default_for_encoding_and_file(encoding, file_type),
            line_program: None,
            dwo_id: match header.type_() {
                UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id),
                _ => None,
            },
        };

        let mut entries = header.entries_raw(&abbreviations, None)?;
        let root = entries.read_abbreviation()?.ok_or(gimli::Error::MissingUnitDie)?;
        fuel.burn(root.attributes().len())?;
        let (mut table, mut directory, mut low_pc) = (None, None, None);
        for &specification in root.attributes() {
            let attribute = entries.read_attribute(specification)?;
            match (attribute.name(), attribute.value()) {
                (gimli::DW_AT_stmt_list, AttributeValue::DebugLineRef(offset)) => table = Some(offset),
                (gimli::DW_AT_comp_dir, value) => directory = Some(value),
                (gimli::DW_AT_low_pc, value) => low_pc = Some(value),
                (_, AttributeValue::DebugStrOffsetsBase(base)) => unit.str_offsets_base = base,
                (_, AttributeValue::DebugAddrBase(base)) => unit.addr_base = base,
                (_, AttributeValue::DebugLocListsBase(base)) => unit.loclists_base = base,
                (_, AttributeValue::DebugRngListsBase(base)) => unit.rnglists_base = base,
                (_, AttributeValue::DwoId(id)) => unit.dwo_id = Some(id),
                _ => {}
            }
        }
        // These two can be indexes, whose bases may come after them. A string may also lie in a `dwz` file.
        if let Some(value) = directory.filter(|value| !matches!(value, AttributeValue::DebugStrRefSup(_))) {
            let directory = self.dwarf.attr_string(&unit, value)?;
            fuel.burn(directory.len())?;
            unit.comp_dir = Some(directory);
        }
        if let Some(value) = low_pc {
            unit.low_pc = self.dwarf.attr_address(&unit, value)?.unwrap_or(0);
        }
        Ok((unit, table))
    }
}
