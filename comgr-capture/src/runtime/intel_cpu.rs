//! Intel's CPU runtime. It links in memory, and its program binary holds the front end's IR and an x86 object.

use std::fs;

use super::{Content, Found, Remains, Runtime};
use crate::capture::Stage;
use crate::device::Device;
use crate::scratch::{Scratch, children};

pub(super) struct IntelCpu;

const PROGRESS: &[&str] = &[
    "Compilation started",
    "Compilation done",
    "Linking started",
    "Linking done",
    "Device build started",
    "Device build done",
    "Options used by backend compiler",
    "Kernel \"",
    "Done.",
    "remark: ",
];

impl Runtime for IntelCpu {
    fn id(&self) -> &'static str {
        "intel-cpu"
    }

    fn claims(&self, device: &Device) -> bool {
        device.platform.starts_with("Intel") && !device.platform.contains("FPGA") && !device.gpu
    }

    fn install_hint(&self) -> &'static str {
        "Intel's CPU runtime is not installed (the wheels intel-opencl-rt and intel-cmplr-lib-rt; it runs on any x86-64)"
    }

    fn stage_variables(&self, scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        let Some(scratch) = scratch else { return Vec::new() };
        let prefix = format!("{}/intel", scratch.dumps().display());
        vec![("CL_CONFIG_DUMP_ASM", "true".into()), ("CL_CONFIG_DUMP_FILE_NAME_PREFIX", prefix)]
    }

    fn harvest(&self, remains: &Remains<'_>) -> Vec<Found> {
        let members = dwarf_check::members(remains.binary).into_iter();
        let mut found: Vec<_> = members
            .filter_map(|member| match Content::of(&member.bytes) {
                Content::Bitcode => Some(Found::new(Stage::IrFrontend, "Intel front end", member.bytes)),
                Content::Relocatable => Some(Found::new(Stage::Object, "Intel code generator", member.bytes)),
                _ => None,
            })
            .collect();

        // All builds of a process dump under one prefix. Ours is the newest that defines our kernels.
        let defines = |text: &[u8], kernel| memchr::memmem::find(text, format!("\n{kernel}:").as_bytes()).is_some();
        let mut dumps = if found.is_empty() { Vec::new() } else { children(remains.dumps) };
        dumps.sort_by_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
        let mut texts = dumps.iter().rev().filter_map(|path| fs::read(path).ok());
        let ours = texts.find(|text| remains.kernels.iter().all(|kernel| defines(text, kernel)));
        found.extend(ours.map(|text| Found::new(Stage::Asm, "Intel code generator", text)));
        found
    }

    fn gap(&self, stage: Stage) -> &'static str {
        match stage {
            Stage::Preprocessed => "the runtime preprocesses and compiles in one step",
            Stage::Ir => "the runtime links its built-in functions in memory, and writes no IR afterwards",
            Stage::Binary => "the runtime loads the object itself, and links no shared library",
            _ => "the runtime wrote none",
        }
    }

    fn is_chatter(&self, line: &str) -> bool {
        PROGRESS.iter().any(|start| line.starts_with(start))
    }
}
