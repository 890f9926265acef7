//! Where a process finds out that it is a worker.

use std::io::Write;
use std::process::ExitCode;

use super::{candidate, cleanup, disassembler, load, role, serve};
use crate::error::Result;

/// Does a worker's job if this process was started as one, and gives the status to end with.
///
/// A program that builds or launches kernels through this crate calls it first thing in `main`.
pub fn serve_if_worker() -> Option<ExitCode> {
    let Err(error) = try_serve_if_worker()? else { return Some(ExitCode::SUCCESS) };
    _ = writeln!(std::io::stderr(), "ocldbg: {error}");
    Some(ExitCode::from(2))
}

/// As [`serve_if_worker`], for a program that reports errors in its own way. A worker that fails ends with the status 2.
pub fn try_serve_if_worker() -> Option<Result<()>> {
    role::note_entry();
    let mut arguments = std::env::args_os().skip(1);
    let (role, argument) = (arguments.next()?, arguments.next()?);
    let outcome = match role.to_str()? {
        role::SERVE => serve::serve(argument.as_ref()),
        role::EXECUTE => serve::execute_file(argument.as_encoded_bytes()),
        role::LOAD => load::load_here(&argument),
        role::DISASSEMBLE => disassembler::serve(argument.as_encoded_bytes()),
        role::CLEAR => cleanup::clear_after_parent(),
        role::CANDIDATE => candidate::ask(argument.as_ref()),
        _ => return None,
    };
    Some(outcome.map_err(Into::into))
}
