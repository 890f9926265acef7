//! `ocldbg check`: the gate that passes only if every kernel can be debugged.

mod baseline;
mod budgets;
mod compiler_log;
mod exclude;
mod gate;
mod inputs;
mod policy;
mod rules;
mod settings;
mod walk;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::findings::binaries::Shown;
use crate::findings::{self, Format};
use crate::outcome::Outcome;
use crate::output;
use crate::settings::Settings;

/// Tell for each kernel whether it can be debugged, and fail if one cannot
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg check build/libsolver.so
  ocldbg check ocldbg-out --require variables --require source
  ocldbg check build --require-target gfx942 --format sarif > dwarf.sarif
  ocldbg check dist/*.whl --baseline kernels.json --max vgprs=128 --max-growth code_size=10

Exit status: 0 passed, 1 failed, 2 nothing to check or an input could not be read.")]
pub struct Args {
    /// Code objects, programs, libraries, program binaries, PTX, SPIR-V, packages, archives, capture folders or
    /// folders; - reads standard input [default: what the settings file names, or ocldbg-out]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Take settings from the `[check]` table of this file [default: ocldbg.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How to write the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// List every kernel, finding and skipped file, however many there are
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    policy: policy::Policy,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut policy = args.policy.clone();
    let named = Settings::find(args.config.as_deref())?.map(|file| settings::fill(&mut policy, &file)).transpose()?;
    let paths = [Some(args.paths.clone()), named].into_iter().flatten().find(|paths| !paths.is_empty());
    let paths = paths.unwrap_or_else(|| vec!["ocldbg-out".into()]);
    // Any JSON result may serve as a baseline later.
    policy.with_figures = policy.gate.needs_figures() || matches!(args.format, Format::Json);
    let baseline = policy.gate.read_baseline()?;
    let mut results = inputs::check_all(&paths, &policy)?;
    policy.gate.apply(&mut results, baseline.as_ref());
    for checked in &mut results.checked {
        checked.object.findings.retain(|finding| !policy.ignores(finding.code));
    }

    findings::print(&Shown { results: &results, verbose: args.verbose }, args.format)?;
    if let Some((last, others)) = results.troubles.split_last() {
        others.iter().for_each(output::error);
        bail!("{last}");
    }
    Ok(results.verdict().into())
}
