//! The library that `ocldbg run` loads into a program, as an OpenCL layer and through `LD_PRELOAD`.
//!
//! It watches. Each of the program's calls reaches the runtime as it came, and ocldbg is told of the builds, so that it
//! can build their twins. Only when ocldbg hands a twin back does the program get other kernels than its own. When
//! ocldbg cannot be reached, or anything here panics, the program carries on as if we were not there.
//!
//! ocldbg itself uses this crate for [`SHARED_LIBRARY`], and for the messages of [`protocol`] and [`searches`].

// Each module uses only those above it.

// The way to ocldbg.
pub mod protocol;
pub mod wire;

// The ABI, outwards: OpenCL and the C library behind safe functions.
#[allow(unsafe_code)]
#[macro_use]
mod abi;

#[forbid(unsafe_code)]
mod client;

// The state: the program's objects, and the launch that it is making.
#[forbid(unsafe_code)]
mod state;

mod launch;

// The features, which hear of events and do not know each other.
#[forbid(unsafe_code)]
mod features;

// The ABI, inwards: what the program, its loader and its debugger call.
#[allow(unsafe_code, non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]
#[doc(hidden)]
pub mod exports;

pub use features::searches;

/// This crate, built as a shared library.
#[cfg(not(shared_library))]
pub static SHARED_LIBRARY: &[u8] = include_bytes!(env!("SHARED_LIBRARY"));
