//! `ocldbg debug --connect`

use std::path::Path;

use anyhow::ensure;
use comgr_capture::Capture;

use super::{Args, warn_of_runtime};
use crate::debugger::remote::{self, Address};
use crate::debugger::{BuildInfo, Location, Profile, Session, Target};
use crate::outcome::Outcome;

/// `input` is this machine's copy of the kernel's file or of the capture, if there is one.
pub fn run(args: &Args, address: &Address, input: &Path) -> anyhow::Result<Outcome> {
    ensure!(args.input.is_none() || input.exists(), "{} does not exist", input.display());
    ensure!(!args.launch.describes_launch(), "the launch is described where it runs, to `debug --listen`");
    let debugger = args.live_debugger(Profile::PLAIN)?.expect("--listen is not given with --connect");
    remote::require_server(debugger.profile)?;
    let mut session = Session::new(debugger, Target::Remote(address.0.clone()));

    let mut builds = Vec::new();
    if Capture::is_capture(input) {
        let capture = Capture::open(input)?;
        for (index, build) in args.selection.all(&capture)?.into_iter().enumerate() {
            let report = capture.check(build)?.unwrap_or_default();
            session.sources.add_copies(&capture, build, report.objects.iter().flat_map(|object| &object.files));
            if index == 0 {
                warn_of_runtime(&build.device, build.keep_opt);
            }
            let asked_for =
                |kernel: &&dwarf_check::Kernel| args.launch.kernel.as_ref().is_none_or(|name| *name == kernel.name);
            if args.wants_first_line() {
                session.breakpoints.extend(report.kernels().filter(asked_for).filter_map(Location::first_line));
            }
            builds.push(BuildInfo::new(build, &report));
        }
    } else if args.input.is_some() {
        // gdb also looks for a file's last name in each of these.
        let full = input.canonicalize()?;
        session.sources.directories.push(if full.is_dir() { full } else { full.with_file_name("") });
    }
    let first_lines = std::mem::take(&mut session.breakpoints);
    args.aim(&mut session, builds);
    session.breakpoints.extend(first_lines);
    if session.breakpoints.is_empty() {
        note!("The process has yet to start: set breakpoints, then type `continue`.");
    }
    session.run(&args.controls, &args.capture.patience()?)
}
