//! `ocldbg`: makes OpenCL kernels debuggable, proves that they are, and opens the debugger on them.

#[macro_use]
mod output;

mod args;
mod child;
mod commands;
mod debugger;
mod disk;
mod findings;
mod interrupt;
mod launch_file;
mod listing;
mod outcome;
mod pager;
mod ranks;
mod report;
mod settings;
mod summary;
mod wording;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    comgr_capture::set_wording(wording::of);
    comgr_capture::serve_if_worker().unwrap_or_else(|| outcome::exit_code(commands::Cli::parse().run()))
}
