//! Puts the user's mended text in place of the program's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem;
use ocldbg_inject::protocol::Named;

use super::replacement::Replacement;
use super::unit::{Context, SeenProgram, SeenUnit};
use crate::capture::Capture;
use crate::capture::manifest::{Build, Status};
use crate::capture::stage::{FileFormat, Stage};
use crate::error::Result;
use crate::error::problem::Problem;
use crate::source::{SourceFile, headers, without_bom};
use crate::types::signature::{Parameter, Signature};

struct Edit {
    name: PathBuf,
    /// The old text, in each form that a program may have it in.
    old: [Vec<u8>; 2],
    new: SourceFile,
    has_matched: AtomicBool,
}

pub(super) struct Replacer(Vec<Edit>);

fn old_text(name: &Path, earlier: Option<&Capture>) -> Result<Vec<u8>> {
    let builds = earlier.map_or(&[][..], Capture::builds);
    let build = builds.iter().find(|build| Path::new(&build.program) == name);
    // The host's executable often has the name of its program.
    if let Some(file) = name.is_file().then(|| SourceFile::of_user(name)).filter(|it| it.is_ok() || build.is_none()) {
        return Ok(file?.text);
    }
    let texts: Vec<_> =
        build.iter().flat_map(|build| build.files(Stage::Source, FileFormat::Cl)).flat_map(|file| &file.path).collect();
    match (earlier, &texts[..]) {
        (Some(capture), [text]) => capture.read(text),
        _ => {
            let programs = builds.iter().map(|build| build.program.clone()).collect();
            Err(Problem::NothingToReplace { name: name.into(), is_linked: texts.len() > 1, programs }.into())
        }
    }
}

impl Replacer {
    pub fn new(replacements: &[Replacement], earlier: Option<&Capture>) -> Result<Self> {
        let edit = |Replacement { old, new }: &Replacement| {
            let (text, new) = (old_text(old, earlier)?, SourceFile::of_user(new)?);
            let text = without_bom(&text).trim_ascii();
            if text.is_empty() || text == without_bom(&new.text).trim_ascii() {
                return Err(Problem::SameText { old: old.clone(), new: new.name }.into());
            }
            let forms = [text.into(), text.iter().copied().filter(|&byte| byte != b'\r').collect()];
            Ok(Edit { name: old.clone(), old: forms, new, has_matched: false.into() })
        };
        replacements.iter().map(edit).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What is wrong with the replacements that no build had a use for.
    pub fn unused(&self) -> impl Iterator<Item = String> {
        let unused = self.0.iter().filter(|edit| !edit.has_matched.load(Ordering::Relaxed));
        unused.map(|edit| {
            format!(
                "the program built nothing that holds the text of {}, so that was not replaced",
                edit.name.display()
            )
        })
    }

    /// `None` if it holds no old text.
    fn edited(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut edited = None::<Vec<u8>>;
        for edit in &self.0 {
            let text = edited.as_deref().unwrap_or(text);
            if let Some((at, old)) = edit.old.iter().find_map(|old| Some((memmem::find(text, old)?, old))) {
                edit.has_matched.store(true, Ordering::Relaxed);
                let (before, new, after) = (&text[..at], without_bom(&edit.new.text), &text[at + old.len()..]);
                let is_all = without_bom(before).trim_ascii().is_empty() && after.trim_ascii().is_empty();
                edited = Some(if is_all { new.into() } else { [before, new, after].concat() });
            }
        }
        edited
    }

    /// The program with the new texts, unless it has none of the old. The inner error is why that cannot be made.
    pub fn apply(&self, seen: &SeenProgram, context: &Context<'_>) -> Result<Option<Result<SeenProgram, String>>> {
        let (mut units, mut is_changed, mut directory) = (Vec::new(), false, seen.directory.clone());
        for own in &seen.units {
            let mut text_of =
                |text: &[u8]| self.edited(text).inspect(|_| is_changed = true).unwrap_or_else(|| text.into());
            let header = |(name, header): &(String, super::naming::NamedText)| Named {
                name: name.clone().into_bytes().into(),
                value: text_of(&header.text).into(),
            };
            let in_memory: Vec<_> = own.in_memory.iter().map(header).collect();
            let text = text_of(&own.source.text);
            let is_same = text == own.source.text
                && in_memory.iter().zip(&own.in_memory).all(|(new, (_, old))| *new.value == old.text);
            let context = Context { options: &own.options, ..*context };
            let unit = if is_same { own.clone() } else { context.unit(&text, &in_memory, Vec::new) };
            let Some(unit) = self.with_headers(&unit) else {
                units.push(unit);
                continue;
            };
            let Some(unit) = unit.with_copies(context.capture.view())? else {
                return Ok(Some(Err(
                    "it includes a header by its full path, so no header of it can be replaced".into()
                )));
            };
            (is_changed, directory) = (true, None);
            units.push(Arc::new(unit));
        }
        Ok(is_changed.then(|| Ok(SeenProgram { units, link_options: seen.link_options.clone(), directory })))
    }

    /// The unit with new text in its headers on disk, if any has the old.
    fn with_headers(&self, unit: &SeenUnit) -> Option<SeenUnit> {
        let (mut unit, mut changed) = (unit.clone(), Vec::new());
        for header in &mut unit.headers {
            if let Some(text) = self.edited(&header.text) {
                header.text = text;
                changed.push(header.clone());
            }
        }
        let mut more = headers::find(&changed, &unit.anchored);
        more.retain(|file| unit.headers.iter().all(|header| header.name != file.name));
        unit.headers.extend(more);
        (!changed.is_empty()).then_some(unit)
    }
}

/// Whether the mended build can stand in for the program's own, and else why not.
pub(super) fn compare(own: &Build, mended: &Build) -> Result<(), String> {
    if mended.status != Status::Built {
        return Err("the new text does not build".into());
    }
    let shape = |signature: &Signature| {
        let parameter = |it: &Parameter| {
            (it.kind, it.element, it.size, it.datatype().scalars(), it.size.is_none().then(|| it.type_name.clone()))
        };
        (signature.parameters.iter().map(parameter).collect::<Vec<_>>(), signature.required_local.clone())
    };
    own.signatures.iter().try_for_each(|old| match mended.signatures.iter().find(|new| new.kernel == old.kernel) {
        None => Err(format!("the new text has no kernel {}", old.kernel)),
        Some(new) if shape(new) == shape(old) => Ok(()),
        Some(new) if new.to_string() == old.to_string() => Err(format!(
            "the signature has changed: {old} has other types or another work-group size under the same names"
        )),
        Some(new) => Err(format!("the signature has changed from {old} to {new}")),
    })
}
