//! The libraries that can disassemble: AMD's COMGR, and a shared libLLVM.

use dwarf_check::inspect::Architecture;
use serde::{Deserialize, Serialize};

use super::amd::comgr;
use super::llvm::{self, Decode};

/// One way to disassemble.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Decoder {
    Comgr { processor: String },
    Llvm { backend: String, triple: String, processor: String, features: String },
}

/// Processors with the same instructions as one that more releases know, or other releases.
const STAND_INS: &[(&str, &str)] = &[
    ("gfx940", "gfx942"),
    ("gfx941", "gfx942"),
    ("gfx941", "gfx940"),
    ("gfx942", "gfx940"),
    ("gfx9-4-generic", "gfx942"),
    ("gfx9-4-generic", "gfx940"),
    ("gfx10-1-generic", "gfx1010"),
    ("gfx10-3-generic", "gfx1030"),
    ("gfx11-generic", "gfx1100"),
    ("gfx12-generic", "gfx1200"),
];

impl Decoder {
    /// Those to try, best first, or why there are none.
    pub fn all(architecture: &Architecture, wave_size: Option<u64>) -> Result<Vec<Self>, String> {
        let llvm = |backend: &str, triple: &str, processor: &str, features: &str| Self::Llvm {
            backend: backend.into(),
            triple: triple.into(),
            processor: processor.into(),
            features: features.into(),
        };
        let processor = match architecture {
            Architecture::Amd(processor) => processor,
            Architecture::X86_64 => return Ok(vec![llvm("X86", "x86_64-unknown-linux-gnu", "", "")]),
            Architecture::AArch64 => return Ok(vec![llvm("AArch64", "aarch64-unknown-linux-gnu", "", "+all")]),
            Architecture::Other(name) => return Err(format!("neither LLVM nor COMGR disassembles code for {name}")),
            _ => return Err("its instruction set is not known".into()),
        };
        if processor.starts_with("gfx6") || processor.starts_with("gfx7") {
            return Err(format!("neither LLVM nor COMGR disassembles code for {processor}"));
        }
        // From gfx10 on a wave is 32 wide by default, and the width decides which registers hold a mask. COMGR cannot be
        // told of another.
        let is_wide = wave_size == Some(64) && processor.starts_with("gfx1");
        let features = if is_wide { "-wavefrontsize32,+wavefrontsize64" } else { "" };
        let stand_ins = STAND_INS.iter().filter(|(own, _)| own == processor).map(|(_, other)| *other);
        let both = |processor: &str| {
            let comgr = (!is_wide).then(|| Self::Comgr { processor: processor.into() });
            comgr.into_iter().chain([llvm("AMDGPU", "amdgcn-amd-amdhsa", processor, features)])
        };
        Ok([processor.as_str()].into_iter().chain(stand_ins).flat_map(both).collect())
    }

    /// What to install if none of `tried` worked.
    pub fn cure(tried: &[Self]) -> &'static str {
        match tried.iter().any(|decoder| matches!(decoder, Self::Comgr { .. })) {
            true => "install the newest libllvm package, or ROCm's COMGR (libamd-comgr2 on Debian 13, comgr in ROCm)",
            false => "install the newest libllvm package",
        }
    }

    /// How many bytes to step over where none can be decoded.
    pub fn smallest_instruction(&self) -> usize {
        if matches!(self, Self::Llvm { backend, .. } if backend == "X86") { 1 } else { 4 }
    }

    /// Loads the library, and tells `found` its name before it is asked for the processor, which may abort the process.
    pub fn open(&self, found: impl FnOnce(String)) -> Result<Decode, String> {
        match self {
            Self::Comgr { processor } => comgr::disassembler(processor, found),
            Self::Llvm { backend, triple, processor, features } => {
                llvm::disassembler(backend, [triple, processor, features], found)
            }
        }
    }
}
