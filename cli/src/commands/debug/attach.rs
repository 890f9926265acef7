//! `ocldbg debug --pid` and `--core`

use std::path::Path;

use anyhow::{Context, bail, ensure};
use comgr_capture::{Capture, SourceMap};

use super::args::Args;
use super::{connect, program};
use crate::debugger::{Session, Target};
use crate::outcome::Outcome;
use crate::output;

/// `input` is the capture that the program's `run` has left, if there is one.
pub fn run(args: &Args, input: &Path) -> anyhow::Result<Outcome> {
    ensure!(args.input.is_none() || Capture::is_capture(input), "{} is not a capture", input.display());
    ensure!(
        !args.launch.describes_launch(),
        "the program has made its launches, so it takes no --global, --local or --arg"
    );
    let target = match (args.pid, &args.core) {
        (Some(pid), _) => require_attachable(pid).map(|()| Target::Attached(pid))?,
        (None, Some(core)) => {
            std::fs::File::open(core).with_context(|| format!("cannot read {}", core.display()))?;
            Target::Core(std::path::absolute(core)?)
        }
        (None, None) => unreachable!("the caller has checked"),
    };
    let debugger = args.live_debugger(program::profile(args)?)?.expect("--listen is not given with these");
    let mut session = Session::new(debugger, target);
    // While the program runs, what is in the capture's place is of an earlier run.
    let builds = match args.pid.map(SourceMap::of_process) {
        Some(Some(map)) => {
            session.sources.substitutions = map.substitutions;
            session.sources.directories.push(map.directory);
            Vec::new()
        }
        Some(None) => {
            output::warning("this process is not under `ocldbg run --debuggable`, so its kernels may have no lines");
            Vec::new()
        }
        None if Capture::is_capture(input) => connect::read_capture(args, &Capture::open(input)?, &mut session)?,
        None => Vec::new(),
    };
    args.choice(&mut session, builds);
    session.run(&args.controls, &args.capture.wait_limit()?)
}

fn require_attachable(pid: u32) -> anyhow::Result<()> {
    let status =
        std::fs::read_to_string(format!("/proc/{pid}/status")).ok().with_context(|| format!("no process {pid}"))?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
    if !matches!(field("TracerPid:"), "" | "0") {
        bail!("process {pid} already has a debugger, process {}", field("TracerPid:"));
    }
    let is_ours = std::fs::read_link(format!("/proc/{pid}/exe")).ok() == std::env::current_exe().ok();
    ensure!(!is_ours, "process {pid} is ocldbg itself; give the id of the program that it runs");
    Ok(())
}
