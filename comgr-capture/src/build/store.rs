//! Turns what a build left behind into files of a capture, and into its entry in the manifest.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::compile::Compilation;
use super::early_text::{self, EarlyText};
use super::request::include_links;
use crate::capture::SourceCopies;
use crate::capture::manifest::{Build, Status};
use crate::capture::stage::{FileFormat, Origin, OtherStage, PASSES, SPIRV, Stage, StageFile};
use crate::error::{Error, Result};
use crate::files::folder::{self, RelPath};
use crate::files::names::{self, Namer};
use crate::job::recipe::{Recipe, Unit};
use crate::job::{Job, Program, Source};
use crate::runtime::behaviour::Derivation;
use crate::runtime::behaviour::{Harvested, OtherFile};
use crate::source::SourceFile;
use crate::source::headers;
use crate::source::layout::{self, Layout};
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::Derive;

/// A program whose sources are in a capture, ready to be built for any device.
#[derive(Clone)]
pub(crate) struct StoredProgram {
    pub name: String,
    /// The user's options.
    pub options: String,
    /// Its `source` stage.
    pub texts: Vec<Harvested>,
    pub copies: Vec<RelPath>,
    pub recipe: Recipe,
}

impl StoredProgram {
    /// Copies a program that is all files into the capture in `dir`.
    pub fn from_files(dir: &Path, name: &str, program: &Program) -> Result<Self> {
        let root = Build::source_root(name);
        let paths = |source: &Source| match source {
            Source::Files(paths) => paths.clone(),
            Source::Text(_) => Vec::new(),
        };
        let copies_of =
            |source: &Source| paths(source).into_iter().map(|path| root.join(layout::home(&path).as_path()));
        let units = program.units.iter().map(|unit| Unit {
            sources: copies_of(&unit.source).collect(),
            options: unit.options.to_string(),
            headers: unit
                .headers
                .iter()
                .flat_map(|(name, file)| copies_of(file).map(|copy| (name.clone(), copy)))
                .collect(),
        });
        let recipe = Recipe {
            units: units.collect(),
            link_options: program.link_options.clone(),
            root: root.clone(),
            layout: Layout::default(),
        };
        let sources = program.units.iter().flat_map(|unit| paths(&unit.source));
        let texts = sources.filter_map(|path| program.files.iter().find(|file| file.name == path));
        Ok(Self {
            name: name.into(),
            options: recipe.units.first().map(|unit| unit.options.clone()).unwrap_or_default(),
            texts: texts.map(|file| Harvested::new(Stage::Source, "the user's file", file.text.clone())).collect(),
            copies: copy_sources(dir, &root, &program.files)?,
            recipe,
        })
    }

    /// Writes what came of `job`, which is of this program, into the capture in `dir`.
    pub fn capture(&self, dir: &Path, job: &Job, compilation: Compilation) -> Result<CapturedBuild> {
        let Compilation {
            digest,
            level,
            failed_levels,
            plain_build,
            added_options,
            variables,
            status,
            log,
            kernels,
            signatures,
            program_variables,
            binary,
            stages,
            other_stages,
            scratch,
            early_texts,
        } = compilation;
        let mut build = Build {
            options: self.options.clone(),
            added_options,
            variables,
            keep_opt: job.level.is_optimised(),
            debug_level: Some(level),
            failed_levels,
            digest: Some(digest),
            plain_build,
            _tree: job.program.tree.clone(),
            status,
            log,
            kernels,
            sources: self.copies.clone(),
            recipe: Some(self.recipe.clone()),
            signatures,
            program_variables,
            include_links: include_links(job, &scratch),
            ..Build::begin(&self.name, &job.device)
        };
        let preprocessed = stages.iter().filter(|file| file.stage == Stage::Preprocessed);
        let entered = preprocessed.flat_map(|file| headers::in_preprocessed(&file.bytes)).collect();
        write_stages(dir, &mut build, self.texts.iter().cloned().chain(stages).collect(), &binary)?;
        other_stages.into_iter().try_for_each(|file| write_other_stage(dir, &mut build, file))?;
        let had_surprises = self.complete_sources(dir, &mut build, &job.program, entered, &scratch)?;
        Ok(CapturedBuild { build, had_surprises, early_texts })
    }

