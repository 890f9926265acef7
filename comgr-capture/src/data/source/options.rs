//! Build option strings. OpenCL defines no quoting and runtimes disagree on it, so what needs quotes is kept apart.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::data::folder::RelPath;

/// Build options, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options(pub Vec<Item>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Include(PathBuf),
    /// `NAME` or `NAME=VALUE`.
    Define(String),
    Other(String),
}

/// Whether every runtime takes `text` as one word, unchanged.
pub(crate) fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_whitespace() || "\"'\\".contains(c))
}

/// As [`is_plain`], and also fit for a list of libraries.
pub(crate) fn is_plain_path(text: &str) -> bool {
    is_plain(text) && !text.contains([':', ',', '%', '$'])
}

/// Joins option strings with single spaces.
pub(crate) fn join(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let parts = parts.into_iter().map(|part| part.as_ref().trim().to_owned());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Splits at white space. Double quotes group, and within them a backslash escapes a quote or a backslash.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), None::<String>, false);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => quoted = !quoted,
            '\\' if matches!(chars.peek(), Some('"')) || quoted && matches!(chars.peek(), Some('\\')) => {
                word.get_or_insert_default().extend(chars.next());
            }
            c if c.is_whitespace() && !quoted => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

fn quote(word: &str) -> String {
    if is_plain(word) { word.into() } else { format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")) }
}

impl Options {
    pub fn parse(text: &str) -> Self {
        let mut words = words(text).into_iter();
        let mut items = Vec::new();
        while let Some(word) = words.next() {
            let mut value = |flag| {
                let joined = word.strip_prefix(flag)?;
                if joined.is_empty() { words.next() } else { Some(joined.to_owned()) }
            };
            let known = value("-I").map(|dir| Item::Include(dir.into())).or_else(|| value("-D").map(Item::Define));
            items.push(known.unwrap_or(Item::Other(word)));
        }
        Self(items)
    }

    pub fn includes(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|item| if let Item::Include(dir) = item { Some(dir.as_path()) } else { None })
    }

    /// The macros, as name and value.
    pub fn defines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|item| if let Item::Define(text) = item { Some(split_define(text)) } else { None })
    }

    /// Keeps, of the options that are neither `-I` nor `-D`, those that pass `keep`.
    pub fn retain_words(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|item| !matches!(item, Item::Other(word) if !keep(word)));
    }

    /// Makes the include folders independent of the working directory.
    pub fn anchor(&mut self, cwd: &Path) {
        for item in &mut self.0 {
            if let Item::Include(dir) = item {
                let full = cwd.join(&*dir);
                let plain = full.components().all(|part| part != std::path::Component::ParentDir);
                *dir = if plain { full.components().collect() } else { full.canonicalize().unwrap_or(full) };
            }
        }
    }

    /// Points include folders, and macros that name a copied path, at their copies under `root`.
    pub fn relocate(&mut self, root: &Path) {
        let copy = |path: &Path| root.join(RelPath::confine(path).as_path());
        for item in &mut self.0 {
            match item {
                Item::Include(dir) => *dir = copy(dir),
                Item::Define(text) => {
                    let (name, value) = split_define(text);
                    let path = Path::new(value.trim_matches('"'));
                    if path.is_absolute() && copy(path).exists() {
                        *text = format!(
                            "{name}={}",
                            value.replace(&*path.to_string_lossy(), &copy(path).to_string_lossy())
                        );
                    }
                }
                Item::Other(_) => {}
            }
        }
    }

    /// Takes out the macros that need quotes, as `#define` lines, which mean the same to every compiler.
    pub fn hoist_defines(&mut self) -> String {
        let awkward = self.0.extract_if(.., |item| matches!(item, Item::Define(text) if !is_plain(text)));
        let line =
            |(name, value): (&str, &str)| format!("#define {name} {value} /**/").replace(['\n', '\r'], " ") + "\n";
        Self(awkward.collect()).defines().map(line).collect()
    }
}

fn split_define(text: &str) -> (&str, &str) {
    text.split_once('=').unwrap_or((text, "1"))
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |item: &Item| match item {
            Item::Include(dir) => format!("-I {}", quote(&dir.to_string_lossy())),
            Item::Define(text) => format!("-D {}", quote(text)),
            Item::Other(word) => quote(word),
        };
        f.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_survives_being_written_and_read() {
        let options = Options::parse("-Ia -I \"b c\"\t-DX -D \"S=\\\"a\\\\n b\\\"\"\n-D C='x' -cl-mad-enable -I");
        let expected = [
            Item::Include("a".into()),
            Item::Include("b c".into()),
            Item::Define("X".into()),
            Item::Define("S=\"a\\n b\"".into()),
            Item::Define("C='x'".into()),
            Item::Other("-cl-mad-enable".into()),
            Item::Other("-I".into()),
        ];
        assert_eq!(options.0, expected);
        assert_eq!(Options::parse(&options.to_string()), options);
    }

    #[test]
    fn a_hoisted_macro_stays_on_its_line() {
        let mut options = Options(vec![Item::Define("A=1".into()), Item::Define("B=x\n#error y \\".into())]);
        assert_eq!(options.hoist_defines(), "#define B x #error y \\ /**/\n");
        assert_eq!(options.to_string(), "-D A=1");
    }
}
