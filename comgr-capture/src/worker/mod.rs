//! The child process that hosts OpenCL. Runtimes read their variables once, abort and hang, so none is loaded
//! in ours.
//!
//! A worker is the caller's own executable, started in a [`role`]. It greets with its devices, then answers one line of
//! JSON with another, over a socket that is its standard input.

// Our side.
pub mod client;
pub mod delegate;
pub mod pool;
// Both sides.
pub mod cleanup;
pub mod disassembler;
pub mod load;
pub mod protocol;
pub mod role;
// The worker's side.
mod candidate;
mod compile;
pub mod entry;
mod execute;
mod limits;
mod opencl;
mod serve;
mod signature;
mod stdio;
mod type_sizes;
