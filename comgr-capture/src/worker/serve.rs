//! The worker's side of the conversation.

use std::io::{BufRead, BufReader, Write};
use std::mem::ManuallyDrop;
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
use super::protocol::{
    Code, Compile, CompilerAnswer, Derive, Execute, ExecuteFile, Greeting, ListExtensions, Load, MeasureTypes,
    ProgramId, Provenance, Query, Request,
};
use super::{execute, signature, stdio, type_sizes};
use crate::error::refusal::{Refusal, system};
use crate::job::scratch;
use crate::launch::file::Launch;
use crate::runtime::registry;
use crate::types::signature::Signature;

/// How many programs a worker keeps. The one that was used longest ago makes room.
const KEPT_PROGRAMS: usize = 8;

pub(super) fn execute_file(json: &[u8]) -> Result<(), Refusal> {
    let ExecuteFile { device, code: Code::Binary(binary), signature, launch_file } =
        serde_json::from_slice(json).map_err(system)?;
    let (mut server, id) = (ManuallyDrop::new(Server::open()), ProgramId::unique());
    server.load(Load { id, device, binary })?;
    let request = Launch::read(launch_file.as_path()).and_then(|launch| launch.request(id, signature));
    server.execute(request.map_err(system)?).map(drop)
}

pub(super) fn serve(scratch: &Path) -> Result<(), Refusal> {
    stdio::stop_buffering();
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().map_err(system)?);
    let (watched, folder) = (socket.try_clone().map_err(system)?, scratch.to_owned());
    let watcher = thread::spawn(move || end_with_parent(&watched, &folder));
    let mut server = Server::open();
    // Some runtimes dump into the working directory. The user's is left only now, as `OCL_ICD_VENDORS` may be relative.
    env::set_current_dir(scratch).map_err(system)?;

    send(&socket, &server.greeting());
    for line in BufReader::new(&socket).lines().map_while(Result::ok) {
        match serde_json::from_str(&line).map_err(system)? {
            Request::Compile(request) => reply(&socket, *request, |request| server.compile(request, scratch)),
            Request::MeasureTypes(request) => {
                reply(&socket, *request, |request| server.measure_types(request, scratch))
            }
            Request::ListExtensions(request) => reply(&socket, *request, |request| server.extensions(request)),
            Request::Derive(request) => reply(&socket, *request, derive),
            Request::Load(request) => reply(&socket, *request, |request| server.load(request)),
            Request::Execute(request) => reply(&socket, *request, |request| server.execute(request)),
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

fn reply<Q: Query>(socket: &UnixStream, question: Q, answer: impl FnOnce(Q) -> Result<Q::Response, Refusal>) {
    send(socket, &answer(question));
}

fn send(mut socket: &UnixStream, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("answers are strings and numbers") + "\n";
    _ = socket.write_all(line.as_bytes());
}

/// What a worker holds between requests.
struct Server {
    machine: Result<Machine, Refusal>,
    /// The one that was used last comes last.
    programs: Vec<(ProgramId, BuiltProgram)>,
    /// Those of the last launch. They go only as the next starts, since that is when a kernel that has written out of
    /// bounds would crash the process.
    objects: execute::Objects,
}

impl Server {
    fn open() -> Self {
        Self { machine: Machine::open(), programs: Vec::new(), objects: execute::Objects::default() }
    }

    fn keep(&mut self, id: ProgramId, program: BuiltProgram) {
        self.programs.retain(|(other, _)| *other != id);
        self.programs.drain(..(self.programs.len() + 1).saturating_sub(KEPT_PROGRAMS));
        self.programs.push((id, program));
    }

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
        let variables_size = program.variables_size();
        let measured = kernels.iter().filter(|_| request.sub_group_sizes);
        let sub_group_sizes = measured.filter_map(|name| Some((name.clone(), program.sub_group_size(name)?))).collect();
        if let Some(id) = request.keep_as {
            self.keep(id, program);
        }
        Ok(CompilerAnswer::Built { log, kernels, signatures, variables_size, sub_group_sizes })
    }

    fn measure_types(&self, request: MeasureTypes, scratch: &Path) -> Result<Vec<Signature>, Refusal> {
        Ok(type_sizes::measure(self.machine()?, request, scratch))
    }

    fn extensions(&self, ListExtensions(device): ListExtensions) -> Result<Vec<String>, Refusal> {
        let list = self.machine()?.open_device(&device)?.handle.extensions().unwrap_or_default();
        Ok(list.split_whitespace().map(Into::into).collect())
    }

    fn load(&mut self, Load { id, device, binary }: Load) -> Result<(), Refusal> {
        let bytes = fs::read(binary.file.as_path()).map_err(system)?;
        let program = compile::load(self.machine()?, &device, &bytes, &binary.options)?;
        self.keep(id, program);
        Ok(())
    }

    fn execute(&mut self, request: Execute) -> Result<Signature, Refusal> {
        let place = self.programs.iter().position(|(id, _)| *id == request.program).ok_or(Refusal::ProgramNotKept)?;
        self.programs[place..].rotate_left(1);
        let (_, program) = self.programs.last_mut().expect("it was found");
        // A launch must not see what the one before has left in a program-scope variable.
        if std::mem::replace(&mut program.has_run, true) && program.may_have_variables() {
            return Err(Refusal::ProgramNotKept);
        }
        self.objects = execute::Objects::default();
        execute::run(program, &request, &mut self.objects)
    }
}

fn derive(Derive { device, what, from, to }: Derive) -> Result<Provenance, Refusal> {
    let bitcode = fs::read(from.as_path()).map_err(system)?;
    let derived = device.facts().behaviour.derive(what, &bitcode, &device).map_err(Refusal::Derivation)?;
    fs::write(to.as_path(), derived.text).map_err(system)?;
    Ok(Provenance(derived.how))
}
