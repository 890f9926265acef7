//! Messages about the program's builds.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::wire::Bytes;

/// A call of `clBuildProgram`, `clCompileProgram` or `clLinkProgram`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub input: Input,
    pub options: Bytes,
    pub devices: Vec<DeviceInfo>,
    pub process: Process,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Source(Bytes),
    /// A binary or, if there are bytes, SPIR-V.
    Foreign(Option<Bytes>),
    Unit(Unit),
    /// For each device, the calls that made the inputs of a link. `None` for one that came as a binary.
    Objects(Vec<Vec<Option<usize>>>),
}

/// Source that is compiled apart, and its headers in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub text: Bytes,
    pub headers: Vec<Named>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub name: Bytes,
    pub value: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub platform: String,
    pub name: String,
    pub driver: String,
    pub gpu: bool,
}

/// What a build depends on, beside its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    /// As they were when OpenCL started, and as they are now.
    pub first_variables: Vec<(OsString, OsString)>,
    pub first_directory: OsString,
    pub variables: Vec<(OsString, OsString)>,
    pub directory: OsString,
    pub loader: Option<OsString>,
    /// The name of the program that traces this one.
    pub tracer: Option<String>,
}

/// What came of the program's own call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// Whether the runtime turned the call down without compiling anything.
    pub refused: bool,
    pub kernels: String,
    /// For each device of the call, its log if it failed there.
    pub failures: Vec<Option<String>>,
}

/// What a [`Call`] is answered with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CallAnswer {
    /// The device admits no context but the program's, so this is to be built there. A [`Delegated`] is sent back, and
    /// another answer follows.
    Build(Delegation),
    Twins(Twins),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delegation {
    /// Its place among the call's devices.
    pub device: usize,
    /// Each with its options.
    pub units: Vec<(Unit, String)>,
    /// Without any, there is one unit, and it is built in one step.
    pub link_options: Option<String>,
    pub wants_binary: bool,
    pub wants_kernels: bool,
}

/// The error is the log of a build that failed.
pub type Delegated = Result<Built, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    pub log: String,
    /// With semicolons between them.
    pub kernel_names: String,
    pub kernels: Vec<KernelInfo>,
    pub binary: Bytes,
    pub variables_size: Option<usize>,
}

/// What the runtime tells of a kernel that was built with `-cl-kernel-arg-info`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub arguments: Vec<ArgumentInfo>,
    /// Zeros if it requires none.
    pub required_local: Vec<usize>,
}

/// The answers of `clGetKernelArgInfo`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgumentInfo {
    pub name: String,
    pub type_name: String,
    pub space: u32,
    pub access: u32,
    pub qualifiers: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Twins {
    /// The number by which the call is known from now on.
    pub call: usize,
    /// For each device of the call, what is to be served.
    pub served: Vec<Option<Twin>>,
    /// Whether there is no twin, and the program's own binaries are to be kept instead.
    pub wants_binaries: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Twin {
    pub binary: Bytes,
    /// What it is loaded with.
    pub options: String,
    /// If it has checks.
    pub layout: Option<Layout>,
    /// Whether the program may run some kernels of the twin and some of its own.
    pub may_be_mixed: bool,
    /// Whether what it computes may depend on the size of its sub-groups.
    pub has_sub_groups: bool,
}

/// The buffer that a kernel with checks takes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Its first bytes, which begin with the arguments' 64-bit sizes, here all unknown. The checks' report follows, and
    /// starts as zeros.
    pub start: Bytes,
    pub size: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binaries {
    pub call: usize,
    pub kernels: String,
    /// One for each device of the call.
    pub binaries: Vec<Bytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declined {
    pub call: usize,
    /// Without one, it is the whole twin.
    pub kernel: Option<String>,
    pub why: String,
}

/// The program asks for a file in the user's cache folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheLookup {
    pub path: OsString,
    /// The same, below that folder.
    pub inside: OsString,
    /// Whether the program is opening it, and not only asking if it is there.
    pub opens: bool,
}
