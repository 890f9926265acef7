//! The worker's side of the conversation.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use serde::Serialize;
use serde_json::Value;

use super::opencl::Machine;
use super::{Built, EXECUTE, Execution, Request, SERVE, signature};
use crate::error::with_cause as text;

/// Does a worker's job if this process was started as one, and gives the status to end with.
///
/// A program that builds or launches kernels through this crate calls it first thing in `main`.
pub fn serve_if_worker() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let (role, argument) = (arguments.next()?, arguments.next()?);
    let outcome = match role.to_str()? {
        SERVE => serve(Path::new(&argument)),
        EXECUTE => execute(argument.as_encoded_bytes()),
        crate::diagnosis::LOAD => crate::diagnosis::load_here(&argument),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |error| {
            _ = writeln!(std::io::stderr(), "ocldbg: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn execute(json: &[u8]) -> Result<(), String> {
    let execution: Execution = serde_json::from_slice(json).map_err(text)?;
    execution.run(&Machine::open()?)?.map(drop)
}

fn serve(scratch: &Path) -> Result<(), String> {
    // A hung compiler must not outlive a parent that was killed.
    _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().map_err(text)?);
    let machine = Machine::open();
    // Some runtimes dump into the working directory. The user's is left only now, as `OCL_ICD_VENDORS` may be relative.
    env::set_current_dir(scratch).map_err(text)?;

    send(&socket, &machine.as_ref().map(Machine::devices))?;
    for line in BufReader::new(&socket).lines() {
        let request = serde_json::from_str(&line.map_err(text)?).map_err(text)?;
        send(&socket, &answer(request, machine.as_ref().map_err(String::clone)))?;
    }
    Ok(())
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> Result<(), String> {
    socket.write_all((serde_json::to_string(message).map_err(text)? + "\n").as_bytes()).map_err(text)
}

fn answer(request: Request, machine: Result<&Machine, String>) -> Result<Value, String> {
    let value = match request {
        Request::Build(job, binary) => {
            let session = machine?.session(&job.device)?;
            let built = match job.compile(&session, "", "")? {
                Ok(program) => {
                    fs::write(binary, program.binary()?).map_err(text)?;
                    Built { success: true, kernels: program.kernel_names(), log: program.log }
                }
                Err(log) => Built { success: false, kernels: Vec::new(), log },
            };
            serde_json::to_value(built)
        }
        Request::Describe(job) => {
            let session = machine?.session(&job.device)?;
            let program = job.compile_with_signatures(&session)?;
            let read = |name: &String| signature::read(&session, &program.kernel(name)?);
            let mut signatures = program.kernel_names().iter().map(read).collect::<Result<Vec<_>, _>>()?;
            signature::resolve_types(&job, &session, &mut signatures);
            serde_json::to_value(signatures)
        }
        Request::Derive { device, what, from, to } => {
            let derived = device.runtime_module().derive(what, &fs::read(from).map_err(text)?, &device)?;
            fs::write(to, derived.text).map_err(text)?;
            serde_json::to_value(derived.how)
        }
        Request::Execute(execution) => serde_json::to_value(execution.run(machine?)?),
    };
    value.map_err(text)
}
