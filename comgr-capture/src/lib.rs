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

mod ahead;
mod builder;
mod capture;
mod device;
mod diagnosis;
mod environment;
mod error;
mod folder;
mod inferior;
mod launch;
mod marker;
mod names;
mod replay;
mod run;
mod runtime;
mod scratch;
mod source;
mod store;
mod worker;

pub use builder::{Builder, Plan};
pub use capture::{Build, Capture, FileFormat, Origin, SourceCopies, Stage, StageFile, Status};
pub use device::Device;
pub use diagnosis::{Health, Observation, diagnose};
pub use environment::ManualSetup;
pub use error::{Error, Result};
pub use folder::RelPath;
pub use inferior::Inferior;
pub use launch::{ArgumentSpec, Element, Launch, LaunchRequest, Parameter, ParameterKind, Signature};
pub use marker::work_item_marker;
pub use replay::{Comparison, Difference, Fault, FaultKind, Output, Replay, Replayer, Site};
pub use run::{Event, Finished, RecordSpec, Recorded, Run, RunPlan, SourceMap};
pub use runtime::Variables;
pub use source::{Recipe, Text, Unit};
pub use worker::{Patience, serve_if_worker};
