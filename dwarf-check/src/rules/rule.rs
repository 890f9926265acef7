//! A rule, and the code object as a rule sees it.

use std::collections::BTreeMap;

use crate::evidence::{Deletion, Evidence, FileId, Presence};
use crate::toolchain::Toolchain;
use crate::{Finding, Kernel, Level, Options, Severity, SourceState};

/// A kind of finding, and its explanation.
///
/// ```
/// let rule = dwarf_check::Rule::find("no-dwarf").unwrap();
/// assert!(rule.cure.contains("-g"));
/// ```
#[derive(Debug)]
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
    pub(crate) check: fn(&Context<'_>) -> Option<Finding>,
}

impl Rule {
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

impl Options<'_> {
    /// Leaves out the findings of `rule`, if it is [ignorable](Rule::ignorable).
    pub fn ignore(mut self, rule: &Rule) -> Self {
        if rule.ignorable {
            self.ignored.push(rule.code);
        }
        self
    }
}

/// The `check` of a rule whose findings are raised where they come to light.
pub(super) fn raised_elsewhere(_: &Context<'_>) -> Option<Finding> {
    None
}

impl Finding {
    pub(super) fn help(self, help: &str) -> Self {
        Self { help: help.into(), ..self }
    }

    pub(super) fn error_if(self, required: bool) -> Self {
        Self { severity: if required { Severity::Error } else { Severity::Warning }, ..self }
    }
}

/// One code object, as the rules see it.
pub struct Context<'a> {
    pub evidence: &'a Evidence<'a>,
    pub toolchain: &'static Toolchain,
    pub kernels: &'a [Judged],
    /// The state of each of the user's files that a kernel names.
    pub sources: &'a BTreeMap<FileId, SourceState>,
    pub options: &'a Options<'a>,
}

impl Context<'_> {
    /// Whether the options make falling short of `level` an error. Source cannot be found without lines.
    pub(super) fn requires(&self, level: Level) -> bool {
        self.options.level >= level || (level == Level::Lines && self.options.require_source)
    }

    /// Whether there is DWARF and all of it could be read, so that what it lacks is truly absent.
    pub(super) fn is_sound(&self) -> bool {
        let evidence = self.evidence;
        evidence.presence == Presence::Present && evidence.line_fault.is_none() && evidence.entry_fault.is_none()
    }

    /// Whether, besides, no entries are in a file that is not at hand.
    pub(super) fn has_all_entries(&self) -> bool {
        self.is_sound() && self.evidence.missing_split_files.is_empty()
    }

    /// A finding about the object as a whole, unless it has no kernels to suffer from it.
    pub(super) fn about_object(&self, rule: &Rule, message: impl Into<String>) -> Option<Finding> {
        (!self.kernels.is_empty()).then(|| rule.error(message))
    }

    /// A finding about the kernels that `affects` picks, if it picks any. `message` gets a phrase that names them.
    pub(super) fn about_kernels(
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
    pub(super) fn files_that_are(&self, picks: impl Fn(SourceState) -> bool) -> Option<String> {
        let files = self.sources.iter().filter(|(_, state)| picks(**state));
        listing(files.map(|(&file, _)| self.evidence.files.list[file].path.as_path()))
    }
}

/// Names the first few paths, and counts the rest.
pub(super) fn listing<'a>(mut paths: impl Iterator<Item = &'a std::path::Path>) -> Option<String> {
    let named: Vec<_> = paths.by_ref().take(2).map(|path| path.to_string_lossy()).collect();
    match paths.count() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}

/// The share of variables, in percent, that must have a location for [`Level::Variables`].
pub const VARIABLES_NEEDED: u8 = 90;

/// A kernel's verdict, with the details that only the rules need.
pub struct Judged {
    pub kernel: Kernel,
    /// Whether its entries would list variables if it had any.
    pub lists_variables: bool,
    /// Whether variables may have gone from that list without a trace.
    pub list_is_partial: bool,
    /// Whether its body has several rows, and they all name one line.
    pub on_one_line: bool,
    pub optimised_by_runtime: bool,
    pub deletion: Option<Deletion>,
}
