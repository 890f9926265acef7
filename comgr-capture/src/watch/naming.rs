//! Gives a program's text real names: those of the user's files, of its own `#line` directives, or of a copy of ours.
//!
//! The text is never replaced by a file's. It only gains `#line` directives.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kernel_listing::c;

use super::matching::{Finder, Match};
use crate::files::folder::RelPath;
use crate::source::{SourceFile, headers, without_bom, wrapper};

/// Text that a `#line` directive puts further down than this gets no copy.
const MAX_LINE: usize = 1_000_000;

/// A run of the program's text.
#[derive(Clone)]
pub(super) struct Piece {
    pub text: Vec<u8>,
    /// The line of the program's text on which it starts.
    first_line: usize,
    /// The user's file that it is.
    pub file: Option<SourceFile>,
}

/// A program's text, with names.
#[derive(Clone)]
pub(super) struct NamedText {
    pub text: Vec<u8>,
    pub pieces: Vec<Piece>,
    /// What the compiler is given: the text, with a `#line` directive before each piece.
    pub numbered: Vec<u8>,
    /// The kernel that our copy is named after.
    pub kernel: Option<String>,
    /// Our copy of the whole text, if any of it is in no file: its place in the capture, and its name in DWARF.
    pub generated: Option<(RelPath, SourceFile)>,
    /// The files that the text's own `#line` directives name.
    line_files: Vec<SourceFile>,
}

/// What the texts of one unit are named with.
pub(super) struct Naming<'a> {
    pub cwd: &'a Path,
    pub finder: &'a Finder,
    /// Whether the program can see its line numbers, so that they must stay as they are.
    pub keeps_numbers: bool,
}

impl Naming<'_> {
    /// If a copy of ours is needed, `kernel` gives what to name it after, and `reserve` gives a text with that name its
    /// path in the capture and its absolute path.
    pub fn name(
        &self,
        text: &[u8],
        kernel: impl FnOnce() -> Option<String>,
        reserve: impl FnOnce(&[u8], &str) -> (RelPath, PathBuf),
    ) -> NamedText {
        // A length that counts the string's NUL is a common slip.
        let text = &text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        let body = without_bom(text);
        // From the first directive of its own on, the text has the names that its author wants.
        let own =
            c::directives(body).find(|line| line.line_mark().is_some()).map_or(body.len(), |line| line.range.start);
        let mut matches = self.finder.find(body);
        let open = unconditional(body);
        // A directive of ours would do nothing in a branch that is not taken.
        let is_open = |at: usize| open.iter().any(|range| (range.start..=range.end).contains(&at));
        matches.retain(|Match { range, .. }| {
            let is_all = range.start == 0 && body[range.end..].trim_ascii().is_empty();
            let is_before_own = range.start <= own && (range.end <= own || range.end == body.len());
            is_all || !self.keeps_numbers && is_before_own && is_open(range.start) && is_open(range.end)
        });
        let pieces = cut(body, matches);

        let needs_copy = pieces.iter().any(|piece| piece.file.is_none());
        let kernel = needs_copy.then(kernel).flatten();
        let reserved = needs_copy.then(|| reserve(body, kernel.as_deref().unwrap_or("source")));
        let ours = reserved.as_ref().map(|(_, path)| path.as_path()).unwrap_or(Path::new(""));
        let numbered = |piece: &Piece| match &piece.file {
            Some(file) => wrapper::numbered(&file.name, 1, &piece.text),
            None => wrapper::numbered(ours, piece.first_line, &piece.text),
        };
        let numbered = pieces.iter().flat_map(numbered).collect();

        let last = pieces.last().and_then(|piece| piece.file.as_ref()).map_or(ours, |file| &file.name);
        let mut line_files = line_files(&body[own..], last, self.cwd, self.finder);
        let generated = reserved.map(|(copy, name)| {
            // A directive with no name renumbers the lines of our copy.
            let renumbered = line_files.extract_if(.., |file| file.name == name).next();
            (copy, renumbered.unwrap_or(SourceFile { name, text: body.to_vec() }))
        });
        line_files
            .retain(|line_file| pieces.iter().flat_map(|piece| &piece.file).all(|file| file.name != line_file.name));
        NamedText { text: text.to_vec(), pieces, numbered, kernel, generated, line_files }
    }
}

impl NamedText {
    /// The user's files that the text is made of.
    pub fn user_files(&self) -> impl Iterator<Item = &SourceFile> {
        self.pieces.iter().filter_map(|piece| piece.file.as_ref())
    }

