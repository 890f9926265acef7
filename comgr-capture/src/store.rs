//! Turns what a build left behind into files of a capture, and into its entry in the manifest.

use std::collections::BTreeSet;
use std::path::Path;

use object::{Object, ObjectSection};

use crate::ahead::{self, Printed};
use crate::capture::{Build, FileFormat, Origin, SOURCES, SourceCopies, Stage, StageFile, Status};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::folder::{self, RelPath};
use crate::names;
use crate::runtime::{Derivation, Found};
use crate::scratch::Scratch;
use crate::source::headers::is_source_file;
use crate::source::{Recipe, SourceFile};
use crate::worker::{Failure, Request, Worker};

impl Build {
    /// A build of which nothing is known yet. Until more is, the compiler has not come back.
    pub(crate) fn begin(program: &str, device: &Device) -> Self {
        Self {
            program: program.into(),
            device: device.clone(),
            compiler: None,
            options: String::new(),
            added_options: String::new(),
            variables: Default::default(),
            keep_opt: false,
            status: Status::Crashed,
            log: String::new(),
            kernels: Vec::new(),
            stages: Vec::new(),
            sources: Vec::new(),
            recipe: None,
            program_binary: None,
            spirv: None,
        }
    }

    pub(crate) fn buildable(&self) -> Result<&Recipe> {
        let program = &self.program;
        self.recipe
            .as_ref()
            .ok_or_else(|| Error::Usage(format!("{program} was captured without source to build it from")))
    }

    /// The folder of the program's source copies.
    pub(crate) fn source_root(&self) -> RelPath {
        RelPath::confine(&self.program).join(SOURCES)
    }

    /// The folder of this build's stages, and the start of their names.
    fn stem(&self) -> String {
        format!("{0}/{1}/{0}", self.program, names::safe(&self.device.id))
    }
}

/// Copies sources into the capture in `dir`, each under its full path. Gives the paths of the copies.
pub(crate) fn sources<'a>(
    dir: &Path,
    root: &RelPath,
    files: impl IntoIterator<Item = &'a SourceFile>,
) -> Result<Vec<RelPath>> {
    let copy = |file: &SourceFile| {
        let path = root.join(&file.name);
        folder::write(dir, &path, &file.text).map(|_| path)
    };
    files.into_iter().map(copy).collect()
}

/// Copies the files that hold the build's code and have no copy yet: headers whose names only a preprocessor can work
/// out, and headers that the compiler knew by a link in `scratch`.
pub(crate) fn missed_sources(dir: &Path, build: &mut Build, scratch: &Scratch) -> Result<()> {
    let copies = SourceCopies { dir, build };
    let named: BTreeSet<_> = copies.check()?.into_iter().flat_map(|r| r.objects).flat_map(|o| o.files).collect();
    let runtime = build.device.runtime_module();
    let is_temp = |name: &Path| name.canonicalize().is_ok_and(|real| real.starts_with(scratch.path()));
    let missed = named.iter().filter(|name| copies.find(name).is_none() && is_source_file(name));
    let missed = missed.filter(|name| !is_temp(name) && !runtime.owns_header(name));
    let missed: Vec<_> = missed.filter_map(|name| SourceFile::read(name).ok()).collect();
    build.sources.extend(sources(dir, &build.source_root(), &missed)?);
    Ok(())
}

/// Writes the program binary and the captured stages.
pub(crate) fn captured(dir: &Path, build: &mut Build, found: Vec<Found>, binary: &[u8]) -> Result<()> {
    if !binary.is_empty() {
        let path = RelPath::confine(format!("{}.program.bin", build.stem()));
        folder::write(dir, &path, binary)?;
        build.program_binary = Some(path);
    }
    build.compiler = found.iter().find_map(|found| compiler(&found.bytes));
    for Found { stage, tool, kernel, bytes } in found {
        let path = fresh_path(build, stage, kernel.as_deref());
        folder::write(dir, &path, &bytes)?;
        let origin = Origin::Captured { tool: tool.into() };
        build.stages.push(StageFile { stage, format: stage.format(), kernel, path: Some(path), origin });
    }
    Ok(())
}

fn fresh_path(build: &Build, stage: Stage, kernel: Option<&str>) -> RelPath {
    let kernel = kernel.map(|name| format!(".{}", names::safe(name))).unwrap_or_default();
    let wanted = format!("{}.{}-{stage}{kernel}", build.stem(), stage as u8 + 1);
    let paths = build.stages.iter().filter(|file| file.stage == stage).filter_map(|file| file.path.as_ref());
    let mut taken: BTreeSet<_> = paths.map(|path| path.as_path().with_extension("").display().to_string()).collect();
    RelPath::confine(format!("{}.{}", names::unique(&wanted, &mut taken), stage.format().extension()))
}

/// The compiler's name, from the string that it leaves in an object's `.comment` or DWARF.
fn compiler(object: &[u8]) -> Option<String> {
    let file = object::File::parse(object).ok()?;
    let sections = [".comment", ".debug_str"].into_iter().filter_map(|name| file.section_by_name(name)?.data().ok());
    let mut strings = sections.flat_map(|data| data.split(|&byte| byte == 0)).map(String::from_utf8_lossy);
    strings.find(|text| text.contains("clang ") || text.contains(" Compiler ")).map(Into::into)
}

/// Derives what text can be derived from the captured bitcode, and gives every stage still missing its reason.
pub(crate) fn complete(dir: &Path, build: &mut Build, worker: &mut Worker, printed: &[Printed]) -> Result<()> {
    let runtime = build.device.runtime_module();
    let bitcode: Vec<_> = build.stages.iter().filter(|file| file.format == FileFormat::Bc).cloned().collect();
    for file in bitcode {
        let Some(from) = &file.path else { continue };
        let text = RelPath::confine(from.as_path().with_extension(FileFormat::Ll.extension()));
        let mut wanted = vec![(Derivation::IrText, file.stage, FileFormat::Ll, text)];
        if file.stage == Stage::Ir && runtime.derives_assembly() {
            let path = fresh_path(build, Stage::Asm, file.kernel.as_deref());
            wanted.push((Derivation::Assembly, Stage::Asm, FileFormat::S, path));
        }
        for (what, stage, format, path) in wanted {
            let (from, to) = (dir.join(from.as_path()), dir.join(path.as_path()));
            let ready = (what == Derivation::IrText).then(|| ahead::take(printed, &from, &to)).flatten();
            let request = Request::Derive { device: build.device.clone(), what, from, to };
            let (path, origin) = match ready.map_or_else(|| worker.call(&request), Ok) {
                Ok(how) => (Some(path), Origin::Derived { how }),
                Err(Failure::Interrupted) => return Err(Error::Interrupted),
                Err(failure) => (None, Origin::Unavailable { why: Error::from(failure).to_string() }),
            };
            build.stages.push(StageFile { stage, format, kernel: file.kernel.clone(), path, origin });
        }
    }

    for &stage in Stage::ALL {
        if build.stages.iter().all(|file| file.stage != stage) {
            let why = match build.status {
                Status::Built => runtime.gap(stage).into(),
                Status::NotRebuilt => "the application gave the runtime a binary, not source".into(),
                status => format!("{status}, and left no such file"),
            };
            let origin = Origin::Unavailable { why };
            build.stages.push(StageFile { stage, format: stage.format(), kernel: None, path: None, origin });
        }
    }
    build.stages.sort_by(|a, b| (a.stage, &a.kernel, a.format).cmp(&(b.stage, &b.kernel, b.format)));
    Ok(())
}
