//! What is wrong with a launch, and what was not looked at. The tracer, the sanitiser and the searches all answer in
//! these types.

mod code;
mod facts;
mod fault;
mod origin;
mod results;

pub use code::Code;
pub use dwarf_check::{Location, Severity};
pub use facts::{Facts, Quoted, Values};
pub use fault::{Finding, MAX_COUNT};
pub use origin::{LastWrite, LaunchId, Site};
pub use results::{NotChecked, Results, Verdict};
