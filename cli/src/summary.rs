//! The verdict on a capture that was just written.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use comgr_capture::{Build, Capture, DebugLevel, FailedLevel, PlainBuild, Stage, Status};
use dwarf_check::{Finding, Level, Severity};
use rayon::prelude::*;
use serde::Serialize;

use crate::listing::facts;
use crate::output::{self, BAD, FAINT, GOOD, STRONG, WARNING, clean, count, shell_word};

/// How many findings of one build are spelled out.
const MAX_FINDINGS: usize = 3;
/// How much is shown of the error that forced a step down. The manifest has all of it.
const MAX_ERROR_LINES: usize = 4;

#[derive(Serialize)]
pub struct Summary<'a> {
    format: u32,
    /// Whether every build succeeded, and every kernel has line tables.
    pub passed: bool,
    capture: &'a Path,
    builds: Vec<Verdict<'a>>,
}

/// What became of one build.
#[derive(Serialize)]
pub struct Verdict<'a> {
    #[serde(skip)]
    build: &'a Build,
    program: &'a str,
    device: &'a str,
    status: Status,
    passed: bool,
    log: String,
    debug_level: Option<DebugLevel>,
    failed_levels: &'a [FailedLevel],
    plain_build: &'a Option<PlainBuild>,
    reused: bool,
    kernels: Vec<KernelLevel>,
    findings: Vec<Finding>,
    /// How many of the kernels' variables have a location, and how many there are.
    #[serde(skip)]
    variables: (u64, u64),
}

#[derive(Serialize)]
struct KernelLevel {
    name: String,
    level: Level,
}

impl<'a> Verdict<'a> {
    pub fn new(build: &'a Build, report: Option<dwarf_check::Report>) -> Self {
        let passed = build.status.is_success() && report.as_ref().is_some_and(dwarf_check::Report::passed);
        let (mut kernels, mut findings) = (Vec::new(), Vec::new());
        let mut variables = (0, 0);
        for object in report.into_iter().flat_map(|report| report.objects) {
            for kernel in &object.kernels {
                variables = (variables.0 + kernel.variables.covered, variables.1 + kernel.variables.total);
            }
            kernels.extend(
                object.kernels.into_iter().map(|kernel| KernelLevel { name: kernel.name, level: kernel.level }),
            );
            // Who keeps optimisation has asked for the first, and a step down says it in other words.
            let expected = |finding: &Finding| {
                finding.code == "variables-optimized-away" && build.is_optimised()
                    || facts::is_asked_for(finding, build)
            };
            findings.extend(object.findings.into_iter().filter(|finding| !expected(finding)));
        }
        let (program, device) = (build.program.as_str(), build.device.id.as_str());
        let (status, log, debug_level, failed_levels) =
            (build.status, build.diagnostics(), build.debug_level, &build.failed_levels);
        Self {
            build,
            program,
            device,
            status,
            passed,
            log,
            debug_level,
            failed_levels,
            plain_build: &build.plain_build,
            reused: build.reused,
            kernels,
            findings,
            variables,
        }
    }

    /// The levels that the kernels reached, or why there are none.
    fn result(&self) -> String {
        let levels =
            [(Level::Variables, "lines and variables"), (Level::Lines, "lines"), (Level::None, "no debug info")];
        let deleted = facts::deleted(&self.findings);
        let having = |level| self.kernels.iter().filter(|it| it.level == level && !deleted.contains(&*it.name)).count();
        let tallies = levels.map(|(level, words)| (having(level), words)).into_iter();
        let tallies = tallies.chain([(deleted.len(), "deleted code")]).filter(|&(kernels, _)| kernels > 0);
        let tallies = tallies.map(|(kernels, words)| format!("{} with {words}", count(kernels, "kernel")));
        let result = match self.status {
            status if !status.is_success() => status.to_string(),
            _ if !self.kernels.is_empty() => tallies.collect::<Vec<_>>().join(", "),
            _ if self.build.kernels.is_empty() => "no kernels: nothing to check".into(),
            _ => "not checked: this runtime's binary holds no machine code that ocldbg can read".into(),
        };
        let style = if self.passed { GOOD } else { BAD };
        let remark = match self.debug_level {
            _ if self.status == Status::NotRebuilt => " (not rebuilt: loaded as a binary or SPIR-V)".into(),
            Some(level) if !self.failed_levels.is_empty() => format!(" (built {level})"),
            _ => String::new(),
        };
        let code = match self.plain_build {
            None => String::new(),
            Some(PlainBuild::Same) => "; the same code as a plain build".into(),
            Some(PlainBuild::Differs { functions }) => {
                let mut names: Vec<_> = functions.iter().take(MAX_FINDINGS).map(|name| clean(name)).collect();
                names.extend(
                    (functions.len() > names.len()).then(|| format!("{} more", functions.len() - names.len()).into()),
                );
                format!("; {WARNING}differs from a plain build{WARNING:#} in {}", names.join(", "))
            }
            Some(PlainBuild::NotCompared { why }) => {
                format!("; {WARNING}not compared with a plain build{WARNING:#} ({})", clean(why))
            }
            Some(_) => format!("; {WARNING}not compared with a plain build{WARNING:#}"),
        };
        format!("{style}{result}{style:#}{remark}{code}")
    }

