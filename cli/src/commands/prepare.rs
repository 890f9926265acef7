//! `ocldbg prepare`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use comgr_capture::{Builder, Capture, Device, Launch, Plan, PlannedProgram};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::args::{CaptureArgs, Format, SourceArgs, choose_device};
use crate::listing::facts;
use crate::outcome::Outcome;
use crate::output::{self, clean, shell_word};
use crate::settings::{self, Settings};
use crate::summary::Summary;

/// Build kernels with debug information, keep every stage, and check the result
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ocldbg prepare vecadd.cl -d gfx942
  ocldbg prepare kernels/*.cl -d mi300x -d gfx1030 -I include -D TILE=16 -o build/debug
  ocldbg prepare                                   the programs of ocldbg.toml
  ocldbg prepare ocldbg-out -d gfx942 -o mi300x    what an application built, for another device")]
pub struct Args {
    /// OpenCL C files, each one program, or captures and launch files to build again [default: those of ocldbg.toml]
    #[arg(value_name = "KERNEL.cl|CAPTURE|NAME.launch.json")]
    inputs: Vec<PathBuf>,
    /// Read the project's settings from FILE [default: ocldbg.toml, if no input is named]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A gfx target, a product, a runtime, or an index or part of a name from `devices`; may be repeated
    #[arg(short, long = "device", value_name = "DEVICE")]
    devices: Vec<String>,
    /// Build the code that ships: add line tables alone, and compare the instructions with a plain build's
    #[arg(long, conflicts_with = "keep_opt")]
    release: bool,
    /// Also keep the IR after each pass of the compiler that changed it, for `show passes`; in a large program, name the
    /// kernels, as all take minutes
    #[arg(long, value_name = "KERNEL", num_args = 0.., require_equals = true, value_delimiter = ',')]
    passes: Option<Vec<String>>,
    /// Build everything, even what has not changed since the earlier capture
    #[arg(long)]
    force: bool,
    /// Run N builds at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How to print the verdict [default: text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let settings = match args.inputs.is_empty() || args.config.is_some() {
        true => Settings::find(args.config.as_deref())?.with_context(|| {
            format!("there is nothing to build: name a .cl file, or list your programs in {}", settings::DEFAULT_FILE)
        })?,
        false => Settings::default(),
    };
    let keys = &settings.keys;
    let capture_args = CaptureArgs {
        keep_opt: args.capture.keep_opt || keys.keep_opt,
        output: args.capture.output.clone().or(settings.output()),
        timeout: args.capture.timeout.or(keys.timeout.map(Into::into)),
    };
    let mut builder = Builder::start(capture_args.keep_opt, &capture_args.wait_limit()?)?;
    let plan = plan(args, &settings, builder.devices())?;

    let bar = ProgressBar::new(plan.count() as u64)
        .with_style(ProgressStyle::with_template("building [{bar:30}] {pos}/{len} {wide_msg}")?.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    let capture = builder.prepare(&plan, capture_args.dir(), |build| {
        bar.set_message(clean(&build.program).into_owned());
        bar.inc(1);
    });
    drop(bar);

    let capture = capture?;
    crate::kept::tell(&capture);
    let summary = Summary::of(&capture)?;
    summary.print_logs();
    for build in capture.builds().iter().filter(|build| build.status.is_success()) {
        if let Some(why) = build.passes().and_then(|entry| entry.rest.get("why")?.as_str()) {
            output::warning(format_args!("{} for {} has no passes: {why}", build.program, build.device.id));
        }
    }
    let is_known =
        |name: &String| capture.builds().iter().any(|it| !it.status.is_success() || it.kernels.contains(name));
    for name in plan.passes.iter().flatten().filter(|name| !is_known(name)) {
        output::warning(format_args!("--passes names {name}, which is no kernel here; `ocldbg stages` lists them"));
    }
    if capture_args.keep_opt && !plan.release {
        facts::caveats(capture.builds()).iter().for_each(|caveat| note!("{caveat}"));
    }
    match args.format.or(keys.format).unwrap_or_default() {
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

fn plan(args: &Args, settings: &Settings, machine: &[Device]) -> anyhow::Result<Plan> {
    let choose = |spec: &str| choose_device(machine, Some(spec), |_| true);
    let mut devices = args.devices.iter().map(|spec| choose(spec)).collect::<Result<Vec<_>, _>>()?;
    for spec in settings.keys.devices.0.iter().filter(|_| args.devices.is_empty()) {
        devices.push(choose(spec.get_ref()).map_err(|error| settings.error(spec.span(), error))?);
    }
    let mut plan = args.source.plan(&[], devices);
    plan.jobs = args.jobs.or(settings.keys.jobs);
    plan.release = args.release || settings.keys.is_release() && !args.capture.keep_opt;
    plan.force = args.force || settings.keys.force;
    plan.passes = args.passes.clone().or(settings.keys.passes.then(Vec::new));

    let listed = settings.programs(&plan.defines)?;
    for input in &args.inputs {
        let real = input.canonicalize().ok();
        let as_listed = listed.iter().filter(|(file, _)| file.canonicalize().ok() == real);
        let mut programs: Vec<_> = as_listed.map(|(_, program)| program.clone()).collect();
        if programs.is_empty() {
            for program in programs_in(input, plan.devices.is_empty().then_some(machine))? {
                programs.push(settings.unlisted(program, &plan.defines)?);
            }
        }
        plan.programs.extend(programs);
    }
    if args.inputs.is_empty() {
        ensure!(!listed.is_empty(), "the settings list no programs: add a [[program]] with files = [\"*.cl\"]");
        plan.programs.extend(listed.into_iter().map(|(_, program)| program));
    }
    if plan.devices.is_empty() && plan.programs.iter().any(|program| program.devices.is_empty()) {
        plan.devices.push(choose_device(machine, None, |_| true)?);
    }
    Ok(plan)
}

/// The programs of one input. With `machine`, those of a capture are for the devices there that they were built for.
fn programs_in(input: &Path, machine: Option<&[Device]>) -> anyhow::Result<Vec<PlannedProgram>> {
    if input.is_file() && Launch::is_launch_file(input) {
        return Ok(vec![PlannedProgram::of_launch(&Launch::open(input)?)]);
    }
    if !Capture::is_capture(input) {
        return Ok(vec![PlannedProgram::of_file(input)]);
    }
    let (capture, mut programs) = (Capture::open(input)?, Vec::<PlannedProgram>::new());
    for build in capture.builds() {
        let index = programs.iter().position(|program| program.name == build.program).unwrap_or(programs.len());
        match PlannedProgram::of_build(&capture, build) {
            Ok(program) => programs.extend((index == programs.len()).then_some(program)),
            Err(error) => {
                output::warning(format_args!("{error}, so it is left out"));
                continue;
            }
        }
        let device = machine.map(|machine| Device::select(machine, &build.device.id)).transpose();
        let why = || format!("{} was built for a device that is not here, so choose another with -d", build.program);
        programs[index].devices.extend(device.with_context(why)?.cloned());
    }
    ensure!(!programs.is_empty(), "{} holds no program with source to build it from", input.display());
    Ok(programs)
}
