//! Layer 1: data and formats. Nothing here knows a runtime or starts a process.

pub mod capture;
pub mod datatype;
pub mod device;
pub mod document;
pub mod element;
pub mod error;
pub mod fault;
pub mod folder;
pub mod handover;
pub mod job;
pub mod launch;
pub mod level;
pub mod manifest;
pub mod names;
pub mod observation;
pub mod problem;
pub mod protocol;
pub mod recipe;
pub mod refusal;
pub mod scratch;
pub mod signature;
pub mod source;
pub mod stage;
pub mod staging;
pub mod writer;
