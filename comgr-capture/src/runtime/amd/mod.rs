//! AMD's ROCm OpenCL runtime, which compiles through COMGR.

pub(super) mod comgr;
mod installation;
mod temps;

use super::behaviour::{Behaviour, BuildOutput, Content, Harvested, Load, OtherFile};
use super::facts::{
    Debugging, Installation, InstallationFault, LogFacts, OptionFacts, OptionsVariable, Platform, RuntimeFacts,
    StageFacts, Targets, TwinFacts, VariableFacts,
};
use super::llvm::Derived;
use super::observation::{LoadedLibrary, Observation};
use crate::capture::stage::{PASSES, Stage};
use crate::device::Device;
use crate::error::Result;
use crate::job::level::DebugLevel;
use crate::job::scratch::Scratch;
use crate::runtime::llvm::Derivation;

const STANDARD: RuntimeFacts = RuntimeFacts::STANDARD;
const CL_CONTEXT_OFFLINE_DEVICES_AMD: isize = 0x403F;

pub(super) static FACTS: RuntimeFacts = RuntimeFacts {
    id: "amd",
    title: "AMD's runtime",
    platform: Platform::named("AMD Accelerated Parallel Processing"),
    names_devices: true,
    interprets: false,
    targets: Some(Targets {
        prefix: "gfx",
        products: dwarf_check::targets::PRODUCTS,
        typical: "gfx90a",
        property: [CL_CONTEXT_OFFLINE_DEVICES_AMD, 1],
        driver_mark: "[Offline]",
    }),
    emulator: Some("rocjitsu"),
    installation: Installation {
        hint: "AMD's OpenCL runtime is not installed (rocm-opencl-icd on Debian 13, rocm-opencl in ROCm); it needs no GPU",
        library: Some("amdocl"),
        dependency_cure: None,
        notable_variables: &[
            ("AMD_COMGR_REDIRECT_LOGS", "takes compiler errors out of build logs, so ocldbg removes it"),
            ("OCL_STUB_PROGRAMS", "lets files replace a program's source, so ocldbg removes it"),
            ("AMD_OCL_BUILD_OPTIONS", "adds options to every build on AMD"),
            ("AMD_OCL_BUILD_OPTIONS_APPEND", "adds options to every build on AMD"),
            ("HSA_OVERRIDE_GFX_VERSION", "makes AMD's runtime build for another GPU than the real one"),
            ("ROCR_VISIBLE_DEVICES", "hides some AMD GPUs"),
            ("GPU_DEVICE_ORDINAL", "hides some AMD GPUs"),
        ],
    },
    options: OptionFacts {
        // The runtime deletes a plain `-g` from the application's options, but not one addressed to the front end.
        // At -O0 a C99 `inline` function is neither inlined nor emitted, and the link fails. GNU semantics emit it.
        levels: &[
            (DebugLevel::Unoptimised, "-O0 -Wf,-g -Wf,-fdebug-macro"),
            (DebugLevel::GnuInline, "-O0 -Wf,-fgnu89-inline -Wf,-g -Wf,-fdebug-macro"),
            (DebugLevel::LightlyOptimised, "-O1 -Wf,-g -Wf,-fdebug-macro"),
            (DebugLevel::OwnOptimisation, "-Wf,-g -Wf,-fdebug-macro"),
            (DebugLevel::LineTables, "-Wf,-gline-tables-only"),
        ],
        variable: Some(OptionsVariable {
            name: "AMD_OCL_BUILD_OPTIONS_APPEND",
            unoptimised: "-O0 -Wf,-fgnu89-inline -g -Wf,-fdebug-macro",
            optimised: "-g -Wf,-fdebug-macro",
        }),
        // It turns the user's variables off, and aborts the process when it is the only option.
        dropped: &["-ignore-env"],
        own: &["-O", "-Wf,", "-Wb,", "-save-temps", "-dump-", "-fbin-", "-fno-bin-", "-ignore-env"],
        // Only from code object version 5 on does a kernel's metadata say so. The second option needs the first.
        uniform_binaries: "-cl-std=CL2.0 -cl-uniform-work-group-size",
        ..STANDARD.options
    },
    variables: VariableFacts {
        // A cached debug build would name the temp files of an earlier run.
        cache: &[("AMD_COMGR_CACHE", "0")],
        // The first moves compiler errors out of the build log. The second swaps the source for a file's.
        harmful: &["AMD_COMGR_REDIRECT_LOGS", "OCL_STUB_PROGRAMS"],
        prefixes: &["AMD_", "GPU_", "HSA_", "ROC", "HIP_", "DEBUG_CLR_", "DEVICE_LIB_PATH"],
    },
    stages: StageFacts {
        variables: &[("AMD_COMGR_SAVE_TEMPS", "1"), ("AMD_COMGR_SAVE_LLVM_TEMPS", "1"), ("TMPDIR", "{temp}")],
        // The dump bits for the preprocessed source (2) and the assembly (64). Without them it runs neither step.
        options: "-dump-flags=66 -dump-prefix={dumps}/amd",
        without_preprocessing: Some("-dump-flags=64 -dump-prefix={dumps}/amd"),
        // A link refuses those.
        link_options: "-save-temps-all",
        passes: Ok(&["-Wb,-print-changed -Wb,-print-inst-debug-locs", "-Wb,-print-changed"]),
        passes_of: "-Wb,-filter-print-funcs=",
        temp_prefix: Some("comgr-"),
        gaps: &[(
            Stage::Preprocessed,
            "COMGR's separate preprocessor left no file; where it lacks the OpenCL header's macros, an #error can stop it",
        )],
        other_gaps: "COMGR left no such file in its temp folders",
        ..STANDARD.stages
    },
    logs: LogFacts {
        progress: &[],
        // The runtime passes the front end's options to the code generator too.
        noise: &["argument unused during compilation"],
        faults: &[InstallationFault {
            signs: &["AST file", "opencl-c-base.h"],
            advice: "help: for debug information COMGR opens clang's opencl-c-base.h, at the path above; install the \
                     headers of that clang (libclang-common-17-dev on Debian 13)",
            cure: "sudo apt install libclang-common-17-dev",
        }],
    },
    twins: TwinFacts {
        // Some releases also dump into it, whatever the prefix.
        searches_cwd: false,
        option_variables: &[
            "AMD_OCL_BUILD_OPTIONS",
            "AMD_OCL_BUILD_OPTIONS_APPEND",
            "AMD_OCL_LINK_OPTIONS",
            "AMD_OCL_LINK_OPTIONS_APPEND",
        ],
        live_variables: &[],
        dumping_options: &["-save-temps", "-dump-"],
        source_swapper: Some("OCL_STUB_PROGRAMS"),
        cache_folders: &["comgr"],
    },
    debugging: Some(Debugging {
        caveats: &[(u32::MAX, "ROCgdb reports __local variables at address 0, so their values are wrong")],
        marker: "#ifdef __AMDGCN__\n#define __OCLDBG_NO_STACK\n#endif\n",
        ..Debugging::with("rocgdb")
    }),
    behaviour: &Amd,
};

