//! The types of OpenCL C, and what a kernel takes.

pub mod datatype;
pub mod element;
pub mod layout;
pub mod signature;
