//! One kernel launch, described in a file: made from the command line or recorded, then run or debugged.

pub(crate) mod data;
pub(crate) mod element;
pub(crate) mod file;
pub(crate) mod image;
mod request;
mod signature;

use std::path::Path;

pub use element::Element;
pub use file::Launch;
pub use request::{ArgumentSpec, LaunchRequest};
pub use signature::{Parameter, ParameterKind, Signature};

use crate::capture::{Build, SOURCES};
use crate::device::Device;
use crate::environment::{self, Wanted};
use crate::error::Result;
use crate::folder::{self, RelPath};
use crate::inferior::Inferior;
use crate::scratch::Scratch;
use crate::source::{Recipe, Text};
use crate::worker::{self, Execution, Job};

impl Launch {
    /// A process that builds the program for debugging and runs the launch once.
    ///
    /// `prelude` is OpenCL C that goes before each unit's text, and does not move its line numbers.
    pub fn inferior(&self, device: &Device, text: Text, keep_opt: bool, prelude: &str) -> Result<Inferior> {
        let (scratch, wanted) = (Scratch::new()?, Wanted { debug_options: true, keep_opt, stages: false });
        let job = Job { prelude: prelude.into(), ..self.job(device, text, wanted, &scratch)? };
        let arguments = worker::execute_arguments(&Execution { job, file: self.path.clone(), outputs: None })?;
        let mut variables = environment::of_all_runtimes(&scratch, wanted);
        variables.insert("TMPDIR".into(), scratch.temp().display().to_string());
        Ok(Inferior::new(worker::executable()?, arguments.map(Into::into).into(), variables, scratch.into()))
    }

    /// The job of building the program on `device`, without the options that only other runtimes know.
    pub(crate) fn job(&self, device: &Device, text: Text, wanted: Wanted, scratch: &Scratch) -> Result<Job> {
        let mut job = Job::new(&self.description.program, self.dir(), text, device, wanted, scratch)?;
        for unit in &mut job.program.units {
            unit.options.retain_words(|word| !crate::runtime::is_foreign_option(word, device));
        }
        Ok(job)
    }
}

/// Copies a build's sources from the capture in `dir` to `home/files`, and gives their recipe relative to `home`.
pub(crate) fn copy_program(dir: &Path, build: &Build, home: &RelPath, files: &RelPath) -> Result<Recipe> {
    let mut recipe = build.buildable()?.clone();
    let moved = |copy: &RelPath| files.join(copy.as_path().strip_prefix(&build.program).unwrap_or(copy.as_path()));
    for copy in &build.sources {
        folder::write(dir, &home.join(moved(copy).as_path()), &folder::read(dir, copy)?)?;
    }
    for unit in &mut recipe.units {
        for copy in unit.sources.iter_mut().chain(unit.headers.values_mut()) {
            *copy = moved(copy);
        }
    }
    recipe.root = files.join(SOURCES);
    Ok(recipe)
}
