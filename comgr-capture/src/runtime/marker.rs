//! The work-item marker: OpenCL C that lets a debugger find one work-item at the kernel's own speed.

use std::fmt::Write;

use super::registry;

const FUNCTIONS: &str = include_str!("marker.cl");

/// Until it calls one of these, a work-item does the same as every other. With each, its parameters.
const IDS: &[(&str, &str)] = &[
    ("get_global_id", "d"),
    ("get_local_id", "d"),
    ("get_group_id", "d"),
    ("get_global_linear_id", ""),
    ("get_local_linear_id", ""),
];

/// Here a CPU runtime turns to the other work-items of the group, and later comes back.
const BARRIERS: &[(&str, &str)] = &[("barrier", "flags"), ("wait_group_events", "count, events")];

/// OpenCL C to put before a program's text. It changes no result, and may be included more than once.
///
/// Whenever a work-item asks for an id, and on both sides of a barrier:
///
/// - if its global id is that in `ulong __ocldbg_wanted[3]`, it calls `__ocldbg_found()`, where a debugger can break.
///   The array starts as `wanted`, and a debugger may write to it;
/// - on a CPU, it leaves twelve 64-bit words about 8 KiB below its stack pointer: the bytes `\x7focldbg!`, the address
///   that it came from or 0, its global, group and local id, and those bytes again.
///
/// ```
/// assert!(comgr_capture::work_item_marker(Some([37, 0, 0])).contains("{37UL, 0UL, 0UL}"));
/// ```
pub fn work_item_marker(wanted: Option<[u64; 3]>) -> String {
    let wanted = wanted.unwrap_or([u64::MAX; 3]).map(|id| format!("{id}UL")).join(", ");
    let runtimes: String =
        registry::ALL.iter().flat_map(|runtime| &runtime.debugging).map(|facts| facts.marker).collect();
    let mut text = FUNCTIONS.replace("@WANTED@", &wanted).replace("@RUNTIMES@", &runtimes);
    for (functions, after) in [(IDS, ""), (BARRIERS, ", __ocldbg_mark()")] {
        for (name, parameters) in functions {
            let call = format!("{name}({parameters})");
            _ = writeln!(text, "#ifndef {name}\n#define {call} (__ocldbg_mark(), {call}{after})\n#endif");
        }
    }
    text + "#endif\n"
}
