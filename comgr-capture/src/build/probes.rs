//! Builds a job's program with probes.

use std::collections::BTreeMap;

use kernel_trace::{Inlining, Instrumented, Options, Table, leave_out_refused};

use super::clang::{self, with_text};
use super::compile::{Delivery, compile};
use super::request::{self, Attempt};
use crate::capture::manifest::Status;
use crate::error::problem::Problem;
use crate::error::{Error, Result};
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Program, Signatures, Source};
use crate::source::without_bom;
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::{Compile, CompilerAnswer};

const NO_CONTRACTION: &[u8] = b"#pragma OPENCL FP_CONTRACT OFF\n";
/// The options that let a compiler fuse and reorder operations on floats.
const RELAXING: [&str; 4] =
    ["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations", "-cl-mad-enable", "-cl-no-signed-zeros"];

/// Puts probes into a job's program, and has `build` make something of the job that results, or give the log of a failure.
///
/// What the device refuses with probes is tried again without them, and if that is not known, with probes that are easier
/// to compile. The inner error is the log of a program that does not build without probes either.
pub(crate) fn build<T>(
    worker: &mut Worker,
    job: &Job,
    options: &Options,
    mut build: impl FnMut(&mut Worker, Job, &Table) -> Result<Result<T, String>>,
) -> Result<Result<(T, Table), String>> {
    let (clang, limit) = (clang::installed().ok_or(Problem::NoClang)?, worker.wait_limit.clone());
    worker.enter(&plainly(job).environment);
    let mut parsed = match limit.phase("Reading the program", || clang::parse(&clang, worker, job))? {
        Ok(parsed) => parsed,
        Err(error) => return own_failure(worker, job)?.map(Err).ok_or(Problem::Untraceable(error.to_string()).into()),
    };
    // Where LLVM inlines a function that returns a struct, it leaves an intrinsic that an interpreter may lack.
    let inlining = if job.device.facts().interprets { Inlining::Never } else { options.inlining };
    let (mut options, mut first_log) = (Options { inlining, ..options.clone() }, None);
    let mut plain_sizes = None;
    loop {
        options.stop = limit.deadline();
        let instrumented = limit.phase("Putting in the probes", || kernel_trace::instrument(&parsed, &options));
        let Instrumented { units, table, is_inlined, has_sub_groups } = match instrumented {
            Ok(instrumented) => instrumented,
            Err(kernel_trace::Error::Stopped) => return Err(limit.exceeded()),
            Err(error) => {
                return own_failure(worker, job)?.map(Err).ok_or(Problem::Untraceable(error.to_string()).into());
            }
        };
        let units = job.program.units.iter().zip(units).map(|(unit, text)| with_text(unit, text)).collect();
        let probed = Job { program: Program { units, ..job.program.clone() }, ..job.clone() };
        if has_sub_groups {
            let plain = match &plain_sizes {
                Some(sizes) => sizes,
                None => plain_sizes.insert(sub_group_sizes(worker, job)?),
            };
            let changed = sub_group_sizes(worker, &probed)?.into_iter().find_map(|(kernel, size)| {
                let own = *plain.get(&kernel).filter(|&&own| own != size)?;
                Some(format!("{kernel} has sub-groups of {size} with probes and of {own} without"))
            });
            match changed {
                Some(change) if options.sub_group_sizes == *plain => {
                    return Err(Problem::Untraceable(change + ", so it would compute something else").into());
                }
                Some(_) => {
                    options.sub_group_sizes.clone_from(plain);
                    continue;
                }
                None => {}
            }
        }
        let log = match limit.phase("Building the kernel with probes", || build(worker, probed, &table))? {
            Ok(built) => return Ok(Ok((built, table))),
            Err(log) => log,
        };
        if first_log.is_none()
            && let Some(own) = own_failure(worker, job)?
        {
            return Ok(Err(own));
        }
        let first_log = first_log.get_or_insert_with(|| log.clone());
        match () {
            () if leave_out_refused(&mut parsed, &log) => {}
            () if !options.marks_parts && log.contains("error") => options.marks_parts = true,
            () if is_inlined => options.inlining = Inlining::Never,
            () => return Err(Problem::Untraceable(format!("with probes, {first_log}")).into()),
        }
    }
}

/// The size of each kernel's sub-groups, if the job builds and the device has any.
fn sub_group_sizes(worker: &mut Worker, job: &Job) -> Result<BTreeMap<String, usize>> {
    let request = Attempt::PLAIN.request(&plainly(job), "", &worker.scratch, None)?;
    let (limit, request) = (worker.wait_limit.clone(), Compile { sub_group_sizes: true, ..request });
    match limit.phase("Asking for the size of the kernel's sub-groups", || worker.compile(&request).0) {
        Ok(CompilerAnswer::Built { sub_group_sizes, .. }) => Ok(sub_group_sizes),
        Err(Failure::Interrupted) => Err(Error::Interrupted),
        _ => Ok(BTreeMap::new()),
    }
}

/// The same job, but that its compiler must keep each operation on floats as it is written.
pub(crate) fn without_fusing(job: &Job) -> Result<Job> {
    let mut job = job.clone();
    for unit in &mut job.program.units {
        unit.source = Source::Text([NO_CONTRACTION, without_bom(&request::text(&unit.source)?)].concat());
        unit.options.retain_words(|word| !RELAXING.contains(&word));
    }
    Ok(job)
}

/// The log of the job as it is, if that does not build.
fn own_failure(worker: &mut Worker, job: &Job) -> Result<Option<String>> {
    let plain = compile(worker, None, &plainly(job), Delivery::Nowhere)?;
    let (device, log) = (job.device.to_string(), job.device.tidy_log(&plain.log));
    Ok((plain.status != Status::Built).then(|| Problem::DoesNotBuild { device, log }.to_string()))
}

fn plainly(job: &Job) -> Job {
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    Job { level: DebugLevel::Plain, signatures: Signatures::None, environment, ..job.clone() }
}
