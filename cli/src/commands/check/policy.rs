//! The flags that say what to check and what to demand of it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dwarf_check::targets::serves;
use dwarf_check::{Level, Object, Options, Report, Rule, Sources};
use regex_lite::Regex;

use super::gate::Gate;
use crate::findings::{codes, names};

#[derive(Clone, clap::Args)]
pub struct Policy {
    /// What every kernel must have. Lines are always required; the others add to that
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',', help_heading = "Requirements")]
    pub require: Vec<Requirement>,

    /// Fail unless some input has kernels that this target would load, such as gfx942, gfx90a:xnack+ or mi300x
    #[arg(long, value_name = "TARGET", value_delimiter = ',', help_heading = "Requirements")]
    pub require_target: Vec<String>,

    /// The least share of each kernel's code that must map to a source line
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = "Requirements")]
    pub min_coverage: Option<u8>,

    /// Leave out the findings with this code; `ocldbg explain` lists the codes
    #[arg(long, value_name = "CODE", value_parser = ignorable, value_delimiter = ',', help_heading = "Requirements")]
    pub ignore: Vec<&'static Rule>,

    /// Check only the kernels with this name, mangled or not; * and ? are wildcards
    #[arg(short, long, value_name = "NAME", value_parser = Pattern::new, help_heading = "Selection")]
    pub kernel: Vec<Pattern>,

    /// Leave out the kernels with this name
    #[arg(long, value_name = "NAME", value_parser = Pattern::new, help_heading = "Selection")]
    pub exclude_kernel: Vec<Pattern>,

    /// Check only the code for this target
    #[arg(long, value_name = "TARGET", value_delimiter = ',', help_heading = "Selection")]
    pub target: Vec<String>,

    /// Also judge the host code of programs and libraries
    #[arg(long, help_heading = "Selection")]
    pub host: bool,

    /// In a capture, check only this program
    #[arg(long, value_name = "NAME", help_heading = "Selection")]
    pub program: Option<String>,

    /// In a capture, check only the builds for this device
    #[arg(short, long, value_name = "DEVICE", help_heading = "Selection")]
    pub device: Option<String>,

    /// Look for the sources that were under FROM at build time under TO
    #[arg(long, value_name = "FROM=TO", value_parser = mapping)]
    pub source_map: Vec<(PathBuf, PathBuf)>,

    /// How much the compressed parts of one file may unpack to [default: 64 plus 256 times its size]
    #[arg(long, value_name = "MIB")]
    pub max_unpacked: Option<u64>,

    #[command(flatten)]
    pub gate: Gate,

    /// Whether to read what each kernel costs.
    #[arg(skip)]
    pub with_figures: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Requirement {
    /// Line rows for its code
    Lines,
    /// A location for at least 90% of its parameters and locals
    Variables,
    /// Its source files, unchanged
    Source,
}

impl Policy {
    /// Checks one input. Also says whether a filter left something out.
    pub fn check(&self, name: &str, bytes: &[u8], sources: &dyn Sources) -> (Report, bool) {
        let left_out = AtomicBool::new(false);
        let note = |wanted: bool| {
            left_out.fetch_or(!wanted, Ordering::Relaxed);
            wanted
        };
        let kernels = |name: &str| note(self.wants_kernel(name));
        let targets = |target: &str| note(self.wants_target(target));
        let files = |path: &str| !self.excludes(path);
        let mut options = Options::default()
            .sources(sources)
            .require(if self.require.contains(&Requirement::Variables) { Level::Variables } else { Level::Lines })
            .require_source(self.require.contains(&Requirement::Source))
            .min_coverage(self.min_coverage.unwrap_or(0))
            .host(self.host)
            .resources(self.with_figures)
            .files(&files)
            .kernels(&kernels)
            .targets(&targets);
        if let Some(mebibytes) = self.max_unpacked {
            options = options.max_unpacked(mebibytes.saturating_mul(1 << 20));
        }
        let options = self.ignore.iter().fold(options, |options, rule| options.ignore(rule));
        let report = dwarf_check::check(name, bytes, &options);
        (report, left_out.into_inner())
    }

    pub fn excludes(&self, path: &str) -> bool {
        self.gate.exclude.iter().any(|pattern| pattern.matches(path))
    }

    fn wants_kernel(&self, name: &str) -> bool {
        if self.kernel.is_empty() && self.exclude_kernel.is_empty() {
            return true;
        }
        let spellings = names::spellings(name);
        // Every pattern gets to see the name, so that each knows whether it ever matched.
        let any = |patterns: &[Pattern]| patterns.iter().filter(|pattern| pattern.matches(&spellings)).count() > 0;
        (self.kernel.is_empty() || any(&self.kernel)) && !any(&self.exclude_kernel)
    }

    pub fn wants_target(&self, target: &str) -> bool {
        self.target.is_empty() || self.target.iter().chain(&self.require_target).any(|wanted| serves(target, wanted))
    }

    pub fn ignores(&self, code: &str) -> bool {
        self.ignore.iter().any(|rule| rule.code == code)
    }

    /// The required targets that none of `objects` is for.
    pub fn missing_targets(&self, objects: &[&Object]) -> Vec<&str> {
        self.require_target.iter().map(String::as_str).filter(|wanted| !has_target(objects, wanted)).collect()
    }

    /// The filters that chose nothing. A misspelt one must not make a gate pass.
    pub fn idle_filters(&self, objects: &[&Object]) -> Vec<String> {
        let kernels = self.kernel.iter().filter(|pattern| !pattern.matched.load(Ordering::Relaxed));
        let targets = self.target.iter().filter(|wanted| !has_target(objects, wanted));
        let kernels = kernels.map(|pattern| format!("--kernel {}", pattern.text));
        kernels.chain(targets.map(|target| format!("--target {target}"))).collect()
    }
}

fn has_target(objects: &[&Object], wanted: &str) -> bool {
    objects.iter().any(|object| serves(&object.target, wanted) && (!object.kernels.is_empty() || object.failed()))
}

#[derive(Clone)]
pub struct Pattern {
    text: String,
    regex: Regex,
    matched: Arc<AtomicBool>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, regex_lite::Error> {
        let regex = regex_lite::escape(text).replace(r"\*", ".*").replace(r"\?", ".");
        Ok(Self { text: text.into(), regex: Regex::new(&format!("(?s)^{regex}$"))?, matched: Arc::default() })
    }

    fn matches(&self, spellings: &[String]) -> bool {
        let matches = spellings.iter().any(|name| self.regex.is_match(name));
        self.matched.fetch_or(matches, Ordering::Relaxed);
        matches
    }
}

pub fn percent(text: &str) -> Result<u8, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| *number <= 100).ok_or("give a whole number from 0 to 100")
}

pub fn ignorable(code: &str) -> Result<&'static Rule, String> {
    let rule = codes::find(code, Rule::all().iter().copied(), |rule| rule.code)?;
    if rule.ignorable {
        Ok(rule)
    } else {
        Err("what could not be checked never passes, so it cannot be ignored".into())
    }
}

pub fn mapping(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (from, to) = text.split_once('=').ok_or("give two folders, as in /build/src=./src")?;
    Ok((from.into(), to.into()))
}
