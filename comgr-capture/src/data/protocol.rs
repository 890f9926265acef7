//! What a worker is asked, and what it answers.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::device::Device;
use super::signature::Signature;
use super::source::structs::Declared;

/// A request, and the type of its answer. Any may be met with a [`Refusal`](super::refusal::Refusal) instead.
pub(crate) trait Question: Into<Request> {
    type Answer: Serialize + DeserializeOwned;
}

macro_rules! requests {
    ($($name:ident -> $answer:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Request { $($name(Box<$name>),)* }

        $(
            impl Question for $name {
                type Answer = $answer;
            }

            impl From<$name> for Request {
                fn from(request: $name) -> Self {
                    Self::$name(request.into())
                }
            }
        )*
    };
}

requests! {
    Compile -> CompilerAnswer,
    ResolveTypes -> Vec<Signature>,
    ListExtensions -> Vec<String>,
    Derive -> Provenance,
    Execute -> Signature,
}

/// What a worker says as it starts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    /// Best first.
    pub devices: Vec<Device>,
    /// Those of our variables that it should have been started without.
    pub unfit_variables: Vec<String>,
}

/// Builds a program, which the worker keeps until the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Compile {
    pub device: Device,
    pub units: Vec<CompileUnit>,
    pub link_options: Option<String>,
    /// The working directory during the build.
    pub directory: Bytes,
    /// The file that is to take the program binary.
    pub binary: Option<Bytes>,
    pub signatures: bool,
}

/// One unit, just as the runtime gets it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CompileUnit {
    pub text: Bytes,
    pub options: String,
    pub headers: Vec<(String, Bytes)>,
}

/// Text or a path. It need not be UTF-8, and costs no more than a string where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Bytes {
    Utf8(String),
    Other(Vec<u8>),
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Other(error.into_bytes()), Self::Utf8)
    }
}

impl From<&Path> for Bytes {
    fn from(path: &Path) -> Self {
        path.as_os_str().as_bytes().to_vec().into()
    }
}

impl Bytes {
    pub fn as_path(&self) -> &Path {
        OsStr::from_bytes(self.as_slice()).as_ref()
    }

    pub fn as_slice(&self) -> &[u8] {
        match self {
            Self::Utf8(text) => text.as_bytes(),
            Self::Other(bytes) => bytes,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum CompilerAnswer {
    Built { log: String, kernels: Vec<String>, signatures: Vec<Signature> },
    Failed { log: String },
}

/// Fills in the sizes of structs and the meanings of typedefs, by building the program again with a probe.
#[derive(Serialize, Deserialize)]
pub(crate) struct ResolveTypes {
    pub program: Compile,
    pub signatures: Vec<Signature>,
    /// The types that are not known, each with what the text says of its members.
    pub types: BTreeMap<String, Vec<Declared>>,
}

/// Asks for a device's extensions.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListExtensions(pub Device);

/// Makes text from the bitcode in one file, and writes it to another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Derive {
    pub device: Device,
    pub what: Derivation,
    pub from: Bytes,
    pub to: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Derivation {
    IrText,
    Assembly,
}

/// With what a file was made, and from what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance(pub String);

/// In [`Execute::outputs`]: a file that is made as the kernel is enqueued, and takes its nanoseconds when it has ended.
pub(crate) const TIME_FILE: &str = "time";

/// In [`Execute::outputs`]: the buffer of a kernel with probes, before the launch and again after it.
pub(crate) const PROBES_FILE: &str = "probes";

/// Runs a launch once. The answer is its kernel's signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Execute {
    pub device: Device,
    pub code: Code,
    /// That of the launch's kernel, if it is known. A program from a binary need not tell it.
    pub signature: Option<Signature>,
    pub launch_file: Bytes,
    /// A folder that takes each memory's contents afterwards, in a file named by its place in the launch file.
    pub outputs: Option<Bytes>,
    /// Whether the kernel takes [`PROBES_FILE`] after the parameters of its signature.
    #[serde(default)]
    pub has_probes: bool,
}

/// The code that a launch runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Code {
    /// A program binary, and the options that it is loaded with.
    Binary { file: Bytes, options: String },
    /// The program of the worker's last [`Compile`].
    LastCompiled,
}
