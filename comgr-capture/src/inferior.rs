//! A process for a debugger to start.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crate::runtime::{self, Variables};
use crate::scratch::Scratch;

/// A program, and the environment in which its kernels are built for debugging.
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
    _scratch: Arc<Scratch>,
}

impl Inferior {
    pub(crate) fn new(program: PathBuf, arguments: Vec<OsString>, variables: Variables, scratch: Arc<Scratch>) -> Self {
        Self { program, arguments, variables, unset: runtime::harmful_variables().collect(), _scratch: scratch }
    }

    /// The same launch for a later time, when this value is gone: it keeps its temp files in `dir`, which must exist.
    pub fn outliving(&self, dir: &std::path::Path) -> Self {
        let (scratch, dir) = (self._scratch.path().to_string_lossy(), dir.to_string_lossy());
        let temp = self._scratch.temp().to_string_lossy().into_owned();
        // The arguments of a launch are JSON.
        let json = serde_json::Value::from(&*dir).to_string();
        let argument = |text: &OsString| text.to_string_lossy().replace(&*scratch, &json[1..json.len() - 1]).into();
        let value = |value: &String| if *value == temp { dir.to_string() } else { value.replace(&*scratch, &dir) };
        Self {
            arguments: self.arguments.iter().map(argument).collect(),
            variables: self.variables.iter().map(|(name, text)| (name.clone(), value(text))).collect(),
            ..self.clone()
        }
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
