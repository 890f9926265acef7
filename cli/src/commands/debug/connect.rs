//! `ocldbg debug --connect`

use std::path::Path;

use anyhow::ensure;
use comgr_capture::Capture;

use super::args::{Args, warn_of_runtime};
use crate::debugger::remote::{self, Address};
use crate::debugger::{BuildInfo, Profile, Session, Target};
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
        builds = read_capture(args, &Capture::open(input)?, &mut session)?;
    } else if args.input.is_some() {
        // gdb also looks for a file's last name in each of these.
        let full = input.canonicalize()?;
        session.sources.directories.push(if full.is_dir() { full } else { full.with_file_name("") });
    }
    let first_lines = builds.iter().flat_map(|build| build.first_lines(args.launch.kernel.as_ref()));
    let first_lines: Vec<_> = first_lines.filter(|_| args.wants_first_line()).cloned().collect();
    args.choice(&mut session, builds);
    session.breakpoints.extend(first_lines);
    if session.breakpoints.is_empty() {
        note!("The process has yet to start: set breakpoints, then type `continue`.");
    }
    session.run(&args.controls, &args.capture.wait_limit()?)
}

/// Gives a session the sources of a capture's builds, and returns what its extension is to know of them.
pub fn read_capture(args: &Args, capture: &Capture, session: &mut Session) -> anyhow::Result<Vec<BuildInfo>> {
    let mut builds = Vec::new();
    for build in args.selection.all(capture)? {
        let report = capture.check(build)?.unwrap_or_default();
        session.sources.add_copies(capture, build, report.objects.iter().flat_map(|object| &object.files));
        if builds.is_empty() {
            warn_of_runtime(&build.device, build.keep_opt);
        }
        builds.push(BuildInfo::new(build, &report));
    }
    Ok(builds)
}
