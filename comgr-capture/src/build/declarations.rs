//! Asks compilers what OpenCL's own calls do not tell of a program: what its parameters' types hold, and whether it has
//! program-scope variables. `docs/architecture.md` has the order in which they are asked.

use std::fs;

use dwarf_check::inspect::{self, BODY_PREFIX};

use super::clang;
use super::request::Attempt;
use crate::error::{Error, IoContext, Result};
use crate::job::level::DebugLevel;
use crate::job::{Environment, Job, Signatures};
use crate::runtime::behaviour::Derivation;
use crate::source::options::Options;
use crate::types::layout::TypeLayout;
use crate::types::signature::{Parameter, ParameterKind, ProgramVariables, Signature, as_written};
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::{Compile, CompilerAnswer, Derive, MeasureTypes};

/// Gives each parameter whose type is known only by its name a layout, or the reason why it has none. `built` is the
/// request that built the job, and `binary` what came of that, if it was asked for.
pub(super) fn lay_out_types(
    worker: &mut Worker,
    job: &Job,
    built: Compile,
    binary: &[u8],
    signatures: &mut Vec<Signature>,
) -> Result<()> {
    let is_open = |signatures: &[Signature]| signatures.iter().any(Signature::has_unknown_types);
    if is_open(signatures) {
        read_program_binary(worker, job, binary, signatures)?;
    }
    if is_open(signatures) {
        let program = Compile { binary: None, keep_as: None, ..built };
        *signatures = worker.ask(MeasureTypes { program, signatures: signatures.clone() })?;
    }
    if !is_open(signatures) {
        return Ok(());
    }
    let advice = read_with_clang(worker, job, signatures)?;
    // It comes last because a runtime may generate the code of every kernel for it.
    if is_open(signatures) && (binary.is_empty() || job.level != DebugLevel::OwnOptimisation) {
        let binary = build_with_debug_information(worker, job)?;
        read_program_binary(worker, job, &binary, signatures)?;
    }
    for parameter in signatures.iter_mut().flat_map(|it| &mut it.parameters).filter(|it| it.has_unknown_type()) {
        let why = format!("the compiler of {} does not describe {}, and {advice}", job.device.id, parameter.pointee());
        parameter.set_layout(TypeLayout { datatype: None, gap: Some(why) });
    }
    Ok(())
}

/// Whether a job's program has variables that outlive a launch. `size` is their total by the runtime, which may count
/// constants too.
pub(super) fn program_variables(
    worker: &mut Worker,
    job: &Job,
    built: &Compile,
    size: Option<usize>,
) -> Result<ProgramVariables> {
    let allows_them = |options| Options::parse(options).standard().is_some_and(|version| !version.starts_with("CL1"));
    if size == Some(0) || !built.units.iter().any(|unit| allows_them(&unit.options)) {
        return Ok(ProgramVariables::Absent);
    }
    let Some(clang) = clang::installed() else { return Ok(ProgramVariables::Unknown) };
    Ok(match clang::compile(&clang, worker, job)? {
        Ok(units) if units.iter().any(|unit| unit.has_program_variables()) => ProgramVariables::Present,
        Ok(_) => ProgramVariables::Absent,
        Err(_) => ProgramVariables::Unknown,
    })
}

/// The answer to a request that may fail without harm.
fn tolerate<T>(answer: Result<T, Failure>) -> Result<Option<T>> {
    match answer {
        Err(Failure::Interrupted) => Err(Error::Interrupted),
        answer => Ok(answer.ok()),
    }
}

fn read_program_binary(worker: &mut Worker, job: &Job, binary: &[u8], signatures: &mut [Signature]) -> Result<()> {
    read_dwarf(binary, signatures);
    dwarf_check::members(binary).iter().for_each(|member| read_dwarf(&member.bytes, signatures));
    if job.device.facts().interprets && !binary.is_empty() {
        let [from, to] = ["types.bc", "types.o"].map(|name| worker.scratch.temp().join(name));
        fs::write(&from, binary).context("write", &from)?;
        let (device, what) = (job.device.clone(), Derivation::Object);
        if tolerate(worker.ask(Derive { device, what, from: from.as_path().into(), to: to.as_path().into() }))?
            .is_some()
        {
            read_dwarf(&fs::read(&to).context("read", &to)?, signatures);
        }
    }
    Ok(())
}

/// Takes the types that are still unknown from the DWARF of `object`, if it is an ELF file and has them.
fn read_dwarf(object: &[u8], signatures: &mut [Signature]) {
    fn place(signatures: &[Signature], function: &str, name: &str) -> Option<(usize, usize)> {
        let function = as_written(function.strip_prefix(BODY_PREFIX).unwrap_or(function));
        let kernel = signatures.iter().position(|signature| as_written(&signature.kernel) == function)?;
        let is_wanted = |parameter: &Parameter| parameter.name == as_written(name) && parameter.has_unknown_type();
        Some((kernel, signatures[kernel].parameters.iter().position(is_wanted)?))
    }
    if !signatures.iter().any(Signature::has_unknown_types) {
        return;
    }
    let described = inspect::parameters(object, |function, name| place(signatures, function, name).is_some());
    for described in described.unwrap_or_default() {
        let Some((kernel, index)) = place(signatures, &described.function, &described.name) else { continue };
        let parameter = &mut signatures[kernel].parameters[index];
        // A sampler behind a typedef is passed by value, and described as a pointer.
        if described.is_pointer != (parameter.kind == ParameterKind::Buffer) {
            continue;
        }
        let layout = TypeLayout::of(parameter.pointee(), &described.of);
        // Where the device has told a size, a compiler that disagrees has laid the type out for another.
        if parameter.size.is_none() || parameter.size == layout.datatype.as_ref().map(|datatype| datatype.size()) {
            parameter.set_layout(layout);
        }
    }
}

/// Gives what is to be said of a type that is still unknown afterwards.
fn read_with_clang(worker: &mut Worker, job: &Job, signatures: &mut [Signature]) -> Result<String> {
    let Some(clang) = clang::installed() else { return Ok("clang, which can, is not installed".into()) };
    let objects = clang::compile(&clang, worker, job)?
        .and_then(|units| units.iter().map(|unit| clang.debug_information(unit)).collect::<Result<Vec<_>, _>>());
    Ok(match objects {
        Ok(objects) => {
            objects.iter().for_each(|object| read_dwarf(object, signatures));
            "clang does not lay it out as the device does".into()
        }
        Err(error) => {
            let log = error.to_string();
            let first = log.lines().find(|line| line.contains("error: ")).or(log.lines().next());
            format!("clang cannot read the program: {}", first.unwrap_or_default())
        }
    })
}

/// The program binary of the most optimised level that has types and builds, or nothing. Oclgrind's unoptimised builds
/// lose their parameters.
fn build_with_debug_information(worker: &mut Worker, job: &Job) -> Result<Vec<u8>> {
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    let job = Job { signatures: Signatures::None, environment, ..job.clone() };
    let file = worker.scratch.temp().join("types-binary");
    for &(level, options) in
        job.device.facts().options.levels.iter().rev().filter(|(level, _)| *level <= DebugLevel::OwnOptimisation)
    {
        let request =
            Attempt { level, options, with_prelude: false }.request(&job, options, &worker.scratch, Some(&file))?;
        if let Some(CompilerAnswer::Built { .. }) = tolerate(worker.compile(&request).0)? {
            return fs::read(&file).context("read", &file);
        }
    }
    Ok(Vec::new())
}