struct Amd;

impl Behaviour for Amd {
    fn harvest(&self, output: &BuildOutput<'_>) -> Vec<Harvested> {
        let mut passes = temps::passes(output.temp);
        // One build for several devices makes a pass for each. The one that ends in this binary is this device's.
        let ours = passes.iter().position(|pass| pass.binary() == Some(output.binary));
        let ours = ours.or_else(|| passes.iter().rposition(|pass| pass.binary().is_none()));
        let mut found = ours.map(|index| passes.swap_remove(index).stages).unwrap_or_default();
        if Content::of(output.binary) == Content::Linked && found.iter().all(|file| file.stage != Stage::Binary) {
            found.push(Harvested::new(Stage::Binary, "clGetProgramInfo", output.binary));
        }
        found
    }

    fn harvest_others(&self, output: &BuildOutput<'_>) -> Vec<OtherFile> {
        let archive = kernel_listing::passes::pack(output.printed).ok().flatten();
        let tool = "LLVM, in a second build";
        Vec::from_iter(archive.map(|bytes| OtherFile { stage: PASSES, extension: "zst", tool, kernel: None, bytes }))
    }

    fn harvest_all(&self, scratch: &Scratch) -> Vec<(Vec<Harvested>, Vec<u8>)> {
        let build = |pass: temps::Pass| {
            let binary = pass.binary().unwrap_or_default().to_vec();
            let sources = pass.sources.into_iter().map(|text| Harvested::new(Stage::Source, "the program", text));
            (sources.chain(pass.stages).collect(), binary)
        };
        temps::passes(&scratch.temp()).into_iter().map(build).collect()
    }

    fn derive(&self, _what: Derivation, bitcode: &[u8], device: &Device) -> Result<Derived, String> {
        comgr::ir_text(bitcode, &device.id)
    }

    fn unfit_variables(&self) -> &'static [&'static str] {
        // From 3.2 on, it makes COMGR write into clang's resource folder, and a build fails where it may not. The
        // other variable then keeps the temp folders by itself.
        if comgr::version().is_ok_and(|version| version >= (3, 2)) { &["AMD_COMGR_SAVE_TEMPS"] } else { &[] }
    }

    fn clangs(&self) -> Vec<std::path::PathBuf> {
        let roots = std::env::var_os("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
        roots
            .flat_map(|root| {
                ["llvm/bin/clang", "lib/llvm/bin/clang"].map(|file| std::path::Path::new(&root).join(file))
            })
            .collect()
    }

    fn diagnose(&self, library: Option<&LoadedLibrary>, load: Load<'_>) -> Result<Vec<Observation>> {
        let driver = match FACTS.running_emulator() {
            Some(name) => installation::emulated_driver(name),
            None => installation::kernel_driver("/dev/kfd".as_ref()),
        };
        Ok(vec![installation::comgr(library, load)?, driver])
    }
}
