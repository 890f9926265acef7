//! Turns each `[[program]]` into one program for each file and each combination of its matrix.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use comgr_capture::PlannedProgram;
use toml::Spanned;

use super::Settings;
use super::values::Matrix;
use crate::settings::ProgramKeys;

const MAX_PROGRAMS: usize = 10_000;
/// A capture cuts a longer name short.
const MAX_NAME: usize = 48;

/// A value for each macro of a matrix.
type Combination<'a> = Vec<(&'a str, &'a str)>;

fn macro_name(define: &str) -> &str {
    define.split_once('=').map_or(define, |(name, _)| name)
}

impl Settings {
    /// The file's programs, each with its file. A macro that `overrides` defines is left to the caller.
    pub fn programs(&self, overrides: &[String]) -> Result<Vec<(PathBuf, PlannedProgram)>> {
        let mut programs = Vec::new();
        for table in &self.keys.program {
            let keys = table.get_ref();
            let (files, too_many) = (self.files(table)?, format!("this passes the limit of {MAX_PROGRAMS} programs"));
            let count = keys.matrix.0.iter().fold(files.len(), |count, (_, values)| count.saturating_mul(values.len()));
            ensure!(count <= MAX_PROGRAMS - programs.len(), self.error(table.span(), too_many));
            let combinations = self.combinations(&keys.matrix, overrides)?;
            for file in files {
                let plain = self.with_options(PlannedProgram::of_file(&file), Some(keys), overrides)?;
                for combination in &combinations {
                    let mut program = plain.clone();
                    program.name = name(keys.name.as_ref().map_or(&plain.name, |name| name.get_ref()), combination);
                    program.defines.retain(|define| combination.iter().all(|(name, _)| *name != macro_name(define)));
                    program.defines.extend(combination.iter().map(|(name, value)| format!("{name}={value}")));
                    programs.push((file.clone(), program));
                }
            }
        }
        Ok(programs)
    }

    /// A program that the file does not list, with the options at the top of the file.
    pub fn unlisted(&self, program: PlannedProgram, overrides: &[String]) -> Result<PlannedProgram> {
        self.with_options(program, None, overrides)
    }

    fn with_options(
        &self,
        mut program: PlannedProgram,
        own: Option<&ProgramKeys>,
        overrides: &[String],
    ) -> Result<PlannedProgram> {
        for dir in own.iter().flat_map(|own| &own.include.0).chain(&self.keys.include.0) {
            ensure!(self.dir().join(dir.get_ref()).is_dir(), self.error(dir.span(), "there is no such folder"));
            program.includes.push(dir.get_ref().into());
        }
        for define in self.keys.define.iter().chain(own.iter().flat_map(|own| own.define.iter())) {
            program.defines.retain(|earlier| macro_name(earlier) != macro_name(define));
            program.defines.push(define.into());
        }
        program.defines.retain(|define| overrides.iter().all(|other| macro_name(other) != macro_name(define)));
        let options = self.keys.options.iter().chain(own.iter().flat_map(|own| own.options.iter()));
        (program.options, program.directory) = (options.collect::<Vec<_>>().join(" "), self.dir().into());
        Ok(program)
    }

    fn files(&self, table: &Spanned<ProgramKeys>) -> Result<Vec<PathBuf>> {
        let (keys, mut files) = (table.get_ref(), Vec::new());
        for pattern in &keys.files.0 {
            let found = matches(self.dir(), pattern.get_ref()).map_err(|error| self.error(pattern.span(), error))?;
            ensure!(!found.is_empty(), self.error(pattern.span(), format!("no file matches {:?}", pattern.get_ref())));
            files.extend(found);
        }
        ensure!(!files.is_empty(), self.error(table.span(), "`files` is empty"));
        if let Some(name) = keys.name.as_ref().filter(|_| files.len() > 1) {
            return Err(self.error(name.span(), format!("a name is for one file, and there are {}", files.len())));
        }
        Ok(files)
    }

    /// The last macro varies fastest.
    fn combinations<'a>(&self, matrix: &'a Matrix, overrides: &[String]) -> Result<Vec<Combination<'a>>> {
        for (key, values) in &matrix.0 {
            let name = key.get_ref();
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(is_name, self.error(key.span(), format!("{name:?} is not the name of a macro")));
            ensure!(!values.is_empty(), self.error(key.span(), format!("{name} has no values, so nothing is built")));
        }
        let free = matrix.0.iter().filter(|(key, _)| overrides.iter().all(|other| macro_name(other) != key.get_ref()));
        Ok(free.fold(vec![Vec::new()], |so_far, (key, values)| {
            let longer = |start: Combination<'a>| {
                values.iter().map(move |value| [&start[..], &[(key.get_ref().as_str(), value.0.as_str())]].concat())
            };
            so_far.into_iter().flat_map(longer).collect()
        }))
    }
}

/// The files that a pattern names, sorted. Wildcards pass over hidden files, and over the copies in captures.
fn matches(dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    if dir.join(pattern).is_file() {
        return Ok(vec![dir.join(pattern)]);
    }
    let full = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(pattern);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&full.to_string_lossy(), options).map_err(|error| anyhow::anyhow!(error.msg))?;
    let mut found = found.collect::<Result<Vec<_>, _>>()?;
    found.retain(|file| file.is_file() && !file.ancestors().skip(1).any(comgr_capture::Capture::is_capture));
    Ok(found)
}

/// `gemm-TILE_8-REAL_float` or, where that would be cut short, `gemm-8-float`.
fn name(stem: &str, combination: &Combination<'_>) -> String {
    let full = combination.iter().fold(stem.to_owned(), |name, (key, value)| format!("{name}-{key}_{value}"));
    let short = || combination.iter().fold(stem.to_owned(), |name, (_, value)| format!("{name}-{value}"));
    if full.chars().count() <= MAX_NAME { full } else { short() }
}
