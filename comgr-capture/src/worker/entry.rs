//! Where a process finds out that it is a worker.

use std::io::Write;
use std::process::ExitCode;

use super::{disassembler, janitor, load, role, serve};
use crate::data::problem::Problem;

/// Does a worker's job if this process was started as one, and gives the status to end with.
///
/// A program that builds or launches kernels through this crate calls it first thing in `main`.
pub fn serve_if_worker() -> Option<ExitCode> {
    role::note_entry();
    let mut arguments = std::env::args_os().skip(1);
    let (role, argument) = (arguments.next()?, arguments.next()?);
    let outcome = match role.to_str()? {
        role::SERVE => serve::serve(argument.as_ref()),
        role::EXECUTE => serve::execute_once(argument.as_encoded_bytes()),
        role::LOAD => load::load_here(&argument),
        role::DISASSEMBLE => disassembler::serve(argument.as_encoded_bytes()),
        role::CLEAR => janitor::clear_after_parent(),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |refusal| {
            _ = writeln!(std::io::stderr(), "ocldbg: {}", Problem::Refused(refusal).worded());
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    ))
}
