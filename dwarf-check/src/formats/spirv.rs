//! SPIR-V, as its specification describes it, with the debug information of `OpenCL.DebugInfo.100` and of
//! `NonSemantic.Shader.DebugInfo.100` and `.200`.
//!
//! SPIR-V has no addresses, so each instruction that does something counts as one unit of code.

mod debug;
mod module;

pub use module::MAGIC;
use module::Module;
pub use module::embedded_size;

use super::FormatReader;
use crate::Object;
use crate::checker::{Checker, Part};
use crate::evidence::{Evidence, Functions, Presence};
use crate::read_error::Result;
use crate::toolchain::Toolchain;
use crate::verdict::{self, KernelEntry};

pub static FORMAT: FormatReader = FormatReader { recognises, check, program_binary: None };

static TOOLCHAIN: Toolchain = Toolchain {
    for_lines: "compile with clang -g before the translation to SPIR-V, and do not run spirv-opt --strip-debug on it",
    for_variables: "compile with clang -g -O0 before the translation to SPIR-V",
    if_unoptimised: None,
};

fn recognises(head: &[u8]) -> bool {
    head.starts_with(&MAGIC.to_le_bytes()) || head.starts_with(&MAGIC.to_be_bytes())
}

fn check(input: &Part<'_>, checker: &Checker<'_>) -> Result<Vec<Object>> {
    judge(input, input.target.as_deref().unwrap_or("spirv"), &TOOLCHAIN, checker)
}

/// Judges each entry point of the module that `input` is.
pub fn judge(
    input: &Part<'_>,
    target: &str,
    toolchain: &'static Toolchain,
    checker: &Checker<'_>,
) -> Result<Vec<Object>> {
    let words = module::words(input.bytes)?;
    let module = Module::parse(&words)?;
    let entries = module.entry_points()?.into_iter();
    let mut kernels = entries.map(|(name, function)| KernelEntry::new(name, function.code.start)).collect();
    if !verdict::select(target, &mut kernels, checker.options) {
        return Ok(Vec::new());
    }

    let functions = module.functions.iter().map(|function| (module.name(function.id), function.code.clone()));
    let mut evidence = Evidence::new(Functions::new(functions.collect()));
    if module.has_debug_information() {
        evidence.presence = Presence::Present;
    }
    debug::read(&module, &mut evidence);
    Ok(vec![verdict::judge(input, target.into(), toolchain, kernels, &evidence, &module.calls(), checker)])
}
