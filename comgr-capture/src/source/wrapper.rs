//! The text that a runtime is given in place of the user's, so that DWARF and errors name the user's files.
//!
//! `#include "file"` is the better way: it keeps checksums and gdb's macro lookup, and tolerates a byte order mark.
//! `#line` is for text that is no whole file, and for names that cannot be included.

use std::path::Path;

use super::{SourceFile, without_bom};
use crate::error::Result;

/// `#include` for a file, unless its name cannot stand in one. A header name has no escapes.
pub(crate) fn include(path: &Path) -> Option<String> {
    let name =
        path.to_str().filter(|name| !name.contains(['\n', '\r']) && !name.contains("??") && !name.ends_with('\\'))?;
    let (open, close) = [('"', '"'), ('<', '>')].into_iter().find(|(_, close)| !name.contains(*close))?;
    Some(format!("#include {open}{name}{close}\n"))
}

/// `text`, counted from `line` under `name`.
pub(crate) fn numbered(name: &Path, line: usize, text: &[u8]) -> Vec<u8> {
    let directive = format!("#line {line} {}\n", c_string(name.as_os_str().as_encoded_bytes()));
    [directive.as_bytes(), without_bom(text), if text.ends_with(b"\n") { b"" } else { b"\n" }].concat()
}

/// The wrapper for files on disk.
pub(crate) fn wrap(files: &[impl AsRef<Path>]) -> Result<Vec<u8>> {
    if let [file] = files
        && let Some(line) = include(file.as_ref())
    {
        return Ok(line.into());
    }
    let pieces = files.iter().map(|file| SourceFile::read(file.as_ref())).collect::<Result<Vec<_>>>()?;
    Ok(pieces.iter().flat_map(|piece| numbered(&piece.name, 1, &piece.text)).collect())
}

/// A string literal, in which no byte can end the line or start a trigraph.
pub(crate) fn c_string(bytes: &[u8]) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '?' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\{:03o}", c as u8),
        c => c.into(),
    };
    format!("\"{}\"", String::from_utf8_lossy(bytes).chars().map(escape).collect::<String>())
}

/// A build log without the wrapper, which is the outermost file of every include stack.
pub(crate) fn hide_in_log(log: &str) -> String {
    let mut in_stack = false;
    let keep = |line: &&str| {
        let was_in_stack = std::mem::replace(&mut in_stack, line.starts_with("In file included from "));
        was_in_stack || !in_stack
    };
    log.split_inclusive('\n').filter(keep).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_awkward_name_stays_a_name() {
        let file = SourceFile { name: "/a\"b\n#error??/.cl".into(), text: b"\xef\xbb\xbfint x;".to_vec() };
        assert_eq!(include(&file.name), None);
        assert_eq!(numbered(&file.name, 1, &file.text), b"#line 1 \"/a\\\"b\\012#error\\?\\?/.cl\"\nint x;\n");
    }

    #[test]
    fn only_the_wrapper_leaves_the_include_stack() {
        let log = "In file included from /t/CompileSource:1:\nIn file included from /k.cl:2:\n/h.h:3:1: error: x\n";
        assert_eq!(hide_in_log(log), "In file included from /k.cl:2:\n/h.h:3:1: error: x\n");
    }
}
