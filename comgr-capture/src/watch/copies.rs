//! Copies what a running program has built from into the capture.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::naming::NamedText;
use super::unit::SeenProgram;
use crate::build::store::{self, StoredProgram};
use crate::capture::manifest::Build;
use crate::capture::stage::Stage;
use crate::error::Result;
use crate::files::folder::{self, RelPath};
use crate::job::recipe::{Recipe, Unit};
use crate::runtime::behaviour::Harvested;
use crate::source::layout::{self, Layout};
use crate::source::options::join;

struct Copier<'a> {
    dir: &'a Path,
    view: &'a Path,
    program: &'a str,
    copies: Vec<RelPath>,
    parts: usize,
}

impl Copier<'_> {
    /// The files that, joined, are a text: the user's own, and one of ours for each run of text between them. A header
    /// has to be `whole`, in one file.
    fn text(&mut self, named: &NamedText, whole: bool) -> Result<Vec<RelPath>> {
        let root = Build::source_root(self.program);
        self.copies.extend(store::copy_sources(self.dir, &root, named.files())?);
        for file in named.files() {
            folder::write(self.view, &RelPath::confine(&file.name), &file.text)?;
        }
        if let Some((copy, file)) = &named.generated {
            // An earlier program may have the same, and a debugger may be reading it.
            if folder::locate(self.dir, copy).is_err() {
                crate::capture::checksums::write(self.dir, copy, &file.text)?;
            }
            self.copies.push(copy.clone());
        }
        if whole && named.pieces.len() > 1 {
            return Ok(vec![self.part(named, &named.text)?]);
        }
        let pieces = named.pieces.iter();
        pieces
            .map(|piece| {
                piece.file.as_ref().map_or_else(
                    || self.part(named, &piece.text),
                    |file| Ok(root.join(layout::home(&file.name).as_path())),
                )
            })
            .collect()
    }

    fn part(&mut self, named: &NamedText, text: &[u8]) -> Result<RelPath> {
        if let Some((copy, _)) = named.generated.as_ref().filter(|(_, file)| file.text == text) {
            return Ok(copy.clone());
        }
        self.parts += 1;
        let copy = RelPath::confine(self.program).join(format!("parts/part-{}.cl", self.parts));
        self.copies.push(copy.clone());
        folder::write(self.dir, &copy, text).map(|_| copy)
    }
}

/// Copies a program's text into the capture in `dir`, and into the debugger's `view`.
pub(super) fn store_program(dir: &Path, view: &Path, name: &str, seen: &SeenProgram) -> Result<StoredProgram> {
    let mut copier = Copier { dir, view, program: name, copies: Vec::new(), parts: 0 };
    let mut recipe = Recipe {
        units: Vec::new(),
        link_options: seen.link_options.clone(),
        root: Build::source_root(name),
        layout: Layout::default(),
    };
    for unit in &seen.units {
        let (sources, mut headers) = (copier.text(&unit.source, false)?, BTreeMap::new());
        for (name, header) in &unit.in_memory {
            headers.extend(copier.text(header, true)?.pop().map(|copy| (name.clone(), copy)));
        }
        copier.copies.extend(store::copy_sources(dir, &recipe.root, &unit.headers)?);
        recipe.units.push(Unit { sources, options: unit.anchored.to_string(), headers });
    }
    let (mut copies, mut known) = (copier.copies, BTreeSet::new());
    copies.retain(|copy| known.insert(copy.clone()));
    Ok(StoredProgram {
        name: name.into(),
        options: join(seen.units.iter().map(|unit| &unit.options).collect::<BTreeSet<_>>()),
        texts: seen
            .units
            .iter()
            .map(|unit| Harvested::new(Stage::Source, "the program", unit.source.text.clone()))
            .collect(),
        copies,
        recipe,
    })
}
