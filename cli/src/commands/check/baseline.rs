//! An earlier result, and what is new or worse beside it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result, bail};
use comgr_capture::decode_text;
use dwarf_check::{Finding, Kernel, Level, Object, Severity, Share};
use serde::Deserialize;

use crate::findings::binaries::{Change, Results};

/// What is needed of `check --format json`.
#[derive(Deserialize)]
pub struct Baseline {
    format: u32,
    objects: Vec<EarlierObject>,
}

#[derive(Deserialize)]
struct EarlierObject {
    path: String,
    target: String,
    kernels: Vec<EarlierKernel>,
    findings: Vec<EarlierFinding>,
}

#[derive(Deserialize)]
pub struct EarlierKernel {
    name: String,
    level: EarlierLevel,
    code: EarlierShare,
    variables: EarlierShare,
    source: String,
    #[serde(default)]
    pub resources: BTreeMap<String, u64>,
    #[serde(default)]
    pub dynamic_stack: bool,
}

#[derive(Deserialize)]
struct EarlierFinding {
    code: String,
    kernels: HashSet<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EarlierLevel {
    None,
    Lines,
    Variables,
}

#[derive(Clone, Copy, Deserialize)]
struct EarlierShare {
    covered: u64,
    total: u64,
}

impl EarlierShare {
    /// In whole percent, as the findings give it.
    fn is_kept_by(self, now: Share) -> bool {
        Share { covered: self.covered, total: self.total }.percent().is_none_or(|percent| now.at_least(percent))
    }
}

/// A kernel of the baseline, with its object.
#[derive(Clone, Copy)]
pub struct Earlier<'b> {
    object: &'b EarlierObject,
    pub kernel: &'b EarlierKernel,
}

/// For each object of the results, and each of its kernels, the same kernel in the baseline.
pub type Matches<'b> = Vec<Vec<Option<Earlier<'b>>>>;

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        const NEXT: &str = "write one with `ocldbg check PATH --no-baseline --format json`";
        let name = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read the baseline {name} ({NEXT})"))?;
        let text = decode_text(&bytes).with_context(|| format!("{name} is no baseline ({NEXT})"))?;
        let baseline: Self = serde_json::from_str(&text).with_context(|| format!("{name} is no baseline ({NEXT})"))?;
        if baseline.format != 1 {
            bail!("the baseline {name} has format {}, which this release does not read; {NEXT}", baseline.format);
        }
        Ok(baseline)
    }

    /// A kernel is known by its name and target. Its path decides among several, but may change, as it does with the
    /// version in a package's name. Each kernel of the baseline stands for one kernel only.
    pub fn matches(&self, results: &Results) -> Matches<'_> {
        let mut unclaimed = HashMap::<_, VecDeque<_>>::new();
        for object in &self.objects {
            for kernel in &object.kernels {
                unclaimed.entry((&*object.target, &*kernel.name)).or_default().push_back(Earlier { object, kernel });
            }
        }
        let mut matches: Matches<'_> = results.objects().map(|object| vec![None; object.kernels.len()]).collect();
        for same_path in [true, false] {
            for (object, found) in results.objects().zip(&mut matches) {
                for (kernel, found) in object.kernels.iter().zip(found).filter(|(_, found)| found.is_none()) {
                    let Some(candidates) = unclaimed.get_mut(&(&*object.target, &*kernel.name)) else { continue };
                    let fits = |earlier: &Earlier<'_>| !same_path || is_same_path(&earlier.object.path, &object.path);
                    *found = candidates.iter().position(fits).and_then(|index| candidates.remove(index));
                }
            }
        }
        matches
    }

    /// Turns the findings that are neither new nor worse into notes. One that is so for only some kernels is split.
    pub fn excuse(&self, object: &mut Object, matches: &[Option<Earlier<'_>>]) {
        let pairs = object.kernels.iter().zip(matches.iter().copied());
        let by_name: HashMap<_, _> = pairs.map(|pair| (&pair.0.name, pair)).collect();
        for mut finding in std::mem::take(&mut object.findings) {
            let is_known = |name: &String| {
                by_name.get(name).is_some_and(|(now, earlier)| earlier.is_some_and(|it| it.had(&finding, now)))
            };
            let names = if finding.kernels.is_empty() {
                by_name.keys().copied().collect()
            } else {
                Vec::from_iter(&finding.kernels)
            };
            let (known, new): (Vec<_>, Vec<_>) = names.into_iter().cloned().partition(is_known);
            if object.kernels.is_empty() && self.had_gap(object, &finding) || !known.is_empty() && new.is_empty() {
                finding.severity = Severity::Note;
            } else if !known.is_empty() {
                let mut note = finding.clone();
                (note.severity, note.kernels, note.location) = (Severity::Note, sorted(known), None);
                finding.message += &format!("; that is new or worse for {}", new.len());
                finding.kernels = sorted(new);
                finding.location = by_name.get(&finding.kernels[0]).and_then(|(now, _)| now.first_line.clone());
                object.findings.push(note);
            }
            object.findings.push(finding);
        }
    }

    /// Whether a build had failed before, or a target was missing. A file that was not opened may hold anything by
    /// now, so it is never excused.
    fn had_gap(&self, object: &Object, finding: &Finding) -> bool {
        let mut same = self.objects.iter().filter(|earlier| earlier.target == object.target);
        matches!(finding.code, "build-failed" | "target-missing")
            && same.any(|earlier| {
                (finding.code == "target-missing" || is_same_path(&earlier.path, &object.path))
                    && earlier.findings.iter().any(|had| had.code == finding.code)
            })
    }
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

fn is_same_path(a: &str, b: &str) -> bool {
    a.trim_start_matches("./") == b.trim_start_matches("./")
}

impl Earlier<'_> {
    /// Whether the kernel was at least as badly off, in what `finding` is about.
    fn had(self, finding: &Finding, now: &Kernel) -> bool {
        let level = match self.kernel.level {
            EarlierLevel::None => Level::None,
            EarlierLevel::Lines => Level::Lines,
            EarlierLevel::Variables => Level::Variables,
        };
        let had_variables = self.kernel.variables.covered > 0 && now.variables.total == 0;
        match finding.code {
            "no-dwarf"
            | "stripped"
            | "debug-file-missing"
            | "empty-line-table"
            | "no-line-rows"
            | "no-subprogram"
            | "no-variables"
            | "variables-optimized-away"
            | "variables-dropped" => {
                now.level > level
                    || now.level == level && !had_variables && self.kernel.variables.is_kept_by(now.variables)
            }
            "low-coverage" => self.kernel.code.is_kept_by(now.code),
            "source-missing" | "source-changed" => matches!(&*self.kernel.source, "missing" | "changed" | "unchecked"),
            "one-line" => {
                let mut findings = self.object.findings.iter();
                level == Level::None
                    || findings.any(|had| had.code == finding.code && had.kernels.contains(&self.kernel.name))
            }
            _ => false,
        }
    }

    /// The figures that differ, if any do.
    pub fn change(self, object: &Object, now: &Kernel) -> Option<Change> {
        let pairs = now
            .resources
            .iter()
            .filter_map(|&(figure, after)| Some((figure, *self.kernel.resources.get(figure)?, after)));
        Change::new(object, now, pairs.filter(|(_, before, after)| before != after))
    }
}
