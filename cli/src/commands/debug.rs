//! `ocldbg debug`

mod args;
mod attach;
mod connect;
mod kernel;
mod program;

use anyhow::ensure;
pub use args::Args;
use comgr_capture::Launch;

use super::run::RunArgs;
use crate::args::{DEFAULT_CAPTURE, SourceArgs};
use crate::outcome::Outcome;

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let input = args.input.as_deref().unwrap_or(DEFAULT_CAPTURE.as_ref());
    let is_source = args.input.is_some() && !input.is_dir() && !Launch::is_launch_file(input);
    if !Launch::is_launch_file(input) || input.is_dir() || args.connect.is_some() {
        args.launch.refuse_sources()?;
        ensure!(
            is_source || args.source == SourceArgs::default(),
            "-I, -D and --options are for a .cl file or a launch file; a capture or a program brings its own options"
        );
    }
    ensure!(
        !args.command.is_empty() || args.run == RunArgs::default(),
        "--source-dir, --only, --record and --variables-only are for a program: ocldbg debug -- PROGRAM"
    );
    if let Some(address) = &args.connect {
        connect::run(args, address, input)
    } else if args.pid.is_some() || args.core.is_some() {
        attach::run(args, input)
    } else if !args.command.is_empty() {
        program::run(args)
    } else if is_source || Launch::is_launch_file(input) && !input.is_dir() {
        kernel::from_file(args, input)
    } else {
        kernel::from_capture(args, input)
    }
}
