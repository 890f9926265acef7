//! Mesa's rusticl. clang makes LLVM IR, which becomes SPIR-V, and the driver compiles that through NIR.

use std::collections::BTreeMap;

use super::behaviour::{Behaviour, BuildOutput, Harvested, OtherFile};
use super::facts::{Installation, Platform, RuntimeFacts, StageFacts, TwinFacts, VariableFacts};
use crate::capture::stage::{FileFormat, SPIRV, Stage};

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

// Mesa 25.0 refuses `-g`, and aborts on any SPIR-V with debug information. It is offered all the same, for releases
// that can do better.
pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "rusticl",
    title: "Mesa's rusticl",
    platform: Platform::named("rusticl"),
    installation: Installation {
        hint: "Mesa's rusticl has no device (install mesa-opencl-icd, and set RUSTICL_ENABLE to a driver, such as llvmpipe)",
        library: Some("libRusticl"),
        dependency_cure: None,
        notable_variables: &[
            ("RUSTICL_ENABLE", "chooses the drivers that Mesa offers as devices"),
            ("RUSTICL_FEATURES", "turns on features, and their macros, in Mesa"),
        ],
    },
    variables: VariableFacts {
        cache: &[("MESA_SHADER_CACHE_DISABLE", "true")],
        prefixes: &["RUSTICL_", "MESA_", "CLC_", "NIR_", "GALLI", "LP_", "AMD_", "ACO_", "INTEL_"],
        ..STANDARD.variables
    },
    stages: StageFacts {
        variables: &[("CLC_DEBUG", "dump_llvm"), ("RUSTICL_DEBUG", "nir")],
        gaps: &[
            (Stage::Preprocessed, "the runtime preprocesses and compiles in one step"),
            (Stage::IrFrontend, "Mesa printed none"),
            (Stage::Ir, "Mesa goes on from SPIR-V through NIR, and not through LLVM IR"),
        ],
        other_gaps: "Mesa's drivers keep their machine code to themselves",
        ..STANDARD.stages
    },
    twins: TwinFacts { cache_folders: &["mesa_shader_cache", "mesa_shader_cache_db"], ..STANDARD.twins },
    behaviour: &Rusticl,
    ..STANDARD
};

const MODULE: &str = "; ModuleID = ";
const NIR: &str = "=== Printing nir";

/// The dumps in what the runtime printed. Each starts with its heading.
fn dumps(printed: &[u8]) -> Vec<String> {
    let mut dumps: Vec<String> = Vec::new();
    for line in String::from_utf8_lossy(printed).split_inclusive('\n') {
        if line.starts_with(MODULE) || line.starts_with(NIR) {
            dumps.push(String::new());
        }
        dumps.last_mut().into_iter().for_each(|dump| dump.push_str(line));
    }
    dumps
}

struct Rusticl;

impl Behaviour for Rusticl {
    fn harvest(&self, output: &BuildOutput<'_>) -> Vec<Harvested> {
        let modules = dumps(output.printed).into_iter().filter(|dump| dump.starts_with(MODULE));
        modules
            .map(|text| Harvested { format: FileFormat::Ll, ..Harvested::new(Stage::IrFrontend, "clang", text) })
            .collect()
    }

    fn harvest_others(&self, output: &BuildOutput<'_>) -> Vec<OtherFile> {
        let modules = dwarf_check::members(output.binary).into_iter().map(|member| OtherFile {
            stage: SPIRV,
            extension: "spv",
            tool: "SPIR-V translator",
            kernel: None,
            bytes: member.bytes.into_owned(),
        });
        // A heading ends in `for 'KERNEL' after some step`.
        let mut by_kernel = BTreeMap::<_, String>::new();
        for dump in dumps(output.printed).into_iter().filter(|dump| dump.starts_with(NIR)) {
            let kernel = dump.split_once(" for '").and_then(|(_, rest)| rest.split('\'').next());
            by_kernel.entry(kernel.map(String::from)).or_default().push_str(&dump);
        }
        let nir = by_kernel.into_iter().map(|(kernel, text)| OtherFile {
            stage: "nir",
            extension: "txt",
            tool: "Mesa, after each step",
            kernel,
            bytes: text.into(),
        });
        modules.chain(nir).collect()
    }
}
