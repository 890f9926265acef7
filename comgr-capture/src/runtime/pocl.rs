//! PoCL. It compiles each kernel apart, and its program binary is an archive of the program's cache folder.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Content, Found, Remains, Runtime};
use crate::capture::Stage;
use crate::device::Device;
use crate::scratch::{Scratch, children};

pub(super) struct Pocl;

/// The stage that a file of a program's cache folder is. A kernel's files are in a folder with its name.
fn stage(path: &str, bytes: Vec<u8>) -> Option<Found> {
    let kernel = path.split_once('/').map(|(kernel, _)| kernel.to_owned());
    let (stage, tool) = match (Content::of(&bytes), &kernel) {
        (Content::Bitcode, None) => (Stage::IrFrontend, "clang, with the built-in functions that it calls"),
        (Content::Bitcode, Some(_)) => (Stage::Ir, "PoCL work-group passes"),
        (Content::Relocatable, _) => (Stage::Object, "LLVM code generator"),
        (Content::Linked, _) => (Stage::Binary, "linker"),
        _ => return None,
    };
    Some(Found { stage, tool, kernel, bytes })
}

impl Runtime for Pocl {
    fn id(&self) -> &'static str {
        "pocl"
    }

    fn claims(&self, device: &Device) -> bool {
        device.platform == "Portable Computing Language"
    }

    fn install_hint(&self) -> &'static str {
        "PoCL is not installed (pocl-opencl-icd on Debian)"
    }

    fn takes_quoted_paths(&self) -> bool {
        false
    }

    fn needs_options_at_link(&self) -> bool {
        // Without them, 3.1 forgets the kernels' signatures, and 7.1 strips their debug information.
        true
    }

    fn options_variable(&self, keep_opt: bool) -> Option<(&'static str, String)> {
        Some(("POCL_EXTRA_BUILD_FLAGS", self.debug_options(keep_opt)))
    }

    fn cache_variables(&self, scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        // With the cache off, PoCL deletes the kernels' libraries from under the debugger. With its JIT on, there
        // are none.
        let mut variables = vec![("POCL_KERNEL_CACHE", "1".into()), ("POCL_CPU_JIT", "0".into())];
        variables.extend(scratch.map(|scratch| ("POCL_CACHE_DIR", scratch.cache().display().to_string())));
        variables
    }

    fn stage_variables(&self, _scratch: Option<&Scratch>) -> Vec<(&'static str, String)> {
        vec![("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1".into())]
    }

    fn harvest(&self, remains: &Remains<'_>) -> Vec<Found> {
        let members = dwarf_check::members(remains.binary).into_iter();
        members.filter_map(|member| stage(&member.name, member.bytes.into_owned())).collect()
    }

    fn unattended(&self, scratch: &Scratch) -> Vec<(Vec<Found>, Vec<u8>)> {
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

    fn owns_header(&self, path: &Path) -> bool {
        path.parent().is_some_and(|dir| dir.ends_with("pocl/include"))
    }

    fn gap(&self, stage: Stage) -> &'static str {
        match stage {
            Stage::Preprocessed => "PoCL preprocesses only to hash the text, and keeps nothing",
            _ => "PoCL's program binary holds none",
        }
    }

    fn derives_assembly(&self) -> bool {
        true
    }
}
