//! Debugging with no host program: a `.cl` file, a capture or a launch file.

use std::path::Path;

use anyhow::{Context, ensure};
use comgr_capture::{
    Build, Builder, Capture, DebugBuild, Device, FileFormat, Inferior, Launch, LaunchRequest, Stage, Text, WaitLimit,
};
use dwarf_check::{Level, Report, Severity};

use super::args::{Args, save_session, warn_of_runtime};
use crate::debugger::{BuildInfo, Debugger, LaunchInfo, Process, Session, Target, cpu_choices, editor, remote};
use crate::findings;
use crate::launch::{self, Flags, Input, Made, NewCapture};
use crate::outcome::Outcome;
use crate::output::{self, clean};
use crate::summary::Verdict;

const OFFLINE: &str = "is an offline target";

/// A build that has line tables.
struct Checked<'a> {
    args: &'a Args,
    wait_limit: &'a WaitLimit,
    capture: &'a Capture,
    build: &'a Build,
    report: Report,
    /// Whether it was made just now, for this launch.
    is_fresh: bool,
}

fn flags(args: &Args) -> Flags<'_> {
    let (launch, source, capture, work_item) = (&args.launch, &args.source, &args.capture, args.work_item.as_ref());
    Flags { launch, source, capture, inputs: launch.inputs(), work_item, always_captures: true }
}

/// `path` is an OpenCL C file or a launch file.
pub fn from_file(args: &Args, path: &Path) -> anyhow::Result<Outcome> {
    let flags = flags(args);
    let (input, wait_limit) = (Input::open(path, &flags)?, args.capture.wait_limit()?);
    let mut builder = Builder::start(args.capture.keep_opt, &wait_limit)?;
    let device = args.choose_device(builder.devices())?;
    args.profile(&device)?;
    // Whatever can refuse the session comes before the earlier capture is replaced.
    let mut accepted = None;
    let mut review = |capture: &Capture, build: &Build, request: &mut LaunchRequest| {
        let Some(checked) = Checked::new(args, &wait_limit, capture, build)? else { return Ok(false) };
        request.kernel = checked.kernel().cloned();
        accepted = Some((checked.debugger(&device)?, checked.report));
        anyhow::Ok(!device.offline)
    };
    let Made { mut launch, text, notes, capture } = launch::make(&input, &flags, &mut builder, &device, &mut review)?;
    notes.iter().for_each(|text| note!("note: {}", clean(text)));
    let new = match (capture, &launch) {
        (Some(new), _) => new,
        (None, launch) => {
            let launch = launch.as_ref().expect("a launch file gives a launch");
            // The launch file usually lies in the default capture, which must not be replaced.
            let stage = |dir: &Path| launch.stage(&mut builder, &device, dir);
            let new = NewCapture::stage(args.capture.output.as_deref(), &flags.inputs, stage)?;
            review(new.capture(), &new.capture().builds()[0], &mut LaunchRequest::default())?;
            new
        }
    };
    let (capture, _temp) = new.commit(launch.as_mut())?;
    let Some((debugger, report)) = accepted else { return Ok(Outcome::Failure) };
    let build = &capture.builds()[0];
    let checked = Checked { args, wait_limit: &wait_limit, capture: &capture, build, report, is_fresh: true };
    checked.start(debugger, builder, launch.as_ref(), &device, text)
}

pub fn from_capture(args: &Args, dir: &Path) -> anyhow::Result<Outcome> {
    ensure!(args.capture.output.is_none(), "-o names a capture to write, and {} is only read", dir.display());
    let (capture, wait_limit) = (Capture::open(dir)?, args.capture.wait_limit()?);
    let (spec, kernel) = (args.selection.device.as_deref(), args.launch.kernel.as_deref());
    // `-d` may also name a device of this machine, to run there what was captured for another.
    let elsewhere = spec.filter(|_| args.selection.all(&capture).is_err());
    let build = match elsewhere {
        Some(_) => capture.select_one(args.selection.program.as_deref(), None, kernel).or_else(|error| {
            let builds = capture.select(args.selection.program.as_deref(), None)?;
            if builds.iter().all(|build| build.program == builds[0].program) { Ok(builds[0]) } else { Err(error) }
        })?,
        None => args.selection.one(&capture, kernel)?,
    };
    let Some(checked) = Checked::new(args, &wait_limit, &capture, build)? else { return Ok(Outcome::Failure) };
    let checked = Checked { is_fresh: false, ..checked };
    if elsewhere.is_none() && build.recipe.is_none() {
        let why = "got this program as a binary, so there is no source to launch it from";
        return checked.read(checked.reader(why)?, why);
    }

    let builder = Builder::start(checked.keep_opt(), &wait_limit);
    let devices = builder.as_ref().map_or(&[][..], Builder::devices);
    let device = match elsewhere {
        Some(spec) => Some(Device::select(devices, spec)?),
        None => Device::select(devices, &build.device.id).ok(),
    };
    let Some(device) = device.filter(|device| !device.offline).cloned() else {
        ensure!(elsewhere.is_none(), "the capture has no build for that target, and nothing can run on it");
        drop(builder);
        let why = if build.device.offline { OFFLINE } else { "is not on this machine" };
        return checked.read(checked.reader(why)?, why);
    };
    let (debugger, mut builder) = (checked.debugger(&device)?, builder?);
    let choose = |_: &Capture, _: &Build, request: &mut LaunchRequest| {
        request.kernel = checked.kernel().cloned();
        Ok(true)
    };
    let made = launch::make(&Input::Captured(&capture, build), &flags(args), &mut builder, &device, choose)?;
    checked.start(debugger, builder, made.launch.as_ref(), &device, made.text)
}

