//! What ocldbg 0.1.0 offered is still there. Additions pass these tests, and nothing may be taken out of their lists.

mod api;
mod flags;
mod outputs;
