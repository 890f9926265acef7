//! Takes a job through a worker. A build that fails is tried at the next level, as our options may be what broke it.

use std::fs;
use std::path::PathBuf;

use super::declarations;
use super::early_text::{self, EarlyText};
use super::request::Attempt;
use super::same_code;
use crate::capture::manifest::Status;
use crate::capture::stage::Stage;
use crate::error::problem::Problem;
use crate::error::{Error, Result};
use crate::job::level::{DebugLevel, FailedLevel, PlainBuild};
use crate::job::scratch::Scratch;
use crate::job::{Environment, Job, Signatures, Source, Variables};
use crate::runtime::behaviour::{BuildOutput, Harvested, OtherFile};
use crate::source::options::join;
use crate::source::wrapper;
use crate::types::signature::{ProgramVariables, Signature};
use crate::worker::client::{Failure, Worker};
use crate::worker::protocol::{Compile, CompilerAnswer, ProgramId};

/// With less room than this in the temp folder, no compiler can have worked.
const NO_ROOM: u64 = 1 << 20;
/// With less than this, it may have run out and then cleared up.
const LITTLE_ROOM: u64 = 32 << 20;

const NOT_TRIED: &str = "not tried: ";

/// Where the built program is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// As a program binary, with the stages.
    Binary,
    /// In the worker, to be run there. Asking for a binary makes some runtimes compile every kernel.
    InWorker(ProgramId),
    /// Both of those.
    Both(ProgramId),
    /// Only its log and its signatures are.
    Nowhere,
}

/// What came of a job.
pub(crate) struct Compilation {
    pub digest: String,
    pub level: DebugLevel,
    pub failed_levels: Vec<FailedLevel>,
    pub plain_build: Option<PlainBuild>,
    pub added_options: String,
    pub variables: Variables,
    pub status: Status,
    pub log: String,
    pub kernels: Vec<String>,
    pub signatures: Vec<Signature>,
    pub program_variables: ProgramVariables,
    /// Empty if there is none.
    pub binary: Vec<u8>,
    pub stages: Vec<Harvested>,
    pub other_stages: Vec<OtherFile>,
    /// The worker's temp folder, whose files are none of the user's.
    pub(super) scratch: PathBuf,
    pub(super) early_texts: Vec<EarlyText>,
}

/// Builds a job. `helper`, if there is a core to spare for it, prints bitcode as text meanwhile.
pub(crate) fn compile(
    worker: &mut Worker,
    helper: Option<&mut Worker>,
    job: &Job,
    delivery: Delivery,
) -> Result<Compilation> {
    let stage_options = job.device.facts().stages.options;
    let mut run = Attempts { worker, helper, job, delivery, digest: job.digest(), stage_options };
    let mut attempts = attempts(job);
    let (mut failed_levels, mut builds_plainly) = (Vec::from_iter(put_off_hopeless(job, &mut attempts)), false);
    for (number, &attempt) in attempts.iter().enumerate() {
        let mut result = run.attempt(attempt)?;
        let is_last = number + 1 == attempts.len();
        let is_not_ours =
            result.status == Status::TimedOut || job.device.facts().installation_fault(&result.log).is_some();
        if result.status == Status::Built {
            failed_levels
                .retain(|failed| !failed.error.starts_with(NOT_TRIED) || attempt.level == DebugLevel::GnuInline);
            result.failed_levels = failed_levels;
            if job.level == DebugLevel::LineTables {
                result.plain_build = Some(compare_with_plain(job, &result, run.worker)?);
            }
            return Ok(result);
        } else if is_last || is_not_ours {
            return Ok(result);
        }
        // What the front end refuses is most likely the user's own error, and one plain build settles that.
        if !builds_plainly && attempts.len() > 2 && result.stages.iter().all(|file| file.stage < Stage::IrFrontend) {
            let own = run.attempt(attempts[attempts.len() - 1])?;
            if own.status != Status::Built {
                return Ok(own);
            }
            builds_plainly = true;
        }
        failed_levels.push(FailedLevel { debug_level: attempt.level, error: job.device.tidy_log(&result.log) });
    }
    unreachable!("the last attempt returns")
}

/// Builds the job as its user would, in a process that has none of the options and variables that keep stages.
fn compare_with_plain(job: &Job, ours: &Compilation, beside: &Worker) -> Result<PlainBuild> {
    let environment = Environment { keeps_stages: false, ..job.environment.clone() };
    let job = Job { level: DebugLevel::Plain, signatures: Signatures::None, environment, ..job.clone() };
    let mut worker = Worker::new(&job.environment, &beside.wait_limit)?;
    worker.delegate.clone_from(&beside.delegate);
    let plain = compile(&mut worker, None, &job, Delivery::Binary)?;
    Ok(match plain.status {
        Status::Built => same_code::compare(&ours.stages, &plain.stages),
        status => PlainBuild::NotCompared { why: format!("without our options: {status}") },
    })
}

/// Every level with the prelude, every level without it, and last the user's own build.
fn attempts(job: &Job) -> Vec<Attempt> {
    let runtime = job.device.facts();
    let all = |with_prelude| {
        runtime.levels_from(job.level).map(move |(level, options)| Attempt { level, options, with_prelude })
    };
    let with_prelude = all(true).filter(|attempt| !job.prelude.is_empty() && attempt.level != DebugLevel::Plain);
    let mut attempts: Vec<_> = with_prelude.chain(all(false)).collect();
    attempts.dedup_by_key(|attempt| (attempt.options, attempt.with_prelude));
    attempts
}

