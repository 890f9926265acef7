//! PoCL. It compiles each kernel apart, and its program binary is an archive of the program's cache folder.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::behaviour::{Behaviour, BuildOutput, Content, Harvested};
use super::facts::{
    Debugging, Installation, OptionFacts, OptionsVariable, Platform, RuntimeFacts, StageFacts, TwinFacts, VariableFacts,
};
use crate::capture::stage::Stage;
use crate::files::folder::children;
use crate::job::scratch::Scratch;

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;

pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "pocl",
    title: "PoCL",
    platform: Platform::named("Portable Computing Language"),
    installation: Installation {
        hint: "PoCL is not installed (pocl-opencl-icd on Debian)",
        notable_variables: &[
            ("POCL_EXTRA_BUILD_FLAGS", "adds options to every build on PoCL"),
            ("POCL_DEVICES", "chooses PoCL's devices"),
            ("POCL_WORK_GROUP_METHOD", "changes how PoCL lays out variables, so a debugger gets loops"),
            (
                "POCL_WORK_GROUP_SPECIALIZATION",
                "makes PoCL's variables silently wrong when it is 0, so a debugger gets 1",
            ),
        ],
        ..STANDARD.installation
    },
    options: OptionFacts {
        variable: Some(OptionsVariable {
            name: "POCL_EXTRA_BUILD_FLAGS",
            unoptimised: "-g -cl-opt-disable",
            optimised: "-g",
        }),
        takes_quoted_paths: false,
        // Without them, 3.1 forgets the kernels' signatures, and 7.1 strips their debug information.
        repeated: true,
        cache_ignores_lines: true,
        ..STANDARD.options
    },
    variables: VariableFacts {
        // With the cache off, PoCL deletes the kernels' libraries from under the debugger. With its JIT on, there
        // are none.
        cache: &[("POCL_KERNEL_CACHE", "1"), ("POCL_CPU_JIT", "0"), ("POCL_CACHE_DIR", "{cache}")],
        prefixes: &["POCL_"],
        ..STANDARD.variables
    },
    stages: StageFacts {
        variables: &[("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1")],
        gaps: &[(Stage::Preprocessed, "PoCL preprocesses only to hash the text, and keeps nothing")],
        other_gaps: "PoCL's program binary holds none",
        passes: Err("PoCL refuses options for LLVM, and runs its passes without printing"),
        derives_assembly: true,
        own_headers: &["/pocl/include/"],
        ..STANDARD.stages
    },
    twins: TwinFacts {
        option_variables: &["POCL_EXTRA_BUILD_FLAGS"],
        live_variables: &["POCL_EXTRA_BUILD_FLAGS"],
        cache_folders: &["pocl"],
        ..STANDARD.twins
    },
    debugging: Some(Debugging {
        debugger: "gdb",
        // Without the first, the debug information describes other code than that which runs. With the JIT on, gdb
        // sees no code at all. Without loops, a small group's code is written out once for each work-item.
        variables: &[
            ("POCL_WORK_GROUP_SPECIALIZATION", "1"),
            ("POCL_CPU_JIT", "0"),
            ("POCL_WORK_GROUP_METHOD", "loops"),
        ],
        in_order: &[("POCL_MAX_PTHREAD_COUNT", "1"), ("POCL_CPU_MAX_CU_COUNT", "1")],
        caveats: &[
            (
                3,
                "PoCL does not show the __local arrays that a kernel declares, and keeps each variable as an array over \
                 the work-group, of which a gdb with Python shows the work-item's own value",
            ),
            (u32::MAX, "this release of PoCL loses local variables, and often arguments, so only lines can be trusted"),
        ],
        marker: "#ifdef POCL_DEVICE_ADDRESS_BITS\n#define __OCLDBG_CPU\n#define __OCLDBG_CALLER (ulong)__builtin_return_address(0)\n#endif\n",
    }),
    behaviour: &Pocl,
    ..STANDARD
};

/// The stage that a file of a program's cache folder is. A kernel's files are in a folder with its name.
fn stage(path: &str, bytes: Vec<u8>) -> Option<Harvested> {
    let kernel = path.split_once('/').map(|(kernel, _)| kernel.to_owned());
    let (stage, tool) = match (Content::of(&bytes), &kernel) {
        (Content::Bitcode, None) => (Stage::IrFrontend, "clang, with the built-in functions that it calls"),
        (Content::Bitcode, Some(_)) => (Stage::Ir, "PoCL work-group passes"),
        (Content::Relocatable, _) => (Stage::Object, "LLVM code generator"),
        (Content::Linked, _) => (Stage::Binary, "linker"),
        _ => return None,
    };
    Some(Harvested { kernel, ..Harvested::new(stage, tool, bytes) })
}

struct Pocl;

impl Behaviour for Pocl {
    fn harvest(&self, output: &BuildOutput<'_>) -> Vec<Harvested> {
        let members = dwarf_check::members(output.binary).into_iter();
        members.filter_map(|member| stage(&member.name, member.bytes.into_owned())).collect()
    }

    fn harvest_all(&self, scratch: &Scratch) -> Vec<(Vec<Harvested>, Vec<u8>)> {
        // A program's folder is named by its hash, split after two letters.
        let programs = children(&scratch.cache()).into_iter().flat_map(|dir| children(&dir));
        let stages = |dir: PathBuf| {
            let files = WalkDir::new(&dir).sort_by_file_name().into_iter().flatten();
            let read = |path: &Path| stage(path.strip_prefix(&dir).ok()?.to_str()?, fs::read(path).ok()?);
            files.filter_map(|file| read(file.path())).collect::<Vec<_>>()
        };
        // PoCL generates code at the first launch, so a program that never ran has nothing to check.
        let ran = programs.map(stages).filter(|found| found.iter().any(|found| found.stage == Stage::Binary));
        ran.map(|found| (found, Vec::new())).collect()
    }
}
