//! Runs clang: first as a preprocessor with the device's macros, and then as a parser.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::macros::DeviceMacros;
use super::text::{self, Text};
use super::unit::{Error, MAX_TEXT, Parsed, Unit};
use super::{ast, chains};
use crate::stack::with_deep_stack;
use crate::stop::Stop;

/// The first release that declares OpenCL's built-in functions by itself.
const OLDEST: u32 = 13;

/// An installed clang.
#[derive(Clone, Debug)]
pub struct Clang {
    path: PathBuf,
    stop: Stop,
}

impl Clang {
    /// `clang` on the `PATH`, else the newest `clang-N` there, else one of `others`.
    pub fn find(others: &[PathBuf]) -> Result<Self, Error> {
        let dirs: Vec<_> = std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
        let names = ["clang".into()].into_iter().chain((OLDEST..40).rev().map(|release| format!("clang-{release}")));
        let on_path = names.flat_map(|name| dirs.iter().map(move |dir| dir.join(&name)));
        let path = on_path.chain(others.iter().cloned()).find(|file| file.is_file()).ok_or(Error::NoClang)?;
        Ok(Self { path, stop: Stop::default() })
    }

    /// One whose process is killed when `stop` is due.
    pub fn until(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads a unit as its device would. `build` is to build a program there, with the unit's options, and give its log.
    pub fn parse<E: From<Error>>(
        &self,
        unit: &Unit,
        build: impl FnMut(&str) -> Result<String, E>,
    ) -> Result<Parsed, E> {
        let dir = temp_folder()?;
        let (text, macros) = self.preprocessed(unit, build, dir.path())?;
        let parse = |text: Text| {
            let (action, read) =
                (["-fsyntax-only", "-Xclang", "-ast-dump=json"], |output| with_deep_stack(|| ast::read(output, &text)));
            Ok(Parsed { root: self.front_end(&text, unit, &macros, dir.path(), &action, read)?, text })
        };
        // A long chain that must be a constant cannot be split.
        match text.with_insertions(&chains::splits(text.as_str())).map(parse) {
            None | Some(Err(Error::Refused { .. })) => Ok(parse(text)?),
            Some(parsed) => Ok(parsed?),
        }
    }

    /// A unit's text after its device's preprocessor. `build` is as in [`Self::parse`].
    pub fn expand<E: From<Error>>(
        &self,
        unit: &Unit,
        build: impl FnMut(&str) -> Result<String, E>,
    ) -> Result<String, E> {
        Ok(self.preprocessed(unit, build, temp_folder()?.path())?.0.as_str().into())
    }

    /// A unit's text after the preprocessor, and the device's macros that went into it.
    pub(super) fn preprocessed<E: From<Error>>(
        &self,
        unit: &Unit,
        mut build: impl FnMut(&str) -> Result<String, E>,
        dir: &Path,
    ) -> Result<(Text, DeviceMacros), E> {
        let (mut macros, mut read) = (DeviceMacros::default(), BTreeSet::new());
        let mut is_stale = macros.note(&[&unit.text, defines(unit).as_bytes()].join(&b'\n'));
        // Which headers are read depends on the macros, and which macros matter on the headers.
        loop {
            let (output, failure) = self.preprocess(unit, &macros, dir)?;
            for file in text::included_files(&output).filter(|file| !file.ends_with(MACROS)) {
                if read.insert(file.clone()) {
                    is_stale |= macros.note(&fs::read(file).unwrap_or_default());
                }
            }
            if !std::mem::take(&mut is_stale) {
                failure.map_or(Ok(()), Err)?;
                return Ok((Text::new(&output), macros));
            }
            let log = build(&macros.question())?;
            if !macros.learn(&log) {
                return Err(Error::NoMacros(log).into());
            } else if macros.has("__OPENCL_CPP_VERSION__") {
                return Err(Error::CPlusPlus.into());
            }
        }
    }

    fn command(&self, macros: &DeviceMacros, dir: &Path) -> Command {
        // A program may use its vendor's built-in functions, which clang knows only for that target.
        let target: &[&str] = match macros.number("__SIZEOF_SIZE_T__") {
            _ if macros.has("__AMDGCN__") => &["amdgcn-amd-amdhsa", "-nogpulib"],
            _ if macros.has("__NVPTX__") => &["nvptx64-nvidia-nvcl"],
            Some(4) => &["spir"],
            _ => &["spir64"],
        };
        let standard = match macros.number("__OPENCL_C_VERSION__") {
            Some(300..) => "CL3.0",
            Some(200..) => "CL2.0",
            _ => "CL1.2",
        };
        let mut command = Command::new(&self.path);
        command.args([
            "-x",
            "cl",
            "-Wno-everything",
            "-fno-crash-diagnostics",
            "-fintegrated-cc1",
            "-fbracket-depth=2048",
        ]);
        command.arg(format!("-cl-std={standard}")).arg("-target").args(target).current_dir(dir).stdin(Stdio::null());
        command
    }

    /// Gives what there is of the text even after an error, which a macro that is still unknown may have caused.
    fn preprocess(&self, unit: &Unit, macros: &DeviceMacros, dir: &Path) -> Result<(Vec<u8>, Option<Error>), Error> {
        fs::write(dir.join(MACROS), macros.header() + &defines(unit))?;
        fs::write(dir.join(UNIT), &unit.text)?;
        let mut command = self.command(macros, dir);
        command.args(["-E", "-dD", "-undef", "-cl-no-stdinc", "-nostdinc", "-include", MACROS]);
        for (name, text) in &unit.headers {
            let inside = Path::new(name).components().filter(|part| matches!(part, Component::Normal(_)));
            let file = dir.join(HEADERS).join(inside.collect::<PathBuf>());
            fs::create_dir_all(file.parent().unwrap_or(dir))?;
            fs::write(file, text)?;
        }
        // Each option is one word that starts as we choose, so none can load a plug-in or name a file of options.
        let joined = |flag: &str, path: &Path| OsString::from_iter([flag.as_ref(), path.as_os_str()]);
        command.args([dir.join(HEADERS)].iter().chain(&unit.includes).map(|dir| joined("-I", dir)));
        for (index, word) in unit.options.iter().enumerate() {
            match (word.as_str(), unit.options.get(index + 1)) {
                ("-include" | "-U", Some(next)) => _ = command.arg(format!("{word}{next}")),
                _ if word.starts_with("-U") && word.len() > 2 => _ = command.arg(word),
                _ => {}
            }
        }
        let mut text = Vec::new();
        let (read, failure) =
            self.run(command, dir, |output| output.take(MAX_TEXT as u64 + 1).read_to_end(&mut text))?;
        if read? > MAX_TEXT { Err(Error::TooLarge) } else { Ok((text, failure)) }
    }

    /// Runs a command on the unit in `dir`, and has its output `read`. That comes with its refusal, if it fails.
    fn run<T: Send>(
        &self,
        mut command: Command,
        dir: &Path,
        read: impl FnOnce(ChildStdout) -> T + Send,
    ) -> Result<(T, Option<Error>), Error> {
        let (log, start) = (dir.join("log"), |source| Error::Start { program: self.path.clone(), source });
        let mut child = command.arg(UNIT).stdout(Stdio::piped()).stderr(File::create(&log)?).spawn().map_err(start)?;
        let (output, (sender, receiver)) = (child.stdout.take().expect("it was piped"), mpsc::channel());
        let result = thread::scope(|scope| {
            scope.spawn(move || _ = sender.send(read(output)));
            loop {
                match receiver.recv_timeout(Duration::from_millis(20)) {
                    Err(RecvTimeoutError::Timeout) if self.stop.is_due() => _ = child.kill(),
                    Err(RecvTimeoutError::Timeout) => {}
                    result => return result,
                }
            }
        });
        let has_failed = !child.wait().map_err(start)?.success();
        if self.stop.is_due() {
            return Err(Error::Stopped);
        }
        let refusal = if has_failed { Some(self.refused(&fs::read(log)?)) } else { None };
        Ok((result.expect("the scope has passed any panic on"), refusal))
    }

    /// Runs clang on preprocessed text with the options of `action`, and has its output `read`.
    pub(super) fn front_end<T: Send, E: Display + Send>(
        &self,
        text: &Text,
        unit: &Unit,
        macros: &DeviceMacros,
        dir: &Path,
        action: &[&str],
        read: impl Fn(ChildStdout) -> Result<T, E> + Sync,
    ) -> Result<T, Error> {
        fs::write(dir.join(UNIT), text.as_str())?;
        // Without doubles a literal is a float, and without the generic space a pointer is private.
        let mut extensions = String::from("-cl-ext=+all");
        for (name, features) in [
            ("cl_khr_fp16", ""),
            ("cl_khr_fp64", ",-__opencl_c_fp64"),
            ("__opencl_c_generic_address_space", ",-__opencl_c_pipes,-__opencl_c_device_enqueue"),
        ] {
            if !macros.has(name) {
                extensions += &format!(",-{name}{features}");
            }
        }
        let attempt = |more: &[&str]| {
            let mut command = self.command(macros, dir);
            command.args(action).args(["-Xclang", &extensions]).args(more);
            command.args(unit.options.iter().filter(|word| *word == "-cl-single-precision-constant"));
            match self.run(command, dir, &read)? {
                (_, Some(refusal)) => Err(refusal),
                (Ok(output), None) => Ok(output),
                (Err(error), None) => Err(self.refused(format!("its output is not as expected: {error}").as_bytes())),
            }
        };
        // The whole header is slow to read, but it has the vendors' functions too.
        attempt(&[]).or_else(|first| attempt(&["-cl-no-stdinc", "-include", "opencl-c.h"]).map_err(|_| first))
    }

    pub(super) fn refused(&self, log: &[u8]) -> Error {
        Error::Refused { program: self.path.clone(), log: String::from_utf8_lossy(log).trim_end().into() }
    }
}

const UNIT: &str = "program.cl";
const MACROS: &str = "ocldbg-macros.h";
const HEADERS: &str = "headers";

pub(super) fn temp_folder() -> Result<tempfile::TempDir, Error> {
    Ok(tempfile::Builder::new().prefix("ocldbg-").tempdir()?)
}

fn defines(unit: &Unit) -> String {
    let line =
        |(name, value): &(String, String)| format!("#define {name} {value} /**/").replace(['\n', '\r'], " ") + "\n";
    unit.defines.iter().map(line).collect()
}
