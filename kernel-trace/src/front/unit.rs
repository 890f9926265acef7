//! A unit before and after clang has read it, and why that may fail.

use std::path::PathBuf;

use super::ast::Node;
use super::text::Text;

/// The limit on a preprocessed unit. clang prints about a thousand bytes of syntax tree for each of its bytes.
pub(super) const MAX_TEXT: usize = 16 << 20;

/// One translation unit, as a runtime is given it.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub text: Vec<u8>,
    pub includes: Vec<PathBuf>,
    /// Macros, as name and value.
    pub defines: Vec<(String, String)>,
    /// The headers that are passed in memory, by the names under which they are included.
    pub headers: Vec<(String, Vec<u8>)>,
    /// The other options, word by word. Only those that change how the text is read are heeded.
    pub options: Vec<String>,
}

/// A unit that clang has read.
pub struct Parsed {
    pub(crate) text: Text,
    pub(crate) root: Node,
}

/// What the name of a file starts with that stands for a part of a unit. The unit's number and the part's range follow.
pub(crate) const PART: &str = "ocldbg-part-";

/// Leaves out the probes of each part that has an error in `log`, and gives whether there was any.
///
/// The log is that of the program with [marked parts](crate::Options::marks_parts).
pub fn leave_out_refused(units: &mut [Parsed], log: &str) -> bool {
    let leave_out = |line: &str| {
        let mut numbers =
            line.split_once(PART)?.1.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse::<usize>().ok());
        let (unit, range) = (numbers.next()??, numbers.next()??..numbers.next()??);
        units.get_mut(unit).filter(|_| !range.is_empty())?.root.leave_out(&range).then_some(())
    };
    log.lines().filter(|line| line.contains("error")).filter_map(leave_out).count() > 0
}

/// Why a program cannot be instrumented.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("clang was not found, and tracing needs its parser")]
    NoClang,
    #[error("cannot run {}: {source}", program.display())]
    Start { program: PathBuf, source: std::io::Error },
    #[error("cannot write a temp file: {0}")]
    Temp(#[from] std::io::Error),
    /// The log is that of the build which should have held the answer.
    #[error("the device's compiler did not say what its macros are:\n{0}")]
    NoMacros(String),
    #[error("{} cannot read the program:\n{log}", program.display())]
    Refused { program: PathBuf, log: String },
    #[error("the program is C++ for OpenCL, and only OpenCL C can be traced")]
    CPlusPlus,
    #[error("the program is over the limit of {} MiB once it is preprocessed", MAX_TEXT >> 20)]
    TooLarge,
    #[error("the program has no kernel {0:?}")]
    NoSuchKernel(String),
    #[error("the work was stopped")]
    Stopped,
}
