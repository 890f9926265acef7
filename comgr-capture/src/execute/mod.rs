//! The one way to execute a launch.
//!
//! An [`executable`] runs launches in a worker. A [`debug_build`] is a stored build that becomes one, or a debugger's
//! [`inferior`].

pub mod debug_build;
pub mod executable;
pub mod inferior;
