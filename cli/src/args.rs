//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use comgr_capture::{ArgumentSpec, Build, Capture, Device, Inputs, LaunchRequest, Plan, Tolerance, WaitLimit};

use crate::output::clean;
use crate::{interrupt, ranks};

pub const DEFAULT_CAPTURE: &str = "ocldbg-out";

/// How a `.cl` file is compiled.
#[derive(Args, Debug, Default, PartialEq)]
#[command(next_help_heading = "Building")]
pub struct SourceArgs {
    /// Search DIR for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Further options, as your program passes them to clBuildProgram
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub options: Vec<String>,
}

impl SourceArgs {
    pub fn plan(&self, files: &[PathBuf], devices: Vec<Device>) -> Plan {
        let mut plan = Plan::default();
        (plan.files, plan.devices) = (files.to_vec(), devices);
        (plan.includes, plan.defines) = (self.includes.clone(), self.defines.clone());
        plan.options = self.options.join(" ");
        plan
    }
}

/// For every command that writes a capture.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Building")]
pub struct CaptureArgs {
    /// Add debug information, but leave optimisation alone
    #[arg(long)]
    pub keep_opt: bool,
    /// The capture folder to write [default: ocldbg-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Give up on a build or a replay of ours after this long [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
}

impl CaptureArgs {
    pub fn dir(&self) -> &Path {
        self.output.as_deref().unwrap_or(DEFAULT_CAPTURE.as_ref())
    }

    /// The folder for a program's capture. Each rank of a parallel job has its own.
    pub fn dir_of_program(&self) -> anyhow::Result<PathBuf> {
        match (&self.output, ranks::rank()) {
            (Some(pattern), _) => ranks::expand(pattern),
            (None, Some(rank)) => Ok(format!("{DEFAULT_CAPTURE}.{rank}").into()),
            (None, None) => Ok(DEFAULT_CAPTURE.into()),
        }
    }

    /// Also puts signals off until the work has ended in order.
    pub fn wait_limit(&self) -> std::io::Result<WaitLimit> {
        interrupt::wait_limit(self.timeout.map_or(WaitLimit::default().timeout, Duration::from_secs))
    }
}

pub fn wave_size(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|size: &u64| size.is_power_of_two()).ok_or("give the size of a wave, such as 32 or 64")
}

/// How a kernel is launched when there is no host program.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Launching")]
pub struct LaunchArgs {
    /// The kernel, if the program has several
    #[arg(short, long, value_name = "KERNEL")]
    pub kernel: Option<String>,
    /// The number of work-items [default: 64]
    #[arg(long, value_name = "X[,Y,Z]")]
    pub global: Option<Dimensions>,
    /// The size of a work-group [default: the runtime's choice]
    #[arg(long, value_name = "X[,Y,Z]")]
    pub local: Option<Dimensions>,
    /// An argument: 64, 1,2,3, iota, fill:1.5, @data.npy, @data.bin or local:BYTES. A buffer not named is zeroed
    #[arg(long = "arg", value_name = "NAME[LEN]=VALUE")]
    pub arguments: Vec<ArgumentSpec>,
    /// With a launch file: run FILE in place of its recorded copy; may be repeated
    #[arg(long = "source", value_name = "FILE")]
    pub sources: Vec<PathBuf>,
}

impl LaunchArgs {
    /// The files that these flags name.
    pub fn inputs(&self) -> Inputs {
        self.request().files().chain(self.sources.iter().cloned()).collect()
    }

    pub fn request(&self) -> LaunchRequest {
        let mut request = LaunchRequest::default();
        (request.kernel, request.arguments) = (self.kernel.clone(), self.arguments.clone());
        (request.global, request.local) = (self.global.clone().map(|d| d.0), self.local.clone().map(|d| d.0));
        request
    }

    /// For an input that is no launch file.
    pub fn refuse_sources(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.sources.is_empty(),
            "--source is for a launch file; record one with `ocldbg run --record`"
        );
        Ok(())
    }

    /// Whether a size or an argument was given.
    pub fn describes_launch(&self) -> bool {
        self.global.is_some() || self.local.is_some() || !self.arguments.is_empty()
    }
}

