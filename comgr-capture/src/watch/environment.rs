//! Gives a twin the surroundings of the program's own build, and keeps it from the program's files.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ocldbg_inject::protocol::Process;

use super::library;
use crate::job::Environment;
use crate::runtime::facts::RuntimeFacts;
use crate::source::options::{self, Edit, Item};

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The surroundings of one of the program's calls.
#[derive(Clone, PartialEq)]
pub(super) struct Surroundings {
    pub environment: Environment,
    pub cwd: PathBuf,
}

impl Surroundings {
    pub fn of(process: &Process, runtime: &RuntimeFacts) -> Self {
        let (cwd, facts) = (PathBuf::from(&process.directory), &runtime.twins);
        let is_live = |name: &OsString| facts.live_variables.iter().any(|live| name == live);
        let settled = process.first_variables.iter().filter(|&(name, _)| !is_live(name)).cloned();
        let all = settled.chain(process.variables.iter().filter(|&(name, _)| is_live(name)).cloned());
        let mut inherited: BTreeMap<_, _> =
            all.filter_map(|(name, value)| Some((name.clone(), library::without_us(&name, value)?))).collect();
        for name in facts.option_variables {
            if let Some(value) = inherited.get_mut(OsStr::new(name)) {
                *value = twin_options(&value.to_string_lossy(), runtime, &cwd).into();
            }
        }
        let first_directory = PathBuf::from(&process.first_directory);
        let environment = Environment {
            inherited: Some(inherited),
            loader: process.loader.as_ref().map(|loader| first_directory.join(loader)),
            directory: Some(first_directory),
            ..Environment::for_capture()
        };
        Self { environment, cwd }
    }

    /// The options that reach every build from the environment.
    pub fn options(&self, runtime: &RuntimeFacts) -> String {
        options::join(runtime.twins.option_variables.iter().filter_map(|name| self.environment.inherits(name)))
    }
}

/// The program's options, letter for letter, but for those that would write over its own files, and for folders that a
/// compiler elsewhere would not find.
pub(super) fn twin_options(text: &str, runtime: &RuntimeFacts, cwd: &Path) -> String {
    options::edit(text, |item| match item {
        Item::Other(word) if runtime.twins.dumping_options.iter().any(|start| word.starts_with(start)) => Edit::Drop,
        Item::Include(dir) if dir.is_relative() && !runtime.twins.searches_cwd => {
            Edit::Replace(Item::Include(cwd.join(dir)))
        }
        _ => Edit::Keep,
    })
}
