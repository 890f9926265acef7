//! Layer 5: the drivers. They differ in where a job or a launch comes from, and in nothing after that.

pub mod doctor;
pub mod prepare;
pub mod replay;
pub mod run;
pub mod trace;
pub mod unpack;
