//! The findings of an earlier search, which do not fail this one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use comgr_capture::decode_text;
use kernel_trace::finding::{Finding, Severity};
use serde::Deserialize;

/// What is needed of `--findings FILE --format json`.
#[derive(Clone, Default, Deserialize)]
pub struct Baseline {
    format: u32,
    findings: Vec<Earlier>,
}

#[derive(Clone, Deserialize)]
struct Earlier {
    code: String,
    kernel: Option<String>,
    file: Option<PathBuf>,
    line: Option<u64>,
    #[serde(default)]
    subject: String,
}

impl Earlier {
    /// A file's folder differs from checkout to checkout, and its lines move.
    fn is_like(&self, finding: &Finding) -> bool {
        let file = finding.site.location.as_ref().and_then(|at| at.file.file_name());
        self.code == finding.code.name
            && self.kernel.as_ref() == finding.launch.as_ref().map(|launch| &launch.kernel)
            && self.subject == finding.facts.subject()
            && self
                .file
                .as_ref()
                .and_then(|file| file.file_name())
                .zip(file)
                .is_none_or(|(earlier, now)| earlier == now)
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        const NEXT: &str = "write one with `ocldbg run --find all --no-baseline --findings FILE.json`";
        let name = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read the baseline {name} ({NEXT})"))?;
        let read = || anyhow::Ok(serde_json::from_str::<Self>(&decode_text(&bytes)?)?);
        let baseline = read().with_context(|| format!("{name} is no baseline of a search ({NEXT})"))?;
        ensure!(
            baseline.format == 1,
            "the baseline {name} has format {}, which this release does not read; {NEXT}",
            baseline.format
        );
        Ok(baseline)
    }

    /// Whether it may excuse this finding. That depends on the others too.
    pub fn may_have(&self, finding: &Finding) -> bool {
        self.findings.iter().any(|earlier| earlier.is_like(finding))
    }

    /// Turns its findings into notes. Each stands for only one, which is the nearest to its line.
    pub fn excuse(&self, findings: &mut [Finding]) {
        let mut pairs = Vec::new();
        for (now, finding) in findings.iter().enumerate() {
            let line = finding.site.location.as_ref().map_or(0, |at| at.line);
            let alike = self.findings.iter().enumerate().filter(|(_, earlier)| earlier.is_like(finding));
            pairs.extend(alike.map(|(then, earlier)| (earlier.line.unwrap_or(0).abs_diff(line), then, now)));
        }
        pairs.sort_unstable();
        let mut used = HashSet::new();
        for (_, then, now) in pairs {
            if findings[now].severity != Severity::Note && used.insert(then) {
                findings[now].severity = Severity::Note;
            }
        }
    }
}
