//! Build option strings. OpenCL defines no quoting and runtimes disagree on it, so what needs quotes is kept apart.
//!
//! `shlex` does not do here: to a runtime a single quote is text, and an edit needs the place of each word.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::files::folder::RelPath;

const STANDARD: &str = "-cl-std=";

/// Build options, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options(pub Vec<Item>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Include(PathBuf),
    /// `NAME` or `NAME=VALUE`.
    Define(String),
    Other(String),
    /// Any number of options, already spelled as their runtime takes them.
    Verbatim(String),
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

/// Splits at white space, and gives each word with its place. Double quotes group, and within them a backslash escapes a
/// quote or a backslash.
fn words(text: &str) -> Vec<(String, Range<usize>)> {
    let (mut words, mut word, mut quoted, mut start) = (Vec::new(), None::<String>, false, 0);
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match (c, chars.peek().map(|&(_, next)| next)) {
            ('"', _) => quoted = !quoted,
            ('\\', Some(next)) if next == '"' || quoted && next == '\\' => {
                word.get_or_insert_default().extend(chars.next().map(|_| next));
            }
            _ if c.is_whitespace() && !quoted => {
                words.extend(word.take().map(|word| (word, start..at)));
                start = at + c.len_utf8();
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word.map(|word| (word, start..text.len())));
    words
}

fn items(text: &str) -> Vec<(Item, Range<usize>)> {
    let (mut words, mut items) = (words(text).into_iter(), Vec::new());
    while let Some((word, mut place)) = words.next() {
        let mut value = |flag| match word.strip_prefix(flag)? {
            "" => words.next().inspect(|(_, next)| place.end = next.end).map(|(value, _)| value),
            joined => Some(joined.to_owned()),
        };
        let known = value("-I").map(|dir| Item::Include(dir.into())).or_else(|| value("-D").map(Item::Define));
        items.push((known.unwrap_or(Item::Other(word)), place));
    }
    items
}

/// What to do with one option.
pub(crate) enum Edit {
    Keep,
    Drop,
    Replace(Item),
}

/// Changes some options, and leaves every other character of `text` as it is, since runtimes read quotes differently.
pub(crate) fn edit(text: &str, change: impl Fn(&Item) -> Edit) -> String {
    let mut edited = text.to_owned();
    for (item, place) in items(text).into_iter().rev() {
        match change(&item) {
            Edit::Keep => {}
            Edit::Drop => edited.replace_range(place, ""),
            Edit::Replace(other) => edited.replace_range(place, &Options(vec![other]).to_string()),
        }
    }
    edited
}

fn quote(word: &str) -> String {
    if is_plain(word) { word.into() } else { format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")) }
}

impl Options {
    pub fn parse(text: &str) -> Self {
        Self(items(text).into_iter().map(|(item, _)| item).collect())
    }

    pub fn includes(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|item| if let Item::Include(dir) = item { Some(dir.as_path()) } else { None })
    }

    /// The macros, as name and value.
    pub fn defines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|item| if let Item::Define(text) = item { Some(split_define(text)) } else { None })
    }

    /// The version of OpenCL C that is asked for.
    pub fn standard(&self) -> Option<&str> {
        self.0
            .iter()
            .rev()
            .find_map(|item| if let Item::Other(word) = item { word.strip_prefix(STANDARD) } else { None })
    }

    /// Changes that version, if one is asked for.
    pub fn set_standard(&mut self, version: &str) {
        for item in self.0.iter_mut().filter(|item| matches!(item, Item::Other(word) if word.starts_with(STANDARD))) {
            *item = Item::Other(format!("{STANDARD}{version}"));
        }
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
                Item::Other(_) | Item::Verbatim(_) => {}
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
            Item::Verbatim(text) => text.clone(),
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
    fn an_edit_leaves_the_other_options_letter_for_letter() {
        let change = |item: &Item| match item {
            Item::Include(_) => Edit::Replace(Item::Include("/a b".into())),
            Item::Other(word) if word == "-x" => Edit::Drop,
            _ => Edit::Keep,
        };
        assert_eq!(edit("-DS=\"é\"  -I  \"q\" -x\t-D T='c' -x", change), "-DS=\"é\"  -I \"/a b\" \t-D T='c' ");
    }

    #[test]
    fn an_edit_of_any_text_changes_only_what_it_means_to() {
        let pieces = ["-I", "-D", "-x", " ", "  ", "\t", "\"", "\\", "a", "é", "="];
        let mut state = 1_u64;
        for _ in 0..5000 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let text: String =
                (4..16).map(|place| pieces[(state >> (4 * place)) as usize % 16 % pieces.len()]).collect();
            assert_eq!(edit(&text, |_| Edit::Keep), text);
            let is_define = |item: &Item| matches!(item, Item::Define(_));
            let mut expected = Options::parse(&text);
            expected.0.retain(|item| !is_define(item));
            let edited = edit(&text, |item| if is_define(item) { Edit::Drop } else { Edit::Keep });
            assert_eq!(Options::parse(&edited), expected, "{text:?} became {edited:?}");
        }
    }

    #[test]
    fn a_hoisted_macro_stays_on_its_line() {
        let mut options = Options(vec![Item::Define("A=1".into()), Item::Define("B=x\n#error y \\".into())]);
        assert_eq!(options.hoist_defines(), "#define B x #error y \\ /**/\n");
        assert_eq!(options.to_string(), "-D A=1");
    }
}
