//! Finds the headers of a source without a preprocessor, which most runtimes do not expose.
//!
//! Conditions are not evaluated, so a header in a dead branch is found too. That suits a copy that may be built again
//! for another device.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kernel_listing::c;
use regex_lite::{Captures, Regex};

use super::SourceFile;
use super::options::Options;
use crate::data::folder::RelPath;

/// The largest file that is taken as source.
pub(crate) const MAX_SOURCE: u64 = 64 << 20;

/// Every file that `roots` may include, directly or not. A root's name need not exist.
pub(crate) fn find(roots: &[SourceFile], options: &Options) -> Vec<SourceFile> {
    let mut seen: BTreeSet<_> = roots.iter().map(|root| RelPath::confine(&root.name)).collect();
    let mut pending: Vec<_> = roots.iter().flat_map(|root| included(root, options)).collect();
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        if seen.insert(RelPath::confine(&path))
            && let Ok(header) = SourceFile::read(&path)
        {
            pending.extend(included(&header, options));
            found.push(header);
        }
    }
    found
}

pub(crate) fn is_source_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SOURCE)
}

fn included(file: &SourceFile, options: &Options) -> Vec<PathBuf> {
    let resolve = |operand: &str| {
        let name = header_name(operand, options)?;
        let beside = file.name.parent().filter(|_| !operand.starts_with('<'));
        beside.into_iter().chain(options.includes()).map(|dir| dir.join(&name)).find(|path| is_source_file(path))
    };
    let includes = c::directives(&file.text).filter(|directive| directive.name == "include");
    includes.filter_map(|directive| resolve(&String::from_utf8_lossy(&directive.operand))).collect()
}

fn header_name(operand: &str, options: &Options) -> Option<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[A-Za-z_]\w*").expect("the pattern is valid"));

    if let Some(rest) = operand.strip_prefix(['"', '<']) {
        return rest.split(['"', '>']).next().map(Into::into);
    }
    // A computed include: a macro from the options, or one that quotes a path built from such, as in `STR(DIR/x.h)`.
    let path = operand.rsplit('(').next()?.split(')').next()?.trim();
    let expand = |word: &Captures<'_>| {
        options.defines().find(|(name, _)| *name == &word[0]).map_or(&word[0], |(_, value)| value).to_owned()
    };
    Some(WORD.replace_all(path, expand).trim_matches(['"', '<', '>']).to_owned())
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
        assert_eq!(names, ["a.h", "inc/b.h", "inc/c.h", "inc/d.h"].into());
    }
}
