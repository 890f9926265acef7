//! Sets Oclgrind up to check a launch, and reads its log.

use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kernel_trace::codes;
use kernel_trace::finding::{Finding, Location, NotChecked, Quoted, Site};
use regex_lite::{Captures, Regex};

use crate::error::{IoContext, Result};
use crate::job::scratch::Scratch;
use crate::job::{Environment, Variables};

/// Where packages put the library, which they do not register with the loader.
const LIBRARY_DIRS: &[&str] = &["/usr/lib/oclgrind", "/usr/lib64", "/usr/lib", "/usr/local/lib"];
/// Oclgrind's own limit of 1,000 would let one fault's repeats hide the next fault.
const MAX_REPORTS: usize = 200_000;

const UNINITIALISED: &str = "OCLGRIND_UNINITIALIZED";

fn log_file(scratch: &Scratch) -> PathBuf {
    scratch.path().join("oclgrind.log")
}

pub(crate) fn variables(scratch: &Scratch) -> Result<Variables> {
    let mut variables = vec![
        ("OCLGRIND_DATA_RACES", "1".into()),
        (UNINITIALISED, "1".into()),
        // Its own device is smaller than most. These are only limits, and cost nothing until a launch uses them.
        ("OCLGRIND_GLOBAL_MEM_SIZE", u32::MAX.to_string()),
        ("OCLGRIND_CONSTANT_MEM_SIZE", u32::MAX.to_string()),
        ("OCLGRIND_LOCAL_MEM_SIZE", (64 << 20).to_string()),
        ("OCLGRIND_MAX_WGSIZE", "8192".into()),
        ("OCLGRIND_LOG", log_file(scratch).display().to_string()),
        ("OCLGRIND_MAX_ERRORS", MAX_REPORTS.to_string()),
        // One thread takes the work-groups in order, so the first report is the same every time.
        ("OCLGRIND_NUM_THREADS", "1".into()),
    ];
    let mut libraries = LIBRARY_DIRS.iter().map(|dir| Path::new(dir).join("liboclgrind-rt-icd.so"));
    if let Some(library) = libraries.find(|library| library.exists()) {
        let icd = scratch.cache().join("oclgrind.icd");
        fs::write(&icd, library.as_os_str().as_encoded_bytes()).context("write", &icd)?;
        // ROCm's own loader needs the slash.
        variables.push(("OCL_ICD_VENDORS", format!("{}/", scratch.cache().display())));
    }
    Ok(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub(crate) fn without_uninitialised(environment: &Environment) -> Environment {
    let mut environment = environment.clone();
    environment.added.insert(UNINITIALISED.into(), "0".into());
    environment
}

/// Forgets the faults of earlier launches.
pub(crate) fn forget(scratch: &Scratch) {
    _ = fs::remove_file(log_file(scratch));
}

/// What Oclgrind has said of a launch.
pub(crate) struct Log {
    pub findings: Vec<Finding>,
    /// Why it could not run the kernel to its end.
    pub gave_up: Option<String>,
    pub not_checked: Option<NotChecked>,
}

/// `whole` gives the full path of a file that the log names.
pub(crate) fn read(scratch: &Scratch, whole: impl Fn(&Path) -> PathBuf) -> Log {
    let log = fs::read(log_file(scratch)).unwrap_or_default();
    let (mut findings, mut gave_up, mut not_checked) = (Vec::<Finding>::new(), None, None);
    let mut folded = HashMap::<_, usize>::new();
    for report in String::from_utf8_lossy(&log).split("\n\n").map(str::trim_start) {
        if report.starts_with("OCLGRIND FATAL ERROR") {
            let reason = report.lines().nth(1).unwrap_or(report).trim();
            gave_up.get_or_insert_with(|| format!("Oclgrind cannot run it: {reason}"));
            continue;
        }
        if report.contains("suppressing further errors") {
            let reason =
                format!("Oclgrind stopped reporting after {MAX_REPORTS} reports, so there may be other faults");
            not_checked = Some(NotChecked::part(reason));
            continue;
        }
        let Some(mut fault) = parse(report) else { continue };
        for location in [&mut fault.site].into_iter().chain(&mut fault.other).filter_map(|site| site.location.as_mut())
        {
            location.file = whole(&location.file);
        }
        match folded.entry((fault.message(), fault.site.location.clone().map(|at| (at.file, at.line)))) {
            Entry::Occupied(earlier) => findings[*earlier.get()].count += 1,
            Entry::Vacant(place) => {
                place.insert(findings.len());
                findings.push(fault);
            }
        }
    }
    Log { findings, gave_up, not_checked }
}

/// One report: a headline, and indented lines that name each party and its place.
fn parse(report: &str) -> Option<Finding> {
    fn regex(pattern: &str) -> Regex {
        Regex::new(pattern).expect("the pattern is valid")
    }
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| regex(r" (?:at|to) (\w+ memory) address 0x\w+| \(?0x\w+\)?"));
    static ITEM: LazyLock<Regex> = LazyLock::new(|| regex(r"Global\((\d+),(\d+),(\d+)\)"));
    static GROUP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:Group|Work-group: *)\((\d+),(\d+),(\d+)\)"));
    static PLACE: LazyLock<Regex> = LazyLock::new(|| regex(r"At line (\d+)(?: \(column \d+\))? of (.*):\n"));

    let (headline, details) = report.trim_start().split_once('\n').unwrap_or((report.trim(), ""));
    let site = |text: &str| {
        let id = |found: Captures<'_>| Some([found[1].parse().ok()?, found[2].parse().ok()?, found[3].parse().ok()?]);
        let place = |found: Captures<'_>| Some(Location { file: found[2].into(), line: found[1].parse().ok()? });
        Site {
            location: PLACE.captures(text).and_then(place),
            work_item: ITEM.captures(text).and_then(id),
            group: GROUP.captures(text).and_then(id),
        }
    };
    let code = match headline {
        "" => return None,
        _ if headline.contains("data race") => &codes::DATA_RACE,
        _ if headline.contains("divergence") => &codes::BARRIER_DIVERGENCE,
        _ if headline.to_lowercase().contains("uninitialized") => &codes::UNINITIALISED,
        _ if headline.contains("read-only") => &codes::WRITE_TO_READ_ONLY,
        _ if headline.contains("write-only") => &codes::READ_FROM_WRITE_ONLY,
        _ if ["Invalid read", "Invalid write", "Index ("].iter().any(|start| headline.starts_with(start)) => {
            &codes::OUT_OF_BOUNDS
        }
        _ => &codes::OTHER,
    };
    let space = |found: &Captures<'_>| found.get(1).map(|space| format!(" in {}", space.as_str())).unwrap_or_default();
    let mut message = ADDRESS.replace_all(headline, space).into_owned();
    if let Some(tally) = details.lines().map(str::trim).find(|line| line.starts_with("Only ")) {
        message = format!("{message}: {}", tally.to_lowercase());
    }
    let (first, second) = details.split_once("Second entity:").map_or((details, None), |(a, b)| (a, Some(b)));
    Some(Finding { site: site(first), other: second.map(site), ..Finding::new(code, Quoted(message)) })
}
