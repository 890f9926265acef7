//! The verdict on a capture that was just written.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use comgr_capture::{Build, Capture, Stage, Status};
use dwarf_check::{Finding, Level, Severity};
use rayon::prelude::*;
use serde::Serialize;

use crate::output::{self, BAD, FAINT, GOOD, STRONG, WARNING, clean, count, shell_word};

/// How many findings of one build are spelled out.
const MAX_FINDINGS: usize = 3;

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
    kernels: Vec<KernelLevel>,
    findings: Vec<Finding>,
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
        for object in report.into_iter().flat_map(|report| report.objects) {
            kernels.extend(
                object.kernels.into_iter().map(|kernel| KernelLevel { name: kernel.name, level: kernel.level }),
            );
            // Who keeps optimisation has asked for that one.
            let expected = |finding: &Finding| build.keep_opt && finding.code == "variables-optimized-away";
            findings.extend(object.findings.into_iter().filter(|finding| !expected(finding)));
        }
        let (program, device) = (build.program.as_str(), build.device.id.as_str());
        Self { build, program, device, status: build.status, passed, log: build.diagnostics(), kernels, findings }
    }

    /// The levels that the kernels reached, or why there are none.
    fn result(&self) -> String {
        let levels =
            [(Level::Variables, "lines and variables"), (Level::Lines, "lines"), (Level::None, "no debug info")];
        let tally = |(level, words)| {
            let kernels = self.kernels.iter().filter(|kernel| kernel.level == level).count();
            (kernels > 0).then(|| format!("{} with {words}", count(kernels, "kernel")))
        };
        let result = match self.status {
            status if !status.is_success() => status.to_string(),
            _ if !self.kernels.is_empty() => levels.into_iter().filter_map(tally).collect::<Vec<_>>().join(", "),
            _ if self.build.kernels.is_empty() => "no kernels: nothing to check".into(),
            _ => "not checked: this runtime's binary holds no machine code that ocldbg can read".into(),
        };
        let style = if self.passed { GOOD } else { BAD };
        let remark =
            if self.status == Status::NotRebuilt { " (not rebuilt: loaded as a binary or SPIR-V)" } else { "" };
        format!("{style}{result}{style:#}{remark}")
    }

    fn stages(&self) -> String {
        let present: BTreeSet<_> = self.build.stages.iter().filter(|f| f.path.is_some()).map(|f| f.stage).collect();
        format!("{FAINT}{} of {} stages{FAINT:#}", present.len(), Stage::ALL.len())
    }

    fn findings(&self) -> String {
        let serious: Vec<_> = self.findings.iter().filter(|finding| finding.severity > Severity::Note).collect();
        let mut text: String =
            serious.iter().take(MAX_FINDINGS).map(|f| crate::findings::text::finding(f) + "\n").collect();
        if serious.len() > MAX_FINDINGS {
            _ = writeln!(text, "and {} more, which `ocldbg check` lists", serious.len() - MAX_FINDINGS);
        }
        text
    }

    fn name(&self) -> String {
        format!("{} for {}", clean(self.program), clean(self.device))
    }

    /// Prints what the compiler said, if anything.
    pub fn print_log(&self) {
        if !self.log.is_empty() {
            let (style, what) =
                if self.status.is_success() { (WARNING, "log".into()) } else { (BAD, self.status.to_string()) };
            note!("{style}{}: {what}{style:#}\n{}\n", self.name(), output::lines(&self.log));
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
        let debuggable = self.builds.iter().filter(|verdict| verdict.passed).count();
        let (builds, dir) = (count(self.builds.len(), "build"), self.capture.to_string_lossy());
        _ = writeln!(text, "\n{debuggable} of {builds} can be debugged. The capture is in {}", clean(&dir));
        text
    }

    /// The flags that choose the first build that passed.
    pub fn first_debuggable(&self) -> Option<String> {
        let first = self.builds.iter().find(|verdict| verdict.passed)?;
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