    /// The files to keep a copy of, but for [`Self::generated`].
    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.user_files().chain(&self.line_files)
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

/// The parts of `text` that are under no `#if`.
fn unconditional(text: &[u8]) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for line in c::directives(text) {
        if line.name.starts_with("if") {
            parts.extend((depth == 0).then_some(start..line.range.start));
            depth += 1;
        } else if line.name == "endif" && depth > 0 {
            (start, depth) = (line.range.end, depth - 1);
        }
    }
    parts.extend((depth == 0).then_some(start..text.len()));
    parts
}

/// The first kernel that `text` has, whatever its macros are.
pub(super) fn unconditional_kernel(text: &[u8]) -> Option<String> {
    unconditional(text).into_iter().find_map(|part| c::kernels(&text[part]).into_iter().next())
}

/// The files that `text`, which starts with a directive, claims to come from. Each is the user's own where that has
/// the same lines, and is otherwise put together from the text.
fn line_files(text: &[u8], first: &Path, cwd: &Path, finder: &Finder) -> Vec<SourceFile> {
    let marks: BTreeMap<_, _> =
        c::directives(text).filter_map(|line| Some((line.lines.end - 1, line.line_mark()?))).collect();
    let mut files: BTreeMap<PathBuf, BTreeMap<usize, &[u8]>> = BTreeMap::new();
    let (mut name, mut number) = (first.to_owned(), 1usize);
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        if let Some((next, new_name)) = marks.get(&index) {
            (number, name) = (*next, new_name.as_ref().map_or(name, PathBuf::from));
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
        let candidates = [cwd.join(&name)].into_iter().chain(finder.named(&name));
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

    /// The text as the compiler gets it, with the folder left out of the user's file's name.
    fn named(text: &str, keeps_numbers: bool) -> (String, NamedText) {
        let dir = tempfile::Builder::new().prefix("naming").tempdir().unwrap();
        std::fs::write(dir.path().join("mine.cl"), FILE).unwrap();
        let naming = Naming { cwd: dir.path(), finder: &Finder::new(vec![dir.path().into()]), keeps_numbers };
        let named = naming.name(text.as_bytes(), || None, |_, name| (RelPath::confine(name), "/out.cl".into()));
        (String::from_utf8_lossy(&named.numbered).replace(&format!("{}/", dir.path().display()), ""), named)
    }

    #[test]
    fn a_whole_file_keeps_its_text_and_gains_its_name() {
        for keeps_numbers in [false, true] {
            assert_eq!(named(&format!("{FILE}\0"), keeps_numbers).0, format!("#line 1 \"mine.cl\"\n{FILE}"));
        }
    }

    #[test]
    fn a_file_after_a_preamble_has_its_own_lines_unless_the_program_can_tell() {
        let text = format!("#define A 1\n#define B 2\n{FILE}int z;");
        let expected = format!(
            "#line 1 \"/out.cl\"\n#define A 1\n#define B 2\n#line 1 \"mine.cl\"\n{FILE}#line 7 \"/out.cl\"\nint z;\n"
        );
        assert_eq!(named(&text, false).0, expected);
        assert_eq!(named(&text, true).0, format!("#line 1 \"/out.cl\"\n{text}\n"));
    }

    #[test]
    fn no_directive_of_ours_goes_under_a_condition() {
        let text = format!("#if 0\n{FILE}#endif\nint z;\n");
        assert_eq!(named(&text, false).0, format!("#line 1 \"/out.cl\"\n{text}"));
    }

    #[test]
    fn the_texts_own_directives_get_files() {
        let text = "#line 3 \"gone.cl\"\nkernel void k() {}\n# 3 \"mine.cl\" 1\n  v[0] *= 2;\n#line 2000000000\nx\n";
        let (_, named) = named(text, false);
        let files: Vec<_> = named.line_files.iter().map(|file| (file.name.to_str().unwrap(), &*file.text)).collect();
        assert_eq!(files, [("gone.cl", &b"\n\nkernel void k() {}\n"[..]), ("mine.cl", FILE.as_bytes())]);
    }

    #[test]
    fn a_kernel_under_a_condition_is_not_certain() {
        let text = b"#ifdef A\n#if B\n#endif\nkernel void maybe() {}\n#endif\nkernel void sure() {}";
        assert_eq!(unconditional_kernel(text).as_deref(), Some("sure"));
        assert_eq!(unconditional_kernel(b"#define K(n) kernel void n\nK(made)() {}"), None);
    }
}
