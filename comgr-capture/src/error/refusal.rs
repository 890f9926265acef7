//! Why a worker that is alive and well could not do what it was asked.

use serde::{Deserialize, Serialize};

use crate::types::signature::Signature;

/// Why a runtime could not do what it was asked. A `device` is its description for people.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error(
        "no OpenCL loader (libOpenCL.so.1) is installed; install ocl-icd-libopencl1 and a runtime, such as \
         rocm-opencl-icd or pocl-opencl-icd"
    )]
    NoLoader,
    #[error("a fresh process finds no device {device} with the driver {driver:?}")]
    DeviceGone { device: String, driver: String },
    #[error(
        "{device} gives this process no context ({cause}). A GPU in exclusive mode admits one process at a time, so end \
         the one that has it"
    )]
    DeviceTaken { device: String, cause: Box<Self> },
    #[error("{call} failed with {name} ({code})")]
    Call { call: String, name: String, code: i32 },
    /// A file, a process or a library could not be used.
    #[error("{0}")]
    System(String),
    #[error("{0:?} holds a NUL byte")]
    NulByte(String),
    #[error("a program has one unit, or several and \"link_options\"")]
    UnlinkedUnits,
    #[error("the worker no longer has the program")]
    ProgramNotKept,
    /// Bitcode could not be turned into text.
    #[error("{0}")]
    Derivation(String),

    #[error("{device} has no hardware behind it, so nothing can run on it")]
    Offline { device: String },
    #[error("{log}\n{device} lacks {}", extensions.join(", "))]
    MissingExtensions { device: String, extensions: Vec<String>, log: String },
    #[error("{memory} has {size} bytes, and {device} allocates at most {most} at once")]
    MemoryTooLarge { device: String, memory: String, size: usize, most: u64 },
    #[error("{memory} is an image, and {device} has no image support")]
    NoImages { device: String, memory: String },
    #[error("{device} cannot make the image {image}: {cause}")]
    Image { device: String, image: String, cause: Box<Self> },
    #[error("{argument} is a sub-buffer at byte {offset}, and {device} needs a multiple of {alignment}")]
    Misaligned { device: String, argument: String, offset: usize, alignment: usize },
    #[error("the launch needs {size} bytes of local memory, and {device} has {most}")]
    LocalMemoryTooLarge { device: String, size: u64, most: u64 },
    #[error("the launch has a work-group size of {size}, and {device} allows this kernel at most {most}")]
    WorkGroupTooLarge { device: String, size: usize, most: usize },
    #[error("the global size {global:?} must be a multiple of the local size {local:?}")]
    UnevenGroups { global: Vec<usize>, local: Vec<usize> },
    #[error("the device stopped the kernel with {name} ({code})")]
    KernelStopped { name: String, code: i32 },
    #[error("the program has no kernel {name:?}; it has: {}", kernels.join(", "))]
    NoSuchKernel { name: String, kernels: Vec<String> },
    #[error("the launch has {count} arguments, and the kernel is {signature}")]
    ArgumentCount { count: usize, signature: Box<Signature> },
    #[error("the launch's argument {argument} does not fit its parameter in {signature}")]
    ArgumentMismatch { argument: String, signature: Box<Signature> },
    #[error("the launch has no argument named {parameter}, and the kernel is {signature}")]
    NoArgument { parameter: String, signature: Box<Signature> },
    #[error("argument {argument}: it was not recorded ({reason})")]
    Unrecorded { argument: String, reason: String },
    #[error("argument {argument}: {cause}")]
    Argument { argument: String, cause: Box<Self> },
}

pub(super) fn with_cause(error: impl std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// The refusal for an error of the system's.
pub(crate) fn system(error: impl std::error::Error) -> Refusal {
    Refusal::System(with_cause(error))
}
