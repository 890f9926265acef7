//! `ocldbg report`

use std::path::{Path, PathBuf};

use anyhow::Context;
use comgr_capture::Capture;

use crate::args::{DEFAULT_CAPTURE, Selection};
use crate::listing::facts;
use crate::outcome::Outcome;
use crate::output::{self, clean, count};
use crate::report;

/// Write one HTML page with source, IR and assembly side by side, line linked to line
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg report
  ocldbg report build/debug --program blur -o blur.html")]
pub struct Args {
    /// The capture folder
    #[arg(default_value = DEFAULT_CAPTURE)]
    dir: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "ocldbg-report.html")]
    output: PathBuf,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let capture = Capture::open(&args.dir)?;
    let builds = args.selection.all(&capture)?;
    let page = report::page(&capture, &builds)?;
    if args.output == Path::new("-") {
        output::print(&page)?;
    } else {
        let name = args.output.to_string_lossy();
        std::fs::write(&args.output, &page).with_context(|| format!("cannot write {name}; choose another with -o"))?;
        let kernels = count(builds.iter().map(|build| build.kernels.len()).sum(), "kernel");
        outln!("Wrote {} ({kernels}, {}). Open it in a browser.", clean(&name), facts::size(page.len() as u64))?;
    }
    Ok(Outcome::Success)
}