    /// Copies what the compiler has read and has no copy yet, and notes how the files lay. The compiler's own word for
    /// what it has read is in `named` and in the debug information. Gives whether the scan had missed any of it.
    fn complete_sources(
        &self,
        dir: &Path,
        build: &mut Build,
        program: &Program,
        mut named: BTreeSet<PathBuf>,
        scratch: &Path,
    ) -> Result<bool> {
        let reports = SourceCopies { dir, build }.check()?;
        named.extend(reports.into_iter().flat_map(|report| report.objects).flat_map(|object| object.files));
        let runtime = build.device.facts();
        let is_users = |real: PathBuf| real.is_file() && !real.starts_with(scratch);
        named.retain(|name| !runtime.owns_header(name) && name.canonicalize().is_ok_and(is_users));

        // An include folder with an awkward name is known by a link in `scratch`, which is ours.
        let walked = named.iter().filter(|name| !name.starts_with(scratch) || layout::goes_up(name));
        let names: Vec<_> = program.files.iter().map(|file| &file.name).chain(walked).map(PathBuf::as_path).collect();
        let texts = self.texts.iter().map(|text| &text.bytes).chain(program.files.iter().map(|file| &file.text));
        if let Some(recipe) = &mut build.recipe {
            recipe.layout = Layout::of(&names, texts.map(Vec::as_slice));
        }

        let copies = SourceCopies { dir, build };
        let (missed, too_large): (Vec<_>, Vec<_>) =
            named.iter().filter(|name| copies.find(name).is_none()).partition(|name| headers::is_source_file(name));
        build.log.extend(too_large.into_iter().map(|name| format!("\nwarning: {}", headers::left_out(name))));
        let missed: Vec<_> = missed.into_iter().filter_map(|name| SourceFile::read(name).ok()).collect();
        let mut copies = copy_sources(dir, &Build::source_root(&build.program), &missed)?;
        copies.retain(|copy| !build.sources.contains(copy));
        build.sources.extend(copies);
        let scanned: BTreeSet<_> = program.files.iter().filter_map(|file| file.name.canonicalize().ok()).collect();
        Ok(named.iter().filter_map(|name| name.canonicalize().ok()).any(|real| !scanned.contains(&real)))
    }
}

/// A build with the stages that its runtime wrote, and not yet those that are derived from them.
pub(crate) struct CapturedBuild {
    pub build: Build,
    /// Whether the compiler read a file that the job did not list.
    pub had_surprises: bool,
    early_texts: Vec<EarlyText>,
}

impl From<Build> for CapturedBuild {
    fn from(build: Build) -> Self {
        Self { build, had_surprises: false, early_texts: Vec::new() }
    }
}

/// Copies sources into the capture in `dir`, each under its full path. Gives the paths of the copies.
pub(crate) fn copy_sources<'a>(
    dir: &Path,
    root: &RelPath,
    files: impl IntoIterator<Item = &'a SourceFile>,
) -> Result<Vec<RelPath>> {
    let mut seen = BTreeSet::new();
    let copies = files
        .into_iter()
        .map(|file| (root.join(layout::home(&file.name).as_path()), file))
        .filter(|(path, _)| seen.insert(path.clone()));
    copies.map(|(path, file)| folder::write(dir, &path, &file.text).map(|_| path)).collect()
}

/// Writes the program binary and the harvested stages.
pub(crate) fn write_stages(dir: &Path, build: &mut Build, stages: Vec<Harvested>, binary: &[u8]) -> Result<()> {
    if !binary.is_empty() {
        let path = RelPath::confine(format!("{}.program.bin", build.stem()));
        folder::write(dir, &path, binary)?;
        build.program_binary = Some(path);
    }
    build.compiler = stages.iter().find_map(|file| dwarf_check::inspect::producer(&file.bytes));
    for Harvested { stage, format, tool, kernel, bytes } in stages {
        let path = fresh_path(build, stage, format, kernel.as_deref());
        folder::write(dir, &path, &bytes)?;
        let origin = Origin::Captured { tool: tool.into() };
        build.stages.push(StageFile { stage, format, kernel, path: Some(path), origin });
    }
    Ok(())
}

