//! Finds the headers of a source without a preprocessor, which most runtimes do not expose.
//!
//! Conditions are not evaluated, so a header in a dead branch is found too. That suits a copy that may be built again
//! for another device.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kernel_listing::c;
use regex_lite::Regex;

use super::file::MAX_SOURCE;
use super::file::SourceFile;
use super::layout;
use super::options::{Item, Options};

/// How many expansions of one computed include are tried.
const MAX_GUESSES: usize = 256;

/// What a search for headers has found.
#[derive(Default)]
pub(crate) struct Scan {
    /// A file is here once for each path that leads to it.
    pub files: Vec<SourceFile>,
    /// The headers past [`MAX_SOURCE`].
    pub too_large: Vec<PathBuf>,
    /// Whether a build may depend on more than these files, so that finding them unchanged proves nothing.
    pub is_uncertain: bool,
}

/// Every file that `roots` may include, directly or not. A root's name need not exist.
pub(crate) fn find(roots: &[SourceFile], options: &Options) -> Vec<SourceFile> {
    scan(roots, options).files
}

/// As [`find`], with what could not be found out.
pub(crate) fn scan(roots: &[SourceFile], options: &Options) -> Scan {
    let mut scanner = Scanner {
        folders: options.includes().collect(),
        named: roots.iter().map(|root| root.name.clone()).collect(),
        ..Scanner::default()
    };
    let is_opaque = |item: &Item| matches!(item, Item::Other(word) if word.contains('/') || reads_files(word));
    scanner.scan.is_uncertain = options.0.iter().any(is_opaque);
    options.defines().for_each(|(name, value)| scanner.define(name, value));
    roots.iter().for_each(|root| scanner.read(root));
    loop {
        while let Some(path) = scanner.pending.pop() {
            match SourceFile::read(&path) {
                Ok(header) => {
                    if scanner.visited.insert(layout::in_real_folder(&path).unwrap_or(path)) {
                        scanner.read(&header);
                    }
                    scanner.scan.files.push(header);
                }
                Err(_) => scanner.scan.is_uncertain = true,
            }
        }
        // The headers that were found may have defined the macros that others are named by.
        for (includer, operand) in scanner.computed.clone() {
            scanner.guesses(&operand).iter().for_each(|name| scanner.look_up(&includer, name, false));
        }
        if scanner.pending.is_empty() {
            return scanner.scan;
        }
    }
}

/// Whether options may make the compiler read files in a way that a scan does not follow.
pub(crate) fn reads_files(options: &str) -> bool {
    let reads = |word: &str| ["-I", "-i", "--include", "@"].iter().any(|start| word.starts_with(start));
    options.split([' ', '\t', ',', '"']).any(|word| reads(word) && word != "-ignore-env")
}

/// The warning about a header past [`MAX_SOURCE`].
pub(crate) fn left_out(path: &Path) -> String {
    format!("{} is not captured, as it is larger than the limit of {} MiB", path.display(), MAX_SOURCE >> 20)
}

pub(crate) fn is_source_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SOURCE)
}

#[derive(Default)]
struct Scanner<'a> {
    folders: Vec<&'a Path>,
    scan: Scan,
    pending: Vec<PathBuf>,
    named: BTreeSet<PathBuf>,
    /// Links can give a file endless names, so each is read once in the folder that really holds it.
    visited: BTreeSet<PathBuf>,
    /// Every value that each macro without parameters is given.
    macros: BTreeMap<String, BTreeSet<String>>,
    /// The includes that name no file outright, each after its includer.
    computed: Vec<(PathBuf, String)>,
}

