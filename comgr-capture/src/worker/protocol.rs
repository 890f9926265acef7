//! What a worker is asked, and what it answers.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::error::Result;
use crate::launch::file::{Description, Launch};
use crate::runtime::behaviour::Derivation;
use crate::types::signature::Signature;

/// A request, and the type of its answer. Any may be met with a [`Refusal`](crate::error::refusal::Refusal) instead.
pub(crate) trait Query: Into<Request> {
    type Response: Serialize + DeserializeOwned;
}

macro_rules! requests {
    ($($name:ident -> $answer:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Request { $($name(Box<$name>),)* }

        $(
            impl Query for $name {
                type Response = $answer;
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
    MeasureTypes -> Vec<Signature>,
    ListExtensions -> Vec<String>,
    Derive -> Provenance,
    Load -> (),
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

/// Builds a program.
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
    pub sub_group_sizes: bool,
    /// What the worker is to keep it as, for launches.
    pub keep_as: Option<ProgramId>,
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
    /// `variables_size` is the total of its program-scope variables, if the runtime tells it.
    Built {
        log: String,
        kernels: Vec<String>,
        signatures: Vec<Signature>,
        variables_size: Option<usize>,
        /// By kernel, if they were asked for and the device has any.
        sub_group_sizes: BTreeMap<String, usize>,
    },
    Failed {
        log: String,
    },
}

/// Fills in the sizes of structs and the meanings of typedefs, by building the program again with a kernel that tells them.
#[derive(Serialize, Deserialize)]
pub(crate) struct MeasureTypes {
    pub program: Compile,
    pub signatures: Vec<Signature>,
}

/// Asks for a device's extensions.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListExtensions(pub Device);

/// Makes text or an object from the bitcode in one file, and writes it to another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Derive {
    pub device: Device,
    pub what: Derivation,
    pub from: Bytes,
    pub to: Bytes,
}

/// With what a file was made, and from what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance(pub String);

/// In [`Execute::outputs`]: a file that is made as the kernel is enqueued, and takes its nanoseconds when it has ended.
pub(crate) const TIME_FILE: &str = "time";

/// In [`Execute::outputs`]: the buffer of a kernel with probes, before the launch and again after it.
pub(crate) const PROBES_FILE: &str = "probes";

/// The name under which a worker keeps a built program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProgramId(u64);

impl ProgramId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A program binary, and the options that it is loaded with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Binary {
    pub file: Bytes,
    pub options: String,
}

/// Loads a program, which the worker keeps for launches.
#[derive(Serialize, Deserialize)]
pub(crate) struct Load {
    pub id: ProgramId,
    pub device: Device,
    pub binary: Binary,
}

/// Runs a launch of a program that the worker has kept. The response is its kernel's signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Execute {
    pub program: ProgramId,
    /// That of the launch's kernel, if it is known. A program from a binary need not tell it.
    pub signature: Option<Signature>,
    pub launch: Description,
    /// The file with the contents of each memory that has any, by the memory's name.
    pub inputs: BTreeMap<String, Bytes>,
    /// A folder that takes each memory's contents afterwards, in a file named by its place in the launch.
    pub outputs: Option<Bytes>,
    /// With them, the kernel takes a buffer after the parameters of its signature. That starts with [`PROBES_FILE`], and then
    /// takes its place.
    pub probes: Option<Probes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Probes {
    /// That of their buffer, the rest of which is zeros.
    pub size: usize,
    /// As [`kernel_trace::Table::tail`] gives it.
    pub tail: Option<[usize; 2]>,
    pub patches: Vec<Patch>,
    /// Whether the memories are left out of the outputs.
    pub omits_outputs: bool,
}

/// Other contents for some bytes of a memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Patch {
    pub memory: String,
    /// The byte from which the ranges count, and from which the pattern repeats.
    pub origin: usize,
    pub ranges: Vec<[usize; 2]>,
    pub pattern: Vec<u8>,
}

impl Launch {
    /// The request that runs it, and keeps no outputs.
    pub(crate) fn request(&self, program: ProgramId, signature: Option<Signature>) -> Result<Execute> {
        let filled = self.description.memory.iter().filter_map(|(name, memory)| Some((name, memory.before.as_ref()?)));
        let inputs = filled.map(|(name, data)| Ok((name.clone(), self.locate_data(data)?.as_path().into())));
        let (launch, inputs) = (self.description.clone(), inputs.collect::<Result<_>>()?);
        Ok(Execute { program, signature, launch, inputs, outputs: None, probes: None })
    }
}

/// The whole job of a process that a debugger starts. It is one argument of that process, also in saved scripts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExecuteFile {
    pub device: Device,
    pub code: Code,
    pub signature: Option<Signature>,
    pub launch_file: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Code {
    Binary(Binary),
}
