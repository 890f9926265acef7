//! The findings. To add one, write a module with a `RULE` and list it below.

use std::collections::BTreeMap;

use crate::evidence::{Evidence, FileId, Presence};
use crate::verdict::{Judged, Toolchain};
use crate::{Finding, Level, Options, Severity, SourceState};

macro_rules! rules {
    ($($name:ident,)*) => {
        $(pub mod $name;)*
        static RULES: &[&Rule] = &[$(&$name::RULE),*];
    };
}

// An object's findings come in this order.
rules! {
    damaged,
    unsupported_container,
    limit_exceeded,
    build_failed,
    target_missing,
    no_dwarf,
    stripped,
    debug_file_missing,
    corrupt_debug_info,
    corrupt_line_table,
    empty_line_table,
    no_line_rows,
    low_coverage,
    one_line,
    no_subprogram,
    no_variables,
    variables_optimized_away,
    variables_dropped,
    source_missing,
    source_changed,
    budget_exceeded,
    growth_exceeded,
    unoptimized_figures,
}

/// A kind of finding, and its explanation.
///
/// ```
/// let rule = dwarf_check::Rule::find("no-dwarf").unwrap();
/// assert!(rule.cure.contains("-g"));
/// ```
#[derive(Debug, serde::Serialize)]
pub struct Rule {
    /// Its name, which never changes.
    pub code: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
    /// How that comes about, and what it does to debugging.
    pub cause: &'static str,
    /// What to do about it.
    pub cure: &'static str,
    /// Whether [`Options::ignore`] can silence it. Damage cannot be made to pass.
    pub ignorable: bool,
    #[serde(skip)]
    pub(crate) check: fn(&Subject<'_>) -> Option<Finding>,
}

impl Rule {
    /// Every rule.
    pub fn all() -> &'static [&'static Rule] {
        RULES
    }

    /// The rule with this code.
    pub fn find(code: &str) -> Option<&'static Rule> {
        RULES.iter().copied().find(|rule| rule.code == code)
    }

    /// An error under this rule, for what only the caller can know: that a build failed, or that a target is absent.
    pub fn error(&self, message: impl Into<String>) -> Finding {
        Finding {
            code: self.code,
            severity: Severity::Error,
            message: message.into(),
            help: self.cure.into(),
            kernels: Vec::new(),
            location: None,
        }
    }
}

/// The `check` of a rule whose findings are raised where they come to light.
fn raised_elsewhere(_: &Subject<'_>) -> Option<Finding> {
    None
}

impl Finding {
    fn help(self, help: &str) -> Self {
        Self { help: help.into(), ..self }
    }

    fn error_if(self, required: bool) -> Self {
        Self { severity: if required { Severity::Error } else { Severity::Warning }, ..self }
    }
}

/// One code object, as the rules see it.
pub struct Subject<'a> {
    pub evidence: &'a Evidence<'a>,
    pub toolchain: &'static Toolchain,
    pub kernels: &'a [Judged],
    /// The state of each of the user's files that a kernel names.
    pub sources: &'a BTreeMap<FileId, SourceState>,
    pub options: &'a Options<'a>,
}

impl Subject<'_> {
    /// Whether the options make falling short of `level` an error. Source cannot be found without lines.
    fn requires(&self, level: Level) -> bool {
        self.options.level >= level || (level == Level::Lines && self.options.require_source)
    }

    /// Whether there is DWARF and all of it could be read, so that what it lacks is truly absent.
    fn is_sound(&self) -> bool {
        let evidence = self.evidence;
        evidence.presence == Presence::Present && evidence.line_fault.is_none() && evidence.entry_fault.is_none()
    }

    /// Whether, besides, no entries are in a file that is not at hand.
    fn has_all_entries(&self) -> bool {
        self.is_sound() && self.evidence.missing_split_files.is_empty()
    }

    /// A finding about the object as a whole, unless it has no kernels to suffer from it.
    fn about_object(&self, rule: &Rule, message: impl Into<String>) -> Option<Finding> {
        (!self.kernels.is_empty()).then(|| rule.error(message))
    }

    /// A finding about the kernels that `affects` picks, if it picks any. `message` gets a phrase that names them.
    fn about_kernels(
        &self,
        rule: &Rule,
        affects: impl Fn(&Judged) -> bool,
        message: impl FnOnce(&str, &[&Judged]) -> String,
    ) -> Option<Finding> {
        let affected: Vec<_> = self.kernels.iter().filter(|judged| affects(judged)).collect();
        let phrase = match affected[..] {
            [] => return None,
            // A mangled name would swamp the sentence.
            [only] if !only.kernel.name.starts_with("_Z") => format!("`{}`", only.kernel.name),
            [_] if self.kernels.len() == 1 => "the kernel".into(),
            [_, _] if self.kernels.len() == 2 => "both kernels".into(),
            _ if affected.len() == self.kernels.len() => format!("all {} kernels", affected.len()),
            _ => format!("{} of {} kernels", affected.len(), self.kernels.len()),
        };
        Some(Finding {
            kernels: affected.iter().map(|judged| judged.kernel.name.clone()).collect(),
            location: affected[0].kernel.first_line.clone(),
            ..rule.error(message(&phrase, &affected))
        })
    }

    /// The user's files whose state `picks` accepts, in a phrase, if there are any.
    fn files_that_are(&self, picks: impl Fn(SourceState) -> bool) -> Option<String> {
        let files = self.sources.iter().filter(|(_, state)| picks(**state));
        listing(files.map(|(&file, _)| self.evidence.files.list[file].path.as_path()))
    }
}

/// Names the first few paths, and counts the rest.
fn listing<'a>(mut paths: impl Iterator<Item = &'a std::path::Path>) -> Option<String> {
    let named: Vec<_> = paths.by_ref().take(2).map(|path| path.to_string_lossy()).collect();
    match paths.count() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_its_own_code_and_a_full_explanation() {
        for rule in Rule::all() {
            assert!(std::ptr::eq(Rule::find(rule.code).unwrap(), *rule), "{} is used twice", rule.code);
            assert!(rule.code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'), "{}", rule.code);
            assert!(rule.summary.len() > 10 && rule.cause.len() > 40 && rule.cure.len() > 20, "{}", rule.code);
        }
    }
}
