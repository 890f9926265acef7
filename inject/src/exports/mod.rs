//! What the program and its loader call. Each hook asks of its arguments what the OpenCL call of the same name does.

mod builds;
mod callbacks;
mod commands;
mod events;
mod extensions;
mod failures;
mod kernels;
mod launches;
mod loader;
mod memory;
mod programs;
mod queues;
mod status;
mod timing;
mod transfers;

pub mod c_library;
pub mod layer;
#[cfg(target_arch = "x86_64")]
pub mod lookup;
pub mod opencl;
