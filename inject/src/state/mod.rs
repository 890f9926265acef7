//! What we know of the program's objects that OpenCL has no query for.

pub mod allocations;
pub mod checks;
pub mod commands;
pub mod counters;
pub mod events;
pub mod process;
pub mod programs;
pub mod queues;
