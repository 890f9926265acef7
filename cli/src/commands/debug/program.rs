//! `ocldbg debug -- PROGRAM`

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Arc, Mutex};

use anyhow::{Context, ensure};
use comgr_capture::{Build, Capture, Device, Event, ManualSetup, Run};
use dwarf_check::{Level, Report, Severity};

use super::args::{Args, warn_of_runtime};
use crate::commands::run::report;
use crate::debugger::{BuildInfo, Debugger, Process, Profile, Session, Target, editor, remote};
use crate::findings;
use crate::outcome::Outcome;
use crate::output::{self, clean};
use crate::summary::Verdict;

/// Hears of each build while the program waits, and passes it on to the user and to the debugger.
struct Watcher {
    keep_opt: bool,
    /// The debugger reads it as it grows.
    builds: tempfile::NamedTempFile,
    devices: BTreeSet<String>,
}

impl Watcher {
    fn built(&mut self, build: &Build, report: &Report) {
        let name = format!("{} for {}", clean(&build.program), clean(&build.device.id));
        if !build.status.is_success() {
            return output::warning(format_args!("{name}: {}", build.status));
        }
        Verdict::new(build, Some(report.clone())).print_step_down();
        if self.devices.insert(build.device.id.clone()) {
            match Profile::of_device(&build.device) {
                _ if build.device.offline => note!("{name} is for an offline target, so its kernels cannot run"),
                Some(_) => warn_of_runtime(&build.device, self.keep_opt),
                None => output::warning(format_args!("{name}: no debugger can stop in a kernel on this device")),
            }
        }
        if report.kernels().any(|kernel| kernel.level == Level::None) {
            output::warning(format_args!("{name} has kernels with no line tables, where no line breakpoint can bind"));
        }
        for finding in report.findings().filter(|finding| finding.severity > Severity::Note) {
            note!("{}", findings::binaries::text::finding(finding));
        }
        let line = serde_json::to_string(&BuildInfo::new(build, report)).expect("it is strings and numbers") + "\n";
        if let Err(error) = self.builds.write_all(line.as_bytes()) {
            output::warning(format_args!("the debugger cannot be told of {name}: {error}"));
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    ensure!(
        !args.launch.describes_launch() && args.launch.kernel.is_none() && args.selection.program.is_none(),
        "a program makes its own launches, so it takes no -k, --global, --local, --arg or --program; use -b KERNEL"
    );
    let wait_limit = args.capture.wait_limit()?;
    let profile = profile(args)?;
    let debugger = args.live_debugger(profile)?;
    ensure!(
        !args.wants_first_line() || debugger.as_ref().is_none_or(|debugger| debugger.has_python),
        "without Python, the debugger cannot stop in the first kernel by itself; name a place with -b"
    );
    ensure!(
        args.stop_launch.is_none() || debugger.as_ref().is_some_and(|debugger| debugger.has_python),
        "--launch needs a debugger with Python 3.8 or later; name one with --debugger"
    );
    let mut plan = args.run.plan(&args.command, &args.capture);
    (plan.prelude, plan.debuggable) = (args.prelude(profile), true);
    (plan.in_turn, plan.stop_launch) = (true, args.stop_launch.clone());

    let builds = tempfile::Builder::new().prefix("ocldbg-").tempfile().context("cannot make a temp file")?;
    let builds_file = builds.path().to_str().map(Into::into);
    let watcher = Arc::new(Mutex::new(Watcher { keep_opt: plan.keep_opt, builds, devices: BTreeSet::new() }));
    let observer = watcher.clone();
    let run = Run::start(&plan, &args.capture.dir_of_program()?, &wait_limit, move |event| match event {
        Event::Built { build, report } => {
            observer.lock().expect("no holder panics").built(build, &report.unwrap_or_default());
        }
        Event::Warning(text) => output::warning(text),
        _ => {}
    })?;
    let process = Process::new(run.inferior())?;
    if args.vscode {
        editor::configure(&run.inferior().program.file_name().unwrap_or_default().to_string_lossy(), Some(&process))?;
        return Ok(Outcome::Success);
    }

    let (outcome, session) = match debugger {
        Some(debugger) => {
            let mut session = Session::new(debugger, Target::Process(process));
            args.choice(&mut session, Vec::new());
            session.sources.substitutions.clone_from(&run.source_map().substitutions);
            session.sources.directories.push(run.source_map().directory.clone());
            (session.settings.builds_file, session.settings.stop_in_first_kernel) =
                (builds_file, args.wants_first_line());
            session.settings.launch_counts = run.launch_counts().to_str().map(Into::into);
            (session.run(&args.controls, &wait_limit), Some(session))
        }
        None => {
            let (process, flags) = (process.with(profile.variables()), args.connect_flags(None));
            let address = args.listen.as_ref().expect("only --listen needs no debugger");
            (remote::serve(&process, address, &flags, &wait_limit).map(|()| Outcome::Success), None)
        }
    };

    let finished = run.finish()?;
    if let (Ok(capture), Some(session)) = (&finished.capture, session) {
        save(args, session, capture);
    }
    // The session's own result counts: host code can be debugged in a program that never comes to build anything.
    if let Err(error) = report(finished) {
        output::warning(crate::advice::describe(&*error));
    }
    outcome
}

/// The program chooses its device itself, so `-d` only says which debugger is meant.
pub fn profile(args: &Args) -> anyhow::Result<&'static Profile> {
    if let Some(path) = args.named_debugger() {
        return Ok(Debugger::find(Some(path), Profile::PLAIN)?.profile);
    }
    let spec = args.selection.device.as_deref();
    if spec.is_none() && Profile::ALL.iter().all(|profile| !profile.gpu || profile.installed().is_none()) {
        return Ok(Profile::PLAIN);
    }
    let devices = crate::commands::devices::list()?;
    match spec {
        Some(spec) => args.profile(Device::select(&devices, spec)?),
        None => Device::preferred(&devices, |device| args.can_debug(device))
            .map_or(Ok(Profile::PLAIN), |device| args.profile(device)),
    }
}

/// With no ocldbg beside the program, only the runtimes' own variables are left, and sources have no names.
fn save(args: &Args, mut session: Session, capture: &Capture) {
    let Target::Process(process) = &mut session.target else { return };
    let setups = capture.builds().iter().map(|build| ManualSetup::for_device(&build.device, args.capture.keep_opt));
    process.variables = setups.flat_map(|setup| setup.variables).collect();
    let kernels: BTreeSet<_> = capture.builds().iter().flat_map(|build| &build.kernels).collect();
    session.breakpoints.extend(kernels.into_iter().filter_map(|kernel| kernel.parse().ok()));
    (session.sources, session.settings) = Default::default();
    session.settings.keep_opt = args.capture.keep_opt;
    super::args::save_session(args, capture, |_| Ok(session.saved()));
}
