//! Reads the programs of a plan, and copies them into the capture.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::plan::{Plan, PlannedProgram, PlannedText};
use crate::build::store::{StoredProgram, copy_sources};
use crate::capture::writer::Writer;
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::job::recipe::Text;
use crate::job::{Program, ProgramUnit, Source};
use crate::source::options::{Item, Options};
use crate::source::{SourceFile, headers, too_large};

/// A program to build, with its copies already in the capture.
pub(super) struct Input {
    pub stored: StoredProgram,
    pub devices: Vec<Device>,
    /// Whether it may depend on more than its files.
    pub is_uncertain: bool,
    program: Program,
    /// Whether its options were written for a runtime that need not be the device's.
    has_moved: bool,
}

impl Input {
    pub fn new(name: &str, program: Program, devices: &[Device], writer: &mut Writer) -> Result<Self> {
        if let Some(file) = program.files.iter().find(|file| writer.would_delete(&file.name)) {
            return Err(Problem::InputInOutput { path: file.name.clone() }.into());
        }
        let (name, mut seen) = (writer.reserve(name), BTreeSet::new());
        let devices = devices.iter().filter(|device| seen.insert(&device.id)).cloned().collect();
        Ok(Self {
            stored: StoredProgram::from_files(writer.staging(), &name, &program)?,
            devices,
            program,
            is_uncertain: true,
            has_moved: false,
        })
    }

    pub fn program_for(&self, device: &Device) -> Program {
        for_device(self.program.clone(), device, self.has_moved)
    }
}

impl Plan {
    fn all_programs(&self) -> Vec<PlannedProgram> {
        self.files.iter().map(|file| PlannedProgram::of_file(file)).chain(self.programs.iter().cloned()).collect()
    }

    /// One of its programs with all its options and headers, and whether it may depend on more than those.
    fn program(&self, planned: &PlannedProgram) -> Result<(Program, bool)> {
        let cwd = std::env::current_dir().context("find", "the working directory".as_ref())?;
        let (shared_includes, shared) = options(&self.includes, &self.defines, &self.options, &cwd)?;
        let (includes, own) =
            options(&planned.includes, &planned.defines, &planned.options, &cwd.join(&planned.directory))?;
        let mut program = match &planned.text {
            PlannedText::File(file) => {
                let source = SourceFile::of_user(file)?;
                let unit = ProgramUnit {
                    source: Source::Files(vec![source.name.clone()]),
                    options: Options::default(),
                    headers: Vec::new(),
                };
                Program { units: vec![unit], files: vec![source], ..Program::default() }
            }
            PlannedText::Recipe(dir, recipe) => recipe.program(dir, Text::Copies)?,
        };
        let mut is_uncertain = false;
        for unit in &mut program.units {
            unit.options.0 = [&shared_includes[..], &includes, &unit.options.0, &own, &shared].concat();
            let found = headers::scan(&program.files, &unit.options);
            if let Some(path) = found.too_large.first() {
                return Err(too_large(path));
            }
            is_uncertain |= found.is_uncertain;
            program.files.extend(found.files);
        }
        Ok((program, is_uncertain))
    }

    /// The sources of its programs, and the headers that they can be seen to include.
    pub fn sources(&self) -> Vec<PathBuf> {
        let programs = self.all_programs().into_iter().flat_map(|planned| self.program(&planned));
        programs.flat_map(|(program, _)| program.files).map(|file| file.name).collect()
    }

    /// Its first program, for its first device.
    pub(crate) fn first_program(&self) -> Result<(Program, &Device)> {
        let planned = self.all_programs().into_iter().next().ok_or(Problem::NoKernels)?;
        let (program, device) = (self.program(&planned)?.0, self.devices.first().ok_or(Problem::NoDevice)?);
        Ok((for_device(program, device, matches!(planned.text, PlannedText::Recipe(..))), device))
    }
}

fn for_device(mut program: Program, device: &Device, has_moved: bool) -> Program {
    for unit in program.units.iter_mut().filter(|_| has_moved) {
        unit.options.retain_words(|word| !device.is_foreign_option(word));
    }
    program
}

pub(super) fn read(plan: &Plan, writer: &mut Writer) -> Result<Vec<Input>> {
    let (mut inputs, mut seen) = (Vec::new(), BTreeSet::new());
    for planned in &plan.all_programs() {
        let (program, is_uncertain) = plan.program(planned)?;
        let spelled: Vec<_> = program.units.iter().map(|unit| format!("{:?} {}", unit.source, unit.options)).collect();
        if seen.insert((planned.name.clone(), spelled)) {
            let mut input =
                Input { is_uncertain, ..Input::new(&planned.name, program, plan.devices_of(planned), writer)? };
            if let PlannedText::Recipe(dir, recipe) = &planned.text {
                let marked = recipe.files_of_line_marks(dir, &input.program.files, |_| true);
                input.stored.copies.extend(copy_sources(writer.staging(), &input.stored.recipe.root, &marked)?);
                input.has_moved = true;
            }
            inputs.push(input);
        }
    }
    Ok(inputs)
}

/// The include folders, and all other options. Relative folders start at `dir`.
fn options(includes: &[PathBuf], defines: &[String], more: &str, dir: &Path) -> Result<(Vec<Item>, Vec<Item>)> {
    if let Some(missing) = includes.iter().find(|include| !dir.join(include).is_dir()) {
        return Err(Problem::NoIncludeFolder { path: missing.clone() }.into());
    }
    let items = includes.iter().cloned().map(Item::Include).chain(defines.iter().cloned().map(Item::Define));
    let mut options = Options(items.chain(Options::parse(more).0).collect());
    options.anchor(dir);
    let others = options.0.split_off(includes.len());
    Ok((options.0, others))
}
