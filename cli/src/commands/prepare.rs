//! `ocldbg prepare`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use comgr_capture::Builder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::args::{CaptureArgs, Format, SourceArgs, choose_device};
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::summary::Summary;

/// Build kernels with debug information, keep every stage, and check the result
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg prepare vecadd.cl -d gfx942
  ocldbg prepare kernels/*.cl -d mi300x -d gfx1030 -I include -D TILE=16 -o build/debug")]
pub struct Args {
    /// The OpenCL C files; each is one program
    #[arg(required = true, value_name = "KERNEL.cl")]
    files: Vec<PathBuf>,
    /// A gfx target, a product, a runtime, or an index or part of a name from `devices`; may be repeated
    #[arg(short, long = "device", value_name = "DEVICE")]
    devices: Vec<String>,
    /// Run N builds at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How to print the verdict
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let mut builder = Builder::start(args.capture.keep_opt, &args.capture.patience()?)?;
    let named = args.devices.iter().map(|spec| Some(spec.as_str()));
    let specs = named.chain(args.devices.is_empty().then_some(None));
    let devices = specs.map(|spec| choose_device(builder.devices(), spec, |_| true)).collect::<Result<_, _>>()?;
    let mut plan = args.source.plan(&args.files, devices);
    plan.jobs = args.jobs;

    let bar = ProgressBar::new((plan.files.len() * plan.devices.len()) as u64)
        .with_style(ProgressStyle::with_template("building [{bar:30}] {pos}/{len} {wide_msg}")?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    let capture = builder.prepare(&plan, args.capture.dir(), |build| {
        bar.set_message(clean(&build.program).into_owned());
        bar.inc(1);
    });
    drop(bar);

    let capture = capture?;
    let summary = Summary::of(&capture)?;
    summary.print_logs();
    match args.format {
        Format::Json => output::json(&summary)?,
        Format::Text => {
            output::print(&summary.text())?;
            if let Some(flags) = summary.first_debuggable() {
                outln!("Next: ocldbg debug {}{flags}", shell_word(&capture.dir().to_string_lossy()))?;
            }
        }
    }
    Ok(Outcome::passed_if(summary.passed))
}
