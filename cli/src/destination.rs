//! Whether a file that a flag names may be written.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use comgr_capture::Inputs;

/// Not every header can be known before the compiler reads it. So a file is replaced only if it has that `start`.
pub fn check_output(inputs: &Inputs, flag: &str, file: &Path, start: &str) -> anyhow::Result<()> {
    let check = || {
        inputs.check_output(file)?;
        let mut found = Vec::new();
        if file.is_file() {
            let read = File::open(file).and_then(|file| file.take(start.len() as u64).read_to_end(&mut found));
            read.with_context(|| format!("cannot read {}", file.display()))?;
        }
        let is_ours = found.is_empty() || found.eq_ignore_ascii_case(start.as_bytes());
        ensure!(is_ours, "{} is no earlier output and may be a header, so it was left alone", file.display());
        Ok(())
    };
    check().map_err(|error| anyhow!("{error:#}; choose another name with {flag}"))
}

/// The same for `--html`. A file that is named as a page is no header.
pub fn check_page(inputs: &Inputs, file: &Path) -> anyhow::Result<()> {
    let is_page = file.extension().is_some_and(|end| end == "html" || end == "htm");
    check_output(inputs, "--html", file, if is_page { "" } else { "<!doctype html>" })
}
