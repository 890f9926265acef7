//! A build that is about to run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inferior::Inferior;
use crate::data::capture::{Capture, SourceCopies};
use crate::data::device::Device;
use crate::data::error::{IoContext, Result};
use crate::data::folder::{self, RelPath};
use crate::data::job::Program;
use crate::data::launch::file::Launch;
use crate::data::level::DebugLevel;
use crate::data::manifest::Build;
use crate::data::problem::Problem;
use crate::data::protocol::{Code, Execute};
use crate::data::recipe::Text;
use crate::data::refusal::Refusal;
use crate::data::scratch::Scratch;
use crate::data::signature::Signature;

/// A build whose very binary is loaded when a launch runs, so that what was checked is what runs.
#[derive(Debug)]
pub struct Executable {
    build: Build,
    report: Option<dwarf_check::Report>,
    /// It holds the binary.
    scratch: Arc<Scratch>,
}

/// The binary's name in the scratch folder.
const BINARY: &str = "program.bin";

impl Executable {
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

    /// A process that loads the binary and runs `launch` once.
    pub fn inferior(&self, launch: &Launch) -> Result<Inferior> {
        Inferior::of_launch(self.request(launch)?, launch, self.scratch.clone())
    }

    pub(super) fn request(&self, launch: &Launch) -> Result<Execute> {
        let build = &self.build;
        if !build.status.is_success() {
            return Err(Problem::DoesNotBuild { device: build.device.to_string(), log: build.diagnostics() }.into());
        }
        let file = folder::locate(self.scratch.path(), &RelPath::confine(BINARY))?;
        let code = Code::Binary { file: file.as_path().into(), options: build.load_options().into() };
        Ok(launch.request(&build.device, code, &build.kernels, &build.signatures)?)
    }
}

impl Build {
    /// The options with which its binary is loaded.
    pub(crate) fn load_options(&self) -> &'static str {
        let (runtime, level) = (self.device.facts(), self.debug_level.unwrap_or(DebugLevel::Plain));
        runtime.levels_from(level).next().filter(|_| runtime.options.repeated).map_or("", |(_, options)| options)
    }
}

impl Launch {
    /// Its program, without the options that only other runtimes than that of `device` know.
    pub(crate) fn program(&self, device: &Device, text: Text) -> Result<Program> {
        let mut program = self.description.program.program(self.dir(), text)?;
        for unit in &mut program.units {
            unit.options.retain_words(|word| !device.is_foreign_option(word));
        }
        Ok(program)
    }

    /// The request that runs it from `code`, which has these kernels.
    pub(super) fn request(
        &self,
        device: &Device,
        code: Code,
        kernels: &[String],
        signatures: &[Signature],
    ) -> Result<Execute, Refusal> {
        let name = self.kernel();
        if !kernels.iter().any(|kernel| kernel == name) {
            return Err(Refusal::NoSuchKernel { name: name.into(), kernels: kernels.into() });
        }
        Ok(Execute {
            device: device.clone(),
            code,
            signature: signatures.iter().find(|signature| signature.kernel == name).cloned(),
            launch_file: self.path.as_path().into(),
            outputs: None,
            has_probes: false,
        })
    }
}
