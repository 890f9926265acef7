//! The errors in a failed build's log, with their places.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::findings::binaries::CompilerError;

/// clang writes `FILE:LINE:COLUMN: error: TEXT`, and PoCL puts the word `error` first.
pub fn errors(log: &str) -> Vec<CompilerError> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(error: )?(.+?):(\d+):(\d+)(?: <[^>]*>)?: ((?:fatal )?error: )?(.*)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let error = |line| {
        let found = ERROR.captures(line).filter(|found| found.get(1).or(found.get(5)).is_some())?;
        let (line, column) = (found[3].parse().ok()?, found[4].parse().ok()?);
        Some(CompilerError { file: found[2].into(), line, column, message: found[6].into() })
    };
    log.lines().filter_map(error).collect()
}
