//! A search's findings for a machine: in the file of `--findings`, or else on stderr, as stdout is the program's.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use comgr_capture::{Inputs, write_whole};
use kernel_trace::finding::Results;

use super::find::FindArgs;
use crate::findings::Format;
use crate::findings::launches::Shown;
use crate::ranks;

pub struct Report {
    file: Option<PathBuf>,
    format: Format,
}

impl Report {
    /// The one that the flags ask for. A file that cannot be written is refused before the program runs.
    pub fn of(args: &FindArgs, inputs: &Inputs) -> Result<Option<Self>> {
        let Some(file) = args.findings.as_deref().map(ranks::expand).transpose()? else {
            return Ok(args.format.filter(|&format| format != Format::Text).map(|format| Self { file: None, format }));
        };
        check(&file, inputs).map_err(|error| anyhow!("{error:#}; choose another name with --findings"))?;
        let by_ending = match file.extension().and_then(|ending| ending.to_str()) {
            Some("json") => Format::Json,
            Some("sarif") => Format::Sarif,
            Some("xml") => Format::Junit,
            _ => Format::Text,
        };
        Ok(Some(Self { file: Some(file), format: args.format.unwrap_or(by_ending) }))
    }

    pub fn write(&self, program: &Path, results: &Results) -> Result<()> {
        let mut bytes = Vec::new();
        self.format.write(&mut bytes, &Shown { command: "run", input: program, results })?;
        if self.format == Format::Text {
            bytes = anstream::adapter::strip_bytes(&bytes).into_vec();
        }
        match &self.file {
            Some(file) => Ok(write_whole(file, |file| file.write_all(&bytes))?),
            None => std::io::stderr().write_all(&bytes).context("cannot write the findings"),
        }
    }
}

fn check(file: &Path, inputs: &Inputs) -> Result<()> {
    inputs.check_output(file)?;
    let is_source =
        file.extension().is_some_and(|ending| ["cl", "h", "clh", "c", "cpp", "py"].iter().any(|it| ending == *it));
    ensure!(
        !is_source || !file.exists(),
        "{} may be one of the program's sources, so it was left alone",
        file.display()
    );
    let dir = file.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(dir.is_dir() && !file.is_dir(), "{} is no file in a folder that exists", file.display());
    Ok(())
}
