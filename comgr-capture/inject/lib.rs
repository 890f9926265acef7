//! The library that `ocldbg run` loads into a program, as an OpenCL layer and through `LD_PRELOAD`.
//!
//! It watches. Each of the program's calls reaches the runtime as it came, and ocldbg is told of the builds, so that it
//! can build their twins. Only when ocldbg hands a twin back does the program get other kernels than its own. When
//! ocldbg cannot be reached, or anything here panics, the program carries on as if we were not there.
//!
//! It uses only `std`, because `build.rs` compiles it without cargo.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

// The ways in.
mod caches;
mod entry;
mod loader;
// The hooks, and what they remember.
mod books;
mod builds;
mod debugged;
mod errors;
mod events;
mod extensions;
mod kernels;
mod launches;
mod pointers;
mod programs;
mod twin;
mod watch;
// Recording and searching launches.
mod chain;
mod checks;
mod flight;
mod floats;
mod mapped;
mod memory;
mod record;
mod saved;
mod search;
mod subject;
// The ways out: to OpenCL, and to ocldbg.
mod api;
mod client;
mod process;
mod protocol;
mod query;
mod wire;
