//! Gives a program's text real names: those of the user's files, of its own `#line` directives, or of a copy of ours.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::matching::{Finder, Match};
use crate::data::folder::RelPath;
use crate::data::source::options::Options;
use crate::data::source::{SourceFile, headers, without_bom, wrapper};

/// Text that a `#line` directive puts further down than this gets no copy.
const MAX_LINE: usize = 1_000_000;

/// A run of the program's text.
pub(super) struct Piece {
    pub text: Vec<u8>,
    /// The line of the program's text on which it starts.
    first_line: usize,
    /// The user's file that it is.
    pub file: Option<SourceFile>,
}

/// A program's text, with names.
pub(super) struct Named {
    pub text: Vec<u8>,
    /// What to call the program.
    pub name: String,
    pub pieces: Vec<Piece>,
    /// What the runtime is given instead.
    pub replacement: Vec<u8>,
    /// Whether that is one `#include`.
    included: bool,
    /// Our copy of the whole text, if any of it is in no file: its place in the capture, and its name in DWARF.
    pub generated: Option<(RelPath, SourceFile)>,
    /// The files that the text's own `#line` directives name.
    pub line_files: Vec<SourceFile>,
}

impl Named {
    /// `reserve` gives a generated source with the wanted name its path in the capture and its absolute path.
    pub fn new(text: &[u8], cwd: &Path, finder: &mut Finder, reserve: impl FnOnce(&str) -> (RelPath, PathBuf)) -> Self {
        // A length that counts the string's NUL is a common slip.
        let text = &text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let body = without_bom(text);
        // From the first directive of its own on, the text has the names that its author wants.
        let own = directives(body).next().map_or(body.len(), |(offset, ..)| offset);
        let mut matches = finder.find(body);
        matches.retain(|found| found.range.start <= own && (found.range.end <= own || found.range.end == body.len()));
        let pieces = cut(body, matches);

        let files = || pieces.iter().filter_map(|piece| piece.file.as_ref());
        let main_file = files().filter(|file| first_kernel(&file.text).is_some()).max_by_key(|file| file.text.len());
        let stem = |file: &SourceFile| Some(file.name.file_stem()?.to_string_lossy().into_owned());
        let name = main_file.and_then(stem).or_else(|| first_kernel(body)).or_else(|| files().next().and_then(stem));
        let name = name.unwrap_or_else(|| "source".into());

        let reserved = pieces.iter().any(|piece| piece.file.is_none()).then(|| reserve(&name));
        let ours = reserved.as_ref().map(|(_, path)| path.as_path()).unwrap_or(Path::new(""));
        // Once the file is included, a header beside it is found before the one that the program means.
        let has_neighbours = |file: &SourceFile| {
            let headers = headers::find(std::slice::from_ref(file), &Options::default());
            headers.iter().any(|header| file.name.parent().is_some_and(|dir| header.name.starts_with(dir)))
        };
        let include = match &pieces[..] {
            [Piece { file: Some(file), .. }] if !has_neighbours(file) => wrapper::include(&file.name),
            _ => None,
        };
        let numbered = |piece: &Piece| match &piece.file {
            Some(file) => wrapper::numbered(&file.name, 1, &piece.text),
            None => wrapper::numbered(ours, piece.first_line, &piece.text),
        };
        let with_lines: Vec<u8> = pieces.iter().flat_map(numbered).collect();

        let last = pieces.last().and_then(|piece| piece.file.as_ref()).map_or(ours, |file| &file.name);
        let mut line_files = line_files(&body[own..], last, cwd, finder);
        let generated = reserved.map(|(copy, name)| {
            // A directive with no name renumbers the lines of our copy.
            let renumbered = line_files.extract_if(.., |file| file.name == name).next();
            (copy, renumbered.unwrap_or(SourceFile { name, text: body.to_vec() }))
        });
        line_files.retain(|line_file| files().all(|file| file.name != line_file.name));
        let included = include.is_some();
        Self {
            text: text.to_vec(),
            name,
            replacement: include.map_or(with_lines, String::into_bytes),
            included,
            pieces,
            generated,
            line_files,
        }
    }