    fn is_debuggable(&self) -> bool {
        self.passed && facts::deleted(&self.findings).len() < self.kernels.len().max(1)
    }

    fn stages(&self) -> String {
        let present: BTreeSet<_> = self.build.stages.iter().filter(|f| f.path.is_some()).map(|f| f.stage).collect();
        format!("{FAINT}{} of {} stages{FAINT:#}", present.len(), Stage::ALL.len())
    }

    fn findings(&self) -> String {
        let serious: Vec<_> = self.findings.iter().filter(|finding| finding.severity > Severity::Note).collect();
        let mut text: String =
            serious.iter().take(MAX_FINDINGS).map(|f| crate::findings::binaries::text::finding(f) + "\n").collect();
        if serious.len() > MAX_FINDINGS {
            _ = writeln!(text, "and {} more, which `ocldbg check` lists", serious.len() - MAX_FINDINGS);
        }
        text
    }

    fn name(&self) -> String {
        format!("{} for {}", clean(self.program), clean(self.device))
    }

    /// Says why the build is not at the level that was tried first, and what that costs.
    pub fn print_step_down(&self) {
        let (Some(level), Some(first)) = (self.debug_level, self.failed_levels.first()) else { return };
        let reason = match self.failed_levels.iter().any(|failed| failed.debug_level == level) {
            true => format!("without the work-item marker, as with it the build fails {}", first.debug_level),
            false => format!("{level}, as it fails {}", first.debug_level),
        };
        let cost = match level {
            DebugLevel::Plain => "No debug information was asked for.".into(),
            _ if !level.is_optimised() => "That costs no variables.".into(),
            _ => format!("That costs variables: {} of {} still have a location.", self.variables.0, self.variables.1),
        };
        let error = first.error.lines().filter(|line| !line.trim().is_empty()).take(MAX_ERROR_LINES);
        let error: String = error.map(|line| format!("  {}\n", clean(line))).collect();
        note!("{WARNING}note:{WARNING:#} {} is built {reason}:\n{error}{cost}\n", self.name());
    }

    /// Prints what the compiler said, if anything.
    pub fn print_log(&self) {
        if !self.log.is_empty() {
            let (style, what) =
                if self.status.is_success() { (WARNING, "log".into()) } else { (BAD, self.status.to_string()) };
            note!("{style}{}: {what}{style:#}\n{}\n", self.name(), output::lines(&self.log));
            if self.status == Status::TimedOut {
                note!("If the compiler is only slow, {}.\n", crate::advice::MORE_TIME);
            }
        }
    }
}

impl<'a> Summary<'a> {
    pub fn of(capture: &'a Capture) -> comgr_capture::Result<Self> {
        let builds = capture.builds().par_iter().map(|build| Ok(Verdict::new(build, capture.check(build)?)));
        let builds = builds.collect::<comgr_capture::Result<Vec<_>>>()?;
        Ok(Self { format: 1, passed: builds.iter().all(|verdict| verdict.passed), capture: capture.dir(), builds })
    }

    pub fn print_logs(&self) {
        self.builds.iter().for_each(Verdict::print_log);
        self.print_step_downs();
    }

    pub fn print_step_downs(&self) {
        self.builds.iter().for_each(Verdict::print_step_down);
    }

    pub fn print_failures(&self) {
        self.builds.iter().filter(|verdict| !verdict.status.is_success()).for_each(Verdict::print_log);
    }

    pub fn text(&self) -> String {
        let row = |verdict: &Verdict<'_>| {
            let program = format!("{STRONG}{}{STRONG:#}", clean(verdict.program));
            vec![program, clean(verdict.device).into_owned(), verdict.stages(), verdict.result()]
        };
        let mut text = output::table(&self.builds.iter().map(row).collect::<Vec<_>>());
        for verdict in &self.builds {
            let findings = verdict.findings();
            if !findings.is_empty() {
                _ = write!(text, "\n{STRONG}{}{STRONG:#}\n{findings}", verdict.name());
            }
        }
        let debuggable = self.builds.iter().filter(|verdict| verdict.is_debuggable()).count();
        let (builds, dir) = (count(self.builds.len(), "build"), self.capture.to_string_lossy());
        _ = writeln!(text, "\n{debuggable} of {builds} can be debugged. The capture is in {}", clean(&dir));
        if let reused @ 1.. = self.builds.iter().filter(|verdict| verdict.reused).count() {
            _ = writeln!(
                text,
                "Reused {reused} of {builds}, as nothing in them has changed. --force builds all again."
            );
        }
        text
    }

    /// The flags that choose the first build that passed.
    pub fn first_debuggable(&self) -> Option<String> {
        let first = self.builds.iter().find(|verdict| verdict.is_debuggable())?;
        let mut flags = String::new();
        if self.builds.iter().any(|other| other.program != first.program) {
            _ = write!(flags, " --program {}", shell_word(first.program));
        }
        if self.builds.iter().any(|other| other.program == first.program && other.device != first.device) {
            _ = write!(flags, " -d {}", shell_word(first.device));
        }
        Some(flags)
    }
}
