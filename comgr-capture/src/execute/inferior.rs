//! A process for a debugger to start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::device::Device;
use crate::error::Result;
use crate::files::folder::{self, RelPath};
use crate::job::Variables;
use crate::job::scratch::Scratch;
use crate::launch::file::Launch;
use crate::runtime::variables;
use crate::types::signature::Signature;
use crate::worker::protocol::{Binary, Code, ExecuteFile};
use crate::worker::role;

/// A program, and the environment in which its kernels can be debugged.
///
/// The variables name temp folders that live as long as this value does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inferior {
    /// The executable.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// The variables to set. They are for this process alone, not for the debugger that starts it.
    pub variables: Variables,
    /// The variables to remove.
    pub unset: Vec<&'static str>,
    /// What it runs, if it is a worker of ours.
    launch: Option<ExecuteFile>,
    /// That launch, if its files are in a temp folder.
    changed: Option<Box<Launch>>,
    scratch: Arc<Scratch>,
}

fn arguments(launch: &ExecuteFile) -> Vec<OsString> {
    vec![role::EXECUTE.into(), serde_json::to_string(launch).expect("requests are strings and numbers").into()]
}

impl Inferior {
    /// A program of the user's.
    pub(crate) fn new(program: PathBuf, arguments: Vec<OsString>, variables: Variables, scratch: Arc<Scratch>) -> Self {
        Self { program, arguments, variables, unset: Vec::new(), launch: None, changed: None, scratch }
    }

    pub(super) fn of_launch(
        device: &Device,
        binary: Binary,
        mut signature: Option<Signature>,
        launch: &Launch,
        scratch: Arc<Scratch>,
    ) -> Result<Self> {
        // The request is one argument of a command line, and running needs no layouts.
        signature.iter_mut().flat_map(|it| &mut it.parameters).for_each(|parameter| parameter.layout = None);
        let changed = launch
            .is_changed()
            .then(|| Launch::read(&launch.link_into(&scratch.path().join("launch"))?))
            .transpose()?;
        let launch_file = changed.as_ref().unwrap_or(launch).path().into();
        let request = ExecuteFile { device: device.clone(), code: Code::Binary(binary), signature, launch_file };
        let variables = variables::of_all_runtimes(&scratch, false);
        let worker = Self::new(role::executable()?, arguments(&request), variables, scratch);
        Ok(Self {
            launch: Some(request),
            changed: changed.map(Box::new),
            unset: variables::harmful().collect(),
            ..worker
        })
    }

    /// The same launch for a later time, when this value is gone: it keeps its temp files in `dir`, which must exist.
    /// The program binary is copied there.
    pub fn outliving(&self, dir: &Path) -> Self {
        let (scratch, home) = (self.scratch.path().to_string_lossy(), dir.to_string_lossy());
        let temp = self.scratch.temp().to_string_lossy().into_owned();
        let value = |value: &String| if *value == temp { home.to_string() } else { value.replace(&*scratch, &home) };
        let variables = self.variables.iter().map(|(name, text)| (name.clone(), value(text))).collect();
        let mut later = Self { variables, ..self.clone() };
        if let Some(launch) = &mut later.launch {
            let Code::Binary(Binary { file, .. }) = &mut launch.code;
            let name = RelPath::confine(file.as_path().file_name().unwrap_or_default());
            // Should the copy fail, the launch names the file that it misses.
            _ = std::fs::read(file.as_path()).map(|binary| folder::write(dir, &name, &binary));
            *file = dir.join(name.as_path()).as_path().into();
            if let Some(Ok(file)) = self.changed.as_ref().map(|changed| changed.link_into(dir)) {
                launch.launch_file = file.as_path().into();
            }
            later.arguments = arguments(launch);
        }
        later
    }

    /// The command that starts it with no debugger.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(&self.variables);
        for name in &self.unset {
            command.env_remove(name);
        }
        command
    }
}
