//! The worker's side of the conversation.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Signal, getpid, kill_process};
use serde::Serialize;

use super::compile::{self, BuiltProgram};
use super::opencl::Machine;
use super::{execute, probe, signature, stdio};
use crate::data::protocol::{
    Code, Compile, CompilerAnswer, Derive, Execute, Greeting, ListExtensions, Provenance, Question, Request,
    ResolveTypes,
};
use crate::data::refusal::{Refusal, system};
use crate::data::scratch;
use crate::data::signature::Signature;
use crate::runtime::registry;

pub(super) fn execute_once(json: &[u8]) -> Result<(), Refusal> {
    Host { machine: Machine::open(), last: None }.execute(serde_json::from_slice(json).map_err(system)?).map(drop)
}

pub(super) fn serve(scratch: &Path) -> Result<(), Refusal> {
    stdio::stop_buffering();
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().map_err(system)?);
    let (watched, folder) = (socket.try_clone().map_err(system)?, scratch.to_owned());
    let watcher = thread::spawn(move || end_with_parent(&watched, &folder));
    let mut host = Host { machine: Machine::open(), last: None };
    // Some runtimes dump into the working directory. The user's is left only now, as `OCL_ICD_VENDORS` may be relative.
    env::set_current_dir(scratch).map_err(system)?;

    send(&socket, &host.greeting());
    for line in BufReader::new(&socket).lines().map_while(Result::ok) {
        match serde_json::from_str(&line).map_err(system)? {
            Request::Compile(request) => reply(&socket, *request, |request| host.compile(request, scratch)),
            Request::ResolveTypes(request) => reply(&socket, *request, |request| host.resolve_types(request, scratch)),
            Request::ListExtensions(request) => reply(&socket, *request, |request| host.extensions(request)),
            Request::Derive(request) => reply(&socket, *request, derive),
            Request::Execute(request) => reply(&socket, *request, |request| host.execute(request)),
        }
    }
    _ = watcher.join();
    Ok(())
}

/// Our parent ends us before it lets go of the socket, so a hang-up means that it was killed. Neither a hung compiler
/// nor its files may outlive that.
fn end_with_parent(socket: &UnixStream, scratch: &Path) {
    while poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], None) == Err(Errno::INTR) {}
    scratch::remove_abandoned(scratch);
    _ = kill_process(getpid(), Signal::KILL);
}

fn reply<Q: Question>(socket: &UnixStream, question: Q, answer: impl FnOnce(Q) -> Result<Q::Answer, Refusal>) {
    send(socket, &answer(question));
}

fn send(mut socket: &UnixStream, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("answers are strings and numbers") + "\n";
    _ = socket.write_all(line.as_bytes());
}

/// What a worker holds between requests.
struct Host {
    machine: Result<Machine, Refusal>,
    last: Option<BuiltProgram>,
}

impl Host {
    fn machine(&self) -> Result<&Machine, Refusal> {
        self.machine.as_ref().map_err(Refusal::clone)
    }

    fn greeting(&self) -> Result<Greeting, Refusal> {
        let devices = self.machine()?.devices();
        let present = registry::ALL.iter().filter(|runtime| devices.iter().any(|device| device.runtime == runtime.id));
        let unfit = present.flat_map(|runtime| runtime.behaviour.unfit_variables());
        Ok(Greeting { unfit_variables: unfit.map(|&name| name.into()).collect(), devices })
    }

    fn compile(&mut self, request: Compile, scratch: &Path) -> Result<CompilerAnswer, Refusal> {
        self.last = None;
        let program = match compile::build(self.machine()?, &request, scratch)? {
            Ok(program) => program,
            Err(log) => return Ok(CompilerAnswer::Failed { log }),
        };
        if let Some(file) = &request.binary {
            fs::write(file.as_path(), program.binary()?).map_err(system)?;
        }
        let (kernels, log) = (program.kernel_names(), program.log.clone());
        // A kernel that cannot be made has no signature. Whoever launches it learns why.
        let described = kernels.iter().filter(|_| request.signatures);
        let signatures = described.filter_map(|name| signature::read(&program, name).ok()).collect();
        self.last = Some(program);
        Ok(CompilerAnswer::Built { log, kernels, signatures })
    }

    fn resolve_types(&self, request: ResolveTypes, scratch: &Path) -> Result<Vec<Signature>, Refusal> {
        Ok(probe::resolve_types(self.machine()?, request, scratch))
    }

    fn extensions(&self, ListExtensions(device): ListExtensions) -> Result<Vec<String>, Refusal> {
        let list = self.machine()?.open_device(&device)?.handle.extensions().unwrap_or_default();
        Ok(list.split_whitespace().map(Into::into).collect())
    }

    fn execute(&mut self, request: Execute) -> Result<Signature, Refusal> {
        let program = match &request.code {
            Code::Binary { file, options } => {
                compile::load(self.machine()?, &request.device, &fs::read(file.as_path()).map_err(system)?, options)?
            }
            Code::LastCompiled => self.last.take().ok_or_else(|| Refusal::System("nothing was compiled".into()))?,
        };
        execute::run(&program, &request)
    }
}

fn derive(Derive { device, what, from, to }: Derive) -> Result<Provenance, Refusal> {
    let bitcode = fs::read(from.as_path()).map_err(system)?;
    let derived = device.facts().behaviour.derive(what, &bitcode, &device).map_err(Refusal::Derivation)?;
    fs::write(to.as_path(), derived.text).map_err(system)?;
    Ok(Provenance(derived.how))
}
