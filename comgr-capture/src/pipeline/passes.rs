//! Keeps the IR after each pass of the compiler. That takes a build of its own, in a process of its own: the options
//! that make LLVM print stay in force there, and would print again for each stage that is kept.

use super::compile::{Delivery, compile};
use crate::data::error::Result;
use crate::data::job::{Environment, Job, Program, ProgramUnit, Signatures, Source};
use crate::data::level::DebugLevel;
use crate::data::manifest::Status;
use crate::data::stage::PASSES;
use crate::runtime::behaviour::OtherFile;
use crate::worker::client::{Patience, Worker};

/// The inner error says why there are none.
pub(crate) fn record(job: &Job, patience: &Patience) -> Result<Result<OtherFile, String>> {
    let choices = match job.device.facts().stages.passes {
        Ok(choices) => choices,
        Err(why) => return Ok(Err(why.into())),
    };
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    let mut worker = Worker::new(&environment, patience)?;
    let mut job = Job { signatures: Signatures::None, environment, ..job.clone() };
    for (number, &options) in choices.iter().enumerate() {
        job.pass_options = options;
        if number + 1 == choices.len() || is_accepted(&job, &mut worker)? {
            break;
        }
    }
    let built = compile(&mut worker, None, &job, Delivery::InWorker)?;
    let found = built.other_stages.into_iter().find(|file| file.stage == PASSES);
    // What a compiler printed before it crashed is of most use.
    Ok(found.filter(|_| built.status != Status::TimedOut).ok_or_else(|| match built.status {
        Status::Built => "the compiler printed none".into(),
        status => format!("with the options that print them: {status}"),
    }))
}

/// Whether the compiler knows the job's options for passes.
fn is_accepted(job: &Job, worker: &mut Worker) -> Result<bool> {
    let unit = ProgramUnit {
        source: Source::Text(b"kernel void probe() {}".into()),
        options: Default::default(),
        headers: Vec::new(),
    };
    let probe =
        Job { program: Program { units: vec![unit], ..Program::default() }, level: DebugLevel::Plain, ..job.clone() };
    let is_built = compile(worker, None, &probe, Delivery::InWorker)?.status == Status::Built;
    // LLVM prints the module that it starts from, and may keep its options, once in a process.
    worker.stop();
    Ok(is_built)
}
