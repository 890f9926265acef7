//! The explanation of every code, be it of a binary or of a launch.

use comgr_capture::Search;
use dwarf_check::Rule;
use kernel_trace::finding::Code;

#[derive(Clone, Copy, serde::Serialize)]
pub struct Explanation {
    pub code: &'static str,
    pub summary: &'static str,
    pub cause: &'static str,
    pub cure: &'static str,
    pub ignorable: bool,
}

pub fn of_binaries() -> impl Iterator<Item = Explanation> {
    let explain =
        |&&Rule { code, summary, cause, cure, ignorable, .. }| Explanation { code, summary, cause, cure, ignorable };
    Rule::all().iter().map(explain)
}

pub fn of_launches() -> impl Iterator<Item = Explanation> {
    let explain = |&Code { name: code, summary, cause, cure, ignorable, .. }| Explanation {
        code,
        summary,
        cause,
        cure,
        ignorable,
    };
    kernel_trace::codes::all().chain(Search::own_codes()).map(explain)
}

pub fn all() -> impl Iterator<Item = Explanation> {
    of_binaries().chain(of_launches())
}

/// The one of `choices` that has the code which a user typed, or a message that suggests the nearest.
pub fn find<T>(typed: &str, choices: impl Iterator<Item = T>, code: fn(&T) -> &'static str) -> Result<T, String> {
    let typed = typed.to_lowercase().replace('_', "-");
    let likeness = |choice: &T| strsim::jaro_winkler(&typed, code(choice));
    match choices.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(choice) if code(&choice) == typed => Ok(choice),
        _ if all().any(|other| other.code == typed) => Err("this command never gives that code".into()),
        Some(choice) if likeness(&choice) > 0.75 => {
            Err(format!("there is no such code; did you mean {}?", code(&choice)))
        }
        _ => Err("there is no such code; `ocldbg explain` lists them".into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_share_a_code() {
        let codes: std::collections::HashSet<_> = super::all().map(|it| it.code).collect();
        assert_eq!(codes.len(), super::all().count());
    }
}