impl Scanner<'_> {
    fn define(&mut self, name: &str, value: &str) {
        self.macros.entry(name.into()).or_default().insert(value.into());
    }

    fn read(&mut self, file: &SourceFile) {
        static HAS_INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"__has_include(?:_next)? ?\( ?([^)]*)").expect("the pattern is valid"));

        let mentions = |word: &str| memchr::memmem::find(&file.text, word.as_bytes()).is_some();
        self.scan.is_uncertain |= mentions("__DATE__") || mentions("__TIME");
        for directive in c::directives(&file.text) {
            let operand = String::from_utf8_lossy(&directive.operand);
            match (directive.name.as_str(), operand.split_once(' ')) {
                ("include" | "import" | "embed", _) => self.include(&file.name, &operand, false),
                ("include_next", _) => self.include(&file.name, &operand, true),
                ("define", Some((name, value))) if !name.contains('(') => self.define(name, value),
                _ => {}
            }
            if operand.contains("__has_include") {
                HAS_INCLUDE.captures_iter(&operand).for_each(|found| self.include(&file.name, &found[1], true));
            }
        }
    }

    fn include(&mut self, includer: &Path, operand: &str, everywhere: bool) {
        if operand.starts_with(['"', '<']) {
            return self.look_up(includer, operand, everywhere);
        }
        self.scan.is_uncertain = true;
        self.computed.push((includer.into(), operand.into()));
    }

    /// Finds the first file that an operand in quotes or angle brackets names or, with `everywhere`, each.
    fn look_up(&mut self, includer: &Path, operand: &str, everywhere: bool) {
        let name = operand[1..].split(if operand.starts_with('<') { '>' } else { '"' }).next().unwrap_or_default();
        let beside = includer.parent().filter(|_| !operand.starts_with('<'));
        let root = Path::new(name).is_absolute().then_some(Path::new("/"));
        let paths = root.into_iter().chain(beside).chain(self.folders.iter().copied()).map(|dir| dir.join(name));
        let found = paths.filter_map(|path| Some((path.metadata().ok().filter(|data| !data.is_dir())?, path)));
        for (metadata, path) in found.take(if everywhere { usize::MAX } else { 1 }) {
            match metadata.is_file() {
                _ if !self.named.insert(path.clone()) => {}
                true if metadata.len() <= MAX_SOURCE => self.pending.push(path),
                true => self.scan.too_large.push(path),
                false => self.scan.is_uncertain = true,
            }
        }
    }

    /// The operands that a computed include may come to: a macro's value, or a path of macros that another one quotes, as
    /// in `STR(DIR/x.h)`.
    fn guesses(&self, operand: &str) -> BTreeSet<String> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[A-Za-z_]\w*").expect("the pattern is valid"));

        let (mut pending, mut guesses) = (vec![operand.to_owned()], BTreeSet::new());
        for _ in 0..MAX_GUESSES {
            let Some(text) = pending.pop() else { break };
            if text.starts_with(['"', '<']) {
                guesses.insert(text);
                continue;
            }
            let path = text.rsplit('(').next().and_then(|rest| rest.split(')').next()).unwrap_or_default().trim();
            if guesses.insert(format!("\"{}\"", path.trim_matches('"'))) {
                for word in WORD.find_iter(path) {
                    let values = self.macros.get(word.as_str()).into_iter().flatten();
                    pending.extend(values.map(|value| [&path[..word.start()], value, &path[word.end()..]].concat()));
                }
            }
        }
        guesses
    }
}

/// The files that a preprocessor has entered, by the line markers of its output.
pub(crate) fn in_preprocessed(text: &[u8]) -> BTreeSet<PathBuf> {
    let starts = memchr::memmem::find_iter(text, b"\n# 1 \"").map(|start| &text[start + 1..]);
    let names = starts.filter_map(|rest| c::directives(rest).next()?.line_mark()?.1);
    names.map(PathBuf::from).filter(|name| name.is_absolute()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_angled_computed_and_circular_includes() {
        let temp = tempfile::tempdir().unwrap();
        let dir = temp.path();
        std::fs::create_dir(dir.join("inc")).unwrap();
        for (name, text) in
            [("a.h", "#include \"inc/../a.h\""), ("inc/b.h", " # include \"c.h\""), ("inc/c.h", ""), ("inc/d.h", "")]
        {
            std::fs::write(dir.join(name), text).unwrap();
        }
        let text =
            b"\xef\xbb\xbf#include \"a.h\" // \xe9\r\n#include <b.h>\n#include STR(DIR/d.h)\n#include \"none.h\"";
        let options = Options::parse(&format!("-I {0}/inc -D DIR={0}/inc", dir.display()));
        let found = find(&[SourceFile { name: dir.join("k.cl"), text: text.to_vec() }], &options);
        let names: BTreeSet<_> =
            found.iter().map(|file| file.name.strip_prefix(dir).unwrap().to_str().unwrap()).collect();
        assert_eq!(names, ["a.h", "inc/../a.h", "inc/b.h", "inc/c.h", "inc/d.h"].into());
    }

    #[test]
    fn a_scan_says_when_it_cannot_be_sure() {
        let temp = tempfile::tempdir().unwrap();
        for name in ["a.h", "b.h"] {
            std::fs::write(temp.path().join(name), "").unwrap();
        }
        for (text, options, count, is_uncertain) in [
            ("#include \"a.h\"\n#include \"absent.h\"", "-cl-mad-enable", 1, false),
            ("#if __has_include( \"a.h\" ) || __has_include(\"b.h\")\n#endif", "", 2, false),
            ("#define H \"a.h\"\n#define H J\n#define J \"b.h\"\n#include H", "", 2, true),
            ("#define H H/H\n#include H", "", 0, true),
            ("char now[] = __TIME__;", "", 0, true),
            ("", "-Wf,-include,a.h", 0, true),
        ] {
            let found =
                scan(&[SourceFile { name: temp.path().join("k.cl"), text: text.into() }], &Options::parse(options));
            assert_eq!((found.files.len(), found.is_uncertain), (count, is_uncertain), "{text} {options}");
        }
    }
}