/// Writes the IR after each pass, or why there is none.
pub(crate) fn write_passes(dir: &Path, build: &mut Build, passes: Result<OtherFile, String>) -> Result<()> {
    build.other_stages.retain(|entry| entry.stage != PASSES);
    match passes {
        Ok(file) => write_other_stage(dir, build, file)?,
        Err(why) => {
            let rest = [("origin".into(), "unavailable".into()), ("why".into(), why.into())].into_iter().collect();
            build.other_stages.push(OtherStage { stage: PASSES.into(), path: None, rest });
        }
    }
    Ok(())
}

fn write_other_stage(dir: &Path, build: &mut Build, file: OtherFile) -> Result<()> {
    let OtherFile { stage, extension, tool, kernel, bytes } = file;
    let of_kernel = kernel.as_ref().map(|name| format!(".{}", names::safe(name))).unwrap_or_default();
    let paths = build.other_stages.iter().filter_map(|file| file.path.as_ref());
    let mut taken: Namer = paths.map(|path| path.as_path().with_extension("").display().to_string()).collect();
    let path =
        RelPath::confine(format!("{}.{extension}", taken.unique(&format!("{}.{stage}{of_kernel}", build.stem()))));
    folder::write(dir, &path, &bytes)?;
    if stage == SPIRV {
        build.spirv = Some(path.clone());
    }
    let keys = [
        ("format", Some(extension)),
        ("origin", Some("captured")),
        ("tool", Some(tool)),
        ("kernel", kernel.as_deref()),
    ];
    let rest = keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
    build.other_stages.push(OtherStage { stage: stage.into(), path: Some(path), rest });
    Ok(())
}

fn fresh_path(build: &Build, stage: Stage, format: FileFormat, kernel: Option<&str>) -> RelPath {
    let kernel = kernel.map(|name| format!(".{}", names::safe(name))).unwrap_or_default();
    let wanted = format!("{}.{}-{stage}{kernel}", build.stem(), stage.number());
    let paths = build.stages.iter().filter(|file| file.stage == stage).filter_map(|file| file.path.as_ref());
    let mut taken: Namer = paths.map(|path| path.as_path().with_extension("").display().to_string()).collect();
    RelPath::confine(format!("{}.{}", taken.unique(&wanted), format.extension()))
}

impl CapturedBuild {
    /// Derives what text can be derived from the bitcode, and gives every stage still missing its reason.
    pub fn complete(self, dir: &Path, worker: &mut Worker) -> Result<Build> {
        let Self { mut build, early_texts, .. } = self;
        let runtime = build.device.facts();
        let bitcode: Vec<_> = build.stages.iter().filter(|file| file.format == FileFormat::Bc).cloned().collect();
        for file in bitcode {
            let Some(from) = &file.path else { continue };
            let text = RelPath::confine(from.as_path().with_extension(FileFormat::Ll.extension()));
            let mut wanted = vec![(Derivation::IrText, file.stage, FileFormat::Ll, text)];
            if file.stage == Stage::Ir && runtime.stages.derives_assembly {
                let path = fresh_path(&build, Stage::Asm, FileFormat::S, file.kernel.as_deref());
                wanted.push((Derivation::Assembly, Stage::Asm, FileFormat::S, path));
            }
            for (what, stage, format, path) in wanted {
                let (from, to) = (dir.join(from.as_path()), dir.join(path.as_path()));
                let ready = (what == Derivation::IrText).then(|| early_text::take(&early_texts, &from, &to)).flatten();
                let request =
                    Derive { device: build.device.clone(), what, from: from.as_path().into(), to: to.as_path().into() };
                let (path, origin) = match ready.map_or_else(|| worker.ask(request), Ok) {
                    Ok(how) => (Some(path), Origin::Derived { how: how.0 }),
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
        Ok(build)
    }
}
