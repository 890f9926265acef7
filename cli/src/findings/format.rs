//! The choice of a format.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Context;

use super::report::Report;
use super::{github, junit, sarif};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// Everything, for scripts
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test case for each kernel
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

impl Format {
    /// Text is written with its colour.
    pub fn write(self, out: &mut dyn Write, report: &dyn Report) -> io::Result<()> {
        match self {
            Self::Text => report.write_text(out),
            Self::Json => report.write_json(out),
            Self::Sarif => sarif::write(out, report),
            Self::Junit => junit::write(out, report),
            Self::Github => github::write(out, report),
        }
    }
}

/// Writes a report to stdout.
pub fn print(report: &dyn Report, format: Format) -> anyhow::Result<()> {
    // Only text has colour to take out, which costs as much as writing it.
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match format {
        Format::Text => Box::new(anstream::stdout().lock()),
        _ => Box::new(io::stdout().lock()),
    });
    match format.write(&mut out, report).and_then(|()| out.flush()) {
        // A reader that stops early, such as `head`, changes no exit status.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}
