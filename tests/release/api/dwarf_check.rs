//! The public API of `dwarf-check` 0.1.0.

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{AddAssign, Range};
use std::panic::UnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dwarf_check::inspect::{self, CodeMap, Error, Frame, Function, Resources, Row};
use dwarf_check::{
    Finding, Kernel, Level, Location, Member, Object, Options, Report, Rule, Severity, Share, SourceState, Sources,
    check, is_kernel_binary, is_known_format, members, target_matches,
};
use serde::Serialize;

use super::Auto;

functions! {
    fn CodeMap::parse(bytes: &[u8]) -> Result<CodeMap, Error>;
    fn CodeMap::functions(it: &CodeMap) -> &[Function];
    fn CodeMap::function_at(it: &CodeMap, address: u64) -> Option<usize>;
    fn CodeMap::resources(it: &CodeMap) -> &[Resources];
    fn CodeMap::printf_formats(it: &CodeMap) -> &[String];
    fn CodeMap::rows(it: &CodeMap, code: Range<u64>) -> &[Row];
    fn CodeMap::frames(it: &CodeMap, address: u64) -> Result<Vec<Frame>, Error>;
    fn inspect::kernel_of(symbol: &str, is_kernel: impl Fn(&str) -> bool) -> Option<&str>;
    fn is_kernel_binary(head: &[u8]) -> bool;
    fn is_known_format(head: &[u8]) -> bool;
    fn members(bytes: &[u8]) -> Vec<Member<'_>>;
    fn Options::sources<'a>(it: Options<'a>, sources: &'a dyn Sources) -> Options<'a>;
    fn Options::require<'a>(it: Options<'a>, level: Level) -> Options<'a>;
    fn Options::require_source<'a>(it: Options<'a>, require_source: bool) -> Options<'a>;
    fn Options::min_coverage<'a>(it: Options<'a>, percent: u8) -> Options<'a>;
    fn Options::host<'a>(it: Options<'a>, host: bool) -> Options<'a>;
    fn Options::list_files<'a>(it: Options<'a>, list_files: bool) -> Options<'a>;
    fn Options::max_unpacked<'a>(it: Options<'a>, bytes: u64) -> Options<'a>;
    fn Options::kernels<'a>(it: Options<'a>, wanted: &'a (dyn Fn(&str) -> bool + Sync)) -> Options<'a>;
    fn Options::targets<'a>(it: Options<'a>, wanted: &'a (dyn Fn(&str) -> bool + Sync)) -> Options<'a>;
    fn Options::ignore<'a>(it: Options<'a>, rule: &Rule) -> Options<'a>;
    fn target_matches(wanted: &str, target: &str) -> bool;
    fn Object::unchecked(path: impl Into<String>, target: impl Into<String>, finding: Finding) -> Object;
    fn Object::failed(it: &Object) -> bool;
    fn Report::kernels(it: &Report) -> impl Send + Sync + Iterator<Item = &Kernel>;
    fn Report::findings(it: &Report) -> impl Send + Sync + Iterator<Item = &Finding>;
    fn Report::passed(it: &Report) -> bool;
    fn Share::at_least(it: Share, percent: u8) -> bool;
    fn Share::percent(it: Share) -> Option<u8>;
    fn Rule::all() -> &'static [&'static Rule];
    fn Rule::find(code: &str) -> Option<&'static Rule>;
    fn Rule::error(it: &Rule, message: impl Into<String>) -> Finding;
    fn check(name: &str, bytes: &[u8], options: &Options<'_>) -> Report;
}

fields! {
    Frame { function: Option<String>, file: Option<PathBuf>, line: u32, column: u32 }
    Row { code: Range<u64>, file: Arc<Path>, line: u32, column: u32, is_statement: bool }
    Resources {
        kernel: String, vgprs: u64, sgprs: u64, agprs: Option<u64>, vgpr_spills: u64, sgpr_spills: u64, lds: u64,
        scratch: u64, dynamic_stack: bool, wave_size: u64
    }
    Function { name: String, code: Range<u64>, calls: Vec<usize> }
    Member<'a> { name: String, bytes: Cow<'a, [u8]> }
    Finding {
        code: &'static str, severity: Severity, message: String, help: String, kernels: Vec<String>,
        location: Option<Location>
    }
    Kernel {
        name: String, level: Level, first_line: Option<Location>, rows: u64, code: Share, subprogram: bool,
        variables: Share, source: SourceState
    }
    Location { file: PathBuf, line: u64 }
    Object { path: String, target: String, kernels: Vec<Kernel>, findings: Vec<Finding>, files: Vec<PathBuf> }
    Report { objects: Vec<Object> }
    Share { covered: u64, total: u64 }
    Rule { code: &'static str, summary: &'static str, cause: &'static str, cure: &'static str, ignorable: bool }
}

plain_enums! {
    Level { None, Lines, Variables }
    Severity { Note, Warning, Error }
    SourceState { Missing, Changed, Unchecked, Found, Verified, Embedded, .. }
}

traits! {
    Frame: [Clone + Debug + Eq + Auto]
    Row: [Clone + Debug + Auto]
    Resources: [Clone + Debug + Eq + Auto]
    Error: [Clone + Debug + std::error::Error + Display + Auto]
    Function: [Clone + Debug + Auto]
    CodeMap: [Send + Unpin + UnwindSafe]
    Member<'static>: [Clone + Debug + Auto]
    Options<'static>: [Clone + Default + Send + Sync + Unpin]
    Finding: [Clone + Debug + Serialize + Auto]
    Kernel: [Clone + Debug + Serialize + Auto]
    Level: [Copy + Debug + Ord + Hash + Serialize + Display + Auto]
    Location: [Clone + Debug + Eq + Serialize + Display + Auto]
    Object: [Clone + Debug + Serialize + Auto]
    Report: [Clone + Debug + Default + Serialize + Auto]
    Severity: [Copy + Debug + Ord + Hash + Serialize + Display + Auto]
    Share: [Copy + Debug + Default + Eq + Serialize + AddAssign + Auto]
    SourceState: [Copy + Debug + Ord + Hash + Serialize + Display + Auto]
    Rule: [Debug + Serialize + Auto]
}

/// Callers build these two with a literal, so they cannot gain a field.
fn literals(file: PathBuf, number: u64) -> (Location, Share) {
    (Location { file, line: number }, Share { covered: number, total: number })
}

/// `read` is all that an implementation has to have. It need be neither `Send` nor `Debug`.
struct Least<'a>(std::sync::MutexGuard<'a, ()>);

impl Sources for Least<'_> {
    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }
}

struct Most<'a>(&'a dyn Sources);

impl Sources for Most<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let _: &dyn Sync = &self.0;
        self.0.read(path)
    }

    fn debug_file(&self, name: &Path, matches: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        self.0.debug_file(name, matches)
    }
}
