//! A build with debug information that is about to run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::executable::Executable;
use super::inferior::Inferior;
use crate::capture::manifest::Build;
use crate::capture::{Capture, SourceCopies};
use crate::error::problem::Problem;
use crate::error::{IoContext, Result};
use crate::files::folder::{self, RelPath};
use crate::job::level::DebugLevel;
use crate::job::scratch::Scratch;
use crate::launch::file::Launch;
use crate::source::options::join;
use crate::worker::protocol::Binary;

/// A build whose very binary is loaded when a launch runs, so that what was checked is what runs.
#[derive(Debug)]
pub struct DebugBuild {
    build: Build,
    report: Option<dwarf_check::Report>,
    /// It holds the binary.
    scratch: Arc<Scratch>,
}

/// The binary's name in the scratch folder.
const BINARY: &str = "program.bin";

impl DebugBuild {
    /// A build of a capture that was made just now, from a [`Plan`](crate::Plan) that asked for signatures.
    pub fn captured(capture: &Capture, build: &Build) -> Result<Self> {
        Self::new(capture.dir(), build.clone(), Scratch::new()?)
    }

    /// A build whose files are in `dir`.
    pub(crate) fn new(dir: &Path, build: Build, scratch: Scratch) -> Result<Self> {
        if let Some(binary) = &build.program_binary {
            let from = folder::locate(dir, binary)?;
            std::fs::copy(&from, scratch.path().join(BINARY)).context("copy", &from)?;
        }
        Ok(Self { report: SourceCopies { dir, build: &build }.check()?, build, scratch: scratch.into() })
    }

    /// The build. Its files are not for reading.
    pub fn build(&self) -> &Build {
        &self.build
    }

    /// The verdict on its binary, if it has one.
    pub fn report(&self) -> Option<&dwarf_check::Report> {
        self.report.as_ref()
    }

    /// The folders that its debug information knows by another name: that name, and the folder.
    pub fn renamed_folders(&self) -> &[(PathBuf, PathBuf)] {
        &self.build.include_links
    }

    /// Its very binary, to run launches in a worker.
    pub fn executable(&self) -> Result<Executable> {
        Ok(Executable::of_binary(&self.build, self.binary()?, self.scratch.clone()))
    }

    /// A process that loads the binary and runs `launch` once.
    pub fn inferior(&self, launch: &Launch) -> Result<Inferior> {
        let signature = self.executable()?.signature(launch.kernel())?.cloned();
        Inferior::of_launch(&self.build.device, self.binary()?, signature, launch, self.scratch.clone())
    }

    fn binary(&self) -> Result<Binary> {
        let build = &self.build;
        if !build.status.is_success() {
            return Err(Problem::DoesNotBuild { device: build.device.to_string(), log: build.diagnostics() }.into());
        }
        let file = folder::locate(self.scratch.path(), &RelPath::confine(BINARY))?;
        let options = build.load_options(build.debug_level.unwrap_or(DebugLevel::Plain));
        Ok(Binary { file: file.as_path().into(), options })
    }
}

impl Build {
    /// The options with which a binary of its program is loaded, if that was built at `level`.
    pub(crate) fn load_options(&self, level: DebugLevel) -> String {
        let runtime = self.device.facts();
        let repeated = runtime.levels_from(level).next().filter(|_| runtime.options.repeated);
        join([repeated.map_or("", |(_, options)| options), runtime.uniformity_options(&self.options)])
    }
}
