//! All that differs between OpenCL runtimes.
//!
//! Each vendor has one module, which fills in a [`facts::RuntimeFacts`] and is listed in [`registry`]. The other
//! modules here put those facts to use, and name no vendor.

mod amd;
mod intel_cpu;
mod intel_gpu;
pub mod oclgrind;
mod other;
mod pocl;
mod rusticl;

pub mod behaviour;
pub mod decoder;
pub mod devices;
pub mod facts;
mod llvm;
mod logs;
pub mod marker;
pub mod observation;
pub mod registry;
pub mod variables;
