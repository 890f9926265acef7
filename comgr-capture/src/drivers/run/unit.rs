//! A translation unit of a running program: its text, its headers, and what compiling it apart has left.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::RunPlan;
use super::naming::{Named, first_kernel};
use crate::data::device::Device;
use crate::data::error::Result;
use crate::data::folder::{self, RelPath};
use crate::data::manifest::Build;
use crate::data::recipe::{Recipe, Unit};
use crate::data::source::options::{Item, Options};
use crate::data::source::{SourceFile, headers};
use crate::data::stage::Stage;
use crate::pipeline::store;
use crate::runtime::behaviour::Harvested;

#[derive(Clone)]
pub(super) struct CompiledUnit {
    pub source: Arc<Named>,
    in_memory: Vec<(String, Arc<Named>)>,
    /// The program's own options.
    pub options: String,
    /// The same, fit for another working directory.
    anchored: Options,
    /// Read before the build, as a program may delete them after it.
    headers: Arc<[SourceFile]>,
    /// Whether it passes the plan's filter.
    pub chosen: bool,
    /// The stages and the log of `clCompileProgram`, by device.
    compiled: BTreeMap<String, Arc<(Vec<Harvested>, String)>>,
}

impl CompiledUnit {
    pub fn new(
        source: Arc<Named>,
        in_memory: Vec<(String, Arc<Named>)>,
        options: &str,
        cwd: &Path,
        plan: &RunPlan,
    ) -> Self {
        let mut anchored = Options::parse(options);
        anchored.anchor(cwd);
        let texts = [&source].into_iter().chain(in_memory.iter().map(|(_, header)| header));
        // Some runtimes search the working directory, as if the text were a file there.
        let roots: Vec<_> =
            texts.map(|named| SourceFile { name: cwd.join("<source>"), text: named.text.clone() }).collect();
        let headers = headers::find(&roots, &anchored);
        if headers.iter().any(|header| header.name.starts_with(cwd)) {
            anchored.0.push(Item::Include(cwd.into()));
        }
        let chosen = roots.iter().chain(&headers).any(|file| plan.chooses(&file.text));
        Self {
            source,
            in_memory,
            options: options.into(),
            anchored,
            headers: headers.into(),
            chosen,
            compiled: BTreeMap::new(),
        }
    }

    /// Equal for units that compile to the same thing.
    pub fn identity(&self) -> impl std::fmt::Debug {
        let in_memory: Vec<_> = self.in_memory.iter().map(|(name, header)| (name, Arc::as_ptr(header))).collect();
        let headers: Vec<_> = self.headers.iter().map(|header| crc32fast::hash(&header.text)).collect();
        (Arc::as_ptr(&self.source), &self.anchored, in_memory, headers)
    }

    pub fn has_kernels(&self) -> bool {
        first_kernel(&self.source.text).is_some()
    }

    /// Keeps what `clCompileProgram` left for one of its devices. With several, a stage has a file for each in turn.
    pub fn compiled(&mut self, devices: &[Device], place: usize, found: Vec<Harvested>, log: &str) {
        let own = |stage: &Stage| {
            let files: Vec<_> = found.iter().filter(|found| found.stage == *stage).collect();
            files.get(if files.len() == devices.len() { place } else { 0 }).copied().cloned()
        };
        let stages = Stage::ALL.iter().filter_map(own).collect();
        self.compiled.insert(devices[place].id.clone(), Arc::new((stages, self.source.log_for_user(log))));
    }

    /// Its source, and what compiling it apart left.
    pub fn stages(&self, device: &Device) -> Vec<Harvested> {
        let compiled = self.compiled.get(&device.id).into_iter().flat_map(|compiled| compiled.0.iter().cloned());
        [Harvested::new(Stage::Source, "the program", self.source.text.clone())].into_iter().chain(compiled).collect()
    }

    pub fn log(&self, device: &Device) -> &str {
        self.compiled.get(&device.id).map_or("", |compiled| &compiled.1)
    }
}

/// Copies the units' text into the capture in `dir`, and into the debugger's view in `scratch`. Gives the build its recipe.
pub(super) fn store_units(
    dir: &Path,
    scratch: &Path,
    build: &mut Build,
    units: &[CompiledUnit],
    link_options: Option<String>,
) -> Result<()> {
    let root = Build::source_root(&build.program);
    let mut copies = Vec::new();
    let mut parts = 0;
    // The files that, joined, are the text: the user's own, and one of ours for each run of text between them.
    let mut store_text = |named: &Named, whole: bool, copies: &mut Vec<RelPath>| {
        copies.extend(store::copy_sources(dir, &root, named.files())?);
        store::copy_sources(scratch, &RelPath::confine(super::VIEW_ROOT), named.files())?;
        if let Some((copy, file)) = &named.generated {
            folder::write(dir, copy, &file.text)?;
            copies.push(copy.clone());
        }
        let mut part = |text: &[u8]| match &named.generated {
            Some((copy, file)) if file.text == text => Ok(copy.clone()),
            _ => {
                parts += 1;
                let copy = RelPath::confine(&build.program).join(format!("parts/part-{parts}.cl"));
                copies.push(copy.clone());
                folder::write(dir, &copy, text).map(|_| copy)
            }
        };
        if whole && named.pieces.len() > 1 {
            return Ok(vec![part(&named.text)?]);
        }
        let pieces = named
            .pieces
            .iter()
            .map(|piece| piece.file.as_ref().map_or_else(|| part(&piece.text), |file| Ok(root.join(&file.name))));
        pieces.collect::<Result<Vec<_>>>()
    };

    let mut recipe = Recipe { units: Vec::new(), link_options, root: root.clone() };
    for unit in units {
        let sources = store_text(&unit.source, false, &mut copies)?;
        let mut headers = BTreeMap::new();
        for (name, header) in &unit.in_memory {
            headers.extend(store_text(header, true, &mut copies)?.pop().map(|copy| (name.clone(), copy)));
        }
        copies.extend(store::copy_sources(dir, &root, unit.headers.iter())?);
        recipe.units.push(Unit { sources, options: unit.anchored.to_string(), headers });
    }
    let mut seen = std::collections::BTreeSet::new();
    copies.retain(|copy| seen.insert(copy.clone()));
    (build.sources, build.recipe) = (copies, Some(recipe));
    Ok(())
}
