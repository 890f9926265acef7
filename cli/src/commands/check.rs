//! `ocldbg check`: the gate that passes only if every kernel can be debugged.

mod disk;
mod inputs;
mod policy;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::findings::{self, Format, Verdict};
use crate::outcome::Outcome;
use crate::output;

/// Tell for each kernel whether it can be debugged, and fail if one cannot
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg check build/libsolver.so
  ocldbg check ocldbg-out --require variables --require source
  ocldbg check build --require-target gfx942 --format sarif > dwarf.sarif

Exit status: 0 passed, 1 failed, 2 nothing to check or an input could not be read.")]
pub struct Args {
    /// Code objects, programs, libraries, program binaries, PTX, capture folders or folders; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to write the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// List every kernel and every finding, however many there are
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    policy: policy::Policy,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let results = inputs::check_all(&args.paths, &args.policy)?;
    let mut out = BufWriter::new(anstream::stdout().lock());
    let written = findings::write(&mut out, &results, args.format, args.verbose).and_then(|()| out.flush());
    // A reader that stops early, such as `head`, changes no exit status.
    if !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        written.context("cannot write the result")?;
    }
    if let Some((last, others)) = results.troubles.split_last() {
        others.iter().for_each(output::error);
        bail!("{last}");
    }
    Ok(Outcome::passed_if(results.verdict() == Verdict::Passed))
}
