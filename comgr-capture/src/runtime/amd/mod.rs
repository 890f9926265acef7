//! AMD's ROCm OpenCL runtime, which compiles through COMGR.

mod comgr;
mod products;
mod temps;

use std::path::Path;
use std::time::SystemTime;

use super::{Derivation, Derived, Found, Remains, Runtime};
use crate::capture::Stage;
use crate::device::Device;
use crate::scratch::Scratch;

pub(super) struct Amd;

const CL_CONTEXT_OFFLINE_DEVICES_AMD: isize = 0x403F;

/// The runtime's dump bits for the preprocessed source and the assembly. Without them it runs neither step.
const DUMP_FLAGS: u32 = 0x2 | 0x40;

fn options(debug: &str, keep_opt: bool) -> String {
    // At -O0 a C99 `inline` function is neither inlined nor emitted, and the link fails. GNU semantics emit it.
    let optimisation = if keep_opt { "" } else { "-O0 -Wf,-fgnu89-inline " };
    format!("{optimisation}{debug} -Wf,-fdebug-macro")
}

impl Runtime for Amd {
    fn id(&self) -> &'static str {
        "amd"
    }

    fn claims(&self, device: &Device) -> bool {
        device.platform.starts_with("AMD Accelerated Parallel Processing")
    }

    fn install_hint(&self) -> &'static str {
        "AMD's OpenCL runtime is not installed (rocm-opencl-icd on Debian 13, rocm-opencl in ROCm); it needs no GPU"
    }

    fn device_id(&self, device: &Device) -> String {
        device.name.to_lowercase()
    }

    fn target(&self, spec: &str) -> Option<String> {
        if spec.starts_with("gfx") { Some(spec.into()) } else { products::target(spec).map(Into::into) }
    }

    fn products(&self, device: &Device) -> Vec<&'static str> {
        products::with_target(device.id.split(':').next().unwrap_or_default())
    }

    fn is_offline(&self, device: &Device) -> bool {
        device.driver.contains("[Offline]")
    }

    fn offline_property(&self) -> Option<[isize; 2]> {
        Some([CL_CONTEXT_OFFLINE_DEVICES_AMD, 1])
    }

    fn drops_option(&self, option: &str) -> bool {
        // It turns the variables off, and aborts the process when it is the only option.
        option == "-ignore-env"
    }

    fn owns_option(&self, option: &str) -> bool {
        ["-O", "-Wf,", "-Wb,", "-save-temps", "-dump-", "-fbin-", "-fno-bin-", "-ignore-env"]
            .iter()
            .any(|start| option.starts_with(start))
    }

    fn debug_options(&self, keep_opt: bool) -> String {
        // The runtime deletes a plain `-g` from the application's options, but not one addressed to the front end.
        options("-Wf,-g", keep_opt)
    }

    fn options_variable(&self, keep_opt: bool) -> Option<(&'static str, String)> {
        Some(("AMD_OCL_BUILD_OPTIONS_APPEND", options("-g", keep_opt)))
    }

    fn cache_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        // A cached debug build would name the temp files of an earlier run.
        vec![("AMD_COMGR_CACHE", "0".into())]
    }

    fn stage_variables(&self, scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        let mut variables = vec![("AMD_COMGR_SAVE_TEMPS", "1".into()), ("AMD_COMGR_SAVE_LLVM_TEMPS", "1".into())];
        variables.extend(scratch.map(|scratch| ("TMPDIR", scratch.temp().display().to_string())));
        variables
    }

    fn stage_options(&self, scratch: &Scratch) -> Option<String> {
        Some(format!("-dump-flags={DUMP_FLAGS} -dump-prefix={}/amd", scratch.dumps().display()))
    }

    fn harmful_variables(&self) -> &'static [&'static str] {
        // The first moves compiler errors out of the build log. The second swaps the source for a file's.
        &["AMD_COMGR_REDIRECT_LOGS", "OCL_STUB_PROGRAMS"]
    }

    fn harvest(&self, remains: &Remains<'_>) -> Vec<Found> {
        let mut passes = temps::passes(remains.temp);
        // One build for several devices makes a pass for each. The one that ends in this binary is this device's.
        let ours = passes.iter().position(|pass| pass.binary() == Some(remains.binary));
        let ours = ours.or_else(|| passes.iter().rposition(|pass| pass.binary().is_none()));
        let mut found = ours.map(|index| passes.swap_remove(index).stages).unwrap_or_default();
        if super::Content::of(remains.binary) == super::Content::Linked
            && found.iter().all(|f| f.stage != Stage::Binary)
        {
            found.push(Found::new(Stage::Binary, "clGetProgramInfo", remains.binary));
        }
        found
    }

    fn unattended(&self, scratch: &Scratch) -> Vec<(Vec<Found>, Vec<u8>)> {
        let build = |pass: temps::Pass| {
            let binary = pass.binary().unwrap_or_default().to_vec();
            let sources = pass.sources.into_iter().map(|text| Found::new(Stage::Source, "the program", text));
            (sources.chain(pass.stages).collect(), binary)
        };
        temps::passes(&scratch.temp()).into_iter().map(build).collect()
    }

    fn remove_temps(&self, temp: &Path) {
        temps::remove(temp);
    }

    fn remove_strays(&self, cwd: &Path, since: SystemTime, found: &[Found]) {
        temps::remove_strays(cwd, since, found);
    }

    fn advice(&self, log: &str) -> Option<&'static str> {
        (log.contains("AST file") && log.contains("opencl-c-base.h")).then_some(
            "help: for debug information COMGR opens clang's opencl-c-base.h, at the path above; install the headers \
             of that clang (libclang-common-17-dev on Debian 13)",
        )
    }

    fn gap(&self, _stage: Stage) -> &'static str {
        "COMGR left no such file in its temp folders"
    }

    fn is_chatter(&self, line: &str) -> bool {
        // The runtime passes the front end's options to the code generator too.
        line.contains("argument unused during compilation")
    }

    fn derive(&self, _what: Derivation, bitcode: &[u8], device: &Device) -> Result<Derived, String> {
        comgr::ir_text(bitcode, &device.id)
    }
}
