//! Makes a binary from anywhere into a capture, so that all that reads captures reads it too.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use dwarf_check::inspect::{ElfKind, elf_kind};
use dwarf_check::{Object, Options, SourceState, Sources, Visit};

use crate::capture::Capture;
use crate::capture::manifest::{Build, Status};
use crate::capture::stage::{Origin, Stage, StageFile};
use crate::device::Device;
use crate::error::Result;
use crate::files::folder::{self, RelPath};
use crate::files::names::{self, Namer};
use crate::job::scratch::Scratch;
use crate::runtime::registry;
use crate::source::layout;

/// A file that the binary has no checksum of is taken for its source only with one of these extensions. The binary can
/// name any file, and its text ends up in reports.
const SOURCE_EXTENSIONS: &[&str] =
    &["cl", "clcpp", "h", "hh", "hpp", "hip", "cu", "cuh", "c", "cc", "cpp", "inc", "py"];

/// The code objects of a binary, as a capture in a temp folder that goes when this does.
pub struct Unpacked {
    /// It has a build for each code object, with those of its sources that are at hand and unchanged.
    pub capture: Capture,
    /// The parts of the binary that could not be opened.
    pub unreadable: Vec<Object>,
    /// The sources that are no longer as they were compiled.
    pub changed: Vec<PathBuf>,
    _scratch: Scratch,
}

/// A code object that has been written to the temp folder.
struct Found {
    build: Build,
    changed: Vec<PathBuf>,
}

impl Unpacked {
    /// Takes the objects that `options` choose out of `bytes`, which are those of the file called `name`.
    pub fn new(name: &str, bytes: &[u8], options: Options<'_>, sources: &dyn Sources) -> Result<Self> {
        let scratch = Scratch::new()?;
        let (dir, found) = (scratch.dumps(), Mutex::new((0, HashMap::<_, Vec<_>>::new())));
        let lock = || found.lock().unwrap_or_else(PoisonError::into_inner);
        let visitor = |visit: Visit<'_>| {
            let number = {
                let count = &mut lock().0;
                *count += 1;
                *count
            };
            let written = write(&dir, &number.to_string(), &visit, sources);
            lock().1.entry(identity(visit.object)).or_default().push(written);
        };
        let report = dwarf_check::check(name, bytes, &options.sources(sources).visit(&visitor));

        let (mut builds, mut unreadable, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        let mut namers = HashMap::<_, Namer>::new();
        for object in report.objects {
            match lock().1.get_mut(&identity(&object)).and_then(Vec::pop).transpose()? {
                Some(found) if !object.kernels.is_empty() => {
                    let program = namers.entry(object.target.clone()).or_default().unique(&program_name(name, &object));
                    builds.push(Build { program, ..found.build });
                    changed.extend(found.changed);
                }
                None if object.failed() => unreadable.push(object),
                _ => {}
            }
        }
        changed.sort();
        changed.dedup();
        Ok(Self { capture: Capture::of_binary(name.as_ref(), dir, builds), unreadable, changed, _scratch: scratch })
    }
}

/// Members of an archive can share a name.
fn identity(object: &Object) -> (String, String, Vec<String>) {
    (object.path.clone(), object.target.clone(), object.kernels.iter().map(|kernel| kernel.name.clone()).collect())
}

/// That of the innermost member that holds the object, or else the file's own without its version and extension.
fn program_name(file: &str, object: &Object) -> String {
    let inside = object.path.strip_prefix(file).unwrap_or_default();
    let mut members = inside.rsplit(['(', ')']).filter_map(|member| Path::new(member).extension().map(|_| member));
    let member = members.find_map(|member| Path::new(member).file_stem()?.to_str());
    let stem = Path::new(file).file_name().and_then(|name| name.to_str()?.split('.').next());
    names::safe(member.or(stem).unwrap_or_default())
}

fn write(dir: &Path, folder: &str, visit: &Visit<'_>, sources: &dyn Sources) -> Result<Found> {
    let (object, root) = (visit.object, RelPath::confine(folder));
    let runtime = registry::named(&object.target).map_or("other", |runtime| runtime.id).into();
    let device = Device { id: object.target.clone(), name: object.target.clone(), runtime, ..Device::default() };
    let kernels = object.kernels.iter().map(|kernel| kernel.name.clone()).collect();
    let mut build = Build { status: Status::NotRebuilt, kernels, ..Build::begin(folder, &device) };
    let whole = root.join("program.bin");
    folder::write(dir, &whole, visit.bytes)?;

    let mut code = elf_kind(visit.bytes).map(|kind| (kind, whole.clone()));
    build.compiler = dwarf_check::inspect::producer(visit.bytes);
    for member in dwarf_check::members(visit.bytes) {
        let Some(kind) = elf_kind(&member.bytes) else { continue };
        folder::write(dir, &code.insert((kind, root.join("code"))).1, &member.bytes)?;
        build.compiler = dwarf_check::inspect::producer(&member.bytes);
    }
    build.program_binary = Some(whole);
    let own = code.map(|(kind, path)| (if kind == ElfKind::Linked { Stage::Binary } else { Stage::Object }, path));
    for &stage in Stage::ALL {
        let path = own.as_ref().filter(|(own, _)| *own == stage).map(|(_, path)| path.clone());
        let origin = match (&path, &own) {
            (Some(_), _) => Origin::Captured { tool: object.path.clone() },
            (None, Some(_)) => Origin::Unavailable { why: "the binary does not hold it".into() },
            (None, None) => {
                Origin::Unavailable { why: "the binary holds no machine code, as a driver has yet to make that".into() }
            }
        };
        build.stages.push(StageFile { stage, format: stage.format(), kernel: None, path, origin });
    }

    let home = object.kernels.iter().find_map(|kernel| Some(&kernel.first_line.as_ref()?.file));
    let mut files: Vec<_> = visit.sources.iter().collect();
    files.sort_by_key(|(path, _)| Some(path) != home);
    for (path, state) in &files {
        let is_source = path.extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found == *known));
        let copy = Build::source_root(folder).join(layout::home(path).as_path());
        let is_fit = *state == SourceState::Verified || *state == SourceState::Found && is_source;
        if let Some(text) = (is_fit && !build.sources.contains(&copy)).then(|| sources.read(path)).flatten() {
            folder::write(dir, &copy, &text)?;
            build.sources.push(copy);
        }
    }
    let changed = files.into_iter().filter(|(_, state)| *state == SourceState::Changed);
    Ok(Found { build, changed: changed.map(|(path, _)| path.clone()).collect() })
}