    /// The files to keep a copy of, but for [`Self::generated`].
    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.pieces.iter().filter_map(|piece| piece.file.as_ref()).chain(&self.line_files)
    }

    /// A build log that names the user's files.
    pub fn log_for_user(&self, log: &str) -> String {
        if self.included { wrapper::hide_in_log(log) } else { log.into() }
    }

    /// A build log with the line numbers of the program's own text.
    pub fn log_for_program(&self, log: &str) -> String {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^:(\d+)").expect("the pattern is valid"));
        static GUTTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ *(\d+) \|").expect("the pattern is valid"));

        let moved = self.pieces.iter().filter(|piece| piece.first_line > 1);
        let moved: Vec<_> =
            moved.filter_map(|piece| Some((piece.file.as_ref()?.name.to_str()?, piece.first_line - 1))).collect();
        // Newer compilers number the excerpt under a message as well.
        let mut shift = 0;
        let restore = |line: &str| {
            if let Some(found) = GUTTER.captures(line) {
                let number = found[1].parse::<usize>().unwrap_or(0) + shift;
                return format!("{number:>0$} |{1}", found[0].len() - 2, &line[found[0].len()..]);
            }
            if line.contains(':') {
                shift = 0;
            }
            for &(name, lines_before) in &moved {
                if let Some((before, after)) = line.split_once(name)
                    && let Some(found) = PLACE.captures(after)
                {
                    shift = lines_before;
                    let number = found[1].parse::<usize>().unwrap_or(0) + shift;
                    return format!("{before}<source>:{number}{}", &after[found[0].len()..]);
                }
            }
            line.to_owned()
        };
        self.log_for_user(log).split_inclusive('\n').map(restore).collect()
    }
}

/// Splits `text` at the matches. White space between them is no piece.
fn cut(text: &[u8], matches: Vec<Match>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let (mut at, mut line) = (0, 1);
    let mut advance = |end: usize, file: Option<SourceFile>| {
        let piece = &text[at..end];
        if file.is_some() || !piece.trim_ascii().is_empty() || piece.len() == text.len() {
            pieces.push(Piece { text: piece.to_vec(), first_line: line, file });
        }
        (at, line) = (end, line + memchr::memchr_iter(b'\n', piece).count());
    };
    for Match { file, range } in matches {
        advance(range.start, None);
        advance(range.end, Some(file));
    }
    advance(text.len(), None);
    pieces
}

