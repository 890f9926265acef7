//! The process that a debugger starts.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Context;
use comgr_capture::{Inferior, Variables};

use super::which;

#[derive(Clone, Debug)]
pub struct Process {
    /// An executable that gdb can load: for a script, its interpreter.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub variables: Variables,
    pub unset: Vec<&'static str>,
}

impl Process {
    pub fn new(inferior: &Inferior) -> anyhow::Result<Self> {
        let name = &inferior.program;
        let mut program = which(name).with_context(|| format!("{}: no such program", name.display()))?;
        let mut arguments = inferior.arguments.clone();
        let mut start = Vec::new();
        _ = std::fs::File::open(&program).and_then(|file| file.take(256).read_to_end(&mut start));
        if let Some(line) = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next()) {
            // As the kernel has it: the interpreter, and all the rest of the line as one argument.
            let mut words = line.trim_ascii().splitn(2, u8::is_ascii_whitespace).map(<[u8]>::trim_ascii);
            let interpreter = OsStr::from_bytes(words.next().unwrap_or_default()).into();
            let script = std::mem::replace(&mut program, interpreter);
            arguments.splice(..0, words.map(|word| OsStr::from_bytes(word).into()).chain([script.into()]));
        }
        Ok(Self { program, arguments, variables: inferior.variables.clone(), unset: inferior.unset.clone() })
    }

    pub fn with(mut self, variables: impl IntoIterator<Item = (&'static str, &'static str)>) -> Self {
        self.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The lines for `sh` that give it its environment.
    pub fn exports(&self) -> Vec<u8> {
        let unset = self.unset.iter().flat_map(|name| format!("unset {name}\n").into_bytes());
        let export = |(name, value)| [b"export ", &shell_words([format!("{name}={value}")])[..], b"\n"].concat();
        unset.chain(self.variables.iter().flat_map(export)).collect()
    }

    /// The program and its arguments, quoted for `sh`.
    pub fn command_line(&self) -> Vec<u8> {
        shell_words(std::iter::once(self.program.as_os_str()).chain(self.arguments.iter().map(OsString::as_os_str)))
    }
}

/// Words that `sh` reads back as they are.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    // Arguments, paths and variables cannot hold a NUL.
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    let quote = |word: &OsStr| quoter.quote(word.as_bytes()).unwrap_or_default().into_owned();
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(&b' ')
}