impl<'a> Checked<'a> {
    /// `None`, with the reason printed, if there is nothing to debug.
    fn new(
        args: &'a Args,
        wait_limit: &'a WaitLimit,
        capture: &'a Capture,
        build: &'a Build,
    ) -> anyhow::Result<Option<Self>> {
        Verdict::new(build, None).print_log();
        let name = format!("{} for {}", clean(&build.program), clean(&build.device.id));
        if !build.status.is_success() {
            output::error(format_args!("{name} cannot be debugged: {}", build.status));
            return Ok(None);
        }
        ensure!(!build.kernels.is_empty(), "{name} has no kernels");
        let report = capture.check(build)?.unwrap_or_default();
        Verdict::new(build, Some(report.clone())).print_step_down();
        for finding in report.findings().filter(|finding| finding.severity > Severity::Note) {
            note!("{}", findings::binaries::text::finding(finding).trim_end());
        }
        let asked_for = |name: &String| args.launch.kernel.as_ref().is_none_or(|kernel| kernel == name);
        let unknown = !build.kernels.iter().any(asked_for);
        if !report.kernels().any(|kernel| kernel.level >= Level::Lines && (unknown || asked_for(&kernel.name))) {
            output::error(format_args!("{name} has no line tables, so a debugger could not stop at a line"));
            return Ok(None);
        }
        Ok(Some(Self { args, wait_limit, capture, build, report, is_fresh: true }))
    }

    fn keep_opt(&self) -> bool {
        self.args.capture.keep_opt || self.build.keep_opt
    }

    /// The kernel that `-k` names, else the one that `-b` does.
    fn kernel(&self) -> Option<&String> {
        let has_breakpoint = |name: &&String| self.args.breakpoints.iter().any(|location| location.as_str() == *name);
        self.args.launch.kernel.as_ref().or_else(|| self.build.kernels.iter().find(has_breakpoint))
    }

    /// The debugger, unless the flags do not suit the build. `--listen` needs none.
    fn debugger(&self, device: &Device) -> anyhow::Result<Option<Debugger>> {
        if device.offline {
            return self.reader(OFFLINE).map(Some);
        }
        self.require_kernel()?;
        self.args.live_debugger(self.args.profile(device)?)
    }

    /// The same for a device that cannot run the build, which `why` describes.
    fn reader(&self, why: &str) -> anyhow::Result<Debugger> {
        let (args, device) = (self.args, &self.build.device);
        if args.listen.is_some() {
            remote::require_server(args.profile(device)?)?;
        }
        ensure!(
            args.listen.is_none() && !args.vscode,
            "{} {why}: nothing can run; choose a device of this machine with -d",
            clean(&device.id)
        );
        self.require_kernel()?;
        Debugger::find_reader(args.named_debugger(), device)
    }

    fn require_kernel(&self) -> anyhow::Result<()> {
        if let Some(kernel) = &self.args.launch.kernel {
            self.args.launch.request().choose(&self.build.kernels).with_context(|| format!("-k {}", clean(kernel)))?;
        }
        Ok(())
    }

    /// Runs the launch, or on an offline target opens the code object.
    fn start(
        &self,
        debugger: Option<Debugger>,
        builder: Builder,
        launch: Option<&Launch>,
        device: &Device,
        text: Text,
    ) -> anyhow::Result<Outcome> {
        if let Some(launch) = launch.filter(|_| !device.offline) {
            return self.launch(debugger, builder, launch, device, text);
        }
        drop(builder);
        self.read(debugger.expect("an offline target has a reader"), OFFLINE)
    }