/// The name of the first kernel. A macro with `kernel` in its name counts as the keyword.
pub(super) fn first_kernel(text: &[u8]) -> Option<String> {
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)^[^/*#\n]*?\b\w*(?:kernel|KERNEL)\w*\s+(?:[^;{}/]*?\s)??void\s+(?:__attribute__\s*\(\(.*?\)\)+\s*)*(\w+)\s*\(";
        Regex::new(pattern).expect("the pattern is valid")
    });
    KERNEL.captures(&String::from_utf8_lossy(text)).map(|found| found[1].to_owned())
}

/// The line and the name that a `#line` directive, or a preprocessor's line marker, sets.
fn directive(line: &[u8]) -> Option<(usize, Option<String>)> {
    let rest = std::str::from_utf8(line.trim_ascii_start().strip_prefix(b"#")?).ok()?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest).trim();
    let (number, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let name = rest.trim_start().strip_prefix('"').and_then(|rest| rest.split('"').next());
    Some((number.parse().ok()?, name.map(|name| name.replace("\\\\", "\\"))))
}

fn directives(text: &[u8]) -> impl Iterator<Item = (usize, (usize, Option<String>))> {
    let mut offset = 0;
    text.split_inclusive(|&byte| byte == b'\n').filter_map(move |line| {
        offset += line.len();
        Some((offset - line.len(), directive(line)?))
    })
}

/// The files that `text`, which starts with a directive, claims to come from. Each is the user's own where that has
/// the same lines, and is otherwise put together from the text.
fn line_files(text: &[u8], first: &Path, cwd: &Path, finder: &Finder) -> Vec<SourceFile> {
    let mut files: BTreeMap<PathBuf, BTreeMap<usize, &[u8]>> = BTreeMap::new();
    let (mut name, mut number) = (first.to_owned(), 1usize);
    for line in text.split(|&byte| byte == b'\n') {
        if let Some((next, new_name)) = directive(line) {
            (number, name) = (next, new_name.map_or(name, PathBuf::from));
            continue;
        }
        if (1..=MAX_LINE).contains(&number) && !line.trim_ascii().is_empty() {
            files.entry(name.clone()).or_default().insert(number, line);
        }
        number = number.saturating_add(1);
    }

    let file = |(name, lines): (PathBuf, BTreeMap<usize, &[u8]>)| {
        let agrees = |text: &Vec<u8>| {
            let own: Vec<_> = without_bom(text).split(|&byte| byte == b'\n').collect();
            lines
                .iter()
                .all(|(number, line)| own.get(number - 1).is_some_and(|own| own.trim_ascii() == line.trim_ascii()))
        };
        let candidates = [cwd.join(&name)].into_iter().chain(finder.named(&name).cloned());
        let real = candidates
            .filter(|path| headers::is_source_file(path))
            .filter_map(|path| std::fs::read(path).ok())
            .find(agrees);
        let last = lines.last_key_value().map_or(0, |(number, _)| *number);
        let assembled = || {
            (1..=last).flat_map(|number| [lines.get(&number).copied().unwrap_or_default(), b"\n"].concat()).collect()
        };
        SourceFile { text: real.unwrap_or_else(assembled), name }
    };
    files.into_iter().map(file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "kernel void twice(global int *v)\n{\n    v[0] *= 2;\n}\n";

    fn named(text: &str) -> (Named, String) {
        let dir = tempfile::Builder::new().prefix("naming").tempdir().unwrap();
        std::fs::write(dir.path().join("mine.cl"), FILE).unwrap();
        let reserve = |name: &str| (RelPath::confine(name), format!("/out/{name}.cl").into());
        let named = Named::new(text.as_bytes(), dir.path(), &mut Finder::new(vec![dir.path().into()]), reserve);
        (named, dir.path().join("mine.cl").display().to_string())
    }

    #[test]
    fn a_whole_file_is_included() {
        let (named, path) = named(&format!("{FILE}\0"));
        assert_eq!((named.name.as_str(), named.replacement), ("mine", format!("#include \"{path}\"\n").into_bytes()));
    }

    #[test]
    fn a_file_after_a_preamble_has_its_own_lines_in_dwarf_and_the_programs_in_the_log() {
        let (named, path) = named(&format!("#define A 1\n#define B 2\n{FILE}int z;"));
        let expected = format!(
            "#line 1 \"/out/mine.cl\"\n#define A 1\n#define B 2\n#line 1 \"{path}\"\n{FILE}#line 7 \"/out/mine.cl\"\nint z;\n"
        );
        assert_eq!(String::from_utf8_lossy(&named.replacement), expected);
        let log = format!(
            "{path}:3:5: error: x\n    3 |     v[0] *= 2;\n      |     ^\n/out/mine.cl:7:1: error: y\n    7 | int z;\n"
        );
        let restored = "<source>:5:5: error: x\n    5 |     v[0] *= 2;\n      |     ^\n/out/mine.cl:7:1: error: y\n    7 | int z;\n";
        assert_eq!(named.log_for_program(&log), restored);
    }

    #[test]
    fn the_texts_own_directives_get_files() {
        let (named, _) =
            named("#line 3 \"gone.cl\"\nkernel void k() {}\n# 3 \"mine.cl\" 1\n  v[0] *= 2;\n#line 2000000000\nx\n");
        let files: Vec<_> = named.line_files.iter().map(|file| (file.name.to_str().unwrap(), &*file.text)).collect();
        assert_eq!(files, [("gone.cl", &b"\n\nkernel void k() {}\n"[..]), ("mine.cl", FILE.as_bytes())]);
    }

    #[test]
    fn kernels_are_known_behind_attributes_and_macros() {
        for text in [
            "void helper(); // a kernel void not_this(\n__kernel\nvoid k (int x) {}",
            "__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k() {}",
            "kernel void __attribute__((vec_type_hint(float))) k() {}",
            "KERNEL_FQ void k (ATTRIBUTES ())",
        ] {
            assert_eq!(first_kernel(text.as_bytes()).as_deref(), Some("k"), "{text}");
        }
    }
}
