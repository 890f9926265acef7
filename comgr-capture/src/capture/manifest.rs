//! What `manifest.json` holds. `docs/formats.md` describes the same keys for readers without Rust.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checksums::{Checksum, Entry};
use super::stage::{FileFormat, OtherStage, PASSES, Stage, StageFile};
use crate::device::Device;
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::files::document::{Document, Migration};
use crate::files::folder::RelPath;
use crate::files::names;
use crate::job::level::{DebugLevel, FailedLevel, PlainBuild};
use crate::job::recipe::Recipe;
use crate::source::layout::Tree;
use crate::types::signature::{ProgramVariables, Signature};

/// In each program's folder: the copies of its sources, each under its full path.
pub(crate) const SOURCES: &str = "sources";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format: u32,
    /// `ocldbg` and its version.
    pub tool: String,
    pub builds: Vec<Build>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving: Option<Moving>,
}

impl Manifest {
    pub fn new(builds: Vec<Build>) -> Self {
        Self { format: Self::VERSION, tool: concat!("ocldbg ", env!("CARGO_PKG_VERSION")).into(), builds, moving: None }
    }
}

/// Marks the manifest of a capture whose files are not yet in their places.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Moving {
    /// The hidden folder that holds the whole capture meanwhile.
    pub from: RelPath,
    /// The files that are to be removed or written.
    pub replaces: Vec<RelPath>,
}

impl Document for Manifest {
    const MIGRATIONS: &[Migration] = &[];
    const REMEDY: &str = "mend the file there, or move its folder away and make the capture again";

    fn set_aside_unknown(document: &mut Value) -> bool {
        let builds = document.get_mut("builds").and_then(Value::as_array_mut).into_iter().flatten();
        builds.filter_map(Value::as_object_mut).fold(false, |any, build| set_aside(build) | any)
    }
}

/// Moves the entries of a build that only a later release understands to where [`Build`] keeps them as they are.
fn set_aside(build: &mut Map<String, Value>) -> bool {
    /// serde's words for a name that it does not know. Any other error is damage, and is left to be reported.
    fn is_unknown<T: serde::de::DeserializeOwned>(value: &Value) -> bool {
        T::deserialize(value).is_err_and(|error| error.to_string().starts_with("unknown "))
    }

    let stages = build.get_mut("stages").and_then(Value::as_array_mut);
    let others: Vec<_> =
        stages.map(|stages| stages.extract_if(.., |file| is_unknown::<StageFile>(file)).collect()).unwrap_or_default();
    let mut any = !others.is_empty();
    if let Some(list) = build.entry("other_stages").or_insert(Value::Array(Vec::new())).as_array_mut() {
        list.extend(others);
    }
    for (key, is_unknown) in [
        ("recipe", is_unknown::<Recipe> as fn(&Value) -> bool),
        ("debug_level", is_unknown::<DebugLevel>),
        ("failed_levels", is_unknown::<Vec<FailedLevel>>),
        ("plain_build", is_unknown::<PlainBuild>),
    ] {
        if build.get(key).is_some_and(is_unknown) {
            let value = build.remove(key).unwrap_or_default();
            build.insert(format!("newer_{key}"), value);
            any = true;
        }
    }
    any
}

/// One program, built for one device.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Build {
    /// The program's name, unique in the capture but for other devices.
    pub program: String,
    /// What it was built for, and by which runtime.
    pub device: Device,
    /// The compiler, as it names itself in its output.
    pub compiler: Option<String>,
    /// The user's options.
    pub options: String,
    /// The options that were put after the user's.
    pub added_options: String,
    /// The environment variables that were set. `<scratch>` stands for the private temp folder.
    pub variables: BTreeMap<String, String>,
    /// Whether optimisation was asked to be left as the user's options have it.
    pub keep_opt: bool,
    /// The level that was used, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debug_level: Option<DebugLevel>,
    /// The levels that were tried first, each with its error.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_levels: Vec<FailedLevel>,
    /// The SHA-256 of all that went into the build, in hexadecimal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// For a release build: how its instructions compare with those of a build with the user's options alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_build: Option<PlainBuild>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seal: Option<Seal>,
    /// Whether it was taken from the earlier capture just now, and not built.
    #[serde(skip)]
    pub reused: bool,
    /// How the build ended.
    pub status: Status,
    /// The runtime's build log and, after a crash, the compiler's last words.
    pub log: String,
    /// The kernels' names.
    pub kernels: Vec<String>,
    /// Every stage in pipeline order: an entry for each file, or for its absence.
    pub stages: Vec<StageFile>,
    /// The stages that [`Stage`] has no name for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_stages: Vec<OtherStage>,
    /// The copies of the source and its headers.
    pub sources: Vec<RelPath>,
    /// How to build the program again from those copies.
    pub recipe: Option<Recipe>,
    /// The runtime's own binary, as `clCreateProgramWithBinary` takes it.
    pub program_binary: Option<RelPath>,
    /// The SPIR-V that the application gave the runtime, or that the runtime made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spirv: Option<RelPath>,
    /// The keys that a later release wrote, as they were.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
    /// The kernels' signatures, in a build that was made just now and asked for them.
    #[serde(skip)]
    pub(crate) signatures: Vec<Signature>,
    /// Likewise, whether it has program-scope variables.
    #[serde(skip)]
    pub(crate) program_variables: ProgramVariables,
    /// In a build that was made just now: the links by which the compiler knew include folders, each with its folder.
    #[serde(skip)]
    pub(crate) include_links: Vec<(PathBuf, PathBuf)>,
    /// In a build that was made just now: the temp folder that its debug information names, which a debugger will read.
    #[serde(skip)]
    pub(crate) _tree: Option<Arc<Tree>>,
}

