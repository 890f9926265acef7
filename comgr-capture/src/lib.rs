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
//! use comgr_capture::{Builder, Device, Patience, Plan, Stage, Status};
//!
//! fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
//!     if let Some(status) = comgr_capture::serve_if_worker() {
//!         return Ok(status);
//!     }
//!     let dir = tempfile::tempdir()?;
//!     let file = dir.path().join("one.cl");
//!     std::fs::write(&file, "kernel void one(global int *out) { *out = 1; }")?;
//!
//!     let mut builder = Builder::start(false, &Patience::default())?;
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

// The layers. Each uses only those above it, and no modules of one import each other in a circle.
mod data;

mod runtime;

mod worker;

mod pipeline;

mod drivers;

// The facade. A name that has been released stays here, wherever its code moves.
pub use data::capture::{Capture, SourceCopies};
pub use data::device::Device;
pub use data::element::Element;
pub use data::error::{Error, Result};
pub use data::fault::{Fault, FaultKind, Site};
pub use data::folder::RelPath;
pub use data::job::Variables;
pub use data::launch::file::Launch;
pub use data::launch::list::{Launches, ListedArgument};
pub use data::launch::request::{ArgumentSpec, LaunchRequest};
pub use data::launch::variation::Variation;
pub use data::level::{DebugLevel, FailedLevel, PlainBuild};
pub use data::manifest::{Build, Status};
pub use data::observation::{Health, Observation};
pub use data::problem::{ArgumentProblem, Problem, set_wording};
pub use data::recipe::{Recipe, Text, Unit};
pub use data::refusal::Refusal;
pub use data::signature::{Parameter, ParameterKind, Signature};
pub use data::stage::{FileFormat, Origin, OtherStage, Stage, StageFile};
pub use data::staging::write_whole;
pub use data::writer::StagedCapture;
pub use drivers::doctor::diagnose;
pub use drivers::prepare::{Builder, Plan, PlannedProgram};
pub use drivers::replay::compare::{Comparison, Difference, Tolerance};
pub use drivers::replay::output::Output;
pub use drivers::replay::{Replay, Replayer};
pub use drivers::run::{Event, Finding, Finished, RecordSpec, Recorded, Replacement, Run, RunPlan, Search, SourceMap};
pub use drivers::trace;
pub use drivers::unpack::Unpacked;
pub use pipeline::executable::Executable;
pub use pipeline::inferior::Inferior;
pub use runtime::facts::{Debugging, RuntimeFacts};
pub use runtime::marker::{cpu_marker, work_item_marker};
pub use runtime::variables::ManualSetup;
pub use worker::client::Patience;
pub use worker::disassembler::Disassembler;
pub use worker::entry::serve_if_worker;
