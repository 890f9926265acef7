//! `ocldbg report`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use comgr_capture::{Build, Capture, Inputs, write_whole};

use crate::args::{DEFAULT_CAPTURE, Selection};
use crate::listing::{Input, facts};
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
    /// The capture folder, or a binary
    #[arg(default_value = DEFAULT_CAPTURE, value_name = "DIR|BINARY")]
    dir: PathBuf,
    /// The file to write, or - for standard output [default: ocldbg-report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let capture = Input::open(&args.dir, args.selection.device.as_deref(), None)?;
    let builds = args.selection.all(&capture)?;
    let page = report::page(&capture, &builds)?;
    let path = args.output.as_deref().unwrap_or("ocldbg-report.html".as_ref());
    if path == Path::new("-") {
        output::print(&page)?;
    } else {
        let name = path.to_string_lossy();
        write(path, args.output.is_some(), &capture, &page)
            .map_err(|error| anyhow!("{error:#}; choose another with -o"))?;
        let kernels = count(builds.iter().map(|build| build.kernels.len()).sum(), "kernel");
        outln!("Wrote {} ({kernels}, {}). Open it in a browser.", clean(&name), facts::size(page.len() as u64))?;
    }
    Ok(Outcome::Success)
}

/// Only a path that the user has named may be a link, a pipe or a device.
fn write(path: &Path, is_named: bool, capture: &Capture, page: &str) -> anyhow::Result<()> {
    let name = path.display();
    let is_stream = path.metadata().is_ok_and(|data| !data.is_file()) || path.starts_with("/dev") && path.is_symlink();
    if is_named && is_stream {
        return std::fs::write(path, page).with_context(|| format!("cannot write {name}"));
    }
    let real = path.canonicalize().ok();
    inputs(capture, real.as_deref()).check_output(path)?;
    let path = real.as_deref().filter(|_| is_named && path.is_symlink()).unwrap_or(path);
    Ok(write_whole(path, |file| file.write_all(page.as_bytes()))?)
}

/// The capture's files, and the sources that it has copies of. Those may have moved since, so an `output` that has the
/// name of one is taken for it.
fn inputs(capture: &Capture, output: Option<&Path>) -> Inputs {
    let sources: Vec<_> = capture.builds().iter().flat_map(|build| &build.sources).collect();
    let moved = output.filter(|file| sources.iter().any(|copy| copy.as_path().file_name() == file.file_name()));
    let own = capture.builds().iter().flat_map(Build::paths).map(|file| capture.dir().join(file.as_path()));
    let originals = capture.builds().iter().flat_map(Build::originals);
    let named = capture.binary().into_iter().chain(moved).map(PathBuf::from);
    own.chain([capture.dir().join("manifest.json")]).chain(originals).chain(named).collect()
}
