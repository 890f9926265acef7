//! Tells, kernel by kernel, whether a GPU binary can be debugged.
//!
//! Give [`check`] the bytes of a file. It recognises the format by content, opens containers, finds every kernel
//! and measures its line rows, its variables and its source files. What stands in a debugger's way comes back as
//! [`Finding`]s, each with a stable code that [`Rule::find`] explains. The verdict is about kernels: the DWARF of
//! host code never stands in for theirs.
//!
//! The library opens no file and prints nothing. Source text and separate debug files come from [`Sources`].
//!
//! ```
//! use dwarf_check::{Level, Options, check};
//!
//! let ptx = b"
//!     .version 7.0
//!     .target sm_80
//!     .visible .entry scale()
//!     {
//!         .loc 1 3 5
//!         ret;
//!     }
//!     .file 1 \"/src/scale.cl\"
//! ";
//! let report = check("scale.ptx", ptx, &Options::default());
//! assert!(report.passed());
//! assert_eq!(report.objects[0].kernels[0].level, Level::Lines);
//!
//! let strict = check("scale.ptx", ptx, &Options::default().require(Level::Variables));
//! assert!(!strict.passed());
//! ```
#![deny(missing_docs)]
#![forbid(unsafe_code)]

// The way the data goes: `formats` opens containers until it holds a code object, `dwarf` fills in the `evidence`
// for each of its functions, `verdict` sums that up for each kernel, and `rules` turn the sums into findings.
mod calls;
mod checker;
mod code_object;
mod dwarf;
mod elf;
mod evidence;
mod formats;
pub mod inspect;
mod options;
mod read_error;
mod report;
mod rules;
mod sources;
pub mod targets;
mod toolchain;
mod unpack;
mod verdict;

pub use formats::{Member, is_kernel_binary, is_known_format, members};
pub use options::{Options, Visit};
pub use report::{Finding, Kernel, Level, Location, Object, Report, Severity, Share, SkipReason, Skipped, SourceState};
pub use rules::Rule;
pub use sources::Sources;

/// Checks every kernel in `bytes`. `name` is what the report calls the input.
///
/// This does not panic and does not fail: damage is a finding, and whatever lies beside it is still checked. Bytes
/// in no known format are searched for embedded device code. If there is none, they give a report without objects,
/// which has not [passed](Report::passed).
pub fn check(name: &str, bytes: &[u8], options: &Options<'_>) -> Report {
    let checker = checker::Checker::new(&formats::AllFormats, name, bytes.len(), options);
    let objects = checker.check_file(&checker::Part::new(name, bytes));
    Report { objects, skipped: checker.into_skipped() }
}
