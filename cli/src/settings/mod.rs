//! `ocldbg.toml`: a project's programs, devices and options, stated once.

mod programs;
mod values;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use values::Matrix;
pub use values::Words;

use crate::args::Format;

pub const DEFAULT_FILE: &str = "ocldbg.toml";
const MAX_SIZE: u64 = 1 << 20;

/// A settings file. The default is that of an empty one.
#[derive(Default)]
pub struct Settings {
    path: PathBuf,
    /// Without a byte order mark, and with LF for CRLF.
    text: String,
    pub keys: Keys,
}

/// The keys at the top: one for each flag of `prepare`, and the tables.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    #[serde(alias = "device")]
    pub devices: Words,
    pub keep_opt: bool,
    release: Option<Spanned<bool>>,
    pub force: bool,
    pub passes: bool,
    pub jobs: Option<NonZeroUsize>,
    pub timeout: Option<NonZeroU64>,
    pub format: Option<Format>,
    output: Option<PathBuf>,
    include: Words,
    #[serde(alias = "defines")]
    define: Words,
    options: Words,
    program: Vec<Spanned<ProgramKeys>>,
    /// [`Settings::check`] gives it its meaning.
    #[serde(rename = "check")]
    _check: toml::Table,
    /// And [`Settings::search`] this.
    #[serde(rename = "find")]
    _find: toml::Table,
}

impl Keys {
    pub fn is_release(&self) -> bool {
        self.release.as_ref().is_some_and(|release| *release.get_ref())
    }
}

impl Settings {
    /// The file that was named or, failing that, `ocldbg.toml` in the working directory if there is one.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        let default = Some(Path::new(DEFAULT_FILE)).filter(|path| path.symlink_metadata().is_ok());
        named.or(default).map(Self::read).transpose()
    }

    fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = File::open(path).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes));
        ensure!(
            read.with_context(|| format!("cannot read {name}"))? as u64 <= MAX_SIZE,
            "{name} is larger than the limit of {} MiB for settings",
            MAX_SIZE >> 20
        );
        let text = comgr_capture::decode_text(&bytes).with_context(|| name.to_string())?.replace("\r\n", "\n");
        let unread = Self { path: path.into(), text, keys: Keys::default() };
        let keys: Keys = unread.parse()?;
        if let Some(release) = keys.release.as_ref().filter(|_| keys.is_release() && keys.keep_opt) {
            return Err(unread.error(release.span(), "`release` and `keep_opt` are two kinds of build; choose one"));
        }
        Ok(Self { keys, ..unread })
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))
    }

    /// The `[check]` table, as the command's own type. An error in it shows its line.
    pub fn check<T: DeserializeOwned + Default>(&self) -> Result<T> {
        #[derive(Deserialize)]
        struct Table<T> {
            check: Option<T>,
        }
        Ok(self.parse::<Table<T>>()?.check.unwrap_or_default())
    }

    /// The same for the `[find]` table.
    pub fn search<T: DeserializeOwned + Default>(&self) -> Result<T> {
        #[derive(Deserialize)]
        struct Table<T> {
            find: Option<T>,
        }
        Ok(self.parse::<Table<T>>()?.find.unwrap_or_default())
    }

    /// Fills an empty list of flags from a key's words. A mistake in those is an error even if a flag overrides them.
    pub fn fill<T, E: Display>(
        &self,
        flags: &mut Vec<T>,
        words: &Words,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<()> {
        let values = words.0.iter().map(|word| parse(word.get_ref()).map_err(|why| self.error(word.span(), why)));
        let values = values.collect::<Result<_>>()?;
        if flags.is_empty() {
            *flags = values;
        }
        Ok(())
    }

    /// The folder at which the file's relative paths start.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The capture folder, if the file names one.
    pub fn output(&self) -> Option<PathBuf> {
        self.keys.output.as_ref().map(|dir| self.dir().join(dir))
    }

    /// An error that shows the line on which `span` starts.
    pub fn error(&self, span: Range<usize>, message: impl Display) -> anyhow::Error {
        let before = self.text.get(..span.start).unwrap_or(&self.text);
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let (number, column) = (before.split('\n').count(), before[start..].chars().count() + 1);
        let line: String = self.text[start..].chars().take_while(|&c| c != '\n').take(200).collect();
        anyhow!("{}:{number}:{column}: {}\n{number:>5} | {line}", self.path.display(), message.to_string().trim_end())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProgramKeys {
    files: Words,
    name: Option<Spanned<String>>,
    #[serde(default)]
    include: Words,
    #[serde(default, alias = "defines")]
    define: Words,
    #[serde(default)]
    options: Words,
    #[serde(default)]
    matrix: Matrix,
}
