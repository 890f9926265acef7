//! The texts that a running program has made programs from. The injected library knows each by its number.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::matching::Finder;
use super::naming::Named;
use super::unknown;
use crate::data::capture::GENERATED;
use crate::data::error::Result;
use crate::data::folder::RelPath;
use crate::data::names;

pub(super) struct Texts {
    finder: Finder,
    /// Where the capture will be, which DWARF must name.
    destination: PathBuf,
    named: Vec<Arc<Named>>,
    numbers: HashMap<Box<[u8]>, usize>,
    generated_names: BTreeSet<String>,
    spirv: Vec<Box<[u8]>>,
}

impl Texts {
    pub fn new(source_dirs: Vec<PathBuf>, destination: &Path) -> Self {
        Self {
            finder: Finder::new(source_dirs),
            destination: destination.into(),
            named: Vec::new(),
            numbers: HashMap::new(),
            generated_names: BTreeSet::new(),
            spirv: Vec::new(),
        }
    }

    /// The number of a source. One that is new is given its names.
    pub fn add(&mut self, text: Box<[u8]>, cwd: &Path) -> usize {
        *self.numbers.entry(text).or_insert_with_key(|text| {
            let reserve = |name: &str| {
                let name = names::unique(&names::safe(name), &mut self.generated_names);
                let copy = RelPath::confine(GENERATED).join(format!("{name}.cl"));
                (copy.clone(), self.destination.join(copy.as_path()))
            };
            self.named.push(Arc::new(Named::new(text, cwd, &mut self.finder, reserve)));
            self.named.len() - 1
        })
    }

    pub fn get(&self, number: usize) -> Result<Arc<Named>> {
        self.named.get(number).cloned().ok_or_else(unknown)
    }

    pub fn add_spirv(&mut self, module: Box<[u8]>) -> usize {
        self.spirv.push(module);
        self.spirv.len() - 1
    }

    pub fn spirv(&self, number: usize) -> Result<&[u8]> {
        self.spirv.get(number).map(|module| &**module).ok_or_else(unknown)
    }
}
