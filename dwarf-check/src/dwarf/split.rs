//! Split DWARF (DWARF 5, section 7.3.2): the line table stays in the binary, and the entries move out.

use std::cell::OnceCell;
use std::path::Path;

use gimli::{DwoId, Section as _};

use super::{DebugSections, Dwarf, Fuel, Subprograms, Unit, Units, path_from};
use crate::checker::Checker;
use crate::elf::Elf;
use crate::evidence::{Evidence, FileId};
use crate::read_error::Result;

/// Finds the other half of skeleton units: in the binary itself, in its `.dwp` package, or in a `.dwo` file.
pub struct SplitFiles<'s> {
    own: &'s DebugSections<'s>,
    checker: &'s Checker<'s>,
    package: OnceCell<Option<DebugSections<'static>>>,
}

impl<'s> SplitFiles<'s> {
    pub fn new(own: &'s DebugSections<'s>, checker: &'s Checker<'s>) -> Self {
        Self { own, checker, package: OnceCell::new() }
    }

    pub fn read(
        &self,
        parent: &Dwarf<'s>,
        skeleton: &Unit<'s>,
        id: DwoId,
        files: &[Option<FileId>],
        evidence: &mut Evidence<'_>,
        fuel: &mut Fuel,
    ) -> Result<()> {
        if self.own.has(".debug_info.dwo") && describe(&self.own.split_dwarf(parent), skeleton, files, evidence, fuel)?
        {
            return Ok(());
        }
        if let Some(package) = self.package(fuel)
            && let Some(dwarf) = package.package()?.find_cu(id, parent)?
            && describe(&dwarf, skeleton, files, evidence, fuel)?
        {
            return Ok(());
        }

        let mut path = path_from(skeleton.comp_dir.map_or(&[], |directory| directory.slice()));
        if let Some(name) = skeleton.dwo_name()? {
            let name = parent.attr_string(skeleton, name)?;
            fuel.burn(name.len())?;
            path.push(path_from(&name));
        }
        let holds_unit = |sections: &DebugSections<'_>| {
            find(&sections.split_dwarf(parent), skeleton, &mut Fuel::new(sections.size()))
                .is_ok_and(|unit| unit.is_some())
        };
        match self.load(&path, &holds_unit) {
            Some(sections) => {
                fuel.add(sections.size());
                describe(&sections.split_dwarf(parent), skeleton, files, evidence, fuel)?;
            }
            None => evidence.missing_split_files.push(path),
        }
        Ok(())
    }

    fn package(&self, fuel: &mut Fuel) -> Option<&DebugSections<'static>> {
        let load = || {
            let mut name = Path::new(self.checker.name).file_name()?.to_owned();
            name.push(".dwp");
            let package = self.load(name.as_ref(), &|sections| sections.has(".debug_cu_index"))?;
            fuel.add(package.size());
            Some(package)
        };
        self.package.get_or_init(load).as_ref()
    }

    fn load(&self, name: &Path, matches: &dyn Fn(&DebugSections<'_>) -> bool) -> Option<DebugSections<'static>> {
        let found = OnceCell::new();
        self.checker.options.sources?.debug_file(name, &|bytes| {
            let sections = Elf::parse(bytes).and_then(|elf| DebugSections::load(&elf, &self.checker.unpacker));
            sections.is_ok_and(|sections| matches(&sections) && found.set(sections.into_owned()).is_ok())
        })?;
        found.into_inner()
    }
}

/// The unit of `dwarf` that belongs to `skeleton`.
fn find<'a>(dwarf: &Dwarf<'a>, skeleton: &Unit<'a>, fuel: &mut Fuel) -> Result<Option<Unit<'a>>> {
    fuel.burn(dwarf.debug_abbrev.reader().len() + dwarf.debug_info.reader().len())?;
    let mut units = Units::new(dwarf);
    while let Some(unit) = units.next(fuel) {
        let (mut unit, _) = unit?;
        if unit.dwo_id == skeleton.dwo_id {
            unit.copy_relocated_attributes(skeleton);
            return Ok(Some(unit));
        }
    }
    Ok(None)
}

/// Reads the unit of `dwarf` that belongs to `skeleton`, and says whether there is one.
fn describe<'a>(
    dwarf: &Dwarf<'a>,
    skeleton: &Unit<'a>,
    files: &[Option<FileId>],
    evidence: &mut Evidence<'_>,
    fuel: &mut Fuel,
) -> Result<bool> {
    let Some(unit) = find(dwarf, skeleton, fuel)? else { return Ok(false) };
    let mut subprograms = Subprograms::default();
    subprograms.read(dwarf, &unit, files, &evidence.functions, fuel)?;
    subprograms.describe(evidence);
    Ok(true)
}
