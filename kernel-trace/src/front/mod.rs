//! From a unit's text to its syntax tree, by way of clang.

pub mod ast;
mod clang;
mod macros;
pub mod text;
pub mod types;

use std::path::PathBuf;

pub use clang::Clang;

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
    pub(crate) text: text::Text,
    pub(crate) root: ast::Node,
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
    #[error("the program is over the limit of {} MiB once it is preprocessed", clang::MAX_TEXT >> 20)]
    TooLarge,
    #[error("the program has no kernel {0:?}")]
    NoSuchKernel(String),
}
