//! Intel's CPU runtime. It links in memory, and its program binary holds the front end's IR and an x86 object.

use std::fs;

use super::behaviour::{Behaviour, BuildOutput, Content, Harvested};
use super::facts::{Debugging, Installation, LogFacts, OptionFacts, Platform, RuntimeFacts, StageFacts, VariableFacts};
use crate::capture::stage::Stage;
use crate::files::folder::children;
use crate::job::level::DebugLevel;

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "intel-cpu",
    title: "Intel's CPU runtime",
    platform: Platform { starts_with: "Intel", lacks: Some("FPGA"), gpu: Some(false) },
    installation: Installation {
        hint: "Intel's CPU runtime is not installed (the wheels intel-opencl-rt and intel-cmplr-lib-rt; it runs on any x86-64)",
        library: Some("libintelocl"),
        dependency_cure: Some("pip install intel-cmplr-lib-rt    # into the prefix that has intel-opencl-rt"),
        notable_variables: &[],
    },
    options: OptionFacts {
        levels: &[
            (DebugLevel::Unoptimised, "-g -cl-opt-disable"),
            (DebugLevel::OwnOptimisation, "-g"),
            (DebugLevel::LineTables, "-gline-tables-only"),
        ],
        ..STANDARD.options
    },
    variables: VariableFacts {
        prefixes: &["CL_", "DPCPP_", "SYCL_", "INTEL_", "VOLCANO_", "OPENCL"],
        ..STANDARD.variables
    },
    stages: StageFacts {
        variables: &[("CL_CONFIG_DUMP_ASM", "true"), ("CL_CONFIG_DUMP_FILE_NAME_PREFIX", "{dumps}/intel")],
        gaps: &[
            (Stage::Preprocessed, "the runtime preprocesses and compiles in one step"),
            (Stage::Ir, "the runtime links its built-in functions in memory, and writes no IR afterwards"),
            (Stage::Binary, "the runtime loads the object itself, and links no shared library"),
        ],
        passes: Err("Intel's CPU runtime takes no options for LLVM, and runs its passes without printing"),
        other_gaps: "the runtime wrote none",
        ..STANDARD.stages
    },
    logs: LogFacts { progress: PROGRESS, ..STANDARD.logs },
    debugging: Some(Debugging {
        in_order: &[("DPCPP_CPU_NUM_CUS", "1")],
        // It keeps one copy, for the whole group, of a variable that it sees no use of after a barrier.
        marker: "#ifdef cl_intel_vec_len_hint\n#define __OCLDBG_CPU\n#define __OCLDBG_KEEP_VARIABLES\n#endif\n",
        ..Debugging::with("gdb")
    }),
    behaviour: &IntelCpu,
    ..STANDARD
};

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

struct IntelCpu;

impl Behaviour for IntelCpu {
    fn harvest(&self, output: &BuildOutput<'_>) -> Vec<Harvested> {
        let members = dwarf_check::members(output.binary).into_iter();
        let mut found: Vec<_> = members
            .filter_map(|member| match Content::of(&member.bytes) {
                Content::Bitcode => Some(Harvested::new(Stage::IrFrontend, "Intel front end", member.bytes)),
                Content::Relocatable => Some(Harvested::new(Stage::Object, "Intel code generator", member.bytes)),
                _ => None,
            })
            .collect();

        // All builds of a process dump under one prefix. Ours is the newest that defines our kernels.
        let defines = |text: &[u8], kernel| memchr::memmem::find(text, format!("\n{kernel}:").as_bytes()).is_some();
        let mut dumps = if found.is_empty() { Vec::new() } else { children(output.dumps) };
        dumps.sort_by_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
        let mut texts = dumps.iter().rev().filter_map(|path| fs::read(path).ok());
        let ours = texts.find(|text| output.kernels.iter().all(|kernel| defines(text, kernel)));
        found.extend(ours.map(|text| Harvested::new(Stage::Asm, "Intel code generator", text)));
        found
    }
}
