//! What can be said of a launch as a whole, whichever command runs it.

use crate::finding::Code;

pub(super) static CODES: &[&Code] = &[&DIFFERS, &LAUNCH_FAILED, &NOT_CHECKED];

pub static DIFFERS: Code = Code::error(
    "differs",
    "A launch gives other values than its reference",
    "The reference is a recording, a file of expected values, a second device or a second set of options. Small \
     differences in floats come from fused operations and from the precision of built-in functions. Large ones point \
     at a race, at undefined behaviour, or at a fault of the compiler.",
    "find the first value that differs with `ocldbg trace`, or allow for rounding with --ulps, --rtol or --atol; \
     `ocldbg export` writes a bug report",
);

pub static LAUNCH_FAILED: Code = Code {
    ignorable: false,
    ..Code::error(
        "launch-failed",
        "A launch that was replayed or traced did not run to its end",
        "Its program did not build, or the kernel crashed, failed on the device, or was still running at the time \
         limit. It has no outputs, and faults beyond that point were not looked for.",
        "mend what the message names; `ocldbg trace` finds a bad access, and with --max-steps a loop that does not end",
    )
};

pub static NOT_CHECKED: Code = Code::error(
    "not-checked",
    "Some launches, or some places in a kernel, were not checked",
    "Each entry gives the reason. A run that left whole launches unchecked has not passed, and its status is 2. A \
     place that was left out of a launch, such as inline assembly, is listed and does not change the status.",
    "follow the advice beside the entry, or choose the kernels that can be checked with --only",
);
