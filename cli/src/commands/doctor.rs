//! `ocldbg doctor`

use std::time::Duration;

use comgr_capture::{Builder, Device, Error, Health, Observation, Plan, WaitLimit};
use dwarf_check::Level;
use serde_json::json;

use crate::args::Format;
use crate::debugger::{Debugger, Profile, caveat, which};
use crate::interrupt;
use crate::outcome::Outcome;
use crate::output::{self, BAD, GOOD, WARNING, clean, count, shell_word};

/// To describe a vector type, a compiler has to open its own header.
const KERNEL: &str = "\
kernel void doctor(global int4 *out)
{
    int id = get_global_id(0);
    out[id] = (int4)(id);
}
";

/// Look for what stands in the way of debugging on this machine, and say how to mend it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ocldbg doctor\n\nThe exit status is 1 if there is a problem.")]
pub struct Args {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Give up on a runtime after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let wait_limit = interrupt::wait_limit(Duration::from_secs(args.timeout))?;
    let mut seen = comgr_capture::diagnose(&wait_limit)?;
    let devices = match builds(&wait_limit, &mut seen) {
        Ok(devices) => devices,
        Err(error) if matches!(error.downcast_ref(), Some(Error::Interrupted)) => return Err(error),
        Err(error) => {
            seen.push(Observation::new(
                "build",
                Health::Problem,
                format!("nothing can be built: {}", crate::advice::describe(&*error)),
            ));
            Vec::new()
        }
    };
    debuggers(&devices, &mut seen);
    seen.push(match comgr_capture::trace::find_clang() {
        Ok(path) => Observation::new("clang", Health::Ok, path.display().to_string()),
        Err(_) => Observation::new("clang", Health::Note, "clang, which tracing needs, is not installed")
            .cured_by("sudo apt install clang"),
    });

    let problems = seen.iter().filter(|observation| observation.health == Health::Problem).count();
    match args.format {
        Format::Json => output::json(&json!({ "format": 1, "passed": problems == 0, "observations": seen }))?,
        Format::Text => {
            output::print(&output::table(&seen.iter().flat_map(rows).collect::<Vec<_>>()))?;
            outln!("\n{}", if problems == 0 { "No problems.".into() } else { count(problems, "problem") + "." })?;
        }
    }
    Ok(Outcome::passed_if(problems == 0))
}

fn rows(observation: &Observation) -> impl Iterator<Item = Vec<String>> {
    let health = match observation.health {
        Health::Ok => format!("{GOOD}ok{GOOD:#}"),
        Health::Note => format!("{WARNING}note{WARNING:#}"),
        Health::Problem => format!("{BAD}problem{BAD:#}"),
    };
    let mut head = Some([health, observation.topic.into()]);
    let cure = observation.cure.iter().map(|cure| format!("$ {}", clean(cure)));
    let lines = observation.message.lines().map(|line| clean(line).into_owned()).chain(cure);
    lines.map(move |line| head.take().unwrap_or_default().into_iter().chain([line]).collect())
}