/// Where the text shows that the first attempt cannot link, tries it after the one that cures that, and gives the reason.
/// The link would say so only after a whole build.
fn put_off_hopeless(job: &Job, attempts: &mut [Attempt]) -> Option<FailedLevel> {
    let [first, Attempt { level: DebugLevel::GnuInline, .. }, ..] = *attempts else { return None };
    let name = kernel_listing::c::called_inline_function(job.program.files.iter().map(|file| &file.text[..]))?;
    attempts.swap(0, 1);
    let error =
        format!("{NOT_TRIED}{name} is a C99 inline function, so it is an undefined symbol unless it is inlined");
    Some(FailedLevel { debug_level: first.level, error })
}

struct Attempts<'a> {
    worker: &'a mut Worker,
    helper: Option<&'a mut Worker>,
    job: &'a Job,
    delivery: Delivery,
    digest: String,
    stage_options: &'static str,
}

impl Attempts<'_> {
    /// A preprocessor that runs only for us may refuse what the compiler takes, so the build is then tried without it.
    fn attempt(&mut self, attempt: Attempt) -> Result<Compilation> {
        let result = self.build(attempt)?;
        let count = |stage| result.stages.iter().filter(|file| file.stage == stage).count();
        let ended_preprocessing = result.status == Status::Failed
            && count(Stage::Preprocessed) <= count(Stage::IrFrontend)
            && count(Stage::Ir) == 0;
        match self.job.device.facts().stages.without_preprocessing {
            Some(options)
                if ended_preprocessing && self.job.environment.keeps_stages && self.stage_options != options =>
            {
                self.stage_options = options;
                self.build(attempt)
            }
            _ => Ok(result),
        }
    }

    fn build(&mut self, attempt: Attempt) -> Result<Compilation> {
        let (worker, job, runtime) = (&mut *self.worker, self.job, self.job.device.facts());
        let added_options = attempt.added_options(job, self.stage_options, &self.digest, &worker.scratch);
        let mut environment = job.environment.clone();
        // The user's variable comes after all options, so ours must come after that too.
        if let Some(variable) = &runtime.options.variable
            && let Some(theirs) = environment.inherits(variable.name)
        {
            environment.added.insert(variable.name.into(), join([&theirs, attempt.options]));
        }
        worker.enter(&environment);
        worker.scratch.clear();

        let (temp, dumps) = (worker.scratch.temp(), worker.scratch.dumps());
        let binary_file = temp.join("program-binary");
        let wanted = matches!(self.delivery, Delivery::Binary | Delivery::Both(_)).then_some(binary_file.as_path());
        let keep_as = if let Delivery::InWorker(id) | Delivery::Both(id) = self.delivery { Some(id) } else { None };
        let request = Compile { keep_as, ..attempt.request(job, &added_options, &worker.scratch, wanted)? };
        let so_far = BuildOutput { temp: &temp, dumps: &dumps, printed: &[], binary: &[], kernels: &[] };
        let ((answer, printed), early_texts) =
            early_text::during(self.helper.as_deref_mut(), &job.device, so_far, || worker.compile(&request));

        let (mut kernels, mut signatures, mut variables_size) = (Vec::new(), Vec::new(), None);
        let (status, mut log) = match answer {
            Ok(CompilerAnswer::Built { log, kernels: names, signatures: declared, variables_size: size, .. }) => {
                (kernels, signatures, variables_size) = (names, declared, size);
                (Status::Built, log)
            }
            Ok(CompilerAnswer::Failed { log }) => (Status::Failed, log),
            Err(Failure::Refused(why)) => (Status::Failed, format!("error: {why}")),
            Err(Failure::Died(how)) => (Status::Crashed, format!("the compiler ended with {how}")),
            Err(failure @ Failure::TimedOut(_)) => (Status::TimedOut, Error::from(failure).to_string()),
            Err(Failure::Interrupted) => return Err(Error::Interrupted),
        };
        if status != Status::Built {
            blame_full_temp_folder(&worker.scratch, &mut log)?;
        }
        if job.program.units.iter().any(|unit| matches!(unit.source, Source::Files(_))) {
            log = wrapper::hide_in_log(&log);
        }
        let binary = fs::read(binary_file).unwrap_or_default();
        let output = BuildOutput { printed: &printed, binary: &binary, kernels: &kernels, ..so_far };
        let (stages, other_stages) = (runtime.behaviour.harvest(&output), runtime.behaviour.harvest_others(&output));

        // After the harvest, as these builds leave stages of their own.
        let mut program_variables = ProgramVariables::Unknown;
        if job.finds_variables && status == Status::Built {
            program_variables = declarations::program_variables(worker, job, &request, variables_size)?;
        }
        if job.signatures == Signatures::Resolved {
            declarations::lay_out_types(worker, job, request, &binary, &mut signatures)?;
        }
        Ok(Compilation {
            digest: self.digest.clone(),
            level: attempt.level,
            failed_levels: Vec::new(),
            plain_build: None,
            added_options: worker.scratch.redact(&added_options),
            variables: worker.variables(runtime),
            status,
            log: worker.scratch.redact(&log),
            kernels,
            signatures,
            program_variables,
            binary,
            stages,
            other_stages,
            scratch: worker.scratch.path().into(),
            early_texts,
        })
    }
}

/// A compiler that cannot write its temp files fails as if the program were wrong, or aborts.
fn blame_full_temp_folder(scratch: &Scratch, log: &mut String) -> Result<()> {
    let (room, path) = (scratch.room().unwrap_or(u64::MAX), scratch.path().with_file_name(""));
    if room < NO_ROOM || ["No space left on device", "Disk quota exceeded"].iter().any(|words| log.contains(words)) {
        return Err(Problem::TempFolderFull { path }.into());
    }
    if room < LITTLE_ROOM {
        *log += &format!(
            "\nhelp: the temp folder {} has only {} MiB left, which may be the cause",
            path.display(),
            room >> 20
        );
    }
    Ok(())
}