/// What shows that a build may be used again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seal {
    /// The SHA-256 of the build's digest, the programs that made it, and their variables.
    pub inputs: String,
    /// That of its entry in the manifest, and of its files.
    pub crc32: u32,
}

impl Build {
    /// A build of which nothing is known yet. Until more is, the compiler has not come back.
    pub(crate) fn begin(program: &str, device: &Device) -> Self {
        Self {
            program: program.into(),
            device: device.clone(),
            compiler: None,
            options: String::new(),
            added_options: String::new(),
            variables: BTreeMap::new(),
            keep_opt: false,
            debug_level: None,
            failed_levels: Vec::new(),
            digest: None,
            plain_build: None,
            seal: None,
            reused: false,
            status: Status::Crashed,
            log: String::new(),
            kernels: Vec::new(),
            stages: Vec::new(),
            other_stages: Vec::new(),
            sources: Vec::new(),
            recipe: None,
            program_binary: None,
            spirv: None,
            unknown: Map::new(),
            signatures: Vec::new(),
            program_variables: ProgramVariables::Unknown,
            include_links: Vec::new(),
            _tree: None,
        }
    }

    pub(crate) fn buildable(&self) -> Result<&Recipe> {
        Ok(self.recipe.as_ref().ok_or_else(|| Problem::NoSource { program: self.program.clone() })?)
    }

    /// The folder of a program's source copies.
    pub(crate) fn source_root(program: &str) -> RelPath {
        RelPath::confine(program).join(SOURCES)
    }

    /// The folder of this build's stages, and the start of their names.
    pub(crate) fn stem(&self) -> String {
        format!("{0}/{1}/{0}", self.program, names::safe(&self.device.id))
    }

    /// Its files in the capture.
    pub fn paths(&self) -> Vec<RelPath> {
        let stages = self.stages.iter().map(|file| &file.path).chain(self.other_stages.iter().map(|file| &file.path));
        stages.chain([&self.program_binary, &self.spirv]).flatten().chain(&self.sources).cloned().collect()
    }

    /// The checksum of its entry, and of its files in `dir`.
    pub(crate) fn checksum(&self, dir: &Path) -> Result<u32> {
        let mut crc = crc32fast::Hasher::new();
        crc.update(&serde_json::to_vec(&Self { seal: None, ..self.clone() }).context("read", dir)?);
        for path in self.paths() {
            let Checksum { size, crc32 } = Entry::of_file(dir, path)?.checksum;
            crc.combine(&crc32fast::Hasher::new_with_initial_len(crc32, size));
            crc.update(&size.to_le_bytes());
        }
        Ok(crc.finalize())
    }

    /// Whether its seal proves it to be as it was written in `dir`.
    pub(crate) fn is_intact(&self, dir: &Path) -> bool {
        self.seal.as_ref().is_some_and(|seal| self.checksum(dir).is_ok_and(|now| now == seal.crc32))
    }

    /// The files that its sources are copies of.
    pub fn originals(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.iter().filter_map(|copy| {
            let mut parts = copy.as_path().iter();
            (parts.nth(1)? == SOURCES).then(|| Path::new("/").join(parts))
        })
    }

    /// Every path that it holds, those of its recipe too.
    pub(crate) fn paths_mut(&mut self) -> Vec<&mut RelPath> {
        let stages = self.stages.iter_mut().map(|file| &mut file.path);
        let files = stages.chain(self.other_stages.iter_mut().map(|file| &mut file.path));
        let mut paths: Vec<_> = files.chain([&mut self.program_binary, &mut self.spirv]).flatten().collect();
        paths.extend(&mut self.sources);
        if let Some(recipe) = &mut self.recipe {
            paths.extend(
                recipe.units.iter_mut().flat_map(|unit| unit.sources.iter_mut().chain(unit.headers.values_mut())),
            );
            paths.push(&mut recipe.root);
        }
        paths
    }

    /// The macros that its options define, as name and value. A name may have parameters.
    pub fn defines(&self) -> BTreeMap<String, String> {
        let options = crate::source::options::Options::parse(&self.options);
        options.defines().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Whether the optimiser may have run, whatever was asked for.
    pub fn is_optimised(&self) -> bool {
        self.debug_level.map_or(self.keep_opt, DebugLevel::is_optimised)
    }

    /// The files of one stage that have the given format.
    pub fn files(&self, stage: Stage, format: FileFormat) -> impl Iterator<Item = &StageFile> {
        self.stages.iter().filter(move |file| file.stage == stage && file.format == format && file.path.is_some())
    }

    /// The entry for the IR after each pass, if that was asked for. Without a path, its `why` has the reason.
    pub fn passes(&self) -> Option<&OtherStage> {
        self.other_stages.iter().find(|entry| entry.stage == PASSES)
    }

    /// The files that hold the finished code: the program binary or, where there is none, the `binary` stage.
    pub fn code_files(&self) -> Vec<&RelPath> {
        let linked = || self.files(Stage::Binary, FileFormat::So).filter_map(|file| file.path.as_ref()).collect();
        self.program_binary.as_ref().map_or_else(linked, |binary| vec![binary])
    }
}

/// How a build ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The runtime built it from source.
    Built,
    /// The runtime refused it; the log says why.
    Failed,
    /// The process died during the build.
    Crashed,
    /// The build was stopped at the time limit.
    TimedOut,
    /// The application loaded it as a binary or as SPIR-V, so it is kept as it came.
    NotRebuilt,
}

impl Status {
    /// Whether the build gave a program.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Built | Self::NotRebuilt)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Built => "built",
            Self::Failed => "build failed",
            Self::Crashed => "compiler crashed",
            Self::TimedOut => "build timed out",
            Self::NotRebuilt => "not rebuilt",
        })
    }
}