/// Builds a small kernel on one device of each runtime, and gives those devices.
fn builds(wait_limit: &WaitLimit, seen: &mut Vec<Observation>) -> anyhow::Result<Vec<Device>> {
    let mut builder = Builder::start(false, wait_limit)?;
    let mut plan = Plan::default();
    for device in builder.devices() {
        if plan.devices.iter().all(|earlier| earlier.runtime != device.runtime) {
            // The first offline target is a very old one.
            let typical = device.facts().typical_target().filter(|_| device.offline);
            let newer = typical.and_then(|target| Device::select(builder.devices(), target).ok());
            plan.devices.push(newer.unwrap_or(device).clone());
        }
    }
    if plan.devices.is_empty() {
        let none = Observation::new("build", Health::Problem, "no runtime offers a device");
        seen.push(none.cured_by("sudo apt install pocl-opencl-icd"));
        return Ok(Vec::new());
    }
    let dir = tempfile::Builder::new().prefix("ocldbg-").tempdir()?;
    plan.files.push(dir.path().join("doctor.cl"));
    std::fs::write(&plan.files[0], KERNEL)?;
    let capture = builder.prepare(&plan, &dir.path().join("out"), |_| {})?;

    for build in capture.builds() {
        let (device, report) = (&build.device, capture.check(build)?.unwrap_or_default());
        let observe = |health, result: &str| Observation::new("build", health, format!("{device}: {result}"));
        let explain = format!("ocldbg prepare KERNEL.cl -d {}    # says more", shell_word(&device.id));
        let level = report.kernels().map(|kernel| kernel.level).min();
        seen.push(match level {
            _ if !build.status.is_success() => {
                let cure = build.cure().map_or(explain, Into::into);
                observe(Health::Problem, &format!("{}\n{}", build.status, build.diagnostics())).cured_by(cure)
            }
            Some(Level::Variables) => observe(Health::Ok, "lines and variables"),
            Some(Level::Lines) => observe(Health::Note, "lines, but no variables"),
            _ if Profile::of_device(device).is_none() => {
                observe(Health::Note, "builds, but no debugger can stop in it")
            }
            _ => observe(Health::Problem, "no debug info").cured_by(explain),
        });
        seen.extend(caveat(device).filter(|_| !device.offline).map(|caveat| observe(Health::Note, &caveat)));
    }
    Ok(plan.devices)
}

fn debuggers(devices: &[Device], seen: &mut Vec<Observation>) {
    let mut tracer = None;
    for profile in Profile::ALL {
        let serves =
            |device: &Device| !device.offline && Profile::of_device(device).is_some_and(|p| p.name == profile.name);
        let needed = devices.iter().any(serves);
        let Ok(debugger) = Debugger::find(None, profile) else {
            let message = format!("{} is not installed", profile.name);
            seen.push(match needed || !profile.gpu {
                true => Observation::new("debugger", if needed { Health::Problem } else { Health::Note }, message)
                    .cured_by(profile.install),
                false => Observation::new("debugger", Health::Ok, message + ", and no GPU here needs it"),
            });
            continue;
        };
        let name = format!("{}: {}", debugger.path.display(), debugger.version().unwrap_or_default());
        seen.push(match debugger.has_python {
            true => Observation::new("debugger", Health::Ok, format!("{name}, with Python")),
            false => Observation::new(
                "debugger",
                Health::Note,
                format!("{name} has no Python 3.8, so no --work-item or `ocl`"),
            )
            .cured_by(profile.install),
        });
        tracer.get_or_insert(debugger);
    }
    seen.push(match which("gdbserver") {
        Some(path) => Observation::new("debugger", Health::Ok, path.display().to_string()),
        None => Observation::new("debugger", Health::Note, "gdbserver, which only --listen needs, is not installed")
            .cured_by("sudo apt install gdbserver"),
    });
    seen.extend(tracer.as_ref().map(ptrace));
}

fn ptrace(debugger: &Debugger) -> Observation {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").ok();
    let scope = scope.and_then(|text| text.trim().parse::<u8>().ok());
    let Some(problem) = debugger.trace_problem() else {
        let limit = scope.map(|scope| format!(" (kernel.yama.ptrace_scope is {scope})")).unwrap_or_default();
        return Observation::new("ptrace", Health::Ok, format!("a debugger can start a process{limit}"));
    };
    let cure = match scope {
        Some(2) => "sudo sysctl kernel.yama.ptrace_scope=1",
        Some(3) => "echo kernel.yama.ptrace_scope=1 | sudo tee /etc/sysctl.d/99-ptrace.conf    # then reboot",
        _ => "docker run --cap-add=SYS_PTRACE --security-opt seccomp=unconfined ...    # if this is a container",
    };
    Observation::new("ptrace", Health::Problem, format!("a debugger cannot start a process:\n{problem}")).cured_by(cure)
}
