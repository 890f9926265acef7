//! The next step for each problem of the library's, in this program's commands and flags.

use comgr_capture::{ArgumentProblem, Error, LaunchFailure, Problem, Refusal};

pub const MORE_TIME: &str = "allow more with --timeout";

/// An error and its causes, with the next step.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let one = |error: &(dyn std::error::Error + 'static)| match error.downcast_ref() {
        Some(Error::Problem(problem)) => of(problem),
        _ => error.to_string(),
    };
    anyhow::Chain::new(error).map(one).collect::<Vec<_>>().join(": ")
}

pub fn of_failure(failure: &LaunchFailure) -> String {
    match failure {
        LaunchFailure::Endless(_) => format!("{failure}; if it is only slow, {MORE_TIME}"),
        _ => failure.to_string(),
    }
}

fn of(problem: &Problem) -> String {
    let then = |next: &str| format!("{problem}; {next}");
    let choose = |choices: &[(String, String)]| -> String {
        choices.iter().map(|(program, device)| format!("\n  --program {program} -d {device}")).collect()
    };
    match problem {
        Problem::NotACapture { .. } => {
            then("make a capture with `ocldbg prepare KERNEL.cl` or `ocldbg run -- PROGRAM`")
        }
        Problem::InputInOutput { .. } => then("choose another folder with -o"),
        Problem::SourceIsBinary { .. } => format!("{problem}. If it is a binary, give it to `ocldbg check`"),
        Problem::OutputInUse { .. } => then("choose another with -o"),
        Problem::NoIncludeFolder { .. } => format!("-I {problem}"),
        Problem::NoSuchBuild { choices, .. } if !choices.is_empty() => then("choose one of:") + &choose(choices),
        Problem::SeveralBuilds { choices, .. } => then("choose one:") + &choose(choices),
        Problem::SeveralKernels { kernels } => {
            format!("the program has several kernels; choose one with -k: {}", kernels.join(", "))
        }
        Problem::Argument { name, problem, signature } => {
            format!("--arg {name}: {problem}{}\nthe kernel is {signature}", argument(name, problem))
        }
        Problem::NoSuchDevice { absent: Some(_), .. } => then("`ocldbg doctor` says more"),
        Problem::NoSuchDevice { .. } => then("`ocldbg devices` lists those that there are"),
        Problem::SeveralDevices { devices, .. } => {
            then("choose one:") + &devices.iter().map(|device| format!("\n  -d {device}")).collect::<String>()
        }
        Problem::OnlyOfflineDevices { example } => format!(
            "no device here can run a kernel; name a target to build for, such as -d {example} (see `ocldbg devices`)"
        ),
        Problem::NoBuildSeen => "the program built no OpenCL program. Or it does so where ocldbg cannot see: in a \
            container, a server, a set-user-id program, or a child whose environment it clears. If it has OpenCL linked \
            in statically, try --variables-only"
            .into(),
        Problem::NothingToReplace { is_linked: false, programs, .. } if programs.is_empty() => {
            format!("--replace: {problem}; `ocldbg run -- PROGRAM` makes one")
        }
        Problem::NothingToReplace { programs, .. } => format!("--replace: {problem}; the capture has: {}", programs.join(", ")),
        Problem::SameText { .. } => format!("--replace: {problem}"),
        Problem::NothingChosen => "no program that was built names a kernel that --only chooses".into(),
        Problem::NoSuchOutput { .. } => format!("--expect {problem}"),
        Problem::NoClang => then("install it with `sudo apt install clang`"),
        Problem::NoDevice => then("`ocldbg doctor` says why"),
        Problem::CrashedAtLoad(_) => format!("{problem}\n`ocldbg doctor` says which one"),
        Problem::NoSuchSource { choices, .. } => {
            let names: String = choices.iter().take(20).map(|path| format!("\n  {}", path.display())).collect();
            format!("--source: {problem}; give it the name of one:{names}")
        }
        Problem::TimedOut(_) | Problem::ReadingTimedOut(_) | Problem::BuildTimedOut(_) => then(MORE_TIME),
        Problem::Refused(Refusal::Offline { .. } | Refusal::MissingExtensions { .. }) => {
            then("choose another device with -d")
        }
        Problem::Refused(Refusal::Unrecorded { argument, .. }) => then(&format!("give it one with --arg {argument}=VALUE")),
        _ => problem.to_string(),
    }
}

fn argument(name: &str, problem: &ArgumentProblem) -> String {
    match problem {
        ArgumentProblem::NeedsLocalSize => format!(": --arg {name}=local:BYTES"),
        ArgumentProblem::NeedsValue => format!(": --arg {name}=NUMBER"),
        ArgumentProblem::NeedsFile => format!(": --arg {name}=@FILE"),
        ArgumentProblem::NeedsRecording(_) => ": see `ocldbg run --record`".into(),
        ArgumentProblem::Pipe => ": ocldbg debug -- PROGRAM".into(),
        _ => String::new(),
    }
}
