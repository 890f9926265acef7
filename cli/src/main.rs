//! `ocldbg`: finds out why an OpenCL kernel is wrong or slow, and makes it debuggable.

#[macro_use]
mod output;

mod advice;
mod args;
mod child;
mod commands;
mod debugger;
mod destination;
mod disk;
mod findings;
mod interrupt;
mod kept;
mod launch;
mod listing;
mod outcome;
mod pager;
mod profiled;
mod ranks;
mod report;
mod settings;
mod summary;
mod traced;

use std::process::ExitCode;

fn main() -> ExitCode {
    outcome::exit_code(match comgr_capture::try_serve_if_worker() {
        Some(served) => served.map(|()| outcome::Outcome::Success).map_err(Into::into),
        None => commands::Cli::from_command_line().run(),
    })
}
