//! What differs between OpenCL runtimes: one module each, behind [`Runtime`]. To add one, add its line to `runtimes!`.

mod llvm;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::capture::Stage;
use crate::device::Device;
use crate::scratch::Scratch;

macro_rules! runtimes {
    ($($module:ident::$runtime:ident,)*) => {
        $(pub(crate) mod $module;)*
        pub(crate) static ALL: &[&dyn Runtime] = &[$(&$module::$runtime),*];
    };
}

// Among CPU runtimes, the one that debugs best comes first. The last claims any device.
runtimes! {
    amd::Amd,
    intel_gpu::IntelGpu,
    intel_cpu::IntelCpu,
    pocl::Pocl,
    oclgrind::Oclgrind,
    other::Other,
}

pub(crate) fn claiming(device: &Device) -> &'static dyn Runtime {
    ALL.iter().copied().find(|runtime| runtime.claims(device)).unwrap_or(&other::Other)
}

pub(crate) fn by_id(id: &str) -> &'static dyn Runtime {
    ALL.iter().copied().find(|runtime| runtime.id() == id).unwrap_or(&other::Other)
}

/// The runtime that a device name implies, whether or not it is installed.
pub(crate) fn named(spec: &str) -> Option<&'static dyn Runtime> {
    let spec = spec.to_lowercase();
    ALL.iter().copied().find(|runtime| runtime.id() == spec || runtime.target(&spec).is_some())
}

/// See [`Runtime::harmful_variables`].
pub(crate) fn harmful_variables() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|runtime| runtime.harmful_variables()).copied()
}

/// Whether an option belongs to another runtime than that of `device`.
pub(crate) fn is_foreign_option(option: &str, device: &Device) -> bool {
    ALL.iter().any(|runtime| runtime.id() != device.runtime && runtime.owns_option(option))
}

/// The option that lets a kernel tell its parameters.
pub(crate) const SIGNATURE_OPTION: &str = "-cl-kernel-arg-info";

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

pub(crate) trait Runtime: Sync {
    fn id(&self) -> &'static str;

    /// Whether a device, of which only the runtime's own words are known, belongs to this runtime.
    fn claims(&self, device: &Device) -> bool;

    /// Completes "no device X: …".
    fn install_hint(&self) -> &'static str;

    fn device_id(&self, _device: &Device) -> String {
        self.id().into()
    }

    /// The device id that a lower-case target or product name stands for, if it is one of this runtime's.
    fn target(&self, _spec: &str) -> Option<String> {
        None
    }

    fn products(&self, _device: &Device) -> Vec<&'static str> {
        Vec::new()
    }

    fn is_offline(&self, _device: &Device) -> bool {
        false
    }

    /// The context property that brings up devices with no hardware behind them.
    fn offline_property(&self) -> Option<[isize; 2]> {
        None
    }

    /// Whether a path with spaces may be given to `-I` in double quotes.
    fn takes_quoted_paths(&self) -> bool {
        true
    }

    /// Whether an option of the user's must be left out, because it would undo ours or fail for no good reason.
    fn drops_option(&self, _option: &str) -> bool {
        false
    }

    /// Whether an option means something to this runtime alone, and so is left out when a launch moves to another.
    fn owns_option(&self, _option: &str) -> bool {
        false
    }

    /// The options that give DWARF when put after the user's in `clBuildProgram`.
    fn debug_options(&self, keep_opt: bool) -> String {
        if keep_opt { "-g" } else { "-g -cl-opt-disable" }.into()
    }

    /// Whether `clLinkProgram` must be given our options again, or else drops what they gave the units.
    fn needs_options_at_link(&self) -> bool {
        false
    }

    /// The variable, if any, through which options reach every build of a process, and what to put in it.
    fn options_variable(&self, _keep_opt: bool) -> Option<(&'static str, String)> {
        None
    }

    /// The variables that keep debug builds out of the runtime's own cache, and that cache from hiding them.
    fn cache_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The variables that make the runtime leave its stages behind: in `scratch`, if there is one.
    fn stage_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Options to the same end.
    fn stage_options(&self, _scratch: &Scratch) -> Option<String> {
        None
    }

    /// The user's variables that would hide a build's log or stages from us.
    fn harmful_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The stages that a build left behind, finished or not.
    fn harvest(&self, _remains: &Remains<'_>) -> Vec<Found> {
        Vec::new()
    }

    /// The stages and the program binary of every build in `scratch`, when nobody was there to tell them apart.
    fn unattended(&self, _scratch: &Scratch) -> Vec<(Vec<Found>, Vec<u8>)> {
        Vec::new()
    }

    /// Deletes what the runtime has left in a `TMPDIR` that the application uses too.
    fn remove_temps(&self, _temp: &Path) {}

    /// Deletes what a build that began at `since`, and gave `found`, has dumped in the application's working directory.
    fn remove_strays(&self, _cwd: &Path, _since: SystemTime, _found: &[Found]) {}

    /// Whether a file that DWARF names is one of the compiler's own headers.
    fn owns_header(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"opencl-c"))
    }

    /// Why a successful build has no file for `stage`.
    fn gap(&self, _stage: Stage) -> &'static str {
        "this runtime does not expose it"
    }

    /// Whether assembly is to be generated from the linked IR, because the runtime writes none.
    fn derives_assembly(&self) -> bool {
        false
    }

    /// Makes text from bitcode. It loads a compiler, so it runs in the worker.
    fn derive(&self, what: Derivation, bitcode: &[u8], _device: &Device) -> Result<Derived, String> {
        llvm::derive(what, bitcode)
    }

    /// What to do about a build log that blames the installation, not the user's code.
    fn advice(&self, _log: &str) -> Option<&'static str> {
        None
    }

    /// Whether a line of the build log only reports progress.
    fn is_chatter(&self, _line: &str) -> bool {
        false
    }
}

/// What a build leaves for [`Runtime::harvest`].
pub(crate) struct Remains<'a> {
    /// The build's `TMPDIR`.
    pub temp: &'a Path,
    /// See [`Scratch::dumps`].
    pub dumps: &'a Path,
    /// The program binary; empty if there is none.
    pub binary: &'a [u8],
    pub kernels: &'a [String],
}

/// A stage file, as the runtime wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub stage: Stage,
    pub tool: &'static str,
    pub kernel: Option<String>,
    pub bytes: Vec<u8>,
}

impl Found {
    pub fn new(stage: Stage, tool: &'static str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stage, tool, kernel: None, bytes: bytes.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Derivation {
    IrText,
    Assembly,
}

pub(crate) struct Derived {
    pub text: Vec<u8>,
    pub how: String,
}

/// What a file is, by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Bitcode,
    Relocatable,
    Linked,
    Text,
    Other,
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        use object::elf::{ET_DYN, ET_REL, FileHeader64};
        use object::read::elf::FileHeader;

        let elf_type = FileHeader64::<object::Endianness>::parse(bytes).and_then(|elf| Ok(elf.e_type(elf.endian()?)));
        match elf_type {
            Ok(ET_REL) => Self::Relocatable,
            Ok(ET_DYN) => Self::Linked,
            // Bare bitcode, and bitcode in LLVM's wrapper.
            _ if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") => Self::Bitcode,
            _ if !bytes.is_empty() && !bytes.iter().take(1024).any(|&byte| byte == 0) => Self::Text,
            _ => Self::Other,
        }
    }
}
