//! The work-item marker: OpenCL C that lets a debugger find one work-item at the kernel's own speed.

use super::registry;

const FUNCTIONS: &str = include_str!("marker.cl");

/// Goes before a prelude, and [`EPILOGUE`] after the user's text, so that a prelude can end what it has begun.
pub(crate) const PROLOGUE: &str = "#define __OCLDBG_HAS_EPILOGUE\n";
pub(crate) const EPILOGUE: &str = "\n\n#ifdef __OCLDBG_EPILOGUE\n__OCLDBG_EPILOGUE\n#endif\n";

/// A built-in function: the first version of OpenCL C that has it, its name, and the types of its parameters.
type BuiltIn = (u32, &'static str, &'static [&'static str]);

/// Until it calls one of these, a work-item does the same as every other.
const IDS: &[BuiltIn] = &[
    (0, "get_global_id", &["uint"]),
    (0, "get_local_id", &["uint"]),
    (0, "get_group_id", &["uint"]),
    (200, "get_global_linear_id", &[]),
    (200, "get_local_linear_id", &[]),
];

/// Here a CPU runtime turns to the other work-items of the group, and later comes back.
const BARRIERS: &[BuiltIn] = &[
    (0, "barrier", &["cl_mem_fence_flags"]),
    (200, "work_group_barrier", &["cl_mem_fence_flags"]),
    (200, "work_group_barrier", &["cl_mem_fence_flags", "memory_scope"]),
];

/// OpenCL C to put before a program's text. It changes no result, and may be included more than once.
///
/// Whenever a work-item asks for an id, and on both sides of a barrier:
///
/// - if its global id is that in `ulong __ocldbg_wanted[3]`, it calls `__ocldbg_found()`, where a debugger can break.
///   The one before it calls `__ocldbg_near()`. The array starts as `wanted`, and a debugger may write to it;
/// - on a CPU, it leaves fifteen 64-bit words about 8 KiB below its stack pointer: the bytes `\x7focldbg!`, the address
///   that it came from or 0, its global, group and local id, those bytes again, and its group's size.
///
/// ```
/// assert!(comgr_capture::work_item_marker(Some([37, 0, 0])).contains("{37UL, 0UL, 0UL}"));
/// ```
pub fn work_item_marker(wanted: Option<[u64; 3]>) -> String {
    marker(wanted, "1")
}

/// The same for no work-item, and only on the CPU runtimes that a debugger can stop in. Elsewhere it is nothing.
pub fn cpu_marker() -> String {
    marker(None, "defined(__OCLDBG_CPU)")
}

fn marker(wanted: Option<[u64; 3]>, condition: &str) -> String {
    let wanted = wanted.unwrap_or([u64::MAX; 3]).map(|id| format!("{id}UL")).join(", ");
    let runtimes: String =
        registry::ALL.iter().flat_map(|runtime| &runtime.debugging).map(|facts| facts.marker).collect();
    let ids = IDS.iter().map(|function| overload(function, "size_t", "return ", ""));
    let barriers =
        BARRIERS.iter().map(|function| overload(function, "void", "", " __ocldbg_resumed(); __ocldbg_mark();"));
    // Once a name is declared, clang no longer finds the built-in functions of that name.
    let (originals, overloads): (String, String) = ids.chain(barriers).unzip();
    let functions = FUNCTIONS.replace("@WANTED@", &wanted).replace("@OVERLOADS@", &(originals + &overloads));
    format!("{runtimes}#if !defined(__OCLDBG_MARKER) && {condition}\n#define __OCLDBG_MARKER\n{functions}#endif\n")
}

/// A function of ours that calls a built-in one, and the overload that marks and then calls ours.
fn overload(&(version, name, types): &BuiltIn, result: &str, give: &str, after: &str) -> (String, String) {
    let names: Vec<_> = (0..types.len()).map(|place| format!("__{place}")).collect();
    let declared: Vec<_> = types.iter().zip(&names).map(|(kind, name)| format!("{kind} {name}")).collect();
    let (arguments, parameters) =
        (names.join(", "), if types.is_empty() { "void".into() } else { declared.join(", ") });
    let original = format!("__ocldbg_{name}{}", types.len());
    let guarded = |text: String| {
        let is_there = format!("defined(__OPENCL_CPP_VERSION__) || __OPENCL_C_VERSION__ + 0 >= {version}");
        format!("#if !defined({name}) && ({is_there})\n{text}\n#endif\n")
    };
    (
        guarded(format!("__OCLDBG_INLINE {result} {original}({parameters}) {{ {give}{name}({arguments}); }}")),
        guarded(format!(
            "{result} {name}({parameters}) __OCLDBG_INSTEAD {{ __ocldbg_mark(); {give}{original}({arguments});{after} }}"
        )),
    )
}
