//! What `prepare` is asked to build.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::capture::Capture;
use crate::capture::manifest::Build;
use crate::device::Device;
use crate::error::Result;
use crate::job::recipe::Recipe;
use crate::launch::file::Launch;

/// What to build, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The OpenCL C files. Each is one program.
    pub files: Vec<PathBuf>,
    /// Further programs, each with options of its own.
    pub programs: Vec<PlannedProgram>,
    /// The devices, from [`Builder::devices`](crate::Builder::devices). Each file is built for each.
    pub devices: Vec<Device>,
    /// Folders to search for headers.
    pub includes: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further options, as an application would pass them to `clBuildProgram`.
    pub options: String,
    /// How many builds run at once. By default, one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Whether the kernels are to be launched, which takes their signatures.
    pub for_launch: bool,
    /// Whether to build the code that ships: line tables alone are added, and the code is compared with a plain build's.
    pub release: bool,
    /// Whether to build even what the earlier capture holds unchanged.
    pub force: bool,
    /// The kernels whose IR is also to be kept after each pass of the compiler, which takes a second build. An empty list
    /// stands for all.
    pub passes: Option<Vec<String>>,
}

impl Plan {
    /// How many builds it asks for, if it names nothing twice.
    pub fn count(&self) -> usize {
        let planned = self.programs.iter().map(|program| self.devices_of(program).len());
        self.files.len() * self.devices.len() + planned.sum::<usize>()
    }

    pub(super) fn devices_of<'a>(&'a self, program: &'a PlannedProgram) -> &'a [Device] {
        if program.devices.is_empty() { &self.devices } else { &program.devices }
    }
}

/// One program of a [`Plan`]. The plan's include folders come before its own, and the plan's other options after.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedProgram {
    /// Its name in the capture, once that is made safe and unique.
    pub name: String,
    /// Folders to search for headers.
    pub includes: Vec<PathBuf>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further options, as an application would pass them to `clBuildProgram`.
    pub options: String,
    /// Where relative include folders start. By default, the working directory.
    pub directory: PathBuf,
    /// The devices to build it for, in place of the plan's.
    pub devices: Vec<Device>,
    pub(super) text: PlannedText,
}

#[derive(Clone, Debug)]
pub(super) enum PlannedText {
    File(PathBuf),
    /// The copies in a folder.
    Recipe(PathBuf, Recipe),
}

impl PlannedProgram {
    /// An OpenCL C file.
    pub fn of_file(file: &Path) -> Self {
        Self::new(&file.file_stem().unwrap_or_default().to_string_lossy(), PlannedText::File(file.into()))
    }

    /// The program of a build, from the capture's copies and with the options that it had.
    pub fn of_build(capture: &Capture, build: &Build) -> Result<Self> {
        Ok(Self::new(&build.program, PlannedText::Recipe(capture.dir().into(), build.buildable()?.clone())))
    }

    /// The program of a launch.
    pub fn of_launch(launch: &Launch) -> Self {
        Self::new(launch.kernel(), PlannedText::Recipe(launch.dir().into(), launch.description.program.clone()))
    }

    fn new(name: &str, text: PlannedText) -> Self {
        Self {
            name: name.into(),
            includes: Vec::new(),
            defines: Vec::new(),
            options: String::new(),
            directory: PathBuf::new(),
            devices: Vec::new(),
            text,
        }
    }
}
