//! Building, compiling and linking. ocldbg builds the twin while the program's own call runs, and the call does not
//! return before both have ended, so that no header can change between them.

use std::sync::Arc;

use opencl_sys as cl;

use super::{delegation, serving};
use crate::abi::dispatch::Status;
use crate::abi::objects::{Answer, Context, DeviceRef, Id, Program, Ref};
use crate::client::Connection;
use crate::protocol::{Call, CallAnswer, Input, Named, Outcome, Request, Twins, Unit};
use crate::state::process;
use crate::state::programs::{Builds, DeviceBuild, Origin, programs};
use crate::wire::Bytes;

/// After any other error the runtime has turned the call down, and left the program as it was.
const FAILURES: [Status; 6] = [
    cl::CL_BUILD_PROGRAM_FAILURE,
    cl::CL_COMPILE_PROGRAM_FAILURE,
    cl::CL_LINK_PROGRAM_FAILURE,
    cl::CL_INVALID_BUILD_OPTIONS,
    cl::CL_INVALID_COMPILER_OPTIONS,
    cl::CL_INVALID_LINKER_OPTIONS,
];

pub fn is_refusal(status: Status) -> bool {
    status != cl::CL_SUCCESS && !FAILURES.contains(&status)
}

fn origin(program: Id) -> Option<Origin> {
    Some(programs().program(program)?.origin.clone())
}

fn source(program: Id) -> Option<Bytes> {
    if let Origin::Source(text) = origin(program)? { Some(text.to_vec().into()) } else { None }
}

/// What `clBuildProgram` is given.
pub fn whole(program: Id) -> Option<Input> {
    Some(match origin(program)? {
        Origin::Source(text) => Input::Source(text.to_vec().into()),
        Origin::Spirv(module) => Input::Foreign(Some(module.to_vec().into())),
        Origin::Other => Input::Foreign(None),
    })
}

/// What `clCompileProgram` is given. Each header has its name.
pub fn unit<'a>(program: Id, headers: impl Iterator<Item = (Id, &'a [u8])>) -> Option<Input> {
    let headers = headers.map(|(header, name)| Some(Named { name: name.to_vec().into(), value: source(header)? }));
    Some(Input::Unit(Unit { text: source(program)?, headers: headers.collect::<Option<_>>()? }))
}

/// What `clLinkProgram` is given.
pub fn objects(inputs: &[Ref<'_, Program>], devices: &[DeviceRef]) -> Input {
    let call = |input: Id, device: Id| programs().program(input)?.builds.devices.get(&device)?.call;
    let calls = |device: &DeviceRef| inputs.iter().map(|input| call(input.id(), device.id())).collect();
    Input::Objects(devices.iter().map(calls).collect())
}

/// A call that ocldbg has been told of, if it could be reached.
pub struct BuildCall {
    connection: Option<Connection>,
    devices: Vec<DeviceRef>,
    /// Whether it makes a program that has kernels.
    is_whole: bool,
}

impl BuildCall {
    /// Announces a call, if its input is known.
    pub fn begin(devices: Vec<DeviceRef>, options: &[u8], input: Option<Input>) -> Self {
        let is_library = options.windows(15).any(|word| word == b"-create-library");
        let is_whole = !is_library && !matches!(input, Some(Input::Unit(_)));
        let connection = input.and_then(|input| {
            let devices = devices.iter().map(|device| device.describe()).collect::<Option<_>>()?;
            let options = options.to_vec().into();
            Connection::open(&Request::Call(Call { input, options, devices, process: process::describe() }))
        });
        Self { connection, devices, is_whole }
    }

    /// Tells ocldbg how the program's own call in `context` ended, if it has, and waits for the twins.
    pub fn twins(&self, context: Option<Ref<'_, Context>>, outcome: Option<Outcome>) -> Option<Twins> {
        let connection = self.connection.as_ref()?;
        connection.send(&outcome)?;
        loop {
            match connection.answer()? {
                CallAnswer::Twins(twins) => return Some(twins),
                CallAnswer::Build(request) => {
                    let place =
                        context.zip(self.devices.get(request.device)).ok_or("error: the program has no context");
                    let built = place.map(|(context, &device)| delegation::build(context, device, &request));
                    connection.send(&built.unwrap_or_else(|why| Err(why.into())))?;
                }
            }
        }
    }

    /// Notes a build of `program` for the call's devices, but for those where it `failed`. Gives what was noted before.
    pub fn note(&self, program: Id, twins: Option<Twins>, failed: impl Fn(usize) -> bool) -> Option<Builds> {
        let call = twins.as_ref().map(|twins| twins.call);
        let owed = call.filter(|_| twins.as_ref().is_some_and(|twins| twins.wants_binaries));
        let mut served = twins.map(|twins| twins.served).unwrap_or_default().into_iter();
        let mut programs = programs();
        let builds = &mut programs.program(program)?.builds;
        let mut devices = builds.devices.clone();
        for (place, &device) in self.devices.iter().enumerate() {
            devices.insert(device.id(), DeviceBuild { device, call, twin: served.next().flatten().map(Arc::new) });
            if failed(place) {
                devices.remove(&device.id());
            }
        }
        let owed = owed.map(|call| (call, self.devices.iter().map(|device| device.id()).collect()));
        Some(std::mem::replace(builds, Builds { devices, twin: Arc::default(), owed }))
    }

    /// After a call with no callback, which has ended with `status`. A link may have made no program.
    pub fn end(self, program: Option<Ref<'_, Program>>, status: Status) -> Option<()> {
        let program = program.filter(|_| !is_refusal(status));
        let outcome = self.outcome(program, status);
        let failures: Vec<_> = outcome.failures.iter().map(Option::is_some).collect();
        let twins = self.twins(program.and_then(|program| program.context()), Some(outcome));
        drop(self.note(program?.id(), twins, |place| failures[place])?);
        (self.is_whole && status == cl::CL_SUCCESS).then_some(())?;
        serving::built(program?).map(drop)
    }

    fn outcome(&self, program: Option<Ref<'_, Program>>, status: Status) -> Outcome {
        let failure = |&device: &DeviceRef| {
            let info = |name| program?.build_info(device, name);
            // One device's failure fails the call, and the others may have been built.
            let is_built = status == cl::CL_SUCCESS
                || self.devices.len() > 1 && info(cl::CL_PROGRAM_BUILD_STATUS).map(Answer::number) == Some(0);
            let log = || info(cl::CL_PROGRAM_BUILD_LOG).map(Answer::text).filter(|log| !log.trim().is_empty());
            (!is_built).then(|| log().unwrap_or_else(|| format!("error: the runtime answered {status} to the call")))
        };
        let built = program.filter(|_| self.is_whole && status == cl::CL_SUCCESS);
        let kernels = built.map(Ref::kernel_names).unwrap_or_default();
        Outcome { refused: is_refusal(status), kernels, failures: self.devices.iter().map(failure).collect() }
    }
}
