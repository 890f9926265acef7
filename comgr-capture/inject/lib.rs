//! The library that `ocldbg run` loads into a program, as an OpenCL layer and through `LD_PRELOAD`.
//!
//! It decides nothing. It tells ocldbg what the program is about to build or launch, and does as it is answered. When
//! ocldbg cannot be reached, or anything here panics, the program's call goes through unchanged. It uses only `std`,
//! because `build.rs` compiles it without cargo.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

mod api;
mod builds;
mod client;
mod entry;
mod kernels;
mod memory;
mod programs;
mod protocol;
mod query;
mod record;
mod wire;
