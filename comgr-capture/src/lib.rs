//! Builds OpenCL programs with debug information, through the user's own runtime, and keeps every compilation stage.
//!
//! The data goes one way: a [`Builder`] or a [`Run`] writes a capture folder, and a [`Capture`] reads one. A [`Launch`] describes
//! one run of a kernel.
//!
//! Runtimes are loaded only in child processes, which are the caller's own executable. So a program that builds or
//! launches kernels calls [`serve_if_worker`] first. Reading a capture needs no OpenCL.
//!
//! ```
//! use std::process::ExitCode;
//!
//! use comgr_capture::{Builder, Device, WaitLimit, Plan, Stage, Status};
//!
//! fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
//!     if let Some(status) = comgr_capture::serve_if_worker() {
//!         return Ok(status);
//!     }
//!     let dir = tempfile::tempdir()?;
//!     let file = dir.path().join("one.cl");
//!     std::fs::write(&file, "kernel void one(global int *out) { *out = 1; }")?;
//!
//!     let mut builder = Builder::start(false, &WaitLimit::default())?;
//!     let mut plan = Plan::default();
//!     plan.files.push(file);
//!     plan.devices.push(Device::preferred(builder.devices(), |_| true)?.clone());
//!     let capture = builder.prepare(&plan, &dir.path().join("out"), |_| {})?;
//!
//!     let build = &capture.builds()[0];
//!     assert_eq!((build.status, &build.kernels[..]), (Status::Built, &["one".to_owned()][..]));
//!     assert!(build.stages.iter().any(|file| file.stage == Stage::Object && file.path.is_some()));
//!     Ok(ExitCode::SUCCESS)
//! }
//! ```
#![deny(missing_docs)]

// docs/architecture.md says what each holds, and which may use which.
mod build;
mod capture;
mod device;
mod differences;
mod doctor;
mod error;
mod execute;
pub mod export;
mod files;
mod job;
mod launch;
mod prepare;
mod replay;
mod runtime;
mod source;
pub mod trace;
mod types;
mod unpack;
mod watch;
mod worker;

// The names that this page and the README show keep working. The rest serve the `ocldbg` command, and may change.
pub use capture::kept::{Kept, KeptReason};
pub use capture::manifest::{Build, Status};
pub use capture::outputs::write_whole;
pub use capture::ownership::Inputs;
pub use capture::stage::{FileFormat, Origin, OtherStage, Stage, StageFile};
pub use capture::writer::StagedCapture;
pub use capture::{Capture, SourceCopies};
pub use device::Device;
pub use differences::Against;
pub use doctor::diagnose;
pub use error::problem::{ArgumentProblem, Problem, Protected};
pub use error::refusal::Refusal;
pub use error::{Error, Result};
pub use execute::debug_build::DebugBuild;
pub use execute::executable::Executable;
pub use execute::inferior::Inferior;
pub use files::folder::RelPath;
pub use files::text::{NotText, decode_text};
pub use job::Variables;
pub use job::level::{DebugLevel, FailedLevel, PlainBuild};
pub use job::recipe::{Recipe, Text, Unit};
pub use launch::failure::LaunchFailure;
pub use launch::file::Launch;
pub use launch::list::{Launches, ListedArgument};
pub use launch::request::{ArgumentSpec, LaunchRequest};
pub use launch::variation::Variation;
pub use prepare::{Builder, Plan, PlannedProgram};
pub use replay::compare::{Comparison, Difference, Tolerance};
pub use replay::output::Output;
pub use replay::{Replay, Replayer};
pub use runtime::facts::{Debugging, RuntimeFacts};
pub use runtime::marker::{cpu_marker, work_item_marker};
pub use runtime::observation::{Health, Observation};
pub use runtime::variables::ManualSetup;
pub use types::element::Element;
pub use types::signature::{Floats, Parameter, ParameterKind, Signature};
pub use unpack::Unpacked;
pub use watch::{
    Coverage, Event, Finished, Ignored, RecordSpec, Recorded, Replacement, Run, RunPlan, Search, SourceMap, Timed, Work,
};
pub use worker::client::WaitLimit;
/// The name that the example of release 0e13964 shows.
#[doc(hidden)]
pub use worker::client::WaitLimit as Patience;
pub use worker::disassembler::Disassembler;
pub use worker::entry::{serve_if_worker, try_serve_if_worker};