/// How far outputs may differ.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Comparing")]
pub struct ToleranceArgs {
    /// How many units in the last place a float may differ by [default: 4, or 0 beside --rtol or --atol]
    #[arg(long, value_name = "N")]
    ulps: Option<u64>,
    /// Allow an error of this share of the reference, as in NumPy
    #[arg(long, value_name = "X", value_parser = tolerance)]
    rtol: Option<f64>,
    /// Allow an error of this size, on top of --rtol's
    #[arg(long, value_name = "X", value_parser = tolerance)]
    atol: Option<f64>,
}

/// The help of `--ulps` where two ways to run a launch are compared.
pub const ROUNDING: &str =
    "How many units in the last place a float may differ by [default: what rounding can account for]";

impl ToleranceArgs {
    pub fn tolerance(&self) -> Tolerance {
        let mut tolerance = Tolerance::default();
        tolerance.ulps = self.ulps.unwrap_or(if self.rtol.or(self.atol).is_some() { 0 } else { 4 });
        (tolerance.relative, tolerance.absolute) = (self.rtol.unwrap_or(0.0), self.atol.unwrap_or(0.0));
        tolerance
    }

    /// There is none unless a flag was given.
    pub fn given(&self) -> Option<Tolerance> {
        (self.ulps.is_some() || self.rtol.or(self.atol).is_some()).then(|| self.tolerance())
    }

    /// The flags that were given, each after a space.
    pub fn flags(&self) -> String {
        let floats =
            [("rtol", self.rtol), ("atol", self.atol)].map(|(name, it)| it.map(|it| format!(" --{name} {it:e}")));
        floats.into_iter().chain([self.ulps.map(|ulps| format!(" --ulps {ulps}"))]).flatten().collect()
    }
}

/// How outputs are compared.
#[derive(Args, Debug)]
#[command(next_help_heading = "Comparing")]
pub struct CompareArgs {
    #[command(flatten)]
    pub within: ToleranceArgs,
    /// Compare a buffer with a data file; may be repeated
    #[arg(long, value_name = "NAME=@FILE", value_parser = expectation)]
    pub expect: Vec<(String, PathBuf)>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).ok_or("it must be a number, 0 or more")
}

fn expectation(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text.split_once("=@").ok_or("write it as NAME=@FILE, such as out=@right.npy")?;
    Ok((name.into(), file.into()))
}

impl CompareArgs {
    /// The files of `--expect`. One may be written as `FILE.npz:ARRAY`.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let files = self.expect.iter().map(|(_, file)| file.as_path());
        files.flat_map(|file| {
            file.to_str().and_then(|text| text.rsplit_once(':')).map(|it| it.0.as_ref()).into_iter().chain([file])
        })
    }

    pub fn tolerance(&self) -> Tolerance {
        self.within.tolerance()
    }
}

/// One to three numbers: a size or an id.
#[derive(Clone, Debug)]
pub struct Dimensions(pub Vec<usize>);

impl std::str::FromStr for Dimensions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>();
        numbers.filter(|numbers| numbers.len() <= 3).map(Self).ok_or("expected one to three whole numbers: 64 or 16,8")
    }
}

impl std::fmt::Display for Dimensions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
    }
}

/// Chooses within a capture.
#[derive(Args, Debug, Default)]
pub struct Selection {
    /// Only this program of the capture
    #[arg(long, value_name = "NAME")]
    pub program: Option<String>,
    /// Only this device of the capture
    #[arg(short, long, value_name = "DEVICE")]
    pub device: Option<String>,
}

impl Selection {
    pub fn all<'a>(&self, capture: &'a Capture) -> comgr_capture::Result<Vec<&'a Build>> {
        capture.select(self.program.as_deref(), self.device.as_deref())
    }

    pub fn one<'a>(&self, capture: &'a Capture, kernel: Option<&str>) -> comgr_capture::Result<&'a Build> {
        capture.select_one(self.program.as_deref(), self.device.as_deref(), kernel)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// The device that `-d` names or, without it, the best that is `usable`. A choice of ours is printed.
pub fn choose_device(
    devices: &[Device],
    spec: Option<&str>,
    usable: impl Fn(&Device) -> bool,
) -> anyhow::Result<Device> {
    let device = match spec {
        Some(spec) => Device::select(devices, spec)?,
        None => Device::preferred(devices, usable)?,
    };
    if spec != Some(&device.id) {
        note!("device: {}", clean(&device.to_string()));
    }
    Ok(device.clone())
}