    /// Opens the code object, as the device, which `why` describes, cannot run it.
    fn read(&self, debugger: Debugger, why: &str) -> anyhow::Result<Outcome> {
        let args = self.args;
        let why = format!("{} {why}: nothing can run", clean(&self.build.device.id));
        let kernel = self.kernel().unwrap_or(&self.build.kernels[0]);
        let files =
            self.build.files(Stage::Binary, FileFormat::So).chain(self.build.files(Stage::Object, FileFormat::O));
        let mut paths =
            files.filter(|file| file.kernel.as_ref().is_none_or(|name| name == kernel)).flat_map(|f| &f.path);
        let path = paths.next().or(self.build.program_binary.as_ref()).context("the capture has no code object")?;
        note!(
            "{why}. The code object is open for reading: try list, info line, info scope and macro expand.\n\
             To step through the kernel on this machine, choose a CPU runtime: {}.",
            cpu_choices()
        );

        let info = BuildInfo::new(self.build, &self.report);
        let target = Target::Object(std::path::absolute(self.capture.locate(path)?)?, info.first_line(kernel).cloned());
        let mut session = Session::new(debugger, target);
        args.choice(&mut session, vec![info]);
        session.settings.work_item = None;
        session.sources.add_copies(
            self.capture,
            self.build,
            self.report.objects.iter().flat_map(|object| &object.files),
        );
        save_session(args, self.capture, |_| Ok(session.saved()));
        session.run(&args.controls, self.wait_limit)
    }

    /// The build that is to run: the capture's own, unless that is old or the marker has to go in.
    fn debug_build(
        &self,
        mut builder: Builder,
        launch: &Launch,
        device: &Device,
        text: Text,
    ) -> anyhow::Result<DebugBuild> {
        let prelude = self.args.prelude(self.args.profile(device)?);
        if self.is_fresh && prelude.is_empty() {
            return Ok(DebugBuild::captured(self.capture, self.build)?);
        }
        let built = builder.debug_build(launch, device, text, &prelude)?;
        let verdict = Verdict::new(built.build(), built.report().cloned());
        if !built.build().status.is_success() {
            verdict.print_log();
        } else if built.build().failed_levels.len() != self.build.failed_levels.len() {
            verdict.print_step_down();
        }
        Ok(built)
    }

    fn launch(
        &self,
        debugger: Option<Debugger>,
        builder: Builder,
        launch: &Launch,
        device: &Device,
        text: Text,
    ) -> anyhow::Result<Outcome> {
        let (args, profile) = (self.args, self.args.profile(device)?);
        if args.vscode {
            editor::configure(launch.kernel(), None)?;
            return Ok(Outcome::Success);
        }
        warn_of_runtime(device, self.keep_opt());

        let built = self.debug_build(builder, launch, device, text)?;
        if !built.build().status.is_success() {
            return Ok(Outcome::Failure);
        }
        // The way to a chosen work-item is quicker on every core.
        let in_order = args.work_item.is_none();
        let one_by_one = device.facts().debugging.as_ref().filter(|_| in_order).map_or(&[][..], |facts| facts.in_order);
        let process = |inferior: &Inferior| anyhow::Ok(Process::new(inferior)?.with(one_by_one.iter().copied()));
        let info = BuildInfo::new(built.build(), built.report().unwrap_or(&Report::default()));
        let first_line = info.first_line(launch.kernel()).cloned();
        if first_line.is_none() {
            output::error(format_args!("no kernel {} with line tables is in the program", clean(launch.kernel())));
            return Ok(Outcome::Failure);
        }
        let inferior = built.inferior(launch)?;
        let Some(debugger) = debugger else {
            let (address, flags) =
                (args.listen.as_ref().expect("no debugger"), args.connect_flags(first_line.as_ref()));
            remote::serve(&process(&inferior)?.with(profile.variables()), address, &flags, self.wait_limit)?;
            return Ok(Outcome::Success);
        };

        let mut session = Session::new(debugger, Target::Process(process(&inferior)?));
        args.choice(&mut session, vec![info]);
        session.breakpoints.iter_mut().for_each(|location| *location = location.moved(|place| place.exact()));
        session.sources.substitutions.extend_from_slice(built.renamed_folders());
        // A file that only a `#line` directive names may be gone, or have changed.
        let copy = |file| self.capture.read(self.capture.sources(self.build).find(file)?).ok();
        let named = self.report.objects.iter().flat_map(|object| &object.files);
        session.sources.add_copies(
            self.capture,
            self.build,
            named.filter(|file| std::fs::read(file).ok() != copy(file)),
        );
        session.settings.launch = Some(LaunchInfo::new(launch));
        session.first_stop = first_line.filter(|_| args.wants_first_line());
        save_session(args, self.capture, |dir| {
            let target = Target::Process(process(&inferior.outliving(dir))?);
            Ok(Session { target, ..session.clone() }.saved())
        });
        session.run(&args.controls, self.wait_limit)
    }
}
